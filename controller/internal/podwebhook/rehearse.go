package podwebhook

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/kueue"
)

// rehearsal is what admission would make of a pod that does not exist yet.
type rehearsal struct {
	pod *corev1.Pod
	// joins says that it would be in the gang of its owner's group.
	joins    bool
	problems field.ErrorList
}

// rehearsing is the key of the *rehearsal in whose course a pod is admitted.
type rehearsing struct{}

func (r *rehearsal) enrol(gang *annotations.Gang) {
	r.joins = gang.Derivable(r.pod) && r.pod.Labels[api.LabelGang] == "" && !kueue.Manages(r.pod)
}

func (r *rehearsal) refusal(role string) field.ErrorList {
	if len(r.problems) == 0 {
		return nil
	}
	return field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangEnabled),
		fmt.Sprintf("the gang could never start, since its pods of the role %s would be refused: %v", role, r.problems.ToAggregate()))}
}

// rehearse admits a pod of a template, as if it were created beside a fellow member.
func (h *Handler) rehearse(ctx context.Context, fellow *corev1.Pod, template *corev1.PodTemplateSpec) (*rehearsal, error) {
	template = template.DeepCopy()
	r := &rehearsal{pod: &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: fellow.Namespace, GenerateName: cmp.Or(fellow.Name, fellow.GenerateName), OwnerReferences: fellow.OwnerReferences,
		Labels: template.Labels, Annotations: template.Annotations,
	}}}
	defaultRequests(&r.pod.Spec)
	delete(r.pod.Labels, api.LabelHostPort) // a rehearsal must not take a port
	said, _ := annotations.GangOf(r.pod)

	review, err := h.admit(context.WithValue(ctx, rehearsing{}, r), r.pod)
	if r.problems = review.Errors; err != nil {
		return r, err
	}
	if len(r.problems) > 0 && !r.joins {
		r.enrol(said) // it may have been refused before it got that far
	}
	return r, resolvePriority(r.pod, fellow, h.Catalog(ctx))
}

// defaultRequests does as the API server does for a pod, and not for a template.
func defaultRequests(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			for name, limit := range resources.Limits {
				if _, set := resources.Requests[name]; set {
					continue
				}
				if resources.Requests == nil {
					resources.Requests = corev1.ResourceList{}
				}
				resources.Requests[name] = limit
			}
		}
	}
}

// resolvePriority does as the API server does. It knows the cluster's default class only if the fellow has that.
func resolvePriority(pod, fellow *corev1.Pod, catalog Catalog) error {
	pod.Spec.Priority = nil
	name := cmp.Or(pod.Spec.PriorityClassName, fellow.Spec.PriorityClassName)
	if name == "" {
		return nil
	}
	class, err := catalog.PriorityClass(name)
	if class != nil && (class.GlobalDefault || pod.Spec.PriorityClassName != "") {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
	}
	return err
}
