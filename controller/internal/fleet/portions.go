package fleet

import (
	"slices"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Portion is a share that names its device by position. It therefore means the
// same on any node of a type, also on one whose cards' UUIDs are not known yet.
type Portion struct {
	Index int
	Mode  api.Isolation
	// Partition is zero in other modes.
	Partition deviceclasses.Partition
	deviceclasses.Amounts
	Clients int64
}

// Portions converts shares of the node's devices.
func (n *Node) Portions(shares ...[]Share) (portions []Portion) {
	for _, share := range slices.Concat(shares...) {
		if device := n.devices[share.Device]; device != nil {
			share = device.rounded(share)
			portions = append(portions, device.portion(share.Amounts, share.Clients))
		}
	}
	return portions
}

func (d *Device) portion(amounts deviceclasses.Amounts, clients int64) Portion {
	portion := Portion{Index: d.Index, Mode: d.Isolation, Amounts: amounts, Clients: clients}
	if d.Part != nil {
		portion.Partition = d.Part.Partition
	}
	return portion
}

// Grant returns the shares that the portions are on this node. It is false unless each is free.
func (n *Node) Grant(portions []Portion) ([]Share, bool) {
	shares := make([]Share, len(portions))
	for i, portion := range portions {
		gpu, device := n.find(portion)
		if device == nil || device.Tainted {
			return nil, false
		}
		free, usable := gpu.Free(device, portion.Clients)
		if !usable || portion.Mode.Fractional() && (free.VRAMBytes < portion.VRAMBytes || free.MilliTFLOPS < portion.MilliTFLOPS) {
			return nil, false
		}
		shares[i] = Share{Device: device.Name, Amounts: portion.Amounts, Clients: portion.Clients}
	}
	return shares, true
}

func (n *Node) find(portion Portion) (*GPU, *Device) {
	for i := range n.GPUs {
		for _, device := range n.GPUs[i].Devices {
			if device.portion(portion.Amounts, portion.Clients) == portion {
				return &n.GPUs[i], device
			}
		}
	}
	return nil, nil
}
