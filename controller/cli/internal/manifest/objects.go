package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	kubejson "sigs.k8s.io/json"
)

// Part is a value within a document. Manifests have any kinds, so it has no type until it is decoded.
type Part struct {
	// Pointer is its JSON pointer.
	Pointer string
	Value   any
}

var escaper = strings.NewReplacer("~", "~0", "/", "~1")

// Objects returns the document's object, or the items of its List.
func (d *Document) Objects() []Part { return objectsIn(d.Value, "") }

func objectsIn(value any, pointer string) (objects []Part) {
	if value == nil {
		return nil
	}
	part := Part{pointer, value}
	items, isList := part.Child("items").Value.([]any)
	if kind, _ := part.Child("kind").Value.(string); !isList || !strings.HasSuffix(kind, "List") {
		return []Part{part}
	}
	for i, item := range items {
		objects = append(objects, objectsIn(item, fmt.Sprint(pointer, "/items/", i))...)
	}
	return objects
}

// Child returns a member of a mapping, whose value is nil if there is none.
func (p Part) Child(key string) Part {
	members, _ := p.Value.(map[string]any)
	return Part{p.Pointer + "/" + escaper.Replace(key), members[key]}
}

// Find returns the outermost parts that match, in a fixed order.
func (p Part) Find(matches func(Part) bool) (found []Part) {
	if matches(p) {
		return []Part{p}
	}
	switch value := p.Value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, p.Child(key).Find(matches)...)
		}
	case []any:
		for i, item := range value {
			found = append(found, Part{fmt.Sprint(p.Pointer, "/", i), item}.Find(matches)...)
		}
	}
	return found
}

// Decode reads a part as the API server does, except that it ignores unknown fields.
func Decode[T any](p Part) (*T, error) {
	data, err := json.Marshal(p.Value)
	if err != nil {
		return nil, err
	}
	object := new(T)
	return object, kubejson.UnmarshalCaseSensitivePreserveInts(data, object)
}
