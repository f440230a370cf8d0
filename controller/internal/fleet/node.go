package fleet

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Node is one node with all that is held of it.
type Node struct {
	Name   string
	Object *corev1.Node
	Slices []*resourceapi.ResourceSlice
	// GPUs are in order of index.
	GPUs []GPU

	devices                map[string]*Device
	holds                  []held
	allocatable, requested map[corev1.ResourceName]int64
	shelf                  *shelf
}

type held struct {
	key Key
	Hold
}

func (n *Node) setObject(object *corev1.Node) {
	n.Object, n.allocatable = object, map[corev1.ResourceName]int64{}
	if object != nil {
		for _, resource := range ResourcesOf(object.Status.Allocatable) {
			n.allocatable[resource.Name] = resource.Amount
		}
	}
}

func (n *Node) setSlices(published []*resourceapi.ResourceSlice, known *kinds) {
	n.Slices, n.GPUs, n.devices = published, nil, map[string]*Device{}
	// The scheduler allocates nothing from a pool that lacks a slice.
	complete := len(published) > 0 && int64(len(published)) == published[0].Spec.Pool.ResourceSliceCount
	var devices []*Device
	for source, listing := range deviceclasses.ReadSlices(published) {
		clients := source.Capacity[api.CapacityClients].Value
		device := &Device{Listing: listing, Published: source, Clients: clients.Value() + int64(listing.Slots), gpu: -1}
		if device.Part != nil && !device.Tainted {
			device.kind = known.of(device.Part)
		}
		n.devices[device.Name], devices = device, append(devices, device)
	}
	if complete {
		slices.SortStableFunc(devices, func(a, b *Device) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID)) })
		for i, device := range devices {
			if i == 0 || device.UUID != devices[i-1].UUID {
				n.GPUs = append(n.GPUs, GPU{counters: deviceclasses.CountersOf(published, device.Published)})
			}
			device.gpu = len(n.GPUs) - 1
			n.GPUs[device.gpu].add(device)
		}
	}
	n.recount()
}

func (n *Node) recount() {
	clear(n.requested)
	for i := range n.GPUs {
		n.GPUs[i].use = use{}
	}
	for i := range n.holds {
		n.count(n.holds[i].Hold)
	}
}

func (n *Node) count(hold Hold) {
	for _, resource := range hold.Host {
		n.requested[resource.Name] += resource.Amount
	}
	for _, share := range hold.Shares {
		if device := n.devices[share.Device]; device != nil && device.gpu >= 0 {
			n.GPUs[device.gpu].take(device, share)
		}
	}
}

// Holders returns the claims and pods that hold something of the node, oldest first.
func (n *Node) Holders() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for i := range n.holds {
			if !yield(n.holds[i].key) {
				return
			}
		}
	}
}

// Shares returns each held device with its holder and the position of its GPU in GPUs.
func (n *Node) Shares() []HeldShare {
	var shares []HeldShare
	for i := range n.holds {
		for _, share := range n.holds[i].Shares {
			if device := n.devices[share.Device]; device != nil && device.gpu >= 0 {
				shares = append(shares, HeldShare{Holder: n.holds[i].key, GPU: device.gpu, Device: device, Share: device.rounded(share)})
			}
		}
	}
	return shares
}

// HeldShare is a share in its place on a node.
type HeldShare struct {
	Holder Key
	GPU    int
	Device *Device
	Share  Share
}

// Device returns a published device, or nil.
func (n *Node) Device(name string) *Device { return n.devices[name] }

// Without returns the node as it would be if some holders were gone.
func (n *Node) Without(gone func(Key) bool) *Node {
	rest := *n
	rest.GPUs, rest.requested, rest.shelf = slices.Clone(n.GPUs), map[corev1.ResourceName]int64{}, nil
	rest.holds = slices.DeleteFunc(slices.Clone(n.holds), func(h held) bool { return gone(h.key) })
	rest.recount()
	return &rest
}

// Used returns the mean of its GPUs' use, in percent.
func (n *Node) Used() int {
	sum := 0
	for i := range n.GPUs {
		sum += n.GPUs[i].Used()
	}
	return sum / max(len(n.GPUs), 1)
}
