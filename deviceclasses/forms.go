package deviceclasses

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
)

// Without counters, nothing would keep the scheduler from handing out a card beside
// its own slots. So a card is published in one form at a time, and lists the others
// that it can take once it is empty.

const (
	// attributeForms lists them, as in "shared,soft/8,hard/8".
	attributeForms resourceapi.QualifiedName = "forms"
	// isolationClosed does the work of a taint where there are none: no class selects it.
	isolationClosed = "closed"
)

// slotted returns the device that a card's slots are together.
func slotted(card Card, slotting Slotting) device {
	return device{Way: Way{Mode: slotting.Mode}, name: slotting.deviceOf(card.name()), card: card, size: card.Amounts(), slots: slotting.Slots}
}

// Slotting returns how a card is to be cut for claims of a mode. That is not at all
// for whole cards, for a mode that it does not offer, and where there are counters.
func (o Offer) Slotting(card Card, mode api.Isolation) Slotting {
	if o.counted() || o.Slots == 0 || !mode.Fractional() || !o.allows(card, Way{Mode: mode}) {
		return Slotting{}
	}
	return Slotting{mode, o.Slots}
}

func (o Offer) forms(card Card) (forms []string) {
	if o.allows(card, Way{Mode: api.IsolationShared}) {
		forms = append(forms, string(api.IsolationShared))
	}
	for _, mode := range api.Isolations() {
		if slotting := o.Slotting(card, mode); slotting.Slots > 0 {
			forms = append(forms, fmt.Sprintf("%s/%d", mode, slotting.Slots))
		}
	}
	return forms
}

// publishForm returns the devices of a card that has no counters. On a cluster
// that has them, that is a card whose slots wait for their last claims to end.
func (o Offer) publishForm(card Card) []resourceapi.Device {
	d := wholeCard(card, api.IsolationShared)
	if card.Slotting.Slots > 0 {
		d = slotted(card, card.Slotting)
	}
	published := resourceapi.Device{Name: d.name, Attributes: d.attributes(o.Pool), Capacity: d.capacity(0)}
	switch forms := o.forms(card); {
	case o.counted():
		published.Taints = o.taints(d)
	case card.Fault != "" || len(forms) == 0:
		return nil // withdrawing is safe, since no other device has the card
	case o.Slots > 0:
		published.Attributes[attributeForms] = text(strings.Join(forms, ","))
	}
	if !o.offers(d) {
		published.Attributes[api.AttributeIsolation] = text(isolationClosed)
	}
	return Unfold(&published)
}

// formSlices keeps each card within one slice, whatever form it takes. The scheduler
// then meets its slots in order, and a change of form rewrites one slice.
func (o Offer) formSlices(cards []Card) (result []Slice) {
	widest, room := max(o.Slots, 1), resourceapi.ResourceSliceMaxDevicesWithAdvancedFeatures
	if !o.counted() {
		room = resourceapi.ResourceSliceMaxDevices
	}
	for _, card := range cards {
		widest = max(widest, card.Slotting.Slots)
	}
	for chunk := range slices.Chunk(cards, room/widest) {
		var devices []resourceapi.Device
		for _, card := range chunk {
			devices = append(devices, o.publishForm(card)...)
		}
		if len(devices) > 0 {
			result = append(result, Slice{Devices: devices})
		}
	}
	return result
}

// slotCapacity states a slot's size, and the card's, which rounding would lose.
func slotCapacity(card Amounts, slots int) map[resourceapi.QualifiedName]resourceapi.DeviceCapacity {
	const mebibyte = 1 << 20
	slot := Amounts{MilliTFLOPS: card.MilliTFLOPS / int64(slots), VRAMBytes: card.VRAMBytes / int64(slots) / mebibyte * mebibyte}
	return map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
		api.CapacityTFLOPS: {Value: *slot.TFLOPS()}, api.CapacityVRAM: {Value: *slot.VRAM()},
		api.CapacityCardTFLOPS: {Value: *card.TFLOPS()}, api.CapacityCardVRAM: {Value: *card.VRAM()},
	}
}

// Unfold returns a device of ReadSlices as the scheduler sees it: a card's slots singly, and any other as it is.
func Unfold(device *resourceapi.Device) []resourceapi.Device {
	slots := SlottingOf(device.Name).Slots
	if slots == 0 {
		return []resourceapi.Device{*device}
	}
	devices := make([]resourceapi.Device, slots)
	for i := range devices {
		devices[i] = *device
		devices[i].Name, devices[i].Attributes = fmt.Sprint(device.Name, "-", i), maps.Clone(device.Attributes)
		devices[i].Attributes[api.AttributeSlot] = number(i)
	}
	return devices
}

// readForm completes the listing of a slot, or of a card that is closed.
func (l *Listing) readForm(device resourceapi.Device) {
	card, slotting, _ := parseSlot(device.Name)
	if l.Isolation == isolationClosed {
		l.Isolation, l.Latent = cmp.Or(slotting.Mode, api.IsolationShared), true
		l.Tainted = !slices.ContainsFunc(formsOf(&device), func(form Slotting) bool { return form.Mode == l.Isolation })
	}
	if slotting.Slots > 0 {
		tflops, vram := device.Capacity[api.CapacityCardTFLOPS], device.Capacity[api.CapacityCardVRAM]
		l.Name, l.Slots = slotting.deviceOf(card), slotting.Slots
		l.Size = Amounts{MilliTFLOPS: tflops.Value.MilliValue(), VRAMBytes: vram.Value.Value()}
		l.Capacity = l.Size
	}
}

// formsOf returns the forms that a device's card can take. The whole card's has a mode and no slots.
func formsOf(device *resourceapi.Device) (forms []Slotting) {
	listed := ptr.Deref(device.Attributes[attributeForms].StringValue, "")
	if listed == "" {
		return nil
	}
	for form := range strings.SplitSeq(listed, ",") {
		name, count, _ := strings.Cut(form, "/")
		slots, _ := strconv.Atoi(count) // a whole card has none
		if mode := api.Isolation(name); mode == api.IsolationShared && slots == 0 || mode.Fractional() && slots >= 1 && slots <= MaxSlots {
			forms = append(forms, Slotting{mode, slots})
		}
	}
	return forms
}

// withLatentForms returns a card's present form and then the others, each as one open device.
func withLatentForms(published *resourceapi.Device, present Listing) ([]*resourceapi.Device, []Listing) {
	devices, listings := []*resourceapi.Device{inForm(published, present)}, []Listing{present}
	for _, form := range formsOf(published) {
		if form.Mode == present.Isolation {
			continue
		}
		other := present
		other.Isolation, other.Slots, other.Latent, other.Tainted = form.Mode, form.Slots, true, false
		if other.Name = GPUName(present.UUID) + "-" + string(form.Mode); form.Slots > 0 {
			other.Name = form.deviceOf(GPUName(present.UUID))
		}
		devices, listings = append(devices, inForm(published, other)), append(listings, other)
	}
	return devices, listings
}

func inForm(published *resourceapi.Device, form Listing) *resourceapi.Device {
	d := device{Way: Way{Mode: form.Isolation}, size: form.Size, slots: form.Slots}
	attributes := maps.Clone(published.Attributes)
	attributes[api.AttributeIsolation] = text(string(form.Isolation))
	delete(attributes, api.AttributeSlot)
	delete(attributes, api.AttributeSlots)
	if form.Slots > 0 {
		attributes[api.AttributeSlots] = number(form.Slots)
	}
	return &resourceapi.Device{Name: form.Name, Attributes: attributes, Capacity: d.capacity(0), Taints: published.Taints}
}
