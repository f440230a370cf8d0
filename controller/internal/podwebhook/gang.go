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
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

func annotationPath(key string) *field.Path { return field.NewPath("metadata", "annotations").Key(key) }

// enrol records a pod's gang on it, and returns how many pods must start
// together, which is 1 without a gang.
func (h *Handler) enrol(ctx context.Context, pod *corev1.Pod, gang *annotations.Gang) (quorum int32, _ field.ErrorList, _ error) {
	leaveGang(pod) // a copy of a pod has its original's
	controller := role.Controller(pod)
	switch {
	case gang == nil, kueue.Manages(pod) && !gang.SharedClaim:
		return 1, nil, nil
	case controller == nil:
		return 0, field.ErrorList{field.Forbidden(annotationPath(api.AnnotationGangEnabled),
			"a gang is the pods of one controller, such as a Job, a Deployment or a StatefulSet, and this pod has none")}, nil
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

func leaveGang(pod *corev1.Pod) {
	for _, key := range []string{api.AnnotationGangGroupKey, api.AnnotationGangDesiredMembers, api.AnnotationGangRequiredMembers, api.AnnotationGangDeadline} {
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
