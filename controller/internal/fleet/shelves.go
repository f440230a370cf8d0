package fleet

import (
	"cmp"
	"iter"
	"slices"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Order is the direction of a walk over the nodes.
type Order bool

// The orders.
const (
	MostUsed  Order = false
	LeastUsed Order = true
)

// Floor is the least that a node must offer for a walk to visit it.
type Floor struct {
	// Pool, unless empty, is the node's.
	Pool string
	// Amounts are free on one of its GPUs.
	deviceclasses.Amounts
	// OnCard says that the VRAM must be the card's own.
	OnCard bool
	// Mode, unless empty, is one that a GPU can take a claim in.
	Mode api.Isolation
	// Partition, unless nil, accepts the template of one that is free.
	Partition func(*deviceclasses.Part) bool
	// Idle counts GPUs that nothing holds.
	Idle int
}

// Walk visits the nodes that have GPUs, in order of use and then of name. It
// may visit some that are below the floor. The fleet must not change meanwhile.
func (f *Fleet) Walk(order Order, floor Floor) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		var partitions kindSet
		if floor.Partition != nil {
			partitions = f.kinds.that(floor.Partition)
		}
		for i := range f.shelves {
			if order == LeastUsed {
				i = len(f.shelves) - 1 - i
			}
			s := f.shelves[i]
			if !s.reaches(&floor) || partitions != 0 && s.partitions&partitions == 0 {
				continue
			}
			for _, node := range s.nodes {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// Overflows reports whether some node offers more VRAM than its cards have.
func (f *Fleet) Overflows() bool {
	return slices.ContainsFunc(f.shelves, func(s *shelf) bool { return s.extra > 0 })
}

// HasSlots reports whether some card is in slots, or can be.
func (f *Fleet) HasSlots() bool {
	return slices.ContainsFunc(f.shelves, func(s *shelf) bool { return s.slots > 0 })
}

// shelves group the nodes that are about equally full, so that a walk passes
// over all full nodes in a few steps, however many there are.
type shelves []*shelf

type shelf struct {
	label
	nodes []*Node
}

type label struct {
	used, idle int
	// room is at least what is free on any one GPU.
	room deviceclasses.Amounts
	// onCard is room's VRAM without the node's memory, and extra is 1 if any of that is offered.
	onCard, extra int64
	// slots is the most that any card can be cut into.
	slots int
	// modes has the modeBit of each mode in which a GPU can take a claim.
	modes uint8
	// partitions are the kinds of which one is free.
	partitions kindSet
	pool       string
}

func (l *label) reaches(floor *Floor) bool {
	mode := modeBit(floor.Mode)
	return l.idle >= floor.Idle && l.room.VRAMBytes >= floor.VRAMBytes && l.room.MilliTFLOPS >= floor.MilliTFLOPS &&
		(floor.Pool == "" || l.pool == floor.Pool) && l.modes&mode == mode && (!floor.OnCard || l.onCard >= floor.VRAMBytes)
}

func modeBit(mode api.Isolation) uint8 {
	switch mode {
	case api.IsolationShared:
		return 1
	case api.IsolationSoft:
		return 2
	case api.IsolationHard:
		return 4
	case api.IsolationPartitioned:
		return 8
	}
	return 0
}

func labelOf(n *Node) label {
	const vramStep, computeStep = 1 << 30, 16_000
	l := label{used: n.Used(), pool: n.GPUs[0].Devices[0].Pool}
	for i := range n.GPUs {
		gpu := &n.GPUs[i]
		if gpu.Idle() {
			l.idle++
		}
		for _, device := range gpu.Devices {
			l.slots = max(l.slots, device.Slots)
			if device.Capacity.VRAMBytes > device.Size.VRAMBytes {
				l.extra = 1
			}
			if free, usable := gpu.Free(device, 1); usable {
				l.modes, l.partitions = l.modes|modeBit(device.Isolation), l.partitions|device.kind
				l.onCard = max(l.onCard, (gpu.FreeOnCard(device)+vramStep-1)/vramStep*vramStep)
				l.room.VRAMBytes = max(l.room.VRAMBytes, (free.VRAMBytes+vramStep-1)/vramStep*vramStep)
				l.room.MilliTFLOPS = max(l.room.MilliTFLOPS, (free.MilliTFLOPS+computeStep-1)/computeStep*computeStep)
			}
		}
	}
	return l
}

func (s shelves) find(l label) (int, bool) {
	return slices.BinarySearchFunc(s, l, func(a *shelf, b label) int {
		return cmp.Or(cmp.Compare(b.used, a.used), cmp.Compare(a.idle, b.idle),
			cmp.Compare(a.room.VRAMBytes, b.room.VRAMBytes), cmp.Compare(a.room.MilliTFLOPS, b.room.MilliTFLOPS), cmp.Compare(a.pool, b.pool),
			cmp.Compare(a.onCard, b.onCard), cmp.Compare(a.extra, b.extra), cmp.Compare(a.modes, b.modes), cmp.Compare(a.partitions, b.partitions),
			cmp.Compare(a.slots, b.slots))
	})
}

func (s *shelf) position(n *Node) int {
	i, _ := slices.BinarySearchFunc(s.nodes, n.Name, func(n *Node, name string) int { return cmp.Compare(n.Name, name) })
	return i
}

// remove moves the nodes before this one, since walks mostly take from the front.
func (s *shelf) remove(n *Node) {
	i := s.position(n)
	copy(s.nodes[1:], s.nodes[:i])
	s.nodes[0], s.nodes = nil, s.nodes[1:]
}

func (s *shelves) update(n *Node) {
	var l label
	listed := n.Object != nil && len(n.GPUs) > 0
	if listed {
		l = labelOf(n)
	}
	if old := n.shelf; old != nil {
		if listed && old.label == l {
			return
		}
		n.shelf = nil
		if old.remove(n); len(old.nodes) == 0 {
			i, _ := s.find(old.label)
			*s = slices.Delete(*s, i, i+1)
		}
	}
	if listed {
		i, found := s.find(l)
		if !found {
			*s = slices.Insert(*s, i, &shelf{label: l})
		}
		n.shelf = (*s)[i]
		n.shelf.nodes = slices.Insert(n.shelf.nodes, n.shelf.position(n), n)
	}
}
