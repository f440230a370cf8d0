package podwebhook

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelpers "k8s.io/component-helpers/resource"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/deviceclasses"
)

// tensorFusionScheduler is named by manifests written for TensorFusion.
const tensorFusionScheduler = "tensor-fusion-scheduler"

// enqueueOwnClaims gates a pod whose own claims are ours, or may turn out to be.
func (h *Handler) enqueueOwnClaims(ctx context.Context, pod *corev1.Pod, catalog Catalog) (review deviceclasses.Review, _ error) {
	claims, cluster := h.Claims, catalog.Cluster()
	use := podclaims.Of(pod, claims)
	for _, name := range slices.Sorted(maps.Keys(use.ByResource)) {
		if mode := use.ByResource[name]; mode != "" && cluster.Supports(mode) != nil {
			review.Errors = append(review.Errors, field.Invalid(field.NewPath("spec", "containers", "resources", "limits"), string(name), cluster.Supports(mode).Error()))
		}
	}
	for i, entry := range pod.Spec.ResourceClaims {
		if entry.Name == api.PodClaimName && entry.ResourceClaimName != nil && claims.Claim(pod.Namespace, *entry.ResourceClaimName) == nil {
			review.Errors = append(review.Errors, field.Invalid(field.NewPath("spec", "resourceClaims").Index(i), *entry.ResourceClaimName,
				"this is a copy of a pod whose claim is gone; keep its labels and annotations (kubectl debug --keep-labels --keep-annotations) to get a new one"))
		}
	}
	switch {
	case len(review.Errors) > 0:
		return review, nil
	case use.GPU:
		known, err := catalog.Vendors()
		if err != nil {
			return review, err
		}
		review.Warnings = append(enqueueForGPU(pod), known.PodWarnings(pod, use.Open, claims.Classes())...)
	case use.Undecided() && pod.Spec.NodeName == "":
		gate.Add(pod)
	default:
		return h.enrolWithoutGPU(ctx, pod)
	}

	gang, read := annotations.GangOf(pod)
	review.Errors, review.Warnings = read.Errors, append(review.Warnings, read.Warnings...)
	if gang != nil && gang.SharedClaim {
		review.Errors = append(review.Errors, field.Forbidden(annotationPath(api.AnnotationGangSharedClaim),
			"the claim is sized by annotations, which need the label "+api.LabelEnabled+"; or name one ResourceClaim in all of the pods"))
	}
	quorum, problems, err := h.enrol(ctx, pod, gang)
	review.Errors = append(review.Errors, problems...)
	if err != nil || len(review.Errors) > 0 || !use.GPU {
		return review, err
	}
	// Members may share a claim, so that counts once here.
	review.Errors, err = h.checkQuota(pod, catalog, func() []*asks.Ask { return ownAsks(pod, use, claims.Classes()) }, quorum, 1)
	return review, err
}

func ownAsks(pod *corev1.Pod, use podclaims.Use, classes deviceclasses.Classes) []*asks.Ask {
	judge := asks.NewJudge(fleet.New(), classes)
	requested := fleet.ResourcesOf(resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}))
	all := []*asks.Ask{judge.OfResources(requested)}
	for _, claim := range use.Open {
		all = append(all, judge.OfClaim(claim))
	}
	return all
}

func enqueueForGPU(pod *corev1.Pod) (warnings []string) {
	gate.Add(pod)
	gate.TolerateGPUNodes(pod)
	warnings = leaveToScheduler(pod, "only the scheduler can allocate a GPU")
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if context := container.SecurityContext; context != nil && context.Privileged != nil && *context.Privileged {
			warnings = append(warnings, fmt.Sprintf("container %s is privileged, so it can reach every GPU of its node, not only its own", container.Name))
		}
	}
	return warnings
}

// leaveToScheduler hands a pod that names a node, or TensorFusion's scheduler, to the default one.
func leaveToScheduler(pod *corev1.Pod, reason string) (warnings []string) {
	if pod.Spec.SchedulerName == tensorFusionScheduler {
		pod.Spec.SchedulerName = corev1.DefaultSchedulerName
	}
	if node := pod.Spec.NodeName; node != "" {
		pod.Spec.NodeName = ""
		requireNode(&pod.Spec, node)
		warnings = append(warnings, fmt.Sprintf("spec.nodeName: turned into affinity for %s, since %s", node, reason))
	}
	return warnings
}

// requireNode narrows the pod's node affinity to one node. Terms are
// alternatives, so each must name it.
func requireNode(spec *corev1.PodSpec, node string) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields,
			corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}})
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
}
