package annotations

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// template returns the key of the partition template that the pod names, and the
// name as it was given. Both are empty for the best fit.
func (r *reader) template(from sources, native nativeRequests, filter deviceclasses.Filter) (key, given string) {
	given = cmp.Or(r.text(api.AnnotationPartitionID), native.Partition, strings.TrimSpace(from.profile.PartitionTemplateID))
	if given == "" {
		return "", ""
	}
	key = from.vendors.TemplateKey(filter.Vendor, given)
	switch plain := strings.NewReplacer("+", "-"); {
	case len(given) > resourceapi.DeviceAttributeMaxValueLength:
		r.refuse(field.TooLong(path(api.AnnotationPartitionID), given, resourceapi.DeviceAttributeMaxValueLength))
	case key == "":
		r.refuse(field.Invalid(path(api.AnnotationPartitionID), given, "must be a template's id or name, such as 1g.10gb"))
	case native.Partition != "" && plain.Replace(key) != plain.Replace(deviceclasses.TemplateKey(native.Partition)):
		r.invalid(api.AnnotationPartitionID, fmt.Sprintf("the pod asks for %s, which is another template", native.first))
	}
	return key, given
}

// reviewPartition only warns of a partition that no card has: its nodes may be yet to come.
func (r *reader) reviewPartition(demand deviceclasses.Demand, catalog Catalog) {
	if demand.Template == "" && demand.Requests == (deviceclasses.Amounts{}) && !demand.Proportional() {
		r.refuse(field.Required(path(api.AnnotationPartitionID), fmt.Sprintf(
			"name a template such as 1g.10gb, or set %s or %s for the best fit", requestKeys.vram, requestKeys.tflops)))
		return
	}
	var offered []string
	for _, device := range catalog.Devices() {
		if device.Part == nil || !demand.Filter.Accepts(device) {
			continue
		}
		if demand.TemplateOn(device.Part) != "" {
			return
		}
		if !slices.Contains(offered, device.Part.Template) {
			offered = append(offered, device.Part.Template)
		}
	}
	slices.Sort(offered)
	switch list := strings.Join(offered, ", "); {
	case list == "":
		r.warn(api.AnnotationIsolation, "no GPU that the pod may use offers partitions now, so it will wait")
	case demand.Template != "":
		r.warn(api.AnnotationPartitionID, "no GPU that the pod may use offers this template now, so it will wait; they offer %s", list)
	default:
		r.warn(api.AnnotationIsolation, "no partition is as large as the pod's requests, so it will wait; its GPUs offer %s", list)
	}
}
