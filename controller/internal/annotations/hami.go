package annotations

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// HAMi's resources.
const (
	hamiMemory        corev1.ResourceName = "nvidia.com/gpumem"
	hamiMemoryPercent corev1.ResourceName = "nvidia.com/gpumem-percentage"
	hamiCores         corev1.ResourceName = "nvidia.com/gpucores"
	hamiPriority      corev1.ResourceName = "nvidia.com/priority"
)

// HAMi's annotations.
const (
	hamiTypes    = "nvidia.com/use-gputype"
	hamiNotTypes = "nvidia.com/nouse-gputype"
	hamiUUIDs    = "nvidia.com/use-gpuuuid"
	hamiNotUUIDs = "nvidia.com/nouse-gpuuuid"
	hamiNUMA     = "nvidia.com/numa-bind"
	hamiModes    = "nvidia.com/vgpu-mode"
)

const (
	// mostHAMiMemory is above any card, and below the least that a binary unit such as Mi gives.
	mostHAMiMemory = 1<<20 - 1
	// mostListed keeps a selector within the API server's bounds on length and cost.
	mostListed = 32
)

var (
	hamiAmounts  = []corev1.ResourceName{hamiMemory, hamiMemoryPercent, hamiCores}
	hamiCardKeys = []string{hamiTypes, hamiNotTypes, hamiUUIDs, hamiNotUUIDs}
	hamiPolicies = []string{"hami.io/node-scheduler-policy", "hami.io/gpu-scheduler-policy"}
)

// hamiExtents reads what the container states. Each amount is reserved, and is the cap.
func (r *reader) hamiExtents(container *corev1.Container) (compute, vram extent) {
	whole := func(name corev1.ResourceName, most float64, form string) int64 {
		quantity, _ := quantityOf(container, name)
		// Quantity's exact methods expand an exponent digit by digit.
		value := quantity.AsApproximateFloat64()
		if value < 0 || value > most || value != float64(int64(value)) {
			r.refuse(field.Invalid(resourcePath(container, name), quantity.String(), "must be a whole number "+form))
			return 0
		}
		return int64(value)
	}
	percent := func(name corev1.ResourceName) extent {
		value := whole(name, 1<<31, "of percent, such as 25")
		if value > 100 {
			r.warn(string(name), "%d is more than a card has, and counts as 100", value)
		}
		if value == 0 {
			return extent{}
		}
		return extent{request: min(value, 100) * 1000, limit: min(value, 100) * 1000, percent: true, from: name}
	}
	if mebibytes := whole(hamiMemory, mostHAMiMemory, "of MiB with no unit, such as 4096"); mebibytes > 0 {
		vram = extent{request: mebibytes << 20, limit: mebibytes << 20, from: hamiMemory}
	}
	return percent(hamiCores), r.firstExtent(vram, percent(hamiMemoryPercent))
}

// withHAMiDefaults gives all of the memory to a container that names none, and all
// of the compute to one that has all of the memory and does not mention compute.
func withHAMiDefaults(container *corev1.Container, compute, vram extent) (_, _ extent) {
	all := func(name corev1.ResourceName) extent {
		return extent{request: allOfCard, limit: allOfCard, percent: true, from: name}
	}
	vram = cmp.Or(vram, all(hamiMemoryPercent))
	if _, mentioned := quantityOf(container, hamiCores); !mentioned && vram.isAll() {
		compute = all(hamiCores)
	}
	return compute, vram
}

// hamiMode returns the isolation that means what the pod does to HAMi, or "" for the default.
// All of a card's compute is the card to itself, which soft does not give: it lets in pods
// that reserve no compute, and may be oversold.
func (r *reader) hamiMode(catalog Catalog, filter deviceclasses.Filter, compute, vram extent) api.Isolation {
	switch modes := r.list(hamiModes); {
	case len(modes) == 0 || slices.Contains(modes, "hami-core"):
	case slices.Contains(modes, "mps"):
		return api.IsolationHard
	case slices.Contains(modes, "mig"):
		return api.IsolationPartitioned
	default:
		r.refuse(field.NotSupported(path(hamiModes), r.text(hamiModes), []string{"hami-core", "mps", "mig"}))
	}
	switch {
	case !compute.isAll() || r.isSized():
		return ""
	case vram.isAll():
		return api.IsolationShared
	case slices.ContainsFunc(catalog.Devices(), deviceclasses.Demand{Isolation: api.IsolationHard, Filter: filter}.Accepts):
		return api.IsolationHard
	}
	r.warn(string(vram.from), "it caps nothing: %s 100 takes a whole card, and none that the pod may use offers isolation hard", hamiCores)
	return api.IsolationShared
}

func (r *reader) implyHAMiPlacement(implied map[string]string) {
	if r.isTrue(hamiNUMA) && !r.has(api.AnnotationRequireGPUTopology) {
		implied[api.AnnotationRequireGPUTopology] = "true"
		if !r.has(api.AnnotationGPUTopologySource) && !r.has(api.AnnotationGPUTopologyMaxTier) {
			implied[api.AnnotationGPUTopologySource] = "numa"
		}
	}
	for _, key := range hamiPolicies {
		if r.has(key) {
			r.warn(key, "has no effect; the pool's SchedulingConfigTemplate sets how pods are placed")
		}
	}
}

func (r *reader) cardList() deviceclasses.CardList {
	// HAMi puts the vendor before a product's name.
	const vendorPrefix = "nvidia-"
	read := func(key, drop string) []string {
		items := r.list(key)
		for i, item := range items {
			item = strings.ToLower(item)
			items[i] = cmp.Or(strings.TrimPrefix(item, drop), item)
		}
		if len(items) > mostListed || slices.ContainsFunc(items, func(item string) bool { return len(item) > resourceapi.DeviceAttributeMaxValueLength }) {
			r.refuse(field.Invalid(path(key), field.OmitValueType{},
				fmt.Sprintf("must list at most %d names of at most %d bytes, separated by commas", mostListed, resourceapi.DeviceAttributeMaxValueLength)))
			return nil
		}
		slices.Sort(items)
		return slices.Compact(items)
	}
	return deviceclasses.CardList{
		Products: read(hamiTypes, vendorPrefix), NotProducts: read(hamiNotTypes, vendorPrefix),
		UUIDs: read(hamiUUIDs, ""), NotUUIDs: read(hamiNotUUIDs, ""),
	}
}
