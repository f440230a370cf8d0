package view

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/deviceclasses"
)

// maxReason bounds a message, which whoever may write a pod's status can make as long as they like.
const maxReason = 2000

// Waiter is a pod that wants a GPU and has no node.
type Waiter struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
	// Queued is false once the scheduler has the pod.
	Queued bool   `json:"queued"`
	Reason string `json:"reason"`
	// Ask is known for an annotated pod.
	Ask *Ask `json:"ask,omitempty"`
}

// Ask is what a pod wants of each of some GPUs.
type Ask struct {
	Count          int64           `json:"count"`
	Mode           api.Isolation   `json:"mode"`
	Requests       summary.Amounts `json:"requests"`
	ComputePercent float64         `json:"computePercent,omitempty"`
	VRAMPercent    float64         `json:"vramPercent,omitempty"`
}

// waiters returns them with the longest wait first.
func waiters(pods []*corev1.Pod, claims podclaims.Lookup) (all []Waiter) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" || !podcache.Live(pod) || !gate.Holds(pod) && !podclaims.Of(pod, claims).GPU {
			continue
		}
		waiter := Waiter{Namespace: pod.Namespace, Name: pod.Name, Since: pod.CreationTimestamp.Time, Queued: gate.Holds(pod), Reason: reason(pod)}
		if d, err := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand]); err == nil {
			waiter.Ask = &Ask{
				Count: d.Count, Mode: d.Isolation, Requests: amounts(d.Requests),
				ComputePercent: float64(d.RequestMilliPercent) / 1000, VRAMPercent: float64(d.RequestVRAMMilliPercent) / 1000,
			}
		}
		all = append(all, waiter)
	}
	slices.SortFunc(all, func(a, b Waiter) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func reason(pod *corev1.Pod) string {
	switch message := gate.Scheduled(pod).Message; {
	case gate.Holds(pod) && !gate.Judged(pod):
		return "The queue has not given a reason yet"
	case len(pod.Spec.SchedulingGates) == 0 && !gate.Rejected(pod):
		return "The scheduler has not tried the pod yet"
	case len(message) > maxReason:
		return message[:maxReason] + "…"
	default:
		return message
	}
}
