package podwebhook

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podgroups"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// enrolNamed records the gang that a pod's label names.
func (h *Handler) enrolNamed(ctx context.Context, pod *corev1.Pod, gang *annotations.Gang) (field.ErrorList, error) {
	name := pod.Labels[api.LabelGang]
	switch {
	case gang.MinMembers == 0:
		return field.ErrorList{field.Required(annotationPath(api.AnnotationGangMinMembers), "no owner knows the size of gang "+name+", so each of its pods must state it")}, nil
	case gang.SharedClaim:
		return field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangSharedClaim),
			"it is for the pods of one controller; name one ResourceClaim in the pods of gang "+name)}, nil
	case gang.WorkerTemplate != "" && !gang.Leads:
		return field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangWorkerTemplate), "it is for a pod that has "+api.AnnotationGangLeader+`: "true"`)}, nil
	}
	member := gangs.Member{Role: podgroups.Worker}
	if gang.Leads {
		expected, problems, err := h.workersOf(ctx, pod, gang)
		if err != nil || problems != nil {
			return problems, err
		}
		member = gangs.Member{Role: podgroups.Leader, Leads: true, Expected: []gangs.Expected{expected}}
	}
	quorum := gang.MinMembers
	if worker, _ := role.OfWorker(pod); worker.Latecomer {
		quorum = 1
	}
	join(pod, gangs.LabelID(name), name, member, gang.MinMembers, quorum)
	return nil, nil
}

// workersOf returns the pods that a leader expects.
func (h *Handler) workersOf(ctx context.Context, leader *corev1.Pod, gang *annotations.Gang) (gangs.Expected, field.ErrorList, error) {
	at := annotationPath(api.AnnotationGangWorkerTemplate)
	source := corev1.PodTemplate{Template: corev1.PodTemplateSpec{ObjectMeta: leader.ObjectMeta, Spec: leader.Spec}}
	if gang.MinMembers > gangs.MostExpected {
		return gangs.Expected{}, tooManyExpected(gang.MinMembers), nil
	}
	if name := gang.WorkerTemplate; name != "" {
		source = corev1.PodTemplate{}
		missing := field.ErrorList{field.Invalid(at, name, "there is no PodTemplate of that name in namespace "+leader.Namespace)}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return gangs.Expected{}, missing, nil
		}
		if err := h.Live.Get(ctx, client.ObjectKey{Namespace: leader.Namespace, Name: name}, &source); apierrors.IsNotFound(err) {
			return gangs.Expected{}, missing, nil
		} else if err != nil {
			return gangs.Expected{}, nil, fmt.Errorf("get PodTemplate %s: %w", name, err)
		}
	}
	tried, err := h.rehearse(ctx, leader, &source.Template)
	if err != nil || len(tried.problems) > 0 {
		return gangs.Expected{}, tried.refusal(podgroups.Worker), err
	}
	expected := gangs.Expect(tried.pod)
	expected.Role, expected.Pods, expected.Sets = podgroups.Worker, gang.MinMembers-1, 1
	return expected, nil, nil
}

func tooManyExpected(pods int32) field.ErrorList {
	return field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangEnabled),
		fmt.Sprintf("a gang whose pods are created in turn can have a quorum of %d, and this one's is %d", gangs.MostExpected, pods))}
}

// join records a gang across owners on one of its pods.
func join(pod *corev1.Pod, id, name string, member gangs.Member, desired, required int32) {
	member.Record(pod)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelGang, name)
	pod.Annotations[api.AnnotationGangID] = id
	pod.Annotations[api.AnnotationGangGroupKey] = pod.Namespace + "/" + name
	pod.Annotations[api.AnnotationGangDesiredMembers] = strconv.Itoa(int(desired))
	pod.Annotations[api.AnnotationGangRequiredMembers] = strconv.Itoa(int(required))
}
