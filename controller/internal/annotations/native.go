package annotations

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/vendors"
)

// nativeRequests is what a pod asks for in its containers' resources.
type nativeRequests struct {
	// Resource is zero if it names no vendor's.
	vendors.Resource
	// first is the resource that gave it.
	first corev1.ResourceName
	// names count GPUs, and amountNames say how much of each.
	names, amountNames []corev1.ResourceName
	// counts are by container.
	counts map[string]int64
	// amounts are those of each container that has any.
	amounts []containerAmounts
	dialect Dialect
}

// ResourceNames returns the names in a container's requests and limits, sorted.
func ResourceNames(container *corev1.Container) []corev1.ResourceName {
	names := slices.AppendSeq(slices.Collect(maps.Keys(container.Resources.Limits)), maps.Keys(container.Resources.Requests))
	slices.Sort(names)
	return slices.Compact(names)
}

// quantityOf returns a container's limit, or else its request.
func quantityOf(container *corev1.Container, name corev1.ResourceName) (resource.Quantity, bool) {
	if limit, set := container.Resources.Limits[name]; set {
		return limit, true
	}
	request, set := container.Resources.Requests[name]
	return request, set
}

func resourcePath(container *corev1.Container, name corev1.ResourceName) *field.Path {
	side := "limits"
	if _, set := container.Resources.Limits[name]; !set {
		side = "requests"
	}
	return field.NewPath("spec", "containers").Key(container.Name).Child("resources", side).Key(string(name))
}

// nativeRequests reads every container, named in inject-container or not. A node
// has one owner, so a pod that kept a device plugin's resource beside its claim
// would fit nowhere.
func (r *reader) nativeRequests(pod *corev1.Pod, known vendors.Known) nativeRequests {
	native := nativeRequests{counts: map[string]int64{}, dialect: DialectOf(pod)}
	for container := range allContainers(pod) {
		declines := false
		for _, name := range ResourceNames(container) {
			amount, _ := quantityOf(container, name)
			// A ProviderConfig's wildcard may cover the amounts' names too.
			switch wanted, isGPU := known.Resource(name); {
			case IsAmount(name):
				native.amountNames = append(native.amountNames, name)
			case isGPU && amount.IsZero():
				declines = true
			case isGPU:
				r.countGPUs(&native, container, name, wanted, amount)
			}
		}
		if declines && native.counts[container.Name] == 0 {
			continue
		}
		if amounts, given := r.containerAmounts(container, &native); given {
			native.amounts = append(native.amounts, amounts)
			native.counts[container.Name] = cmp.Or(native.counts[container.Name], 1)
		}
	}
	return native
}

func (r *reader) countGPUs(native *nativeRequests, container *corev1.Container, name corev1.ResourceName, wanted vendors.Resource, amount resource.Quantity) {
	count, whole := amount.AsInt64()
	if !whole || count < 0 || count > maxGPUs {
		r.refuse(field.Invalid(resourcePath(container, name), amount.String(),
			fmt.Sprintf("must be a whole number up to %d; ask for a fraction with %s", maxGPUs, api.AnnotationVRAMRequest)))
		return
	}
	if r.settleKind(native, container, name, wanted) {
		native.counts[container.Name] += count
		if !slices.Contains(native.names, name) {
			native.names = append(native.names, name)
		}
	}
}

// settleKind reports whether a resource is for the kind of GPU that the earlier ones were.
func (r *reader) settleKind(native *nativeRequests, container *corev1.Container, name corev1.ResourceName, wanted vendors.Resource) bool {
	if native.Vendor != "" && native.Resource != wanted {
		r.refuse(field.Forbidden(resourcePath(container, name), fmt.Sprintf("a pod's GPUs must be of one kind, and it also asks for %s", native.first)))
		return false
	}
	native.Resource, native.first = wanted, cmp.Or(native.first, name)
	return true
}
