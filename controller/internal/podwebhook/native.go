package podwebhook

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gomodules.xyz/jsonpatch/v2"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/deviceclasses"
)

// keptOnNativePods are the annotations that also act on a pod with claims of its own.
var keptOnNativePods = []string{
	api.AnnotationEvictionProtection, api.LabelDoNotDisrupt, api.AnnotationGangEnabled, api.AnnotationGangMinMembers,
	api.AnnotationGangTimeout, api.AnnotationGangLeader, api.AnnotationGangWorkerTemplate,
}

// Read returns what admission would take a manifest's pod to ask for, or nil if it would not translate it.
func (h *Handler) Read(ctx context.Context, pod *corev1.Pod) (*annotations.Intent, deviceclasses.Review, error) {
	pod, catalog := pod.DeepCopy(), h.Catalog(ctx)
	defaultRequests(&pod.Spec)
	way, err := h.wayOf(ctx, pod, catalog)
	if way == asWholeCards {
		pod = withWholeCards(pod)
	} else if way != asWritten {
		return nil, deviceclasses.Review{}, err
	}
	intent, review, err := annotations.Resolve(pod, catalog)
	return &intent, review, err
}

// NativePatch returns the changes with which a pod gets the local GPUs of its intent from
// a ResourceClaimTemplate, and is no longer translated.
func NativePatch(before *corev1.Pod, intent annotations.Intent, template string, catalog Catalog) ([]jsonpatch.Operation, error) {
	pod := before.DeepCopy()
	inject(pod, intent, metav1.OwnerReference{})
	referToTemplate(pod, template)
	if pod.Spec.SchedulerName == tensorFusionScheduler {
		pod.Spec.SchedulerName = corev1.DefaultSchedulerName
	}

	delete(pod.Labels, api.LabelEnabled)
	spent := annotations.ForWorker(pod.Annotations) // which has HAMi's too
	for _, key := range annotations.Keys {
		spent[key.Name] = ""
	}
	for key := range spent {
		if !slices.Contains(keptOnNativePods, key) {
			delete(pod.Annotations, key)
		}
	}
	for _, key := range keptOnNativePods {
		if value := intent.Resolved[key]; value != "" { // a profile may have said it
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
	err := prioritise(pod, intent.Demand.QoS, catalog)
	return patch(before, pod), err
}

// referToTemplate replaces the claim that inject added, whose name is kept for translated pods.
func referToTemplate(pod *corev1.Pod, template string) {
	name := "gpu"
	for slices.ContainsFunc(pod.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == name }) {
		name += "-share"
	}
	pod.Spec.ResourceClaims[len(pod.Spec.ResourceClaims)-1] = corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &template}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for i, claim := range container.Resources.Claims {
			if claim.Name == api.PodClaimName {
				container.Resources.Claims[i].Name = name
			}
		}
	}
}
