package annotations

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

// nvidiaGPU is the count beside which HAMi's amounts stand.
const nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"

var ownAmounts = []corev1.ResourceName{api.ResourceTFLOPS, api.ResourceComputePercent, api.ResourceVRAM, api.ResourceVRAMPercent}

// Dialect is whose names a pod's containers use for their amounts.
type Dialect int

// The dialects. A pod that uses both has ours.
const (
	NoAmounts Dialect = iota
	HAMiAmounts
	OwnAmounts
)

// IsAmount reports whether a container's resource says how much of a GPU it wants, or how urgently.
func IsAmount(name corev1.ResourceName) bool {
	return slices.Contains(ownAmounts, name) || slices.Contains(hamiAmounts, name) || name == hamiPriority
}

// DialectOf returns the pod's dialect. Amounts beside "nvidia.com/gpu: 0" do not count.
func DialectOf(pod *corev1.Pod) (dialect Dialect) {
	for container := range allContainers(pod) {
		switch {
		case declinesGPU(container):
		case firstOf(container, ownAmounts) != "":
			return OwnAmounts
		case firstOf(container, hamiAmounts) != "":
			dialect = HAMiAmounts
		}
	}
	return dialect
}

func declinesGPU(container *corev1.Container) bool {
	count, counted := quantityOf(container, nvidiaGPU)
	return counted && count.IsZero()
}

// NeedsHAMi reports whether one of HAMi's amounts is above zero. Kubernetes ignores
// the others, so a pod that has only those runs wherever it would without them.
func NeedsHAMi(pod *corev1.Pod) bool {
	for container := range allContainers(pod) {
		for _, name := range hamiAmounts {
			if amount, _ := quantityOf(container, name); !amount.IsZero() {
				return true
			}
		}
	}
	return false
}

// DropDeclined removes our amounts from the containers with "nvidia.com/gpu: 0", and
// if asked HAMi's too. No node has those, so the pod would wait for ever.
func DropDeclined(pod *corev1.Pod, hami bool) {
	for container := range allContainers(pod) {
		for _, name := range ResourceNames(container) {
			if declinesGPU(container) && (slices.Contains(ownAmounts, name) || hami && IsAmount(name)) {
				delete(container.Resources.Limits, name)
				delete(container.Resources.Requests, name)
			}
		}
	}
}

// firstOf returns the first of the names that the container has, or "".
func firstOf(container *corev1.Container, names []corev1.ResourceName) corev1.ResourceName {
	for _, name := range names {
		if _, set := quantityOf(container, name); set {
			return name
		}
	}
	return ""
}

// extent is one amount of each GPU: in thousandths of a TFLOPS or in bytes, or
// else in thousandths of a percent. Zero is none.
type extent struct {
	request, limit int64
	percent        bool
	// from is the resource that gave it.
	from corev1.ResourceName
}

func (e extent) isAll() bool { return e.percent && e.request == allOfCard }

func (e extent) same(other extent) bool {
	other.from = e.from
	return e == other
}

// containerAmounts is what one container wants of each of its GPUs.
type containerAmounts struct {
	container     string
	compute, vram extent
}

// containerAmounts reports false for a container that gives none. Ours win over HAMi's.
func (r *reader) containerAmounts(container *corev1.Container, native *nativeRequests) (containerAmounts, bool) {
	amounts := containerAmounts{container: container.Name}
	if _, set := quantityOf(container, hamiPriority); set {
		r.warn(string(hamiPriority), "has no effect; use %s", api.AnnotationQoS)
	}
	theirs := firstOf(container, hamiAmounts)
	if theirs != "" && !r.settleKind(native, container, theirs, vendors.Resource{Vendor: vendors.NVIDIA}) {
		return amounts, false
	}
	hamiCompute, hamiVRAM := r.hamiExtents(container)
	own := firstOf(container, ownAmounts) != ""
	// HAMi's webhook, if it ran first, has added all of the compute to a count that
	// had none of its amounts. It does not know that the pod has said more in our words.
	if hamiCompute.isAll() && hamiVRAM.request == 0 && (own || r.isSized()) {
		if hamiCompute = (extent{}); !own {
			return amounts, false
		}
	}
	if !own {
		// To HAMi a count alone is an amount too: whole cards.
		if theirs == "" && (native.dialect != HAMiAmounts || native.counts[container.Name] == 0) {
			return amounts, false
		}
		amounts.compute, amounts.vram = withHAMiDefaults(container, hamiCompute, hamiVRAM)
		return amounts, true
	}
	amounts.compute = r.firstExtent(r.extent(container, api.ResourceTFLOPS, deviceclasses.ParseTFLOPS), r.percentExtent(container, api.ResourceComputePercent), hamiCompute)
	amounts.vram = r.firstExtent(r.extent(container, api.ResourceVRAM, deviceclasses.ParseVRAM), r.percentExtent(container, api.ResourceVRAMPercent), hamiVRAM)
	return amounts, true
}

// isSized reports whether annotations say how much of a GPU the pod wants.
func (r *reader) isSized() bool {
	return slices.ContainsFunc(slices.Concat(requestKeys.all(), limitKeys.all(),
		[]string{api.AnnotationVRAMPercent, api.AnnotationWorkloadProfile, api.AnnotationIsolation}), r.has)
}

func (r *reader) extent(container *corev1.Container, name corev1.ResourceName, parse func(string) (int64, error)) extent {
	read := func(side string, list corev1.ResourceList) int64 {
		quantity, set := list[name]
		if !set {
			return 0
		}
		amount, err := parse(quantity.String())
		if err != nil {
			r.refuse(field.Invalid(field.NewPath("spec", "containers").Key(container.Name).Child("resources", side).Key(string(name)), quantity.String(), err.Error()))
		}
		return amount
	}
	errorsBefore := len(r.review.Errors)
	e := extent{limit: read("limits", container.Resources.Limits), from: name}
	// The API server copies a limit to a missing request, mistakes and all.
	if len(r.review.Errors) == errorsBefore {
		e.request = cmp.Or(read("requests", container.Resources.Requests), e.limit)
	}
	if e.request == 0 {
		return extent{}
	}
	return e
}

func (r *reader) percentExtent(container *corev1.Container, name corev1.ResourceName) extent {
	e := r.extent(container, name, deviceclasses.ParsePercent)
	e.percent = e.request > 0
	return e
}

// firstExtent returns the first that is set, and warns of the others.
func (r *reader) firstExtent(extents ...extent) extent {
	first := cmp.Or(extents...)
	for _, e := range extents {
		if e != first && e != (extent{}) {
			r.warn(string(e.from), "ignored, because %s is set", first.from)
		}
	}
	return first
}

// largest returns the one extent that all of a pod's GPUs get.
func (r *reader) largest(all []containerAmounts, of func(containerAmounts) extent) extent {
	extents := make([]extent, len(all))
	for i, amounts := range all {
		extents[i] = of(amounts)
	}
	most := cmp.Or(extents...)
	if !slices.ContainsFunc(extents, func(e extent) bool { return !e.same(most) }) {
		return most
	}
	if i := slices.IndexFunc(extents, extent.isAll); i >= 0 {
		most = extents[i]
	}
	for i, e := range extents {
		switch {
		case e.request == 0 || most.isAll():
		case e.percent != most.percent:
			r.refuse(field.Forbidden(field.NewPath("spec", "containers").Key(all[i].container).Child("resources"),
				fmt.Sprintf("all of a pod's GPUs get the same amounts, and its %s cannot be compared with another container's %s; use one of them in both", e.from, most.from)))
			return most
		default:
			most.request, most.limit = max(most.request, e.request), max(most.limit, e.limit)
		}
	}
	r.warn(string(most.from), "the containers ask for different amounts, and all of a pod's GPUs get the same: each gets the largest")
	return most
}
