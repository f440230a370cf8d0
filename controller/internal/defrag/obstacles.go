package defrag

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/canary"
	"tensor-fusion.ai/dra/controller/internal/disruption"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/deviceclasses"
)

// judge says why pods may not be moved. Its reasons for a pod read on from the pod's name.
type judge struct {
	*disruption.Survey
	settings Settings
	arrivals disruption.Arrivals
	// incomplete has the controllers that have a pod without a node.
	incomplete map[types.UID]bool
	// crowded has the namespaces in which a pod waits for quota.
	crowded map[string]bool
	usage   map[string]quota.Charge
}

func newJudge(s *disruption.Survey, settings Settings) *judge {
	j := &judge{
		Survey: s, settings: settings, arrivals: s.Arrivals(booker(s.Pool.Name)),
		incomplete: map[types.UID]bool{}, crowded: map[string]bool{}, usage: map[string]quota.Charge{},
	}
	for pod := range s.Roster.Unbound() {
		j.incomplete[controllerOf(pod.Pod).UID] = true
	}
	for _, wait := range s.Waits {
		j.crowded[wait.Pod.Namespace] = j.crowded[wait.Pod.Namespace] || wait.Reason == rounds.ReasonQuota
	}
	return j
}

// controllerOf is zero for a pod that has none.
func controllerOf(pod *corev1.Pod) metav1.OwnerReference {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return *controller
	}
	return metav1.OwnerReference{}
}

// first returns the first reason that is given for any of the pods, with its name.
func first(pods []*corev1.Pod, reason func(*corev1.Pod) string) string {
	for _, pod := range pods {
		if why := reason(pod); why != "" {
			return fmt.Sprintf("pod %s %s", disruption.Name(pod), why)
		}
	}
	return ""
}

// barred says what rules out emptying a node.
func (j *judge) barred(node *disruption.Node, o disruption.Occupants) string {
	if node.Object.Spec.Unschedulable {
		return "it is cordoned"
	}
	return cmp.Or(node.Unready(), j.Protection(node), j.arrivals.At(node), first(o.Workers, j.immovable), first(o.Lodgers, j.Rooted))
}

// heldUp says what keeps a node from being emptied just now.
func (j *judge) heldUp(o disruption.Occupants) string {
	if len(o.Stray) > 0 {
		return fmt.Sprintf("ResourceClaim %s/%s holds a GPU", o.Stray[0].Namespace, o.Stray[0].Name)
	}
	return cmp.Or(first(o.Workers, j.delayed), first(o.Lodgers, func(pod *corev1.Pod) string { return disruption.Refusal(j.Budgets(pod)) }))
}

// immovable says why a worker must stay.
func (j *judge) immovable(object *corev1.Pod) string {
	pod := j.Roster.Pod(object)
	if why := cmp.Or(disruption.Irreplaceable(object), j.Unmodelled(object), j.claimed(pod)); why != "" {
		return why
	}
	_, isCanary := canary.Limit(object)
	switch budgets := j.Budgets(object); {
	case pod.Gang() != "":
		return "is in a gang"
	case kueue.Manages(object):
		return "is managed by Kueue"
	case isCanary:
		return "has " + api.AnnotationEnabledReplicas + ", so its replacement may ask for something else"
	case j.Grows(pod):
		return "is autoscaled, and its replacement may ask for more"
	case j.Now.Sub(object.CreationTimestamp.Time) < j.settings.MinPodAge:
		return "is younger than minPodAge"
	case len(budgets) > 1:
		return disruption.Refusal(budgets)
	case !j.settings.EvictWithoutBudget && (len(budgets) == 0 || budgets[0].Blanket):
		return "has no PodDisruptionBudget that selects it"
	}
	return j.overQuota(pod)
}

// claimed says why a replacement's claims would not be new ones, whose place the fleet can tell.
func (j *judge) claimed(pod *roster.Pod) string {
	for _, entry := range pod.Spec.ResourceClaims {
		if name := entry.ResourceClaimName; name != nil && (pod.Generated == nil || *name != pod.Generated.Key.Name) {
			return "uses ResourceClaim " + *name + " by name, which would hold its replacement on the node"
		}
	}
	for _, claim := range pod.Claims {
		switch {
		case !pod.Owns(claim):
			return "has a claim for other devices"
		case len(claim.Users) > 1:
			return "shares its claim"
		case claim != pod.Generated:
			if ask := j.Roster.AskAnew(pod, claim, j.Settings.Templates); ask.Opaque || ask.Foreign {
				return "has a claim whose template is gone, or that only the scheduler can place"
			}
		}
	}
	return ""
}

// overQuota says why the quota, which may have been lowered, would not let the pod in again.
func (j *judge) overQuota(pod *roster.Pod) string {
	limits := j.Settings.Quotas[pod.Namespace]
	if limits == nil {
		return ""
	}
	if _, known := j.usage[pod.Namespace]; !known {
		j.usage[pod.Namespace] = j.Roster.Usage(pod.Namespace)
	}
	var has, needs quota.Charge
	for _, claim := range pod.Claims {
		charge, _ := j.Roster.Charge(claim)
		if has = has.Plus(charge); claim == pod.Generated && claim.Allocated() {
			charge = j.Roster.ChargeUnder(claim, deviceclasses.Caps{}) // changed limits end with the pod
		} else {
			charge = j.Roster.Tariff.Most(j.Roster.AskAnew(pod, claim, j.Settings.Templates), j.Roster.Fleet) // until it is allocated
		}
		needs = needs.Plus(charge)
	}
	all := j.usage[pod.Namespace].Plus(needs)
	all.Total = quota.Cost{Requests: totals.Subtract(all.Total.Requests, has.Total.Requests), Limits: totals.Subtract(all.Total.Limits, has.Total.Limits)}
	if quota.CheckSingle(limits, needs) != nil || quota.CheckTotal(limits, quota.Charge{}, all) != nil {
		return "would not get back into GPUResourceQuota " + limits.Name
	}
	return ""
}

// delayed says why a worker may not be evicted just now.
func (j *judge) delayed(pod *corev1.Pod) string {
	switch {
	case j.incomplete[controllerOf(pod).UID]:
		return "has a fellow replica that waits, and would take the room of its replacement"
	case j.crowded[pod.Namespace]:
		return "would lose its quota to a pod that waits"
	}
	return disruption.Refusal(j.Budgets(pod))
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// staying returns a node's occupants without the workers that are ending.
func staying(s *disruption.Survey, node *disruption.Node) disruption.Occupants {
	o := s.Occupants(node)
	o.Workers = slices.DeleteFunc(o.Workers, terminating)
	return o
}
