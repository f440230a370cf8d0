package placement

import (
	"cmp"
	"slices"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

// fit is the verdict on one node's GPUs.
type fit struct {
	fits   bool
	shares [][]fleet.Share
	tier   deviceclasses.Tier
	// latent says that a card must change its form first.
	latent bool
	// refused says that each request has room and the allocator still found no
	// way; unknown, that it failed.
	refused, unknown bool
}

// opening is a device that has room for an option.
type opening struct {
	*fleet.Device
	gpu  *fleet.GPU
	used int
	// onCard says that the room is in the card's own VRAM.
	onCard bool
}

// chooses reports whether the GPUs are ours to choose, and not the scheduler's.
func (w *Want) chooses() bool { return len(w.Asks) == 1 && w.Asks[0].Demand != nil }

func (w *Want) fitGPUs(node *fleet.Node) fit {
	if len(w.Asks) == 0 {
		return fit{fits: true}
	}
	if w.chooses() {
		return w.choose(node, w.Asks[0])
	}
	if i := slices.IndexFunc(w.Asks, func(ask *asks.Ask) bool { return ask.Demand != nil }); i >= 0 && node.HasForms() {
		return w.chooseFirst(node, i)
	}
	for _, ask := range w.Asks {
		for _, request := range ask.Requests {
			if !w.hasRoom(node, request) {
				return fit{}
			}
		}
	}
	if !partitionsFit(node, w.Asks) {
		return fit{}
	}
	shares, err := w.Judge.Allocate(node, w.Asks)
	return fit{fits: shares != nil, shares: shares, refused: shares == nil, unknown: err != nil}
}

// chooseFirst chooses the GPUs of one ask, whose claim cannot be written without them, and fits the others beside it.
func (w *Want) chooseFirst(node *fleet.Node, i int) fit {
	chosen := w.choose(node, w.Asks[i])
	if !chosen.fits {
		return chosen
	}
	others := *w
	others.Asks = slices.Delete(slices.Clone(w.Asks), i, i+1)
	rest := others.fitGPUs(node.With(chosen.shares[0]))
	if rest.fits {
		rest.shares = slices.Insert(rest.shares, i, chosen.shares[0])
	}
	return rest
}

func (w *Want) hasRoom(node *fleet.Node, request asks.Request) bool {
	for i := range request {
		if len(w.openings(node, &request[i])) >= request[i].Count {
			return true
		}
	}
	return false
}

// openings returns devices that the option can have together.
func (w *Want) openings(node *fleet.Node, option *asks.Option) (found []opening) {
	accepts := option.Accepts
	if len(w.Devices) > 0 && w.chooses() {
		accepts = func(device *fleet.Device) bool {
			return slices.Contains(w.Devices, device.Name) && option.Accepts(device)
		}
	}
	for i := range node.GPUs {
		gpu := &node.GPUs[i]
		if option.Mode == api.IsolationPartitioned {
			for _, device := range gpu.Cut(accepts, perGPU(option.Count, option.Apart)) {
				found = append(found, opening{device, gpu, gpu.Used(), true})
			}
			continue
		}
		for _, device := range gpu.Devices {
			if option.Mode != "" && option.Mode != device.Isolation {
				continue
			}
			free, usable := gpu.Free(device, option.Clients)
			if !usable {
				continue
			}
			takes := option.Takes(device)
			if onCard := takes.VRAMBytes <= gpu.FreeOnCard(device); asks.Covers(free, takes) && (onCard || !w.OnCard) && accepts(device) {
				found = append(found, opening{device, gpu, gpu.Used(), onCard})
			}
		}
	}
	return found
}

// choose picks a demand's GPUs: the nearest to each other, and of those the
// ones that the mode prefers. Room in a card's own VRAM comes before the mode.
func (w *Want) choose(node *fleet.Node, ask *asks.Ask) fit {
	option := &ask.Requests[0][0]
	open := w.openings(node, option)
	if len(open) < option.Count {
		return fit{}
	}
	slices.SortStableFunc(open, func(a, b opening) int {
		if a.onCard != b.onCard {
			if a.onCard {
				return -1
			}
			return 1
		}
		if a.used == b.used && a.Latent != b.Latent {
			if b.Latent {
				return -1
			}
			return 1
		}
		// On the node, a hard share of several GPUs may have to wait for the clients that they have.
		if w.Mode == tfv1.PlacementCompactFirst && (option.Mode != api.IsolationHard || option.Count == 1) {
			a, b = b, a
		}
		return cmp.Compare(a.used, b.used)
	})
	chosen, tier := open[:1], deviceclasses.TierNVLink
	if option.Count > 1 {
		topology := cmp.Or(ask.Demand.Topology, &deviceclasses.Topology{MaxTier: deviceclasses.TierUnknown})
		if chosen, tier = nearest(open, option, *topology); chosen == nil {
			return fit{}
		}
	}
	shares := make([]fleet.Share, len(chosen))
	for i, o := range chosen {
		shares[i] = fleet.Share{Device: o.Name, Amounts: option.Takes(o.Device), Clients: option.Clients}
		if o.Slots > 0 && ask.Demand.PinsSlots(o.Listing) {
			shares[i].Slots = o.gpu.Pick(o.Device, shares[i].Amounts)
		}
	}
	return fit{fits: true, shares: [][]fleet.Share{shares}, tier: tier}
}

// nearest returns the first openings that are all within the lowest tier possible.
func nearest(open []opening, option *asks.Option, topology deviceclasses.Topology) ([]opening, deviceclasses.Tier) {
	for tier := range topology.MaxTier + 1 {
		for i, first := range open {
			chosen, listings := []opening{first}, []deviceclasses.Listing{first.Listing}
			for _, next := range open[i+1:] {
				if with := append(listings, next.Listing); alike(option, first.Device, next.Device) && topology.TierOf(with) <= tier { //nolint:gocritic // with replaces listings, or is dropped
					chosen, listings = append(chosen, next), with
				}
				if len(chosen) == option.Count {
					return chosen, tier
				}
			}
		}
	}
	return nil, 0
}

// alike reports whether one request can have both devices. It books the same
// amounts on all of its fractions, and names one template for its partitions.
func alike(option *asks.Option, a, b *fleet.Device) bool {
	if a.Part != nil {
		return a.Model == b.Model && a.Part.Template == b.Part.Template
	}
	return !option.Mode.Fractional() || option.Takes(a) == option.Takes(b) && (a.Slots > 0) == (b.Slots > 0)
}
