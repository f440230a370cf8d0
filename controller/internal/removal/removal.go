// Package removal keeps an uninstall from stranding pods. It holds the uninstall back while pods
// use our GPUs, since the kubelet cannot finish deleting those without the plugin. Afterwards it
// sees to the pods that still wait for the operator.
package removal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/api"
)

const (
	interval = 2 * time.Second
	// lull is how long no pod must hold a claim. The queue gives the room of a pod that has ended to the next.
	lull     = 3 * interval
	pageSize = 500
	// named is how many of the pods an error names.
	named = 10
)

// Await returns once no pod has held a claim of ours for a while, or fails after patience has run out.
func Await(ctx context.Context, claims resourceclient.ResourceClaimInterface, patience time.Duration) error {
	err := persist(ctx, patience, func() error {
		for end := time.Now().Add(lull); ; {
			holders, err := listHolders(ctx, claims)
			switch {
			case err != nil:
				return fmt.Errorf("list ResourceClaims: %w", err)
			case len(holders) > 0:
				return refusal(holders)
			case !time.Now().Before(end):
				return nil
			case !pause(ctx):
				return ctx.Err()
			}
		}
	})
	if err == nil {
		klog.FromContext(ctx).Info("No pod uses a GPU")
	}
	return err
}

// persist tries until it succeeds or patience has run out, and returns the last error.
func persist(ctx context.Context, patience time.Duration, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		if err := try(); err == nil || time.Now().After(deadline) || !pause(ctx) {
			return err
		}
	}
}

// pause waits for an interval, and reports whether the context still lives.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(interval):
		return true
	case <-ctx.Done():
		return false
	}
}

func listHolders(ctx context.Context, claims resourceclient.ResourceClaimInterface) ([]string, error) {
	var holders []string
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := claims.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			holders = append(holders, holdersOf(&page.Items[i])...)
		}
		if options.Continue = page.Continue; options.Continue == "" {
			slices.Sort(holders)
			return slices.Compact(holders), nil
		}
	}
}

func holdersOf(claim *resourceapi.ResourceClaim) (holders []string) {
	ours := func(result resourceapi.DeviceRequestAllocationResult) bool { return result.Driver == api.DriverName }
	if allocation := claim.Status.Allocation; allocation == nil || !slices.ContainsFunc(allocation.Devices.Results, ours) {
		return nil
	}
	for _, consumer := range claim.Status.ReservedFor {
		holders = append(holders, claim.Namespace+"/"+consumer.Name)
	}
	return holders
}

func refusal(holders []string) error {
	list := strings.Join(holders[:min(named, len(holders))], ", ")
	if len(holders) > named {
		list += fmt.Sprintf(" and %d more", len(holders)-named)
	}
	return fmt.Errorf("these pods use GPUs, and could never finish terminating without the kubelet plugin: %s. "+
		"End them and uninstall again, or keep the release with `helm rollback`", list)
}
