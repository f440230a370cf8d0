package podwebhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/podgroups"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/workloads"
	"tensor-fusion.ai/dra/deviceclasses"
)

func annotationPath(key string) *field.Path { return field.NewPath("metadata", "annotations").Key(key) }

// enrol records a pod's gang on it, and returns how many pods like it must start
// together, which is 1 without a gang.
func (h *Handler) enrol(ctx context.Context, pod *corev1.Pod, gang *annotations.Gang) (quorum int32, _ field.ErrorList, _ error) {
	quorum, problems, done, err := h.enrolAcrossOwners(ctx, pod, gang)
	if done {
		return quorum, problems, err
	}
	controller := role.Controller(pod)
	if controller == nil {
		return 0, field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangEnabled),
			"a gang is the pods of one controller, such as a Job, a Deployment or a StatefulSet, and this pod has none; or name a gang with the label "+api.LabelGang)}, nil
	}
	size, err := gangs.SizeOf(ctx, h.Live, pod.Namespace, controller)
	if err != nil {
		return 0, nil, err
	}
	desired := cmp.Or(gang.Size, size.Pods, gang.MinMembers)
	if problems := checkGang(gang, desired, size, controller); problems != nil {
		return 0, problems, nil
	}
	owner, err := h.Owners.Of(ctx, pod)
	quorum = size.Quorum(cmp.Or(gang.MinMembers, desired))
	if worker, _ := role.OfWorker(pod); worker.Latecomer {
		quorum = 1
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationGangGroupKey, pod.Namespace+"/"+workloads.Name(owner.Name))
	pod.Annotations[api.AnnotationGangDesiredMembers] = strconv.Itoa(int(desired))
	pod.Annotations[api.AnnotationGangRequiredMembers] = strconv.Itoa(int(quorum))
	return quorum, nil, err
}

// enrolAcrossOwners is enrol, unless it is not done: the pod's gang is then the pods of its controller.
func (h *Handler) enrolAcrossOwners(ctx context.Context, pod *corev1.Pod, gang *annotations.Gang) (alike int32, problems field.ErrorList, done bool, err error) {
	leaveGang(pod) // a copy of a pod has its original's
	if r, rehearsed := ctx.Value(rehearsing{}).(*rehearsal); rehearsed {
		r.enrol(gang)
		return 1, nil, true, nil
	}
	if worker, _ := role.OfWorker(pod); worker.Gang != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelGang, worker.Gang)
	}
	named := pod.Labels[api.LabelGang] != ""
	if gang == nil && named {
		var review deviceclasses.Review
		gang, review = annotations.GangOf(pod) // the label is enough
		problems = review.Errors
	}
	switch {
	case gang == nil, kueue.Manages(pod) && (named || !gang.SharedClaim):
		return 1, problems, true, nil
	case named:
		problems, err = h.enrolNamed(ctx, pod, gang)
		return 1, problems, true, err
	case gang.Leads || gang.WorkerTemplate != "":
		return 0, field.ErrorList{field.Required(field.NewPath("metadata", "labels").Key(api.LabelGang), "it names the gang that "+api.AnnotationGangLeader+" is for")}, true, nil
	case gang.Derivable(pod):
		alike, problems, err = h.enrolDerived(ctx, pod, gang)
	}
	return alike, problems, gangs.Spans(pod) || problems != nil || err != nil, err
}

// enrolWithoutGPU gates a pod that asks for no GPU, such as a launcher, if it is in a gang across owners.
func (h *Handler) enrolWithoutGPU(ctx context.Context, pod *corev1.Pod) (review deviceclasses.Review, err error) {
	// A template lacks the labels that its owner adds.
	derives := !optsOut(pod) && (podgroups.Kin(pod) != "" || ctx.Value(rehearsing{}) != nil)
	if leaveGang(pod); pod.Labels[api.LabelGang] == "" && !derives {
		return review, nil
	}
	gang, review := annotations.GangOf(pod)
	if len(review.Errors) > 0 {
		return review, nil
	}
	if _, review.Errors, _, err = h.enrolAcrossOwners(ctx, pod, gang); gangs.Spans(pod) {
		gate.Add(pod)
		review.Warnings = append(review.Warnings, leaveToScheduler(pod, "a pod with a node cannot wait for its gang")...)
	}
	return review, err
}

func leaveGang(pod *corev1.Pod) {
	if gangs.Derived(pod) {
		delete(pod.Labels, api.LabelGang)
	}
	for _, key := range []string{
		api.AnnotationGangGroupKey, api.AnnotationGangDesiredMembers, api.AnnotationGangRequiredMembers, api.AnnotationGangDeadline, api.AnnotationGangID, api.AnnotationGangMember,
	} {
		delete(pod.Annotations, key)
	}
}

func checkGang(gang *annotations.Gang, desired int32, size gangs.Size, controller *metav1.OwnerReference) field.ErrorList {
	enabled, owner := annotationPath(api.AnnotationGangEnabled), controller.Kind+" "+controller.Name
	switch {
	case size.OneByOne:
		return field.ErrorList{field.Forbidden(enabled, owner+" creates each pod only once the last is ready, so its gang would never form; set its podManagementPolicy to Parallel")}
	case desired == 0:
		return field.ErrorList{field.Required(annotationPath(api.AnnotationGangMinMembers), "the size of "+owner+" is not known")}
	case desired < 2:
		return field.ErrorList{field.Forbidden(enabled, fmt.Sprintf("a gang has at least 2 pods, and that of %s has %d", owner, desired))}
	case gang.MinMembers > desired:
		return field.ErrorList{field.Invalid(annotationPath(api.AnnotationGangMinMembers), gang.MinMembers, fmt.Sprintf("must be at most the gang's size, which is %d", desired))}
	case gang.SharedClaim && desired > resourceapi.ResourceClaimReservedForMaxSize:
		return field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangSharedClaim),
			fmt.Sprintf("Kubernetes lets %d pods share a claim, and the gang has %d", resourceapi.ResourceClaimReservedForMaxSize, desired))}
	}
	return nil
}

// sharedClaimName is the same for all members of a gang that ask for the same.
// A rollout that changes the amounts gets a new claim.
func sharedClaimName(pod *corev1.Pod, owner metav1.OwnerReference, record string) string {
	const longestStem = 45
	sum := sha256.Sum256([]byte(gangs.Enrolled(pod) + string(owner.UID) + record))
	workload := workloads.Name(owner.Name)
	return fmt.Sprintf("%s-gang-%x", strings.TrimRight(workload[:min(len(workload), longestStem)], "-."), sum[:5])
}
