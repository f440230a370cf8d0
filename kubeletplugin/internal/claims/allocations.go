package claims

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
)

// pageSize bounds what the plugin holds of the cluster's claims at once.
const pageSize = 200

// Allocations asks the API server what is allocated on a node. That is more
// than is prepared, while a pod is on its way, and less after a force delete.
type Allocations struct {
	Client resourceclient.ResourceClaimsGetter
	Node   string
}

// Devices returns the node's allocated devices. It reads every claim of the cluster.
func (a Allocations) Devices(ctx context.Context) (sets.Set[string], error) {
	return a.devicesWhere(ctx, func(resourceapi.DeviceRequestAllocationResult) bool { return true })
}

// Reserved is Devices without those that are allocated only for admin access.
func (a Allocations) Reserved(ctx context.Context) (sets.Set[string], error) {
	return a.devicesWhere(ctx, func(result resourceapi.DeviceRequestAllocationResult) bool {
		return !ptr.Deref(result.AdminAccess, false)
	})
}

func (a Allocations) devicesWhere(ctx context.Context, counts func(resourceapi.DeviceRequestAllocationResult) bool) (sets.Set[string], error) {
	claims, err := a.list(ctx)
	if err != nil {
		return nil, err
	}
	devices := sets.New[string]()
	for _, claim := range claims {
		for _, result := range a.results(claim) {
			if counts(result) {
				devices.Insert(result.Device)
			}
		}
	}
	return devices, nil
}

// list returns the claims that are allocated here. The API cannot select by node.
func (a Allocations) list(ctx context.Context) (map[types.UID]*resourceapi.ResourceClaim, error) {
	here := map[types.UID]*resourceapi.ResourceClaim{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := a.Client.ResourceClaims(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list claims: %w", err)
		}
		for _, claim := range page.Items {
			if len(a.results(&claim)) > 0 {
				here[claim.UID] = &claim
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return here, nil
		}
	}
}

// has reports whether a prepared claim is still allocated as it was prepared.
func (a Allocations) has(ctx context.Context, prepared checkpoint.Claim) (bool, error) {
	claim, err := a.Client.ResourceClaims(prepared.Namespace).Get(ctx, prepared.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("get claim %s: %w", prepared, err)
	}
	return claim.UID == prepared.UID && slices.EqualFunc(a.results(claim), prepared.Grants,
		func(result resourceapi.DeviceRequestAllocationResult, grant deviceclasses.Grant) bool {
			return result.Device == grant.Device && ptr.Deref(result.ShareID, "") == grant.ShareID
		}), nil
}

func (a Allocations) devices(claim *resourceapi.ResourceClaim) []string {
	var devices []string
	for _, result := range a.results(claim) {
		devices = append(devices, result.Device)
	}
	return devices
}

func (a Allocations) results(claim *resourceapi.ResourceClaim) []resourceapi.DeviceRequestAllocationResult {
	if claim.Status.Allocation == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(deviceclasses.JoinSlots(claim.Status.Allocation.Devices.Results)), func(result resourceapi.DeviceRequestAllocationResult) bool {
		return result.Driver != api.DriverName || result.Pool != a.Node
	})
}
