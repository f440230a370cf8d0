package podwebhook

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

// readmit keeps what admission changed in a pod's spec. Applying the pod's manifest
// again would undo that, and the API server would refuse the whole update.
// It also judges an edit of the pod's limits.
func (h *Handler) readmit(pod *corev1.Pod, oldRaw []byte, catalog Catalog) (review deviceclasses.Review, err error) {
	var old corev1.Pod
	if err := json.Unmarshal(oldRaw, &old); err != nil {
		return review, err
	}
	translated := wasTranslated(&old)
	if !translated && !podclaims.Of(&old, h.Claims).GPU {
		return review, nil
	}
	if annotations.LimitsEdited(old.Annotations, pod.Annotations) {
		review = reviewLimits(&old, pod)
	}
	if gate.ToleratesGPUNodes(&old) {
		gate.TolerateGPUNodes(pod)
	}
	if pod.Spec.SchedulerName == tensorFusionScheduler || pod.Spec.SchedulerName == hamiScheduler {
		pod.Spec.SchedulerName = old.Spec.SchedulerName
	}
	if old.Spec.NodeName == "" {
		pod.Spec.NodeName = ""
	}
	if !translated {
		return review, nil
	}
	known, err := catalog.Vendors()
	review.Warnings = slices.Concat(review.Warnings,
		dropTranslatedResources(pod.Spec.InitContainers, old.Spec.InitContainers, known),
		dropTranslatedResources(pod.Spec.Containers, old.Spec.Containers, known))
	return review, err
}

func reviewLimits(old, pod *corev1.Pod) deviceclasses.Review {
	if role.IsClient(old) {
		return deviceclasses.Review{Warnings: []string{"a remote client's limits hold from its next worker on; to change them now, edit the pod that " + api.AnnotationWorker + " names"}}
	}
	demand, err := deviceclasses.ParseDemand(old.Annotations[api.AnnotationDemand])
	if err != nil {
		return deviceclasses.Review{Warnings: []string{"the limit annotations have no effect on a pod with claims of its own; put them on the ResourceClaim"}}
	}
	return annotations.ReviewLimitEdit(old.Annotations, pod.Annotations, demand)
}

// dropTranslatedResources warns of each, since it cannot tell whether the amount has changed.
func dropTranslatedResources(containers, old []corev1.Container, known vendors.Known) (warnings []string) {
	for i := range min(len(containers), len(old)) {
		resources := &containers[i].Resources
		for _, name := range annotations.ResourceNames(&containers[i]) {
			_, kept := old[i].Resources.Limits[name]
			if _, isGPU := known.Resource(name); (isGPU || annotations.IsAmount(name)) && !kept {
				delete(resources.Limits, name)
				delete(resources.Requests, name)
				warnings = append(warnings, fmt.Sprintf("container %s: %s is ignored, since a pod keeps the GPUs that it was created with", containers[i].Name, name))
			}
		}
	}
	return warnings
}
