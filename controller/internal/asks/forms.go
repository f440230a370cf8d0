package asks

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

// allocateForms is Allocate on a node whose cards are whole or in slots. It tries the
// forms that they have, and then also those that they can take.
func (j *Judge) allocateForms(node *fleet.Node, asks []*Ask, claims []*resourceapi.ResourceClaim) ([][]fleet.Share, error) {
	// The allocator would run out of time trying every slot of every form for each pinned slot.
	selected := func(device *fleet.Device) bool {
		return slices.ContainsFunc(asks, func(ask *Ask) bool {
			return slices.ContainsFunc(slices.Concat(ask.Requests...), func(option Option) bool { return option.Selects(device) })
		})
	}
	shares, err := j.allocate(node, claims, unfolded(node, func(device *fleet.Device) bool { return !device.Latent && selected(device) }))
	if shares != nil || err != nil {
		return shares, err
	}
	// The allocator does not know that a card has one form at a time.
	for barred := sets.New[*fleet.Device](); ; {
		shares, err = j.allocate(node, claims, unfolded(node, func(device *fleet.Device) bool { return !barred.Has(device) && selected(device) }))
		clash := secondForm(node, slices.Concat(shares...))
		if clash == nil {
			return shares, err
		}
		barred.Insert(clash)
	}
}

// secondForm returns a device whose card the shares also have in another form, or nil.
func secondForm(node *fleet.Node, shares []fleet.Share) *fleet.Device {
	forms := map[string]*fleet.Device{}
	for _, share := range shares {
		device := node.Device(share.Device)
		if first := forms[device.UUID]; first != nil && first != device && (first.Slots > 0 || device.Slots > 0) {
			return device
		}
		forms[device.UUID] = device
	}
	return nil
}

// unfolded returns slices with those of the node's devices that are wanted, as the scheduler would see them.
func unfolded(node *fleet.Node, wanted func(*fleet.Device) bool) []*resourceapi.ResourceSlice {
	var specs []resourceapi.ResourceSliceSpec
	for _, slice := range node.Slices {
		if len(slice.Spec.SharedCounters) > 0 {
			specs = append(specs, resourceapi.ResourceSliceSpec{SharedCounters: slice.Spec.SharedCounters})
		}
	}
	var devices []resourceapi.Device
	for i := range node.GPUs {
		gpu := &node.GPUs[i]
		for _, device := range gpu.Devices {
			hasForms := device.Slots > 0 || device.Latent || len(device.Published.ConsumesCounters) == 0
			if !hasForms || wanted(device) && !device.Tainted && (gpu.Idle() || gpu.Mode() == device.Isolation) {
				devices = append(devices, deviceclasses.Unfold(device.Published)...)
			}
		}
	}
	specs = append(specs, resourceapi.ResourceSliceSpec{Devices: devices})
	published := make([]*resourceapi.ResourceSlice, len(specs))
	for i, spec := range specs {
		spec.Driver, spec.NodeName = api.DriverName, &node.Name
		spec.Pool = resourceapi.ResourcePool{Name: node.Name, ResourceSliceCount: int64(len(specs))}
		published[i] = &resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: string(rune('a' + i))}, Spec: spec}
	}
	return published
}
