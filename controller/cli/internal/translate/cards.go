package translate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver/models"
)

// ParseCard reads MODEL=VRAM.
func ParseCard(text string) (deviceclasses.Listing, error) {
	name, size, _ := strings.Cut(text, "=")
	card, known := cardOf(name)
	if !known {
		return card, fmt.Errorf("--card %s: %q is not in the model table; give the cluster's ResourceSlices with --using instead", text, name)
	}
	var err error
	if card.Size.VRAMBytes, err = deviceclasses.ParseVRAM(size); err != nil || card.Size.VRAMBytes == 0 {
		return card, fmt.Errorf("--card %s: it must be a model and its usable VRAM, such as L4=22Gi", text)
	}
	return card, nil
}

// cardOf lacks the VRAM, which the table does not have.
func cardOf(name string) (deviceclasses.Listing, bool) {
	model, known := models.Builtin().Lookup(name)
	return deviceclasses.Listing{
		Model: model.Alias, ProductName: model.FullName, Vendor: model.Vendor, Size: deviceclasses.Amounts{MilliTFLOPS: int64(math.Round(model.FP16TFlops * 1000))},
	}, known
}

// supposed returns the devices that the cards would be, in the demand's pool and mode.
func (o offline) supposed(d deviceclasses.Demand) (devices []deviceclasses.Listing) {
	slotted := o.cluster.WholeGPUsOnly != "" && d.Isolation.Fractional()
	cards := o.Cards
	if len(cards) == 0 && !slotted && d.RequestVRAMMilliPercent == 0 { // a model's compute is all that matters
		for _, name := range d.Filter.Models {
			if card, known := cardOf(name); known {
				cards = append(cards, card)
			}
		}
	}
	indices := slices.Clone(d.Filter.Indices)
	for i := len(indices); i < int(d.Count); i++ {
		indices = append(indices, i)
	}
	for _, card := range cards {
		for _, index := range indices {
			card.Isolation, card.Pool, card.Index, card.Capacity = d.Isolation, d.Filter.Pool, index, card.Size
			if slotted {
				card.Slots = o.SlotsPerGPU
			}
			devices = append(devices, card)
		}
	}
	return devices
}
