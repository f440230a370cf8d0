package asks

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Tariff says what counts against a quota.
type Tariff struct {
	// PercentIsFree exempts the compute of percent requests, as TensorFusion does.
	PercentIsFree bool
}

var anyCard = deviceclasses.Amounts{MilliTFLOPS: math.MaxInt32, VRAMBytes: math.MaxInt64}

func (t Tariff) cost(percent bool, requests, limits deviceclasses.Amounts) quota.Cost {
	if percent && t.PercentIsFree {
		requests.MilliTFLOPS, limits.MilliTFLOPS = 0, 0
	}
	return quota.CostOf(requests, limits)
}

// Least returns a charge that the ask cannot get below, on any of the published
// cards. It runs no selectors of a claim's.
func (t Tariff) Least(ask *Ask, published func() []deviceclasses.Listing) (sum quota.Charge) {
	for _, request := range ask.Requests {
		least := t.leastOf(ask, &request[0], published)
		for i := range request[1:] {
			least = least.Min(t.leastOf(ask, &request[i+1], published))
		}
		sum = sum.Plus(least)
	}
	return sum
}

func (t Tariff) leastOf(ask *Ask, option *Option, published func() []deviceclasses.Listing) quota.Charge {
	least := t.stated(ask, option)
	if option.Fixed {
		return least
	}
	seen := false
	var device fleet.Device
	for _, device.Listing = range published() {
		if option.Mode != "" && option.Mode != device.Isolation || !Covers(device.Size, option.Least) || ask.Demand != nil && !option.Selects(&device) {
			continue
		}
		charge := t.on(&device, ask, option).Times(int64(max(option.Count, 1)))
		if !seen {
			least, seen = charge, true
		}
		least = least.Min(charge)
	}
	return least
}

func (t Tariff) on(device *fleet.Device, ask *Ask, option *Option) quota.Cost {
	return t.cost(ask.Percent, option.Takes(device), option.Caps.On(device.Size))
}

func (t Tariff) stated(ask *Ask, option *Option) quota.Charge {
	return t.cost(ask.Percent, option.Least, deviceclasses.Caps{Amounts: option.Caps.Amounts}.On(anyCard)).Times(int64(max(option.Count, 1)))
}

// Most returns the charge for the dearest devices that the scheduler could give
// the ask. It stands until the allocation is known, so that no choice of the
// scheduler's can exceed a quota.
func (t Tariff) Most(ask *Ask, f *fleet.Fleet) (sum quota.Charge) {
	for _, request := range ask.Requests {
		var most quota.Charge
		for i := range request {
			most = most.Max(t.stated(ask, &request[i]))
			for _, charge := range t.charges(ask, &request[i], f) {
				most = most.Max(charge)
			}
		}
		sum = sum.Plus(most)
	}
	return sum
}

// Bounded reports whether Most has a card to go by, wherever the charge depends on one.
func (t Tariff) Bounded(ask *Ask, f *fleet.Fleet) bool {
	for _, request := range ask.Requests {
		if !slices.ContainsFunc(request, func(option Option) bool {
			for range t.charges(ask, &option, f) {
				return true
			}
			return option.Fixed
		}) {
			return false
		}
	}
	return true
}

// charges returns each device that an option accepts, with the charge for the
// option on devices like it. It is empty if the device makes no difference.
func (t Tariff) charges(ask *Ask, option *Option, f *fleet.Fleet) iter.Seq2[*fleet.Device, quota.Charge] {
	return func(yield func(*fleet.Device, quota.Charge) bool) {
		// A claim of one's own gets a whole slot, whatever capacity it states.
		if option.Fixed && (ask.Demand != nil || !f.HasSlots()) {
			return
		}
		for node := range f.Nodes() {
			count := option.Count
			if count == 0 {
				count = len(node.GPUs)
			}
			for i := range node.GPUs {
				for _, device := range node.GPUs[i].Devices {
					if option.Accepts(device) && !yield(device, t.on(device, ask, option).Times(int64(count))) {
						return
					}
				}
			}
		}
	}
}

// Narrow confines a demand whose charge depends on its card to the models whose
// charge passes a check. If none does, it returns the cheapest one's error.
func (t Tariff) Narrow(ask *Ask, f *fleet.Fleet, check func(quota.Charge) error) (*Ask, error) {
	byModel := map[string]quota.Charge{}
	for device, charge := range t.charges(ask, &ask.Requests[0][0], f) {
		byModel[device.Model] = byModel[device.Model].Max(charge)
	}
	if len(byModel) == 0 {
		return ask, nil
	}
	narrowed := *ask.Demand
	narrowed.Filter.Models = nil
	var cheapest string
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		if check(byModel[model]) == nil {
			narrowed.Filter.Models = append(narrowed.Filter.Models, strings.ToLower(model))
		} else if cheapest == "" || Covers(byModel[cheapest].Total.Limits, byModel[model].Total.Limits) {
			cheapest = model
		}
	}
	if len(narrowed.Filter.Models) == 0 {
		return nil, check(byModel[cheapest])
	}
	return OfDemand(narrowed), nil
}

// Allocated returns the charge for an allocation, with changed limits on its soft shares.
// A card that its node no longer publishes is taken to be of the size that unknown returns.
func (t Tariff) Allocated(allocation *resourceapi.AllocationResult, changed deviceclasses.Caps, percent bool, f *fleet.Fleet, unknown func() deviceclasses.Amounts) (sum quota.Charge) {
	for _, result := range deviceclasses.JoinSlots(allocation.Devices.Results) {
		if result.Driver != api.DriverName || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		var card deviceclasses.Amounts
		device := f.Device(result.Pool, result.Device)
		if device != nil {
			card = device.Size
		} else {
			card = unknown()
		}
		requests, caps := card, deviceclasses.CapsOf(result.Request, allocation.Devices.Config)
		if result.ShareID != nil {
			requests = shareOf(result).Amounts
			if slots := deviceclasses.SlotsOf(result).Len(); slots > 0 {
				cut := deviceclasses.Listing{Size: card, Slots: deviceclasses.SlottingOf(result.Device).Slots}
				requests = cut.SlotRequests(slots, result.Request, allocation.Devices.Config)
				if stated, found := deviceclasses.StatedRequests(result.Request, allocation.Devices.Config); found && device == nil {
					requests = stated // they need not round up to as many slots of a guessed card
				}
			}
			if device == nil || device.Isolation == api.IsolationSoft {
				caps = changed.Over(caps)
			}
		}
		sum = sum.Plus(t.cost(percent, requests, caps.On(card)).Times(1))
	}
	return sum
}
