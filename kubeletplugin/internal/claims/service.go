package claims

import (
	"context"
	"errors"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/kubeletplugin/internal/booking"
	"tensor-fusion.ai/dra/kubeletplugin/internal/cdispec"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
)

// Service answers the kubelet's calls. One bad claim fails alone.
type Service struct {
	Preparer    *Preparer
	Allocations Allocations
	// Stop ends the plugin, after an error that it cannot go on from.
	Stop context.CancelCauseFunc
}

// PrepareResourceClaims implements kubeletplugin.DRAPlugin.
func (s Service) PrepareResourceClaims(ctx context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results := make(map[types.UID]kubeletplugin.PrepareResult, len(claims))
	for _, claim := range claims {
		prepared, err := s.prepare(ctx, claim)
		if err != nil {
			results[claim.UID] = kubeletplugin.PrepareResult{Err: fmt.Errorf("claim %s: %w", klog.KObj(claim), err)}
			continue
		}
		var result kubeletplugin.PrepareResult
		for i, grant := range prepared.Grants {
			device := kubeletplugin.Device{
				Requests:     []string{grant.Request},
				PoolName:     s.Allocations.Node,
				DeviceName:   grant.Device,
				CDIDeviceIDs: []string{cdispec.DeviceID(prepared, i)},
			}
			result.Devices = append(result.Devices, asAllocated(device, grant)...)
		}
		if id, needed := cdispec.WholeClaimID(prepared); needed {
			// No request can have this name, so only containers that name none get it.
			whole := result.Devices[0]
			whole.Requests, whole.CDIDeviceIDs = []string{"*"}, []string{id}
			result.Devices = append(result.Devices, whole)
		}
		results[claim.UID] = result
		klog.FromContext(ctx).Info("Prepared claim", "claim", klog.KObj(claim), "devices", len(prepared.Grants))
	}
	return results, nil
}

// prepare lets a claim exceed its GPUs' compute if the scheduler meant it to.
// Today's oversell ratio cannot tell, since the claim may be older. But if all
// its neighbours are still allocated, the scheduler counted them when it fitted
// whichever came last.
func (s Service) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) (checkpoint.Claim, error) {
	prepared, shortage := s.Preparer.Prepare(ctx, claim)
	if !errors.As(shortage, new(booking.ComputeError)) {
		return prepared, shortage
	}
	devices := s.Allocations.devices(claim)
	for _, neighbour := range s.Preparer.Prepared() {
		if !slices.ContainsFunc(neighbour.Grants, func(grant deviceclasses.Grant) bool { return slices.Contains(devices, grant.Device) }) {
			continue
		}
		if live, err := s.Allocations.has(ctx, neighbour); !live {
			return checkpoint.Claim{}, errors.Join(shortage, err)
		}
	}
	return s.Preparer.PrepareOversold(ctx, claim)
}

// UnprepareResourceClaims implements kubeletplugin.DRAPlugin.
func (s Service) UnprepareResourceClaims(ctx context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := make(map[types.UID]error, len(claims))
	for _, claim := range claims {
		err := s.Preparer.Unprepare(ctx, claim.UID)
		results[claim.UID] = err
		if err == nil {
			klog.FromContext(ctx).Info("Unprepared claim", "claim", klog.KRef(claim.Namespace, claim.Name))
		}
	}
	return results, nil
}

// HandleError implements kubeletplugin.DRAPlugin.
func (s Service) HandleError(ctx context.Context, err error, msg string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		klog.FromContext(ctx).Error(err, msg)
		return
	}
	s.Stop(fmt.Errorf("%s: %w", msg, err))
}
