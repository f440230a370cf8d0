package rounds

import (
	"fmt"
	"slices"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// ReasonForm is for a pod whose GPU is yet to be cut into slots, or made whole again.
const ReasonForm = "WaitingForGPUForm"

// mostOpened is on how many other nodes a GPU is kept in form for a pod that the scheduler rejects.
const mostOpened = 32

// Card names a GPU.
type Card struct{ Node, UUID string }

// Form is how a pod needs a card to be offered: whole, or as slots of a mode.
type Form struct {
	Mode api.Isolation
	// Has says that the card is so already.
	Has bool
	// sure says that the pod's place is on the card, and not only might be.
	sure bool
}

// askFor asks for the forms that a place needs. It returns a device that does not have its form yet, or nil.
func (r *round) askFor(place placement.Place, sure bool) (latent *fleet.Device) {
	for _, share := range slices.Concat(place.Shares...) {
		device := r.roster.Fleet.Device(place.Node, share.Device)
		if device == nil || len(device.Published.ConsumesCounters) > 0 {
			continue
		}
		if device.Latent {
			latent = device
		}
		// The first to ask keeps the card, or two pods would have it changed back and forth.
		card := Card{place.Node, device.UUID}
		if earlier, asked := r.plan.Forms[card]; !asked || sure && !earlier.sure {
			if r.plan.Forms == nil {
				r.plan.Forms = map[Card]Form{}
			}
			r.plan.Forms[card] = Form{Mode: device.Isolation, Has: !device.Latent, sure: sure}
		}
	}
	return latent
}

// awaitsForms keeps seats' room, and the pods gated, while one of their GPUs changes its form.
func (r *round) awaitsForms(seats []*seat) bool {
	var node string
	var latent *fleet.Device
	for _, s := range seats {
		if device := r.askFor(s.place, true); device != nil && latent == nil {
			node, latent = s.place.Node, device
		}
	}
	if latent == nil {
		return false
	}
	form := "whole"
	if latent.Slots > 0 {
		form = fmt.Sprintf("as %d %s slots", latent.Slots, latent.Isolation)
	}
	for _, s := range seats {
		r.earmarks = append(r.earmarks, s.trial...)
		r.wait(s.pod, Why{ReasonForm, fmt.Sprintf("Waiting for %s to offer GPU %d %s", node, latent.Index, form)})
	}
	return true
}

// openOthers asks for the forms that a released pod needs. If it has constraints that only the
// scheduler knows, its place may be of no use, so it asks on other nodes too.
func (r *round) openOthers(s *seat) {
	r.askFor(s.place, s.pod.Owed()) // only then is its room kept
	own := r.roster.Fleet.Node(s.place.Node)
	if own == nil || !own.HasForms() {
		return
	}
	if r.outbid(own, s.place) {
		r.askElsewhere(s)
	}
	if !gate.Rejected(s.pod.Pod) || placement.Unmodelled(s.pod.Pod) == "" && !s.unboundVolume {
		return
	}
	opened := 0
	for node := range s.want.Candidates(r.roster.Fleet, asks.Floor(s.want.Asks)) {
		if place, fits := s.want.On(node); fits && node != own {
			r.askFor(place, false)
			if opened++; opened == mostOpened {
				return
			}
		}
	}
}

// outbid reports whether a card of the place is asked for in another form.
func (r *round) outbid(node *fleet.Node, place placement.Place) bool {
	return slices.ContainsFunc(slices.Concat(place.Shares...), func(share fleet.Share) bool {
		device := node.Device(share.Device)
		form, asked := r.plan.Forms[Card{node.Name, device.UUID}]
		return asked && form.Mode != device.Isolation
	})
}

// askElsewhere asks for a place on cards whose forms are not spoken for. A pod ahead
// that the scheduler keeps rejecting holds no room, and would have the same card in every round.
func (r *round) askElsewhere(s *seat) {
	own := func(key fleet.Key) bool {
		return key == s.pod.Key || slices.ContainsFunc(s.open, func(claim *roster.Claim) bool { return claim.Key == key })
	}
	for node := range s.want.Candidates(r.roster.Fleet, fleet.Floor{}) {
		rest := node.Without(own)
		var kept []fleet.Share
		for i := range rest.GPUs {
			for _, device := range rest.GPUs[i].Devices {
				if rest.GPUs[i].Idle() && r.plan.Forms[Card{node.Name, device.UUID}].Mode == device.Isolation {
					kept = append(kept, fleet.Share{Device: device.Name})
				}
			}
		}
		if place, fits := s.want.On(rest.With(kept)); fits {
			r.askFor(place, false)
			return
		}
	}
}
