package asks

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/deviceclasses"
)

// OfClaim returns what a claim asks of our devices. It has no Requests if that is nothing.
func (j *Judge) OfClaim(claim resourceapi.DeviceClaim) *Ask {
	ask, together := &Ask{}, deviceclasses.OnOneGPU(claim)
	for _, request := range claim.Requests {
		var options Request
		alternatives := alternativesOf(request)
		for _, alternative := range alternatives {
			if mode, ours := j.classes.ModeOf(alternative.DeviceClassName); ours {
				options = append(options, j.option(mode, alternative, together[alternative.Name], claim.Config))
				ask.Opaque = ask.Opaque || alternative.AllocationMode == resourceapi.DeviceAllocationModeAll
			}
		}
		switch slots, counted := together[request.Name]; {
		case len(options) == 0:
			ask.Foreign = true
		case counted && slots == 0 && options[0].Mode.Fractional():
			ask.Devices.Requests = append(ask.Devices.Requests, request) // an earlier option has its slot
		case request.Exactly != nil && ptr.Deref(request.Exactly.AdminAccess, false):
			ask.Opaque = true // it reserves nothing
		default:
			ask.Requests, ask.Devices.Requests = append(ask.Requests, options), append(ask.Devices.Requests, request)
			ask.Opaque = ask.Opaque || len(options) < len(alternatives)
		}
	}
	for _, constraint := range claim.Constraints {
		all := len(constraint.Requests) == 0
		constraint.Requests = slices.DeleteFunc(slices.Clone(constraint.Requests), func(name string) bool {
			return !slices.ContainsFunc(ask.Devices.Requests, func(r resourceapi.DeviceRequest) bool { return r.Name == resourceclaim.BaseRequestRef(name) })
		})
		if all || len(constraint.Requests) > 0 {
			ask.Devices.Constraints = append(ask.Devices.Constraints, constraint)
			ask.keepApart(constraint)
		}
	}
	return ask
}

// keepApart notes which requests a constraint spreads over different GPUs.
func (a *Ask) keepApart(constraint resourceapi.DeviceConstraint) {
	if ptr.Deref(constraint.DistinctAttribute, "") != resourceapi.FullyQualifiedName(api.DriverName+"/"+api.AttributeUUID) {
		return
	}
	if len(a.Requests) < len(a.Devices.Requests) {
		return // pinned slots are where their pins say
	}
	covered := 0
	for i, request := range a.Devices.Requests {
		if len(constraint.Requests) == 0 || slices.Contains(constraint.Requests, request.Name) {
			covered++
			for option := range a.Requests[i] {
				a.Requests[i][option].Apart = true
			}
		}
	}
	a.Apart = a.Apart || covered == len(a.Requests)
}

// OfResources returns what the claim asks that the scheduler makes for a pod's extended resources.
func (j *Judge) OfResources(resources fleet.Resources) *Ask {
	var claim resourceapi.DeviceClaim
	for i, wanted := range resources {
		claim.Requests = append(claim.Requests, resourceapi.DeviceRequest{Name: fmt.Sprint("resource-", i), Exactly: &resourceapi.ExactDeviceRequest{
			DeviceClassName: j.ClassOf(wanted.Name), AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: wanted.Amount,
		}})
	}
	return j.OfClaim(claim)
}

// ClassOf returns the DeviceClass, of any driver, that serves an extended resource, or "".
func (j *Judge) ClassOf(name corev1.ResourceName) string {
	if class, implicit := strings.CutPrefix(string(name), resourceapi.ResourceDeviceClassPrefix); implicit {
		return class
	}
	for _, class := range j.classes {
		if ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) {
			return class.Name
		}
	}
	return ""
}

// alternativesOf returns a request's subrequests, named as an allocation would name them.
func alternativesOf(request resourceapi.DeviceRequest) []resourceapi.DeviceSubRequest {
	if exactly := request.Exactly; exactly != nil {
		return []resourceapi.DeviceSubRequest{{
			Name: request.Name, DeviceClassName: exactly.DeviceClassName, Selectors: exactly.Selectors,
			AllocationMode: exactly.AllocationMode, Count: exactly.Count, Tolerations: exactly.Tolerations, Capacity: exactly.Capacity,
		}}
	}
	alternatives := slices.Clone(request.FirstAvailable)
	for i := range alternatives {
		alternatives[i].Name = request.Name + "/" + alternatives[i].Name
	}
	return alternatives
}

// option reads a request. together is how many devices it takes of one GPU, if it is held to one.
func (j *Judge) option(mode api.Isolation, request resourceapi.DeviceSubRequest, together int, claimConfigs []resourceapi.DeviceClaimConfiguration) Option {
	var configs []resourceapi.DeviceAllocationConfiguration
	selectors := request.Selectors
	if class, err := j.Get(request.DeviceClassName); err == nil {
		selectors = slices.Concat(class.Spec.Selectors, selectors)
		for _, config := range class.Spec.Config {
			configs = append(configs, resourceapi.DeviceAllocationConfiguration{Source: resourceapi.AllocationConfigSourceClass, DeviceConfiguration: config.DeviceConfiguration})
		}
	}
	for _, config := range claimConfigs {
		configs = append(configs, resourceapi.DeviceAllocationConfiguration{Requests: config.Requests, DeviceConfiguration: config.DeviceConfiguration})
	}

	asked := capacityOf(request.Capacity)
	_, hasCompute := asked[api.CapacityTFLOPS]
	_, hasVRAM := asked[api.CapacityVRAM]
	clients := asked[api.CapacityClients]
	option := Option{
		Mode:     mode,
		Count:    int(min(max(request.Count, 1), resourceapi.AllocationResultsMaxSize+1)),
		Clients:  max(clients.Value(), 1),
		Least:    totals.AtLeastZero(totals.Amounts(new(asked[api.CapacityTFLOPS]), new(asked[api.CapacityVRAM]))),
		Caps:     deviceclasses.CapsOf(request.Name, configs),
		Selects:  j.selects(selectors),
		Tolerant: len(request.Tolerations) > 0,
	}
	if request.AllocationMode == resourceapi.DeviceAllocationModeAll {
		option.Count = 0
	}
	option.Fixed = option.Count > 0 && mode.Fractional() && hasVRAM && (hasCompute || mode == api.IsolationSoft) && option.Caps.MilliPercent == 0
	least, slots := option.Least, 1
	if mode.Fractional() && together > 1 {
		// Only slots can be had several of one GPU.
		selects := option.Selects
		slots, option.Count, option.Clients, option.Fixed = together, 1, int64(together), false
		option.Selects = func(device *fleet.Device) bool { return device.Slots >= slots && selects(device) }
	}
	option.Takes = func(device *fleet.Device) deviceclasses.Amounts {
		switch {
		case device.Slots > 0 && request.AllocationMode == resourceapi.DeviceAllocationModeAll:
			return device.Size
		case device.Slots > 0:
			return device.SlotRequests(slots, request.Name, configs)
		}
		takes := device.Size
		if device.Isolation.Fractional() && (hasCompute || device.Isolation == api.IsolationSoft) {
			takes.MilliTFLOPS = least.MilliTFLOPS
		}
		if device.Isolation.Fractional() && hasVRAM {
			takes.VRAMBytes = least.VRAMBytes
		}
		return takes
	}
	return option
}

// capacityOf returns what a request asks of each device, with or without the
// driver's domain on the names. An amount beyond any card is cut to one that
// still is, and that can be counted in.
func capacityOf(capacity *resourceapi.CapacityRequirements) map[resourceapi.QualifiedName]resource.Quantity {
	const beyondAnyCard = 1 << 44
	asked := map[resourceapi.QualifiedName]resource.Quantity{}
	if capacity != nil {
		for name, amount := range capacity.Requests {
			if math.Abs(amount.AsApproximateFloat64()) > beyondAnyCard {
				amount = *resource.NewQuantity(beyondAnyCard, resource.BinarySI)
			}
			asked[resourceapi.QualifiedName(strings.TrimPrefix(string(name), api.DriverName+"/"))] = amount
		}
	}
	return asked
}
