package deviceclasses

import (
	"regexp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/driver"
)

// Card is a GPU with what the model table and the kernel say of it.
type Card struct {
	driver.GPU
	// Model is the alias in the model table.
	Model       string
	MilliTFLOPS int64
	// PCIeRoot is the root complex, such as "pci0000:3a", or empty.
	PCIeRoot string
	// ExtraVRAMBytes is what soft claims may book beyond the card's own memory.
	ExtraVRAMBytes int64
	// Withheld are the ways that the card does not allow now, whatever the node's modes.
	Withheld sets.Set[Way]
	// Fault is why the card is unhealthy, as a label value such as "xid-79", or empty.
	Fault string
	// Slotting is how the card is cut now. While it is Closed, it takes no new
	// claims, so that it can take another form.
	Slotting Slotting
	Closed   bool
}

// Way is one way of using a card, and so one of its devices.
type Way struct {
	Mode api.Isolation
	// Template and Start place a partition. Other modes have neither.
	Template string
	Start    int
}

// Amounts returns the card's physical compute and usable memory.
func (c Card) Amounts() Amounts {
	return Amounts{MilliTFLOPS: c.MilliTFLOPS, VRAMBytes: c.VRAMBytes}
}

// Offer is what one node publishes.
type Offer struct {
	// Node is also the name of the node's DRA pool.
	Node    string
	Cards   []Card
	Cluster Cluster
	// Modes are the ways in which each card is offered.
	Modes []api.Isolation
	// Slots is into how many a card can be cut, on a cluster with whole GPUs only.
	// Without any, such a cluster has no other mode than shared.
	Slots int
	// Pool is the node's GPU pool, or empty.
	Pool string
	// TFLOPSOversellPercent is how much compute a soft device has, in percent of
	// its card's. Anything below 100 is 100.
	TFLOPSOversellPercent int64
	// Retiring names devices that are not offered but may be allocated. They are
	// published with a taint: without them, the scheduler would take their
	// counters to be free. A cluster with whole GPUs only has neither.
	Retiring sets.Set[string]
}

// CatalogEntry is a device that the node can prepare.
type CatalogEntry struct {
	Name string
	// GPU is the card's UUID.
	GPU string
	// Offered is whether new claims may have it.
	Offered bool
}

// Catalog lists every device that the node can prepare, offered or not, apart from slots.
func (o Offer) Catalog() []CatalogEntry {
	var entries []CatalogEntry
	for _, d := range o.devices() {
		entries = append(entries, CatalogEntry{Name: d.name, GPU: d.card.UUID, Offered: o.offers(d)})
	}
	return entries
}

// Unpartitioned reports whether the offer has a card and publishes none of its
// partitions, not even as retiring. No claim can then hold one.
func (o Offer) Unpartitioned(uuid string) bool {
	return slices.ContainsFunc(o.Cards, func(card Card) bool {
		return card.UUID == uuid && !slices.ContainsFunc(partitions(card), func(d device) bool { return o.offers(d) || o.Retiring.Has(d.name) })
	})
}

// Slice is the content of one ResourceSlice: counter sets or devices, never both.
type Slice struct {
	CounterSets []resourceapi.CounterSet
	Devices     []resourceapi.Device
}

// Slices returns the node's ResourceSlices. Each card is a counter set, and
// each way of using it a device that draws on those counters, so the scheduler
// itself keeps a card to one mode at a time.
func (o Offer) Slices() []Slice {
	if !o.counted() {
		return o.formSlices(o.Cards)
	}
	var counterSets []resourceapi.CounterSet
	var devices []resourceapi.Device
	for _, d := range o.devices() {
		if d.card.Slotting.Slots > 0 || !o.offers(d) && !o.Retiring.Has(d.name) {
			continue
		}
		devices = append(devices, o.publish(d))
		if !slices.ContainsFunc(counterSets, func(set resourceapi.CounterSet) bool { return set.Name == d.card.name() }) {
			counterSets = append(counterSets, resourceapi.CounterSet{Name: d.card.name(), Counters: d.card.counters()})
		}
	}

	var result []Slice
	for chunk := range slices.Chunk(counterSets, resourceapi.ResourceSliceMaxCounterSets) {
		result = append(result, Slice{CounterSets: chunk})
	}
	for chunk := range slices.Chunk(devices, resourceapi.ResourceSliceMaxDevicesWithAdvancedFeatures) {
		result = append(result, Slice{Devices: chunk})
	}
	return append(result, o.formSlices(slices.DeleteFunc(slices.Clone(o.Cards), func(card Card) bool { return card.Slotting.Slots == 0 }))...)
}

func (o Offer) counted() bool { return o.Cluster.WholeGPUsOnly == "" }

func (o Offer) allows(card Card, way Way) bool {
	return slices.Contains(o.Modes, way.Mode) && !card.Withheld.Has(way)
}

// offers reports whether new claims may have a device. Slots have no place beside counters.
func (o Offer) offers(d device) bool {
	return o.allows(d.card, d.Way) && !d.card.Closed && d.slots == d.card.Slotting.Slots && (d.slots == 0 || !o.counted())
}

// devices returns those of every mode that works on the cluster, since a claim
// may have been allocated under earlier settings.
func (o Offer) devices() []device {
	var devices []device
	for _, card := range o.Cards {
		for _, mode := range o.Cluster.Modes() {
			if mode == api.IsolationPartitioned {
				devices = append(devices, partitions(card)...)
			} else if o.counted() || mode == api.IsolationShared {
				devices = append(devices, wholeCard(card, mode))
			}
		}
	}
	return devices
}

// device finds a device, or a card's slots however they were cut.
func (o Offer) device(name string, among []device) (device, bool) {
	if i := slices.IndexFunc(among, func(d device) bool { return d.name == name }); i >= 0 {
		return among[i], true
	}
	stem, slotting, _ := parseSlot(name)
	if i := slices.IndexFunc(o.Cards, func(card Card) bool { return card.name() == stem }); i >= 0 && slotting.Slots > 0 {
		return slotted(o.Cards[i], slotting), true
	}
	return device{}, false
}

// name is the card's counter set and the stem of its devices' names. It comes
// from the UUID, since indices shift when a card fails and an allocation must
// keep meaning the same card.
func (c Card) name() string { return GPUName(c.UUID) }

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// dnsLabel turns a template's name, such as "1g.10gb+me", into "1g-10gb-me".
// Its opposite, "1g.10gb-me", becomes "1g-10gb-no-me".
func dnsLabel(name string) string {
	name = strings.ReplaceAll(name, "-", "-no-")
	return strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
}
