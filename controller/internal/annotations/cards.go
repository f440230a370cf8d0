package annotations

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver/models"
)

const (
	// maxGPUs is the most devices that one claim can be allocated.
	maxGPUs  = resourceapi.AllocationResultsMaxSize
	maxIndex = 1023
)

// filter returns which cards the pod accepts, and its model as it was given.
func (r *reader) filter(from sources, native nativeRequests) (deviceclasses.Filter, string) {
	model := cmp.Or(r.text(api.AnnotationGPUModel), strings.TrimSpace(from.profile.GPUModel))
	if len(model) > resourceapi.DeviceAttributeMaxValueLength {
		r.refuse(field.TooLong(path(api.AnnotationGPUModel), model, resourceapi.DeviceAttributeMaxValueLength))
	}
	return deviceclasses.Filter{
		Pool:    from.pool.Name,
		Vendor:  r.vendor(from, native, model),
		Models:  modelNames(model),
		Indices: r.indices(from.profile.GPUIndices),
		Cards:   r.cardList(),
	}, model
}

func (r *reader) vendor(from sources, native nativeRequests, model string) string {
	given := cmp.Or(r.text(api.AnnotationVendor), from.profile.Vendor)
	vendor := from.vendors.Spelling(given)
	switch {
	case given == "" && native.Vendor == "":
		return from.vendors.Implied(model, from.pool.Spec.NodeManagerConfig)
	case given == "":
		return native.Vendor
	case vendor == "":
		r.refuse(field.NotSupported(path(api.AnnotationVendor), given, from.vendors.Names()))
	case native.Vendor != "" && native.Vendor != vendor:
		r.refuse(field.Invalid(path(api.AnnotationVendor), given, fmt.Sprintf("the pod asks for %s, which is %s's", native.first, native.Vendor)))
	}
	return vendor
}

// modelNames returns the names that a wanted model may be published under. A
// product name means that product alone. An alias means all of its products,
// whatever alias a ProviderConfig gives them.
func modelNames(wanted string) []string {
	if wanted == "" {
		return nil
	}
	names := []string{wanted}
	if model, known := models.Builtin().Lookup(wanted); known {
		products := append([]string{model.FullName}, model.OtherNames...)
		if !slices.ContainsFunc(products, func(product string) bool { return strings.EqualFold(product, wanted) }) {
			names = append(names, products...)
		}
	}
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *reader) indices(ofProfile []int32) []int {
	var indices []int
	for _, item := range r.list(api.AnnotationGPUIndices) {
		index, err := strconv.Atoi(item)
		if err != nil || index < 0 || index > maxIndex {
			r.invalid(api.AnnotationGPUIndices, fmt.Sprintf("must be whole numbers from 0 to %d, separated by commas, such as 0,2", maxIndex))
			return nil
		}
		indices = append(indices, index)
	}
	if len(indices) == 0 {
		for _, index := range ofProfile {
			indices = append(indices, int(index))
		}
	}
	slices.Sort(indices)
	return slices.Compact(indices)
}

// mode returns the pod's isolation, and refuses first what the vendor cannot
// do and then what this cluster cannot.
func (r *reader) mode(from sources, native nativeRequests, vendor string, dedicated bool, access Access) api.Isolation {
	mode := cmp.Or(oneOf(r, api.AnnotationIsolation, api.Isolations()), from.profile.Isolation, api.IsolationSoft)
	if native.Partition != "" {
		// Anything else would turn a part of a card into a whole one.
		mode = api.IsolationPartitioned
	}
	if mode != api.IsolationPartitioned && r.has(api.AnnotationPartitionID) {
		r.warn(api.AnnotationPartitionID, "has no effect without isolation partitioned")
	}
	if err := vendors.Check(vendor, mode, access != Remote); err != nil {
		r.refuse(field.Invalid(path(api.AnnotationIsolation), string(mode), err.Error()))
		return mode
	}
	if dedicated && native.Partition == "" {
		mode = api.IsolationShared
	}
	switch err := from.catalog.Cluster().Supports(mode); {
	case err != nil && native.Partition != "":
		r.refuse(field.Invalid(field.NewPath("spec", "containers", "resources", "limits"), string(native.first), fmt.Sprintf(
			`it asks for a partition, and %v. To keep a device plugin's partitions, label the pod %s: "false"`, err, api.LabelEnabled)))
	case err != nil:
		r.refuse(field.Invalid(path(api.AnnotationIsolation), string(mode), err.Error()))
	}
	return mode
}
