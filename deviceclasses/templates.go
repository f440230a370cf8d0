package deviceclasses

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
)

// ErrNoTemplateSeen reports a demand for a partition that no published card can meet.
var ErrNoTemplateSeen = errors.New("no published GPU has a partition template for the pod")

// Part is a published partition, with what the choice of its template depends on.
type Part struct {
	Partition
	// Card is the size of the whole card, and Templates are those that it offers.
	// Only ReadSlices can tell them.
	Card      Amounts
	Templates []Template
}

// Template is one size of partition.
type Template struct {
	Name string
	Size Amounts
	key  string
}

var (
	templateSeparators = strings.NewReplacer(".", "-", "_", "-", "/", "-", " ", "-")
	// templatePrefix also covers the ids of TensorFusion's own templates, such as nv-80g-1g-10gb.
	templatePrefix = regexp.MustCompile(`^(?:mig-|nv-[a-z0-9]+-)(\d+g-)|^mig-`)
)

// TemplateKey returns what all spellings of a template's name or id have in common.
func TemplateKey(name string) string {
	return templatePrefix.ReplaceAllString(templateSeparators.Replace(strings.ToLower(strings.TrimSpace(name))), "$1")
}

// TemplateOn returns the name of the template that the demand takes of a card, or
// "" if it has none for it.
func (d Demand) TemplateOn(card *Part) string {
	if d.Template != "" {
		return named(card.Templates, d.Template)
	}
	wanted := d.requestsOf(card.Card)
	var best Template
	for _, t := range card.Templates {
		if t.Size.MilliTFLOPS < wanted.MilliTFLOPS || t.Size.VRAMBytes < wanted.VRAMBytes {
			continue
		}
		// Of equals, a longer name has extras, such as the card's only media engines.
		if best.Name == "" || cmp.Or(cmp.Compare(waste(t.Size, wanted), waste(best.Size, wanted)), cmp.Compare(len(t.Name), len(best.Name))) < 0 {
			best = t
		}
	}
	return best.Name
}

// named lets a key have "-" for "+", as ids and resource names must, unless the
// card has a template of just that name.
func named(templates []Template, key string) (name string) {
	for _, t := range templates {
		if t.key == key {
			return t.Name
		}
		if strings.ReplaceAll(t.key, "+", "-") == key {
			name = t.Name
		}
	}
	return name
}

// waste is TensorFusion's measure, in TFLOPS and bytes.
func waste(size, wanted Amounts) float64 {
	const computeWeight, vramWeight = 0.6, 0.4
	return computeWeight*float64(size.MilliTFLOPS-wanted.MilliTFLOPS)/float64(max(wanted.MilliTFLOPS, 1000)) +
		vramWeight*float64(size.VRAMBytes-wanted.VRAMBytes)/float64(max(wanted.VRAMBytes, 1))
}

// templateChoices names the demand's template on each model that it could get, in
// the order of the devices. One choice is left for steering.
func (d Demand) templateChoices(devices []Listing) (choices []choice) {
	for _, device := range devices {
		if device.Part == nil || !d.Accepts(device) {
			continue
		}
		i := slices.IndexFunc(choices, func(c choice) bool { return c.template == device.Part.Template })
		if i < 0 {
			i, choices = len(choices), append(choices, choice{template: device.Part.Template})
		}
		// On another model, the best fit may be a smaller template than this one.
		if at, found := slices.BinarySearch(choices[i].models, device.Model); !found && d.Template == "" {
			choices[i].models = slices.Insert(choices[i].models, at, device.Model)
		}
	}
	return choices[:min(len(choices), resourceapi.FirstAvailableDeviceRequestMaxSize-1)]
}
