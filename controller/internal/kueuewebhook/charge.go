package kueuewebhook

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

const nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"

var errNoCard = errors.New("its VRAM is a percentage or a partition of a card, and no published GPU matches its pool, vendor, model and indices")

func isCharge(name corev1.ResourceName, _ resource.Quantity) bool {
	return slices.Contains([]corev1.ResourceName{api.ResourceClaimedGPUs, api.ResourceClaimedVRAM, api.ResourceClaimedTFLOPS, api.ResourceReplacedGPUs}, name)
}

// charge returns what Kueue is to count for each pod of a set: the most that any needs.
func charge(needs []need, set *podSet, published func() []deviceclasses.Listing) (corev1.ResourceList, error) {
	var cards, vram, tflops, replaced int64
	for _, n := range needs {
		if slices.Contains(n.replaces, nvidiaGPU) {
			replaced = requested(set.Template.Spec, nvidiaGPU)
		}
		if n.demand.Isolation == api.IsolationShared {
			cards = max(cards, n.demand.Count)
			continue
		}
		each, err := reserved(n.demand, published)
		if err != nil {
			return nil, err
		}
		sharers := int64(1)
		if n.sharedClaim {
			sharers = set.sharers()
		}
		vram = max(vram, divideUp(each.VRAMBytes*n.demand.Count, sharers))
		tflops = max(tflops, divideUp(each.MilliTFLOPS*n.demand.Count, sharers*1000)) // Kueue counts whole units
	}

	if slices.ContainsFunc(needs, func(n need) bool { return n.canary }) {
		replaced = min(replaced, cards)
	}

	charged := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		api.ResourceClaimedGPUs:   resource.NewQuantity(cards, resource.DecimalSI),
		api.ResourceClaimedVRAM:   resource.NewQuantity(vram, resource.BinarySI),
		api.ResourceClaimedTFLOPS: resource.NewQuantity(tflops, resource.DecimalSI),
		api.ResourceReplacedGPUs:  resource.NewQuantity(replaced, resource.DecimalSI),
	} {
		if !amount.IsZero() {
			charged[name] = *amount
		}
	}
	return charged, nil
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }

// reserved returns what a fraction or a partition takes of each GPU. Where that depends
// on the card, which is chosen long after Kueue has charged, it is the most on any.
func reserved(demand deviceclasses.Demand, published func() []deviceclasses.Listing) (most deviceclasses.Amounts, _ error) {
	if demand.Isolation.Fractional() {
		if most = demand.Requests; !demand.Proportional() {
			return most, nil
		}
	}
	for _, device := range published() {
		if demand.Accepts(device) {
			on := demand.RequestsOn(device)
			most = deviceclasses.Amounts{MilliTFLOPS: max(most.MilliTFLOPS, on.MilliTFLOPS), VRAMBytes: max(most.VRAMBytes, on.VRAMBytes)}
		}
	}
	if most.VRAMBytes == 0 && (demand.RequestVRAMMilliPercent > 0 || !demand.Isolation.Fractional()) {
		return most, errNoCard
	}
	return most, nil
}

// requested returns how much of a resource Kueue finds in a template, whose requests have not been defaulted.
func requested(spec corev1.PodSpec, name corev1.ResourceName) int64 {
	pod := &corev1.Pod{Spec: *spec.DeepCopy()}
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			if _, set := list[i].Resources.Requests[name]; !set {
				list[i].Resources.Requests = list[i].Resources.Limits
			}
		}
	}
	total := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{ExcludeOverhead: true})[name]
	return total.Value()
}
