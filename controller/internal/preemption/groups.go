package preemption

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/kueue"
)

// Group is what can only go as a whole: pods that share a claim or a gang, and their claims.
type Group struct {
	// Pods would have to be evicted. A group without any is on its way out.
	Pods []*corev1.Pod
	// Keys are its claims and all their pods.
	Keys []fleet.Key
	// Spared groups cannot be evicted, or be counted on to go.
	Spared bool

	// priority is the highest among the pods. mortal counts those that nothing recreates.
	priority  int32
	mortal    int
	newest    time.Time
	protected bool
	// budgets counts the pods that each PodDisruptionBudget covers.
	budgets map[*budget]int32
}

type budget struct {
	selector labels.Selector
	allowed  int32
}

func budgetsByNamespace(all []policyv1.PodDisruptionBudget) map[string][]*budget {
	budgets := map[string][]*budget{}
	for i := range all {
		object := &all[i]
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			b := &budget{selector: selector}
			if object.Status.ObservedGeneration >= object.Generation {
				b.allowed = object.Status.DisruptionsAllowed
			}
			budgets[object.Namespace] = append(budgets[object.Namespace], b)
		}
	}
	return budgets
}

// Protected reports whether a pod's eviction protection still lasts.
func Protected(pod *corev1.Pod, now time.Time) bool {
	text, set := pod.Annotations[api.AnnotationEvictionProtection]
	if !set {
		return false
	}
	protection, _ := tfv1.Duration(text).Parse()
	return now.Before(pod.CreationTimestamp.Add(protection))
}

func (g *Group) weigh(budgets map[string][]*budget, now time.Time) {
	g.priority = math.MinInt32
	for _, pod := range g.Pods {
		g.priority = max(g.priority, schedulinghelpers.PodPriority(pod))
		if metav1.GetControllerOfNoCopy(pod) == nil {
			g.mortal++
		}
		if pod.CreationTimestamp.After(g.newest) {
			g.newest = pod.CreationTimestamp.Time
		}
		g.protected = g.protected || Protected(pod, now) || kueue.Manages(pod)
		covering := 0
		for _, b := range budgets[pod.Namespace] {
			if b.selector.Matches(labels.Set(pod.Labels)) {
				if covering++; g.budgets == nil {
					g.budgets = map[*budget]int32{}
				}
				g.budgets[b]++
			}
		}
		// The Eviction API refuses a pod that has more than one.
		g.Spared = g.Spared || covering > 1
	}
}

func withinBudgets(groups []*Group) bool {
	spent := map[*budget]int32{}
	for _, group := range groups {
		for b, pods := range group.budgets {
			if spent[b] += pods; spent[b] > b.allowed {
				return false
			}
		}
	}
	return true
}
