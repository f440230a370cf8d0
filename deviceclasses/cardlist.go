package deviceclasses

import (
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
)

// CardList names cards to take and cards to avoid, in lower case. An empty field accepts all.
type CardList struct {
	// Products and NotProducts are parts of product names.
	Products    []string `json:"products,omitempty"`
	NotProducts []string `json:"notProducts,omitempty"`
	UUIDs       []string `json:"uuids,omitempty"`
	NotUUIDs    []string `json:"notUUIDs,omitempty"`
}

func (c CardList) accepts(device Listing) bool {
	inProduct := func(part string) bool { return strings.Contains(strings.ToLower(device.ProductName), part) }
	isUUID := func(uuid string) bool { return strings.EqualFold(device.UUID, uuid) }
	return (len(c.Products) == 0 || slices.ContainsFunc(c.Products, inProduct)) && !slices.ContainsFunc(c.NotProducts, inProduct) &&
		(len(c.UUIDs) == 0 || slices.ContainsFunc(c.UUIDs, isUUID)) && !slices.ContainsFunc(c.NotUUIDs, isUUID)
}

func (c CardList) selectors() (selectors []resourceapi.DeviceSelector) {
	add := func(values []string, format string, name resourceapi.QualifiedName) {
		if len(values) > 0 {
			selectors = append(selectors, selector(format, celList(values, strconv.Quote), attribute(name)))
		}
	}
	add(c.Products, "%s.exists(part, %s.lowerAscii().contains(part))", api.AttributeProductName)
	add(c.NotProducts, "!%s.exists(part, %s.lowerAscii().contains(part))", api.AttributeProductName)
	add(c.UUIDs, "%[2]s.lowerAscii() in %[1]s", api.AttributeUUID)
	add(c.NotUUIDs, "!(%[2]s.lowerAscii() in %[1]s)", api.AttributeUUID)
	return selectors
}

// Terms describes each field that is set, as in "product not t4 or l4".
func (c CardList) Terms() (terms []string) {
	add := func(what string, values []string) {
		if len(values) > 0 {
			terms = append(terms, what+" "+strings.Join(values, " or "))
		}
	}
	add("product", c.Products)
	add("product not", c.NotProducts)
	add("UUID", c.UUIDs)
	add("UUID not", c.NotUUIDs)
	return terms
}
