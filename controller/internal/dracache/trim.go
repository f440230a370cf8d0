package dracache

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	"tensor-fusion.ai/dra/deviceclasses"
)

// trim is the informers' transform, which keeps the cached objects small.
func trim(object any) (any, error) {
	switch object := object.(type) {
	case *resourceapi.ResourceClaim:
		trimClaim(object)
	case *resourceapi.ResourceSlice:
		shareEqualMaps(&object.Spec)
	}
	return ctrlcache.TransformStripManagedFields()(object)
}

// trimClaim leaves an allocated claim's requests only their names, classes and counts.
// The allocation says the rest, and has the slots of each GPU as one share.
func trimClaim(claim *resourceapi.ResourceClaim) {
	if claim.Status.Allocation == nil {
		return
	}
	claim.Spec.Devices.Config = nil
	claim.Status.Allocation.Devices.Results = deviceclasses.JoinSlots(claim.Status.Allocation.Devices.Results)
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			request.Exactly.Selectors, request.Exactly.Capacity = nil, nil
		}
		for i := range request.FirstAvailable {
			request.FirstAvailable[i].Selectors, request.FirstAvailable[i].Capacity = nil, nil
		}
	}
}

// shareEqualMaps keeps one copy of the counters and capacities that a slice repeats
// for each of a node's cards. They are half of its size.
func shareEqualMaps(spec *resourceapi.ResourceSliceSpec) {
	var counters distinct[map[string]resourceapi.Counter]
	var capacities distinct[map[resourceapi.QualifiedName]resourceapi.DeviceCapacity]
	for i := range spec.SharedCounters {
		counters.share(&spec.SharedCounters[i].Counters)
	}
	for i := range spec.Devices {
		device := &spec.Devices[i]
		capacities.share(&device.Capacity)
		for j := range device.ConsumesCounters {
			counters.share(&device.ConsumesCounters[j].Counters)
		}
	}
}

type distinct[T any] []T

// share replaces a value with an equal one that came before it.
func (d *distinct[T]) share(value *T) {
	if i := slices.IndexFunc(*d, func(earlier T) bool { return equality.Semantic.DeepEqual(earlier, *value) }); i >= 0 {
		*value = (*d)[i]
	} else {
		*d = append(*d, *value)
	}
}
