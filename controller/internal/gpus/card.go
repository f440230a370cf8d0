package gpus

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/livelimits"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

// card is a physical GPU, put together from the devices that offer it.
type card struct {
	deviceclasses.Card
	name string
	// devices is empty if the node no longer publishes the card.
	devices  map[string]deviceclasses.Listing
	bookings []booking
}

// booking is one device of one claim. However many pods share the claim, it counts once.
type booking struct {
	deviceclasses.Grant
	claim *resourceapi.ResourceClaim
}

// cardsOf returns the published cards and those that only a GPU object
// remembers, by name, with what the claims hold of each.
func cardsOf(published []*resourceapi.ResourceSlice, known []tfv1.GPU, claims []*resourceapi.ResourceClaim) []*card {
	byName := map[string]*card{}
	for d, listing := range deviceclasses.ReadSlices(published) {
		if listing.UUID == "" {
			continue
		}
		name := listing.ObjectName(published[0].Spec.Pool.Name)
		if byName[name] == nil {
			byName[name] = &card{name: name, devices: map[string]deviceclasses.Listing{}}
		}
		byName[name].add(listing, ptr.Deref(d.Attributes[api.AttributeDriverVersion].VersionValue, ""))
	}
	for i := range known {
		if gpu := &known[i]; byName[gpu.Name] == nil {
			byName[gpu.Name] = remembered(gpu)
		}
	}

	cards := slices.SortedFunc(maps.Values(byName), func(a, b *card) int { return cmp.Compare(a.name, b.name) })
	claims = slices.SortedFunc(slices.Values(claims), func(a, b *resourceapi.ResourceClaim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range cards {
		for _, claim := range claims {
			c.book(claim)
		}
	}
	return cards
}

func (c *card) add(d deviceclasses.Listing, driverVersion string) {
	if len(c.devices) == 0 {
		c.Card = deviceclasses.Card{Model: d.Model, MilliTFLOPS: d.Card().MilliTFLOPS, GPU: driver.GPU{
			UUID: d.UUID, Index: d.Index, Vendor: d.Vendor, ProductName: d.ProductName, DriverVersion: driverVersion,
			VRAMBytes: d.Card().VRAMBytes, NUMANode: d.NUMANode, LinkGroup: d.LinkGroup,
		}}
	}
	c.Fault = cmp.Or(c.Fault, d.Fault)
	c.devices[d.Name] = d
}

func remembered(gpu *tfv1.GPU) *card {
	status := gpu.Status
	size := totals.Amounts(status.Capacity.TFLOPS, status.Capacity.VRAM)
	return &card{name: gpu.Name, Card: deviceclasses.Card{Model: status.Model, MilliTFLOPS: size.MilliTFLOPS, GPU: driver.GPU{
		UUID: status.UUID, Index: int(ptr.Deref(status.Index, -1)), Vendor: status.Vendor, ProductName: status.GPUModel,
		VRAMBytes: size.VRAMBytes, NUMANode: int(ptr.Deref(status.NUMANode, -1)),
	}}}
}

func (c *card) missing() bool { return len(c.devices) == 0 }

// counts reports whether the card adds to its node's totals.
func (c *card) counts() bool { return !c.missing() && c.Fault == "" }

// has reports whether a device is the card's. Devices are named after their
// card, which is all there is to go by once it is missing.
func (c *card) has(name string) bool {
	_, published := c.devices[name]
	return published || c.missing() && strings.HasPrefix(name, c.name+"-")
}

func (c *card) book(claim *resourceapi.ResourceClaim) {
	allocation := claim.Status.Allocation.Devices
	for _, result := range allocation.Results {
		if result.Driver == api.DriverName && c.has(result.Device) && !ptr.Deref(result.AdminAccess, false) {
			c.bookings = append(c.bookings, booking{c.grant(result, allocation.Config).WithLimits(livelimits.Of(claim)), claim})
		}
	}
}

// grant reads an allocation as the plugin does, so that the limits shown are
// the ones enforced.
func (c *card) grant(result resourceapi.DeviceRequestAllocationResult, configs []resourceapi.DeviceAllocationConfiguration) deviceclasses.Grant {
	if d, published := c.devices[result.Device]; published {
		return d.Grant(result, configs)
	}
	offer := deviceclasses.Offer{Node: result.Pool, Cards: []deviceclasses.Card{c.Card}, Modes: api.Isolations()}
	grants, err := offer.Grants(resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{result}, Config: configs})
	if err == nil {
		return grants[0]
	}
	// A partition of a missing card, whose size is gone with its slice.
	return deviceclasses.Grant{Device: result.Device}
}

// tainted reports that no device of a published card takes new claims.
func (c *card) tainted() bool {
	for _, d := range c.devices {
		if !d.Tainted {
			return false
		}
	}
	return !c.missing()
}

// sum returns the card's part of its node's totals. Virtual capacity is read
// from the slices and not from the pool's ratio, so it is only ever what the
// scheduler would hand out. usable is whether the card takes new claims.
func (c *card) sum(usable bool) totals.Sum {
	if !c.counts() {
		return totals.Sum{}
	}
	size := c.Amounts()
	sum := totals.Sum{Total: size, Virtual: size}
	for _, d := range c.devices {
		if d.Isolation.Fractional() {
			sum.Virtual = deviceclasses.Amounts{MilliTFLOPS: max(sum.Virtual.MilliTFLOPS, d.Capacity.MilliTFLOPS), VRAMBytes: max(sum.Virtual.VRAMBytes, d.Capacity.VRAMBytes)}
		}
	}

	room := sum.Virtual
	var requests, limits deviceclasses.Amounts
	for _, b := range c.bookings {
		d := c.devices[b.Device]
		if d.Slots > 0 {
			b.Requests = d.SizeOfSlots(len(b.Slots())) // no other claim can have the rest of a slot
		}
		requests, limits = totals.Add(requests, b.Requests), totals.Add(limits, b.Limits)
		// The claims' mode holds the whole card, so only its devices have room.
		usable, room = usable && !d.Tainted, size
		if d.Isolation.Fractional() {
			room = d.Capacity
		}
	}
	if usable {
		sum.Available = totals.AtLeastZero(totals.Subtract(size, requests))
		sum.VirtualAvailable = totals.Subtract(room, limits)
	}
	return sum
}

func tier(a, b *card) int32 {
	return int32(deviceclasses.TierOf([]deviceclasses.Listing{
		{LinkGroup: a.LinkGroup, NUMANode: a.NUMANode}, {LinkGroup: b.LinkGroup, NUMANode: b.NUMANode},
	}))
}
