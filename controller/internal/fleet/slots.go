package fleet

import (
	"slices"

	"tensor-fusion.ai/dra/deviceclasses"
)

// rounded returns a share as whole slots, if the device has any.
func (d *Device) rounded(share Share) Share {
	if d.Slots > 0 {
		slots := max(share.Slots.Len(), int(share.Clients), d.SlotsFor(share.Amounts))
		share.Amounts, share.Clients = d.SizeOfSlots(slots), int64(slots)
	}
	return share
}

// Pick returns the slots for a claim that is to name them.
func (g *GPU) Pick(device *Device, amounts deviceclasses.Amounts) deviceclasses.SlotSet {
	return g.slots.Highest(device.SlotsFor(amounts), device.Slots)
}

// TakenSlots returns the slots that are held, once the scheduler has given the lowest to
// the claims that name none.
func (g *GPU) TakenSlots(device *Device) deviceclasses.SlotSet {
	taken := g.slots
	for number := 0; number < device.Slots && int64(taken.Len()) < g.clients; number++ {
		taken |= 1 << number
	}
	return taken
}

// HasForms reports whether some card of the node is offered either whole or as slots.
func (n *Node) HasForms() bool {
	return slices.ContainsFunc(n.GPUs, func(gpu GPU) bool {
		return slices.ContainsFunc(gpu.Devices, func(device *Device) bool { return device.Slots > 0 || device.Latent })
	})
}

// AnyLatent reports whether one of the shares is of a form that its card does not have yet.
func (n *Node) AnyLatent(shares ...[]Share) bool {
	return slices.ContainsFunc(shares, func(ofOne []Share) bool {
		return slices.ContainsFunc(ofOne, func(share Share) bool { return n.devices[share.Device].Latent })
	})
}

// Chosen returns the device of a share, with the slots that were picked for it.
func (n *Node) Chosen(share Share) deviceclasses.Listing {
	listing := n.devices[share.Device].Listing
	listing.Picked = share.Slots
	return listing
}

// With returns the node as it would be with more shares held.
func (n *Node) With(shares []Share) *Node {
	more := n.Without(func(Key) bool { return false })
	more.holds = append(more.holds, held{Hold: Hold{Node: n.Name, Shares: shares}})
	more.count(Hold{Shares: shares})
	return more
}
