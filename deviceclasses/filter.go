package deviceclasses

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
)

// Filter narrows the cards that a demand accepts. An empty field accepts all.
type Filter struct {
	Pool   string `json:"pool,omitempty"`
	Vendor string `json:"vendor,omitempty"`
	// Models are in lower case, and match a card's alias or its product name.
	Models  []string `json:"models,omitempty"`
	Indices []int    `json:"indices,omitempty"`
	Cards   CardList `json:"cards,omitzero"`
}

// Accepts reports whether the scheduler would let a claim with this filter have the device.
func (f Filter) Accepts(device Listing) bool {
	return (f.Pool == "" || f.Pool == device.Pool) && f.Cards.accepts(device) &&
		(f.Vendor == "" || f.Vendor == device.Vendor) &&
		(len(f.Indices) == 0 || slices.Contains(f.Indices, device.Index)) &&
		(len(f.Models) == 0 || slices.Contains(f.Models, strings.ToLower(device.Model)) ||
			slices.Contains(f.Models, strings.ToLower(device.ProductName)))
}

// selectors returns one selector for each field. The scheduler keeps only ten
// compiled, and small ones are shared by more claims.
func (f Filter) selectors() []resourceapi.DeviceSelector {
	var selectors []resourceapi.DeviceSelector
	if f.Pool != "" {
		selectors = append(selectors, selector("%s == %q", attribute(api.AttributePool), f.Pool))
	}
	if f.Vendor != "" {
		selectors = append(selectors, selector("%s == %q", attribute(api.AttributeVendor), f.Vendor))
	}
	if len(f.Models) > 0 {
		selectors = append(selectors, selector("%s.lowerAscii() in %s || %s.lowerAscii() in %[2]s",
			attribute(api.AttributeModel), celList(f.Models, strconv.Quote), attribute(api.AttributeProductName)))
	}
	if len(f.Indices) > 0 {
		selectors = append(selectors, selector("%s in %s", attribute(api.AttributeIndex), celList(f.Indices, strconv.Itoa)))
	}
	return append(selectors, f.Cards.selectors()...)
}

func selector(format string, args ...any) resourceapi.DeviceSelector {
	return resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf(format, args...)}}
}

func attribute(name resourceapi.QualifiedName) string {
	return fmt.Sprintf("device.attributes[%q].%s", api.DriverName, name)
}

func celList[T any](values []T, literal func(T) string) string {
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = literal(value)
	}
	return "[" + strings.Join(literals, ", ") + "]"
}
