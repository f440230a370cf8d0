package view

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// Quota is a GPUResourceQuota.
type Quota struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Trouble   string `json:"trouble,omitempty"`
	// Caps are the totals that it sets.
	Caps []Cap `json:"caps"`
}

// Cap is one total, in tflops, bytes or pods.
type Cap struct {
	Name string  `json:"name"`
	Unit string  `json:"unit"`
	Used float64 `json:"used"`
	Most float64 `json:"most"`
}

func quotas(objects []tfv1.GPUResourceQuota) (all []Quota) {
	for i := range objects {
		object := &objects[i]
		quota := Quota{Namespace: object.Namespace, Name: object.Name, Trouble: unready(object.Status.Conditions), Caps: []Cap{}}
		total, used := object.Spec.Total, object.Status.Used
		if total.Requests != nil {
			quota.add("Compute requests", "tflops", used.Requests.TFLOPS, total.Requests.TFLOPS)
			quota.add("VRAM requests", "bytes", used.Requests.VRAM, total.Requests.VRAM)
		}
		if total.Limits != nil {
			quota.add("Compute limits", "tflops", used.Limits.TFLOPS, total.Limits.TFLOPS)
			quota.add("VRAM limits", "bytes", used.Limits.VRAM, total.Limits.VRAM)
		}
		if total.MaxWorkers != nil {
			quota.Caps = append(quota.Caps, Cap{Name: "Pods", Unit: "pods", Used: float64(used.Workers), Most: float64(*total.MaxWorkers)})
		}
		all = append(all, quota)
	}
	slices.SortFunc(all, func(a, b Quota) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (q *Quota) add(name, unit string, used, most *resource.Quantity) {
	if most != nil {
		q.Caps = append(q.Caps, Cap{Name: name, Unit: unit, Used: number(used), Most: number(most)})
	}
}

// number is finite for any quantity: JSON has no infinity, and one quota must not spoil every viewer's page.
func number(quantity *resource.Quantity) float64 {
	const largest = 1e30
	if quantity == nil || quantity.Sign() <= 0 {
		return 0
	}
	return min(quantity.AsApproximateFloat64(), largest)
}
