package deviceclasses

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/deviceattribute"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/driver"
)

const (
	// retiringTaint keeps new claims off a device that waits for its last to end.
	retiringTaint = api.DriverName + "/retiring"
	// unhealthyTaint keeps new claims off a faulty card. Its value names the fault.
	unhealthyTaint = api.DriverName + "/unhealthy"
)

// maxClients bounds the shares of one device. MPS serves 48 clients.
var maxClients = map[api.Isolation]int64{api.IsolationSoft: 128, api.IsolationHard: 48}

// device is one way of using a card.
type device struct {
	Way
	name  string
	card  Card
	size  Amounts
	draws counters
	// partition is zero in the other modes.
	partition Partition
	// slots is zero unless the device is published as that many.
	slots int
}

// wholeCard returns the device that takes all of a card for one mode. However
// many claims share it, it draws on the counters once.
func wholeCard(card Card, mode api.Isolation) device {
	return device{
		Way:   Way{Mode: mode},
		name:  card.name() + "-" + string(mode),
		card:  card,
		size:  card.Amounts(),
		draws: card.counters(),
	}
}

// partitions returns a device for each template at each place where it can start.
// The scheduler takes the first that fits, so small templates come first, and
// high places, since the largest templates can start only at the bottom.
func partitions(card Card) []device {
	bySize := func(a, b driver.PartitionTemplate) int {
		return cmp.Or(a.ComputeSlices-b.ComputeSlices, a.MemorySlices-b.MemorySlices, strings.Compare(a.Name, b.Name))
	}
	var devices []device
	for _, template := range slices.SortedFunc(slices.Values(card.Partitioning.Templates), bySize) {
		for _, start := range slices.Backward(slices.Sorted(slices.Values(template.Starts))) {
			devices = append(devices, device{
				name:      fmt.Sprintf("%s-%s-%d", card.name(), dnsLabel(template.Name), start),
				card:      card,
				Way:       Way{Mode: api.IsolationPartitioned, Template: template.Name, Start: start},
				size:      Amounts{MilliTFLOPS: card.partOf(template).MilliTFLOPS, VRAMBytes: template.VRAMBytes},
				draws:     card.partitionCounters(template, start),
				partition: Partition{Template: template.Name, Start: start, MemorySlices: template.MemorySlices},
			})
		}
	}
	return devices
}

func (o Offer) publish(d device) resourceapi.Device {
	published := resourceapi.Device{
		Name: d.name, Attributes: d.attributes(o.Pool), Capacity: d.capacity(o.TFLOPSOversellPercent), Taints: o.taints(d),
		ConsumesCounters: []resourceapi.DeviceCounterConsumption{{CounterSet: d.card.name(), Counters: d.draws}},
	}
	if d.Mode.Fractional() {
		published.AllowMultipleAllocations = new(true)
	}
	return published
}

func (o Offer) taints(d device) (taints []resourceapi.DeviceTaint) {
	if !o.offers(d) {
		taints = append(taints, resourceapi.DeviceTaint{Key: retiringTaint, Effect: resourceapi.DeviceTaintEffectNoSchedule})
	}
	if d.card.Fault != "" {
		taints = append(taints, resourceapi.DeviceTaint{Key: unhealthyTaint, Value: d.card.Fault, Effect: resourceapi.DeviceTaintEffectNoSchedule})
	}
	return taints
}

func (d device) attributes(pool string) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
	attributes := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
		api.AttributeIsolation:     text(string(d.Mode)),
		api.AttributeVendor:        text(d.card.Vendor),
		api.AttributeModel:         text(d.card.Model),
		api.AttributeProductName:   text(d.card.ProductName),
		api.AttributeUUID:          text(d.card.UUID),
		api.AttributeIndex:         number(d.card.Index),
		api.AttributePool:          text(pool),
		api.AttributeNUMANode:      number(d.card.NUMANode),
		api.AttributeDriverVersion: {VersionValue: new(semanticVersion(d.card.DriverVersion))},
		api.AttributeTemplate:      text(d.Template),
		api.AttributePlacement:     number(-1),
		api.AttributeNVLinkGroup:   number(d.card.LinkGroup),
	}
	if d.Mode == api.IsolationPartitioned {
		attributes[api.AttributePlacement] = number(d.Start)
	}
	if d.slots > 0 {
		attributes[api.AttributeSlots] = number(d.slots)
	}
	// The standard attributes are matched against other drivers' devices, so an
	// unknown one is left out: two unknowns must not look alike.
	if d.card.PCIBusID != "" {
		attributes[deviceattribute.StandardDeviceAttributePCIBusID] = text(d.card.PCIBusID)
	}
	if d.card.PCIeRoot != "" {
		attributes[deviceattribute.StandardDeviceAttributePCIeRoot] = text(d.card.PCIeRoot)
	}
	if d.card.NUMANode >= 0 {
		attributes[deviceattribute.StandardDeviceAttributeNUMANode] = number(d.card.NUMANode)
	}
	return attributes
}

func (d device) capacity(oversellPercent int64) map[resourceapi.QualifiedName]resourceapi.DeviceCapacity {
	if d.slots > 0 {
		return slotCapacity(d.size, d.slots)
	}
	tflops, vram := d.size.TFLOPS(), d.size.VRAM()
	if !d.Mode.Fractional() {
		return map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
			api.CapacityTFLOPS: {Value: *tflops},
			api.CapacityVRAM:   {Value: *vram},
		}
	}
	zero, one := count(0), count(1)
	compute, memory := divisible(zero, tflops, tflops), divisible(zero, vram, vram)
	if d.Mode == api.IsolationSoft {
		// Best effort by default. Only the sum is oversold: one claim gets no more than the card.
		compute = divisible(zero, zero, tflops)
		compute.Value = *Amounts{MilliTFLOPS: d.size.MilliTFLOPS * max(100, oversellPercent) / 100}.TFLOPS()
		memory.Value = *Amounts{VRAMBytes: d.size.VRAMBytes + d.card.ExtraVRAMBytes}.VRAM()
	}
	return map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
		api.CapacityTFLOPS:  compute,
		api.CapacityVRAM:    memory,
		api.CapacityClients: divisible(one, one, count(maxClients[d.Mode])),
	}
}

func divisible(least, byDefault, all *resource.Quantity) resourceapi.DeviceCapacity {
	return resourceapi.DeviceCapacity{
		Value: *all,
		RequestPolicy: &resourceapi.CapacityRequestPolicy{
			Default:    byDefault,
			ValidRange: &resourceapi.CapacityRequestPolicyRange{Min: least, Max: all},
		},
	}
}

func count(n int64) *resource.Quantity {
	return resource.NewQuantity(n, resource.DecimalSI)
}

// text cuts a value to what the API accepts: one long name would otherwise
// cost the node all of its devices.
func text(value string) resourceapi.DeviceAttribute {
	cut := value[:min(len(value), resourceapi.DeviceAttributeMaxValueLength)]
	// Half a character would be sent as a whole replacement, which may not fit.
	return resourceapi.DeviceAttribute{StringValue: new(strings.ToValidUTF8(cut, ""))}
}

func number(value int) resourceapi.DeviceAttribute {
	return resourceapi.DeviceAttribute{IntValue: new(int64(value))}
}

var digits = regexp.MustCompile(`\d{1,9}`)

// semanticVersion turns "580.95.05" into "580.95.5", and "535.98" into "535.98.0".
func semanticVersion(release string) string {
	var parts [3]int
	for i, part := range digits.FindAllString(release, len(parts)) {
		parts[i], _ = strconv.Atoi(part) // nine digits always fit
	}
	return fmt.Sprintf("%d.%d.%d", parts[0], parts[1], parts[2])
}
