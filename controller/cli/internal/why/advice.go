package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/deviceclasses"
)

// advise says what helps against a reason, as far as the pod's own namespace tells.
func (f Facts) advise(reason string) []string {
	var ending []string
	if holders := f.holders(); holders != "" {
		ending = []string{"End some of this namespace's pods that hold GPUs: " + holders + "."}
	}
	switch reason {
	case rounds.ReasonGPU:
		return slices.Concat([]string{"Ask for no more than the message says is free, or for a kind of GPU that the cluster has."}, ending,
			[]string{"Wait: it starts by itself once there is room."})
	case rounds.ReasonQuota:
		return slices.Concat([]string{"Ask for less, by as much as the message says."}, ending,
			[]string{"Have an administrator raise the quota: kubectl edit gpuresourcequota --namespace " + f.Pod.Namespace})
	case rounds.ReasonGang:
		return slices.Concat([]string{
			fmt.Sprintf("It starts once %s of its pods exist and have room together. Their owner's events say why any is missing.", f.Pod.Annotations[api.AnnotationGangRequiredMembers]),
			"Ask for less in each pod, or for a smaller quorum with " + api.AnnotationGangMinMembers + ".",
		}, ending)
	case rounds.ReasonGate:
		return []string{"Ask the controller that owns the gate. For Kueue: kubectl describe workloads --namespace " + f.Pod.Namespace}
	case rounds.ReasonClaim:
		return []string{"Create the claim or template if it is missing: kubectl get resourceclaims,resourceclaimtemplates --namespace " + f.Pod.Namespace}
	case rounds.ReasonPreemption, rounds.ReasonForm:
		return []string{"Wait: its room is being made ready."}
	case rounds.ReasonFailure:
		return []string{"Remove the cause that the message names. The queue tries again by itself."}
	}
	return nil
}

// holders lists the neighbours that have GPUs, those with the most VRAM first.
func (f Facts) holders() string {
	pods := slices.DeleteFunc(slices.Clone(f.Neighbours), func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" || !podcache.Live(&pod) || len(pod.Spec.ResourceClaims) == 0 || !gate.ToleratesGPUNodes(&pod)
	})
	size := func(pod *corev1.Pod) deviceclasses.Amounts {
		d, _ := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand]) // a pod with claims of its own has none
		return deviceclasses.Amounts{MilliTFLOPS: d.Count * d.Requests.MilliTFLOPS, VRAMBytes: d.Count * d.Requests.VRAMBytes}
	}
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(size(&b).VRAMBytes, size(&a).VRAMBytes) })
	var names []string
	for i := range pods {
		name := pods[i].Name
		if held := size(&pods[i]); held != (deviceclasses.Amounts{}) {
			name += " (" + text.Amounts(held) + ")"
		}
		names = append(names, name)
	}
	return text.Some(names)
}

// asksOf describes a pod's demand, or names its claims.
func asksOf(pod *corev1.Pod) string {
	d, err := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand])
	var parts []string
	if err != nil {
		for _, claim := range pod.Spec.ResourceClaims {
			if name := claim.ResourceClaimName; name != nil {
				parts = append(parts, "ResourceClaim "+*name)
			} else {
				parts = append(parts, "a claim from ResourceClaimTemplate "+*claim.ResourceClaimTemplateName)
			}
		}
		return strings.Join(parts, ", ")
	}
	add := func(given bool, part string) {
		if given {
			parts = append(parts, part)
		}
	}
	add(true, text.Count(d.Count, "GPU"))
	add(d.Requests != deviceclasses.Amounts{}, text.Amounts(d.Requests))
	add(d.RequestMilliPercent > 0, text.Number(float64(d.RequestMilliPercent)/1000)+"% of the compute")
	add(d.RequestVRAMMilliPercent > 0, text.Number(float64(d.RequestVRAMMilliPercent)/1000)+"% of the VRAM")
	if d.Count > 1 && len(parts) > 1 {
		parts[len(parts)-1] += " of each"
	}
	add(true, "isolation "+string(d.Isolation))
	add(d.Template != "", "template "+d.Template)
	add(len(d.Filter.Models) > 0, "model "+pod.Annotations[api.AnnotationGPUModel])
	add(d.Filter.Pool != "", "pool "+d.Filter.Pool)
	add(pod.Annotations[api.AnnotationGangGroupKey] != "", "in gang "+pod.Annotations[api.AnnotationGangGroupKey])
	return strings.Join(parts, ", ")
}
