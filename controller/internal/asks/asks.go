// Package asks puts what a pod wants of GPUs into one form, whether it comes
// from annotations, from the pod's own claims or from an extended resource.
package asks

import (
	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Ask is one claim that has no allocation.
type Ask struct {
	Requests []Request
	// Demand is set if the claim is still to be made, so that its GPUs can be chosen.
	Demand *deviceclasses.Demand
	// Devices is our part of a claim that exists. The scheduler chooses its GPUs.
	Devices resourceapi.DeviceClaim
	// Foreign says that the claim also needs another driver's devices.
	Foreign bool
	// Opaque says that the fleet cannot tell where the claim fits.
	Opaque bool
	// Apart says that no two of its devices may be on one GPU.
	Apart bool
	// Percent says that its compute is a percentage of the card.
	Percent bool
}

// Request is met by the first of its options that fits.
type Request []Option

// Option is a number of like devices. Only partitions can be on the same GPU.
type Option struct {
	// Mode is empty for an admin's class that names none.
	Mode api.Isolation
	// Count is zero for all of a node's.
	Count   int
	Clients int64
	// Least is what was asked for outright. Takes is what a device then gives.
	Least deviceclasses.Amounts
	Takes func(*fleet.Device) deviceclasses.Amounts
	Caps  deviceclasses.Caps
	// Fixed says that it takes the same, and has the same limits, on any card.
	Fixed bool
	// Selects reports whether a device is of the kind that is wanted.
	Selects func(*fleet.Device) bool
	// Apart options need a GPU for each partition.
	Apart bool
	// Tolerant options may have tainted devices.
	Tolerant bool
}

// Accepts reports whether the option could have the device if its GPU were idle.
func (o *Option) Accepts(device *fleet.Device) bool {
	return o.Considers(device) && Covers(device.Size, o.Least)
}

// Considers is Accepts for a device of any size.
func (o *Option) Considers(device *fleet.Device) bool {
	return (o.Mode == "" || o.Mode == device.Isolation) && (o.Tolerant || !device.Tainted) && o.Selects(device)
}

// Covers reports whether have is at least want, in compute and in memory.
func Covers(have, want deviceclasses.Amounts) bool {
	return have.VRAMBytes >= want.VRAMBytes && have.MilliTFLOPS >= want.MilliTFLOPS
}

// OfDemand returns what an annotated pod asks for.
func OfDemand(demand deviceclasses.Demand) *Ask {
	return &Ask{Demand: &demand, Apart: true, Percent: demand.BooksPercent(), Requests: []Request{{{
		Mode:    demand.Isolation,
		Count:   int(demand.Count),
		Clients: 1,
		Least:   demand.Requests,
		Takes:   func(device *fleet.Device) deviceclasses.Amounts { return demand.RequestsOn(device.Listing) },
		Caps:    deviceclasses.Caps{Amounts: demand.Limits, MilliPercent: demand.LimitMilliPercent},
		Fixed:   demand.Isolation.Fractional() && !demand.Proportional() && demand.LimitMilliPercent == 0,
		Selects: func(device *fleet.Device) bool { return demand.Accepts(device.Listing) },
		Apart:   true,
	}}}}
}

// Floor returns what a node must have for all of the asks to have a chance on it.
func Floor(asks []*Ask) (floor fleet.Floor) {
	for _, ask := range asks {
		if demand := ask.Demand; demand != nil {
			floor.Pool = demand.Filter.Pool
			if demand.Isolation == api.IsolationPartitioned {
				floor.Partition = func(part *deviceclasses.Part) bool { return demand.TemplateOn(part) == part.Template }
			}
		}
		for _, request := range ask.Requests {
			if only := &request[0]; len(request) == 1 {
				floor.VRAMBytes, floor.MilliTFLOPS = max(floor.VRAMBytes, only.Least.VRAMBytes), max(floor.MilliTFLOPS, only.Least.MilliTFLOPS)
				if floor.Mode = only.Mode; only.Mode == api.IsolationShared {
					floor.Idle += only.Count
				}
			}
		}
	}
	return floor
}
