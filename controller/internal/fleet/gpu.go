package fleet

import (
	"math"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Device is one way of using a GPU.
type Device struct {
	deviceclasses.Listing
	Published *resourceapi.Device
	// Clients is how many shares a fractional device takes. Each of its slots counts as one.
	Clients int64
	gpu     int
	// kind is empty unless it is a partition without taints.
	kind kindSet
}

func (d *Device) draws() map[string]resourceapi.Counter {
	if len(d.Published.ConsumesCounters) == 0 {
		return nil
	}
	return d.Published.ConsumesCounters[0].Counters
}

// GPU is one physical card.
type GPU struct {
	Devices  []*Device
	size     deviceclasses.Amounts
	counters map[string]resourceapi.Counter
	use
}

type use struct {
	// through lists the devices that are held. Only partitions can be held side by side.
	through []*Device
	taken   deviceclasses.Amounts
	clients int64
	slots   deviceclasses.SlotSet
}

func (g *GPU) add(device *Device) {
	g.Devices = append(g.Devices, device)
	g.size.MilliTFLOPS, g.size.VRAMBytes = max(g.size.MilliTFLOPS, device.Size.MilliTFLOPS), max(g.size.VRAMBytes, device.Size.VRAMBytes)
}

func (g *GPU) take(device *Device, share Share) {
	if !slices.Contains(g.through, device) {
		g.through = append(g.through, device)
	}
	if !device.Isolation.Fractional() {
		share.Amounts = device.Size
	}
	share = device.rounded(share)
	g.slots |= share.Slots
	g.taken.MilliTFLOPS += share.MilliTFLOPS
	g.taken.VRAMBytes += share.VRAMBytes
	g.clients += share.Clients
}

// With returns the GPU as it would be with one more share of one of its devices.
func (g *GPU) With(device *Device, share Share) GPU {
	with := *g
	with.through = slices.Clip(g.through)
	with.take(device, share)
	return with
}

// Idle reports whether nothing holds the GPU.
func (g *GPU) Idle() bool { return len(g.through) == 0 }

// Mode returns the isolation of the claims that hold a GPU that is not idle.
func (g *GPU) Mode() api.Isolation { return g.through[0].Isolation }

// Free returns the most that one more claim, of so many clients, could have of
// one of the GPU's devices. It is false if the claim could not have the device
// at all.
func (g *GPU) Free(device *Device, clients int64) (deviceclasses.Amounts, bool) {
	if device.Isolation.Fractional() {
		if len(g.through) > 1 || len(g.through) == 1 && g.through[0] != device || g.clients+clients > device.Clients {
			return deviceclasses.Amounts{}, false
		}
		if device.Slots > 0 {
			return device.SizeOfSlots(device.Slots - int(g.clients)), true
		}
		return deviceclasses.Amounts{
			MilliTFLOPS: min(device.Size.MilliTFLOPS, device.Capacity.MilliTFLOPS-g.taken.MilliTFLOPS),
			VRAMBytes:   min(device.Size.VRAMBytes, device.Capacity.VRAMBytes-g.taken.VRAMBytes),
		}, true
	}
	if g.Idle() || g.fitsBeside(device, g.through) {
		return device.Size, true
	}
	return deviceclasses.Amounts{}, false
}

// FreeOnCard returns the VRAM that nothing holds of the card's own. A soft device
// may have more, which the node's memory backs.
func (g *GPU) FreeOnCard(device *Device) int64 {
	if device.Isolation.Fractional() {
		return device.Size.VRAMBytes - g.taken.VRAMBytes
	}
	return device.Size.VRAMBytes
}

// Used returns how much of the GPU is held, in percent, with TensorFusion's weights.
func (g *GPU) Used() int {
	const vramWeight, computeWeight = 70, 30
	if g.Idle() {
		return 0
	}
	capacity := g.size
	if g.through[0].Isolation.Fractional() {
		capacity = g.through[0].Capacity
	}
	part := func(taken, all int64) float64 { return min(1, float64(taken)/float64(max(all, 1))) }
	return int(math.Round(vramWeight*part(g.taken.VRAMBytes, capacity.VRAMBytes) + computeWeight*part(g.taken.MilliTFLOPS, capacity.MilliTFLOPS)))
}
