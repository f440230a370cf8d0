package claims

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Reserved is Devices without those that are allocated only for admin access.
func (a Allocations) Reserved(ctx context.Context) (sets.Set[string], error) {
	claims, err := a.list(ctx)
	if err != nil {
		return nil, err
	}
	devices := sets.New[string]()
	for _, claim := range claims {
		for _, result := range a.results(claim) {
			if !ptr.Deref(result.AdminAccess, false) {
				devices.Insert(result.Device)
			}
		}
	}
	return devices, nil
}
