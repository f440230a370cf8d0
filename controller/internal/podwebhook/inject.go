package podwebhook

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/remote/template"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

// describe records on the pod what it asks for. port may be nil.
//
// The pod may have been translated before, by this admission or as the original
// of a copy, so here and in inject whatever an earlier translation added is replaced.
func describe(pod *corev1.Pod, intent annotations.Intent, owner metav1.OwnerReference, port *corev1.ContainerPort) error {
	record, err := intent.Demand.Record()
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationDemand, record)
	maps.Copy(pod.Annotations, intent.Resolved)
	for _, key := range []string{api.AnnotationGPUIDs, api.AnnotationContainerGPUs, api.AnnotationEffectiveHardSMPercent, api.AnnotationPortNumber, api.AnnotationWarnings} {
		delete(pod.Annotations, key)
	}
	if port != nil {
		pod.Annotations[api.AnnotationPortNumber] = strconv.Itoa(int(port.HostPort))
	}
	for key, value := range map[string]string{
		api.LabelEnabled: "true", api.LabelComponent: "worker",
		api.LabelWorkload: workloads.Name(owner.Name), api.LabelGPUPool: workloads.Name(intent.Demand.Filter.Pool),
	} {
		if metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value); value == "" {
			delete(pod.Labels, key)
		}
	}
	return nil
}

// inject gives a pod with local GPUs a reference to a claim, which the queue creates
// later. Nothing is created here: the pod may be a dry run, or be refused after us.
func inject(pod *corev1.Pod, intent annotations.Intent, owner metav1.OwnerReference) {
	if pod.Spec.SchedulerName == hamiScheduler {
		pod.Spec.SchedulerName = corev1.DefaultSchedulerName
	}
	pod.Spec.ResourceClaims = slices.DeleteFunc(pod.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == api.PodClaimName })
	if intent.Access != annotations.Remote {
		claim := claimName(pod)
		if intent.Gang != nil && intent.Gang.SharedClaim {
			claim = sharedClaimName(pod, owner, pod.Annotations[api.AnnotationDemand])
		}
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: api.PodClaimName, ResourceClaimName: &claim})
	}
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			injectContainer(&list[i], intent)
		}
	}
}

func injectContainer(container *corev1.Container, intent annotations.Intent) {
	resources := &container.Resources
	resources.Claims = slices.DeleteFunc(resources.Claims, func(c corev1.ResourceClaim) bool { return c.Name == api.PodClaimName })
	if intent.Access == annotations.Sidecar && container.Name == template.Container {
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: api.PodClaimName})
	}
	for _, name := range intent.NativeResources {
		delete(resources.Limits, name)
		delete(resources.Requests, name)
	}
	requests, injected := intent.Requests[container.Name]
	if !injected {
		return
	}
	if intent.Access != annotations.Direct {
		requests = nil
	}
	// Other vendors list a container's cards in a variable, which holds one request's or the whole claim's.
	listed := !slices.Contains([]string{"", vendors.NVIDIA}, intent.Demand.Filter.Vendor)
	if groups := len(intent.Demand.Groups); len(requests) > 0 && (groups == 0 || listed && len(requests) == groups) {
		requests = []string{""} // all of the claim
	}
	for _, request := range requests {
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: api.PodClaimName, Request: request})
	}
	if intent.Demand.Isolation.Fractional() {
		addIdentity(container)
	}
}

// addIdentity sets the variables that TensorFusion gives a fraction's containers.
func addIdentity(container *corev1.Container) {
	fromField := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}
	}
	for _, variable := range []corev1.EnvVar{
		{Name: "POD_NAME", ValueFrom: fromField("metadata.name")},
		{Name: "POD_NAMESPACE", ValueFrom: fromField("metadata.namespace")},
		{Name: "CONTAINER_NAME", Value: container.Name},
	} {
		if !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }) {
			container.Env = append(container.Env, variable)
		}
	}
}

// claimName starts as the pod's name does. Admission sees no UID, and often only
// the stem of a generated name.
func claimName(pod *corev1.Pod) string {
	const longestStem, suffixLength = 45, 10
	stem := cmp.Or(pod.Name, pod.GenerateName, "pod")
	return strings.TrimRight(stem[:min(len(stem), longestStem)], "-.") + "-gpu-" + rand.String(suffixLength)
}
