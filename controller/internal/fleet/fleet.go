// Package fleet is the operator's model of the cluster's nodes, their GPUs and
// what holds them. It does no I/O, and is for one goroutine.
package fleet

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/deviceclasses"
)

// Key names a claim or a pod.
type Key struct {
	Pod             bool
	Namespace, Name string
}

// Share is one device of a claim.
type Share struct {
	Device string
	// Amounts and Clients matter on a fractional device. Any other is taken whole.
	deviceclasses.Amounts
	Clients int64
	// Slots are those of its slots that are known. It has as many as its amounts or clients need.
	Slots deviceclasses.SlotSet
}

// Hold is what a claim or a pod has of one node, or has been promised.
type Hold struct {
	Node string
	// Shares are a claim's.
	Shares []Share
	// Host and Priority are a pod's.
	Host     Resources
	Priority int32
}

// Fleet holds the nodes. It lets a node be held beyond its capacity, which is
// how room that is still in use is kept for the pod that gets it next.
type Fleet struct {
	nodes   map[string]*Node
	holders map[Key]*Node
	shelves shelves
	kinds   kinds
	layout  int
}

// New returns a fleet without nodes.
func New() *Fleet {
	return &Fleet{nodes: map[string]*Node{}, holders: map[Key]*Node{}}
}

// Node returns a node that has a Node object, or nil. It must not be changed.
func (f *Fleet) Node(name string) *Node {
	if node := f.nodes[name]; node != nil && node.Object != nil {
		return node
	}
	return nil
}

// Nodes returns the nodes that have a Node object and GPUs, the most used first.
func (f *Fleet) Nodes() iter.Seq[*Node] { return f.Walk(MostUsed, Floor{}) }

// Device returns a published device, or nil.
func (f *Fleet) Device(node, name string) *Device {
	if n := f.nodes[node]; n != nil {
		return n.devices[name]
	}
	return nil
}

// Layout changes whenever any node's devices are replaced.
func (f *Fleet) Layout() int { return f.layout }

// HasVendor reports whether some node has a card of the vendor.
func (f *Fleet) HasVendor(vendor string) bool {
	for _, node := range f.nodes {
		for i := range node.GPUs {
			if node.GPUs[i].Devices[0].Vendor == vendor {
				return true
			}
		}
	}
	return false
}

// Advertised reports whether a device plugin offers the resource on some node.
func (f *Fleet) Advertised(name corev1.ResourceName) bool {
	for _, node := range f.nodes {
		if node.allocatable[name] > 0 {
			return true
		}
	}
	return false
}

// SetNode follows a Node object, which is nil once it is gone.
func (f *Fleet) SetNode(name string, object *corev1.Node) {
	f.change(name, func(n *Node) { n.setObject(object) })
}

// SetSlices replaces a node's devices with those of one generation of its slices.
func (f *Fleet) SetSlices(name string, published []*resourceapi.ResourceSlice) {
	f.layout++
	f.change(name, func(n *Node) { n.setSlices(published, &f.kinds) })
}

// Hold records what a key holds, in place of what it held before.
func (f *Fleet) Hold(key Key, hold Hold) {
	f.Release(key)
	f.change(hold.Node, func(n *Node) {
		f.holders[key] = n
		n.holds = append(n.holds, held{key, hold})
		n.count(hold)
	})
}

// Release frees whatever a key holds.
func (f *Fleet) Release(key Key) {
	if node := f.holders[key]; node != nil {
		delete(f.holders, key)
		f.change(node.Name, func(n *Node) {
			n.holds = slices.DeleteFunc(n.holds, func(h held) bool { return h.key == key })
			n.recount()
		})
	}
}

// Held returns what a key holds.
func (f *Fleet) Held(key Key) (Hold, bool) {
	if node := f.holders[key]; node != nil {
		return node.holds[slices.IndexFunc(node.holds, func(h held) bool { return h.key == key })].Hold, true
	}
	return Hold{}, false
}

// ClaimsOn returns the claims that hold something of a node.
func (f *Fleet) ClaimsOn(name string) []Key {
	if node := f.nodes[name]; node != nil {
		return slices.DeleteFunc(slices.Collect(node.Holders()), func(key Key) bool { return key.Pod })
	}
	return nil
}

// Largest returns the most compute and the most memory that any device has.
func (f *Fleet) Largest() (largest deviceclasses.Amounts) {
	for node := range maps.Values(f.nodes) {
		for _, gpu := range node.GPUs {
			largest = deviceclasses.Amounts{MilliTFLOPS: max(largest.MilliTFLOPS, gpu.size.MilliTFLOPS), VRAMBytes: max(largest.VRAMBytes, gpu.size.VRAMBytes)}
		}
	}
	return largest
}

// change keeps the shelves right. Nodes, slices and holds come from separate
// watches, so a node is kept for as long as any of them mentions it.
func (f *Fleet) change(name string, apply func(*Node)) {
	node := f.nodes[name]
	if node == nil {
		node = &Node{Name: name, requested: map[corev1.ResourceName]int64{}}
		f.nodes[name] = node
	}
	apply(node)
	f.shelves.update(node)
	if node.Object == nil && len(node.Slices) == 0 && len(node.holds) == 0 {
		delete(f.nodes, name)
	}
}
