package annotations

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
)

// imply turns what the pod says in its containers' resources, and in HAMi's words, into
// the annotations that say the same, and reads on as if it had them. It returns those: the
// resources are removed, so a pod that is admitted again has nothing else to go by.
func (r *reader) imply(from sources, native nativeRequests, filter deviceclasses.Filter) map[string]string {
	implied := map[string]string{}
	compute := r.largest(native.amounts, func(a containerAmounts) extent { return a.compute })
	vram := r.largest(native.amounts, func(a containerAmounts) extent { return a.vram })
	if native.dialect == HAMiAmounts && !r.has(api.AnnotationIsolation) && from.profile.Isolation == "" {
		if mode := r.hamiMode(from.catalog, filter, compute, vram); mode != "" {
			implied[api.AnnotationIsolation] = string(mode)
		}
	}
	if implied[api.AnnotationIsolation] != string(api.IsolationShared) {
		r.implyCompute(implied, compute, from)
		r.implyVRAM(implied, vram)
	}
	r.implyHAMiPlacement(implied)

	if len(implied) > 0 {
		values := maps.Clone(r.values)
		if values == nil {
			values = map[string]string{}
		}
		maps.Copy(values, implied)
		r.values = values
	}
	return implied
}

// overruled reports whether an annotation takes the place of a resource.
func (r *reader) overruled(e extent, keys ...string) bool {
	i := slices.IndexFunc(keys, r.has)
	if i >= 0 {
		r.warn(string(e.from), "ignored, because the annotation %s is set", keys[i])
	}
	return i >= 0
}

func (r *reader) implyCompute(implied map[string]string, e extent, from sources) {
	if e.request == 0 || r.overruled(e, requestKeys.tflops, requestKeys.percent) || e.percent && r.overruled(e, limitKeys.tflops) {
		return
	}
	write := func(keys sideKeys, amount int64, profile tfv1.Resource, quota *tfv1.Resource) {
		if !e.percent {
			implied[keys.tflops] = thousandths(amount)
			return
		}
		implied[keys.percent] = thousandths(amount)
		if positive(profile.TFLOPS) || quota != nil && positive(quota.TFLOPS) {
			implied[api.AnnotationComputeSource] = "resources" // or those would clash with the percentage
		}
	}
	write(requestKeys, e.request, from.profile.Resources.Requests, from.quota.DefaultRequests)
	if e.limit > 0 && !r.has(limitKeys.tflops) && !r.has(limitKeys.percent) {
		write(limitKeys, e.limit, from.profile.Resources.Limits, from.quota.DefaultLimits)
	}
}

func positive(q *resource.Quantity) bool { return q != nil && q.Sign() > 0 }

func (r *reader) implyVRAM(implied map[string]string, e extent) {
	bytes := func(amount int64) string { return deviceclasses.Amounts{VRAMBytes: amount}.VRAM().String() }
	switch {
	case e.request == 0 || r.overruled(e, requestKeys.vram, api.AnnotationVRAMPercent):
	case !e.percent:
		implied[requestKeys.vram] = bytes(e.request)
		if e.limit > 0 && !r.has(limitKeys.vram) {
			implied[limitKeys.vram] = bytes(e.limit)
		}
	case !r.overruled(e, limitKeys.vram):
		implied[api.AnnotationVRAMPercent] = thousandths(max(e.request, e.limit))
	}
}
