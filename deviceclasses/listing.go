package deviceclasses

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/driver"
)

// GPUName returns the name of a card's GPU object: its UUID in lower case, or a
// hash where that is no DNS label.
func GPUName(uuid string) string {
	const longest = len("gpu-00000000-0000-0000-0000-000000000000")
	name := strings.ToLower(uuid)
	if len(name) <= longest && len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	sum := sha256.Sum256([]byte(uuid))
	return fmt.Sprintf("gpu-%x", sum[:8])
}

// IsOfGPU reports whether a device is named after a card.
func IsOfGPU(device, uuid string) bool { return strings.HasPrefix(device, GPUName(uuid)+"-") }

var serialNumber = regexp.MustCompile(`[[:xdigit:]]{8}`)

// ObjectName is the GPUName of a node's card. Some libraries number a node's cards,
// as in "npu-0", so a UUID without a serial number is joined to the node's name.
func (l Listing) ObjectName(node string) string {
	if l.Vendor == "" || l.Vendor == driver.NVIDIA || serialNumber.MatchString(l.UUID) {
		return GPUName(l.UUID)
	}
	return GPUName(node + "-" + l.UUID)
}

// Listing is a published device, read back.
type Listing struct {
	Name      string
	Isolation api.Isolation
	Pool      string
	// Tainted devices take no new claims.
	Tainted bool
	// Fault is why the card is unhealthy, such as "xid-79", or empty.
	Fault string
	// Size is the most that one claim can have. Capacity is what all can have
	// together, which is more where the device is oversold.
	Size, Capacity Amounts
	// Part is nil unless the device is a partition.
	Part *Part
	// Slots is how many the device is published as, or zero. Picked are those chosen for a claim, if any.
	Slots  int
	Picked SlotSet
	// Latent devices can be had only once their card has taken that form.
	Latent bool

	// The rest describes the card.
	UUID, Vendor, Model, ProductName string
	Index, NUMANode, LinkGroup       int
}

// ReadDevice reads one of the driver's devices. Any slot of a card reads as all of them.
func ReadDevice(device resourceapi.Device) Listing {
	text := func(name resourceapi.QualifiedName) string { return ptr.Deref(device.Attributes[name].StringValue, "") }
	number := func(name resourceapi.QualifiedName) int { return int(ptr.Deref(device.Attributes[name].IntValue, -1)) }
	tflops, vram := device.Capacity[api.CapacityTFLOPS], device.Capacity[api.CapacityVRAM]
	listing := Listing{
		Name:        device.Name,
		Isolation:   api.Isolation(text(api.AttributeIsolation)),
		Pool:        text(api.AttributePool),
		Size:        Amounts{MilliTFLOPS: largestRequest(tflops).MilliValue(), VRAMBytes: largestRequest(vram).Value()},
		Capacity:    Amounts{MilliTFLOPS: tflops.Value.MilliValue(), VRAMBytes: vram.Value.Value()},
		UUID:        text(api.AttributeUUID),
		Vendor:      text(api.AttributeVendor),
		Model:       text(api.AttributeModel),
		ProductName: text(api.AttributeProductName),
		Index:       number(api.AttributeIndex),
		NUMANode:    number(api.AttributeNUMANode),
		LinkGroup:   number(api.AttributeNVLinkGroup),
	}
	for _, taint := range device.Taints {
		listing.Tainted = listing.Tainted || taint.Effect != resourceapi.DeviceTaintEffectNone
		if taint.Key == unhealthyTaint {
			listing.Fault = cmp.Or(taint.Value, "unknown")
		}
	}
	listing.readForm(device)
	if listing.Isolation == api.IsolationPartitioned {
		listing.Part = &Part{Partition: Partition{Template: text(api.AttributeTemplate), Start: number(api.AttributePlacement)}}
		for _, consumed := range device.ConsumesCounters {
			for name := range consumed.Counters {
				if strings.HasPrefix(name, "memory-slice-") {
					listing.Part.MemorySlices++
				}
			}
		}
	}
	return listing
}

// ReadSlices reads the devices of one node, which also tells each partition of its card.
// A card's slots come as one device, followed by the other forms that the card can take.
func ReadSlices(published []*resourceapi.ResourceSlice) iter.Seq2[*resourceapi.Device, Listing] {
	var devices []*resourceapi.Device
	var listings []Listing
	templates := map[string][]Template{}
	for _, slice := range published {
		for i := range slice.Spec.Devices {
			device := &slice.Spec.Devices[i]
			if _, _, number := parseSlot(device.Name); number > 0 {
				continue
			}
			l := ReadDevice(*device)
			if _, hasForms := device.Attributes[attributeForms]; hasForms || l.Slots > 0 {
				forms, ofForms := withLatentForms(device, l)
				devices, listings = append(devices, forms...), append(listings, ofForms...)
				continue
			}
			devices, listings = append(devices, device), append(listings, l)
			// A fault passes, and leaves the card its templates.
			if l.Part != nil && (!l.Tainted || l.Fault != "") && !slices.ContainsFunc(templates[l.UUID], func(t Template) bool { return t.Name == l.Part.Template }) {
				templates[l.UUID] = append(templates[l.UUID], Template{Name: l.Part.Template, Size: l.Size, key: TemplateKey(l.Part.Template)})
			}
		}
	}
	for i, l := range listings {
		if l.Part != nil {
			all := CountersOf(published, devices[i])
			tflops, vram := all[string(api.CapacityTFLOPS)], all[string(api.CapacityVRAM)]
			l.Part.Card, l.Part.Templates = Amounts{MilliTFLOPS: tflops.Value.MilliValue(), VRAMBytes: vram.Value.Value()}, templates[l.UUID]
		}
	}
	return func(yield func(*resourceapi.Device, Listing) bool) {
		for i := range devices {
			if !yield(devices[i], listings[i]) {
				return
			}
		}
	}
}

// CountersOf returns the counters of a device's card, or nil if the slices lack them.
func CountersOf(published []*resourceapi.ResourceSlice, device *resourceapi.Device) map[string]resourceapi.Counter {
	for _, slice := range published {
		for _, set := range slice.Spec.SharedCounters {
			if len(device.ConsumesCounters) > 0 && set.Name == device.ConsumesCounters[0].CounterSet {
				return set.Counters
			}
		}
	}
	return nil
}

// Card returns the size of the device's whole card.
func (l Listing) Card() Amounts {
	if l.Part != nil {
		return l.Part.Card
	}
	return l.Size
}

func largestRequest(capacity resourceapi.DeviceCapacity) *resource.Quantity {
	if policy := capacity.RequestPolicy; policy != nil && policy.ValidRange != nil && policy.ValidRange.Max != nil {
		return policy.ValidRange.Max
	}
	return &capacity.Value
}

// Grant reads an allocation of the device as its node does. One whose share
// cannot be read holds all of the device.
func (l Listing) Grant(result resourceapi.DeviceRequestAllocationResult, configs []resourceapi.DeviceAllocationConfiguration) Grant {
	card := Card{GPU: driver.GPU{UUID: l.UUID, Vendor: l.Vendor, VRAMBytes: l.Card().VRAMBytes}, MilliTFLOPS: l.Card().MilliTFLOPS, ExtraVRAMBytes: l.Capacity.VRAMBytes - l.Size.VRAMBytes}
	d := device{Way: Way{Mode: l.Isolation}, name: l.Name, card: card, size: l.Size, slots: l.Slots}
	if l.Part != nil {
		d.partition = l.Part.Partition
	}
	decoded, _ := allocatedConfigs(configs)
	grant, err := d.grant(result, configFor(result.Request, decoded))
	if err != nil {
		return Grant{Request: result.Request, Device: l.Name, GPU: l.UUID, Isolation: l.Isolation, Card: l.Card(), Requests: l.Size, Limits: l.Size}
	}
	return grant
}
