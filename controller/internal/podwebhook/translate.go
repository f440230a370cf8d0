package podwebhook

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/size"
	"tensor-fusion.ai/dra/controller/internal/canary"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/workloads"
	"tensor-fusion.ai/dra/deviceclasses"
)

// admit changes a pod as its labels and resources ask.
func (h *Handler) admit(ctx context.Context, pod *corev1.Pod) (deviceclasses.Review, error) {
	catalog := h.Catalog(ctx)
	way, err := h.wayOf(ctx, pod, catalog)
	switch {
	case err != nil:
		return deviceclasses.Review{}, err
	case way == toHAMi && len(pod.Spec.ResourceClaims) == 0:
		leaveGang(pod) // only we may write its records
		return deviceclasses.Review{}, nil
	case way == asWritten:
		return h.translate(ctx, pod, catalog)
	case way == asWholeCards:
		return h.migrate(ctx, pod, catalog)
	case way == untranslated && !optsOut(pod):
		annotations.DropDeclined(pod, annotations.NeedsHAMi(pod) && h.onlyWeCanServe(ctx, pod))
	}
	return h.enqueueOwnClaims(ctx, pod, catalog)
}

// migrate translates a pod that was written for a device plugin.
func (h *Handler) migrate(ctx context.Context, pod *corev1.Pod, catalog Catalog) (deviceclasses.Review, error) {
	migrated := withWholeCards(pod)
	review, err := h.translate(ctx, migrated, catalog)
	if migrated.Labels[api.LabelEnabled] == "true" {
		*pod = *migrated
	}
	return review, err
}

// translate leaves the pod unchanged if it is beyond its enabled-replicas.
func (h *Handler) translate(ctx context.Context, pod *corev1.Pod, catalog Catalog) (deviceclasses.Review, error) {
	size.Annotations(pod.Annotations).Forget()
	owner, err := h.Owners.Of(ctx, pod)
	if err != nil {
		return deviceclasses.Review{}, err
	}
	group, unselectable, err := h.groupOf(ctx, pod, owner.Name, catalog)
	if err != nil || unselectable != nil {
		return deviceclasses.Review{Errors: field.ErrorList{unselectable}}, err
	}
	intent, review, err := annotations.ResolveInGroup(pod, group, catalog)
	port, portErr := portToExpose(pod)
	if portErr != nil {
		review.Errors = append(review.Errors, portErr)
	}
	if intent.EnabledReplicas != nil && metav1.GetControllerOfNoCopy(pod) == nil {
		review.Errors = append(review.Errors, field.Forbidden(annotationPath(api.AnnotationEnabledReplicas),
			"it counts the pods of a controller, such as a Deployment, and this pod has none"))
	}
	if err != nil || len(review.Errors) > 0 {
		return review, err
	}

	if worker, isWorker := role.OfWorker(pod); isWorker {
		owner.Name = worker.Workload
	} else if group != nil {
		owner.Name = group.Name
	}
	// A pod that we see for the second time has already been counted in.
	if intent.EnabledReplicas != nil && !wasTranslated(pod) {
		siblings, err := canary.Siblings(ctx, h.Live, pod, workloads.Name(owner.Name))
		if err != nil {
			return review, err
		}
		if len(siblings) >= int(*intent.EnabledReplicas) {
			return h.enqueueOwnClaims(ctx, pod, catalog)
		}
	}

	if review.Errors, err = h.checkDemand(ctx, pod, intent, catalog); err != nil || len(review.Errors) > 0 {
		return review, err
	}
	if port != nil {
		if port.HostPort, err = h.TakePort(ctx); err != nil {
			return review, err
		}
	}
	if err := describe(pod, intent, owner, port); err != nil {
		return review, err
	}
	if err := errors.Join(h.equip(pod, intent, group, catalog), h.chooseRuntime(ctx, pod, intent)); err != nil {
		return review, err
	}
	warnings, err := h.enqueue(pod, intent, owner, catalog)
	// Whoever made a Deployment never sees the warnings of its pods' admission.
	if review.Warnings = append(review.Warnings, warnings...); len(review.Warnings) > 0 {
		pod.Annotations[api.AnnotationWarnings] = strings.Join(review.Warnings, "\n")
	}
	return review, errors.Join(err, prioritise(pod, intent.Demand.QoS, catalog))
}

func wasTranslated(pod *corev1.Pod) bool {
	return pod.Annotations[api.AnnotationDemand] != "" || role.IsClient(pod)
}

// enqueue makes the pod wait for its GPUs: for a claim, or for a worker that has one.
func (h *Handler) enqueue(pod *corev1.Pod, intent annotations.Intent, owner metav1.OwnerReference, catalog Catalog) (warnings []string, _ error) {
	inject(pod, intent, owner)
	if intent.Access == annotations.Remote {
		return h.enqueueClient(pod), nil
	}
	if intent.Access == annotations.Sidecar {
		warnings = sidecarWarnings(pod)
	}
	err := h.resize(pod, intent, owner, catalog)
	return append(warnings, enqueueForGPU(pod)...), err
}

// checkDemand enrols the pod in its gang, and holds both against the quota.
func (h *Handler) checkDemand(ctx context.Context, pod *corev1.Pod, intent annotations.Intent, catalog Catalog) (field.ErrorList, error) {
	quorum, problems, err := h.enrol(ctx, pod, intent.Gang)
	if err != nil || len(problems) > 0 {
		return problems, err
	}
	claims := quorum
	if intent.Gang != nil && intent.Gang.SharedClaim {
		claims = 1
	}
	return h.checkQuota(pod, catalog, func() []*asks.Ask { return []*asks.Ask{asks.OfDemand(intent.Demand)} }, quorum, claims)
}
