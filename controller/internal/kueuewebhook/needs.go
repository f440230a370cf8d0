package kueuewebhook

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/deviceclasses"
)

// What Kueue writes on the pods that it manages one by one.
const (
	labelManaged = "kueue.x-k8s.io/managed"
	// annotationRole names the pod set of a member of a pod group.
	annotationRole = "kueue.x-k8s.io/role-hash"
)

// need is what one pod gets.
type need struct {
	demand deviceclasses.Demand
	// sharedClaim says that the whole pod set has one claim between it.
	sharedClaim bool
	// replaces are the containers' resources that the pod will not have.
	replaces []corev1.ResourceName
	// canary says that some of the set's pods may keep those, and get no claim.
	canary bool
}

// owners holds what Kueue leaves out of a Workload: the labels and annotations of
// plain pods, and of a StatefulSet's template.
type owners struct {
	pods     []corev1.Pod
	template *metav1.ObjectMeta
}

func (h *Handler) ownersOf(ctx context.Context, w *workload) (found owners, err error) {
	named := func(apiVersion, kind string) []metav1.OwnerReference {
		return slices.DeleteFunc(slices.Clone(w.OwnerReferences), func(o metav1.OwnerReference) bool { return o.APIVersion != apiVersion || o.Kind != kind })
	}
	switch pods, sets := named("v1", "Pod"), named("apps/v1", "StatefulSet"); {
	case len(sets) > 0:
		var set appsv1.StatefulSet
		err = h.Live.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: sets[0].Name}, &set)
		found.template = &set.Spec.Template.ObjectMeta
	case len(pods) == 1:
		found.pods = make([]corev1.Pod, 1)
		err = h.Live.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: pods[0].Name}, &found.pods[0])
	case len(pods) > 1:
		var list corev1.PodList
		err = h.Live.List(ctx, &list, client.InNamespace(w.Namespace), client.MatchingLabels{labelManaged: "true"})
		found.pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(pods, func(o metav1.OwnerReference) bool { return o.UID == pod.UID })
		})
	}
	if client.IgnoreNotFound(err) != nil {
		return found, fmt.Errorf("read the Workload's owners: %w", err)
	}
	return found, nil
}

// needsOf returns the need of each pod of the set that exists, or else that of its template.
func (h *Handler) needsOf(ctx context.Context, w *workload, set *podSet, from owners) (needs []need, _ error) {
	for i := range from.pods {
		pod := &from.pods[i]
		if len(w.Spec.PodSets) > 1 && pod.Annotations[annotationRole] != set.Name {
			continue
		}
		if demand, err := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand]); err == nil {
			gang, _ := annotations.GangOf(pod)
			needs = append(needs, need{demand: demand, sharedClaim: gang != nil && gang.SharedClaim})
		}
	}
	if len(from.pods) > 0 {
		return needs, nil
	}

	pod := &corev1.Pod{ObjectMeta: set.Template.ObjectMeta, Spec: set.Template.Spec}
	if from.template != nil {
		pod.ObjectMeta = *from.template
	}
	pod.Namespace = w.Namespace
	intent, err := h.Preview(ctx, pod)
	if intent == nil {
		return nil, err
	}
	return []need{{
		demand: intent.Demand, sharedClaim: intent.Gang != nil && intent.Gang.SharedClaim, replaces: intent.NativeResources, canary: intent.EnabledReplicas != nil,
	}}, nil
}
