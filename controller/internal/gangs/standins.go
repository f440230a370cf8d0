package gangs

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// MostExpected bounds the pods of a gang that has room kept for some that do not exist.
const MostExpected = 4096

// Expect keeps what decides the place of pods that will be like one that has passed admission.
func Expect(like *corev1.Pod) Expected {
	spec := &like.Spec
	if demand := like.Annotations[api.AnnotationDemand]; demand != "" && role.IsClient(like) {
		// Its worker will be the member, and goes wherever there is a GPU.
		return Expected{Demand: demand, Spec: corev1.PodSpec{
			ResourceClaims: []corev1.PodResourceClaim{{Name: api.PodClaimName}}, Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
		}}
	}
	all := corev1.Container{Resources: corev1.ResourceRequirements{Requests: resourcehelpers.PodRequests(like, resourcehelpers.PodResourcesOptions{})}}
	for _, container := range spec.Containers {
		all.Ports = append(all.Ports, slices.DeleteFunc(slices.Clone(container.Ports), func(port corev1.ContainerPort) bool { return port.HostPort == 0 })...)
	}
	expected := Expected{Demand: like.Annotations[api.AnnotationDemand], Spec: corev1.PodSpec{
		Containers: []corev1.Container{all}, ResourceClaims: slices.Clone(spec.ResourceClaims),
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations, TopologySpreadConstraints: spec.TopologySpreadConstraints,
		Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
		Volumes: slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim == nil }),
	}}
	if spec.Affinity != nil {
		expected.Labels = like.Labels // by which they may keep apart
	}
	return expected
}

// Vacancy is the place of one expected pod that does not exist yet.
type Vacancy struct {
	// Bearer is the member whose record expects it.
	Bearer *corev1.Pod
	Role   *Expected
	// Set counts the role's sets, and Place the set's vacancies.
	Set, Place int32
}

// Name is no pod's, since it has a slash.
func (v Vacancy) Name() string {
	return fmt.Sprintf("%s/%s-%d-%d", v.Bearer.Name, v.Role.Role, v.Set, v.Place)
}

// UID is the same for every leader of the queue, since orders for nodes name their pods by it.
func (v Vacancy) UID() types.UID {
	sum := sha256.Sum256([]byte(string(v.Bearer.UID) + v.Name()))
	return types.UID(fmt.Sprintf("%x", sum[:16]))
}

// StandIn returns a gated member that asks for what the expected pod will. It is never
// created, and has no more priority than its bearer, whose own the API server has checked.
func (v Vacancy) StandIn() *corev1.Pod {
	pod := &corev1.Pod{Spec: *v.Role.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: v.Bearer.Namespace, Name: v.Name(), UID: v.UID(), CreationTimestamp: v.Bearer.CreationTimestamp, Labels: v.Role.Labels,
		Annotations: map[string]string{
			api.AnnotationGangID: idOf(v.Bearer), api.AnnotationGangGroupKey: v.Bearer.Annotations[api.AnnotationGangGroupKey], api.AnnotationDemand: v.Role.Demand,
		},
	}}
	pod.Spec.NodeName, pod.Spec.SchedulingGates = "", nil
	gate.Add(pod)
	pod.Spec.Priority = new(min(schedulinghelpers.PodPriority(pod), schedulinghelpers.PodPriority(v.Bearer)))
	if policy := v.Bearer.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		pod.Spec.PreemptionPolicy = policy
	}
	for i, entry := range pod.Spec.ResourceClaims {
		if entry.Name == api.PodClaimName {
			pod.Spec.ResourceClaims[i].ResourceClaimName = new(pod.Name + "/" + entry.Name)
		}
	}
	member := Member{Role: v.Role.Role}
	if v.Role.Domain != nil {
		member.Domain = new(*v.Role.Domain)
		member.Domain.Index = v.Set
	}
	member.Record(pod)
	return pod
}

// StandsIn reports whether a pod is a Vacancy's StandIn. Nothing can be written to one.
func StandsIn(pod *corev1.Pod) bool { return strings.Contains(pod.Name, "/") }

// Vacancies returns up to so many of the places that a member's record expects and that none of the present members has.
func Vacancies(bearer *corev1.Pod, expected []Expected, present []Member, most int) (vacancies []Vacancy) {
	type set struct {
		role  string
		index int32
	}
	taken := map[set]int32{}
	for _, member := range present {
		key := set{role: member.Role}
		if member.Domain != nil {
			key.index = member.Domain.Index
		}
		taken[key]++
	}
	for i := range expected {
		pods := &expected[i]
		for index := range min(pods.Sets, MostExpected) {
			for place := range pods.Pods - taken[set{pods.Role, index}] {
				if len(vacancies) >= min(most, MostExpected) {
					return vacancies
				}
				vacancies = append(vacancies, Vacancy{bearer, pods, index, place})
			}
		}
	}
	return vacancies
}
