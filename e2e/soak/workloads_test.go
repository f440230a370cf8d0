//go:build e2e

package soak_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
)

const (
	labelWorkload = "soak/workload"
	// exitUnlimited is how a container ends that got more than its limit.
	exitUnlimited = 3
)

// A workload is what one user submits at once. Each fits the empty cluster.
type workload struct {
	name, kind string
	pods       int
	objects    []client.Object
}

type kind struct {
	name  string
	build func(w *workload, r *rand.Rand)
}

var kinds = []kind{
	{"soft", func(w *workload, r *rand.Rand) { w.addPod(share(r, api.IsolationSoft)) }},
	{"hard", func(w *workload, r *rand.Rand) { w.addPod(share(r, api.IsolationHard)) }},
	{"shared", func(w *workload, _ *rand.Rand) {
		w.addPod(annotated(holding(21), api.AnnotationIsolation, string(api.IsolationShared)))
	}},
	{"partitioned", func(w *workload, r *rand.Rand) {
		size := 1 + r.IntN(2)
		w.addPod(annotated(holding(8*size), api.AnnotationIsolation, string(api.IsolationPartitioned),
			api.AnnotationPartitionID, fmt.Sprintf("%dg.%d0gb", size, size)))
	}},
	{"own claim", func(w *workload, r *rand.Rand) {
		mode, size := api.Isolations()[r.IntN(len(api.Isolations()))], 4+r.IntN(5)
		w.objects = append(w.objects, &resourceapi.ResourceClaimTemplate{
			ObjectMeta: w.meta(), Spec: resourceapi.ResourceClaimTemplateSpec{Spec: claimFor(mode, size)},
		})
		w.addPod(claiming(holding(size-1), corev1.PodResourceClaim{ResourceClaimTemplateName: &w.name}))
	}},
	{"shared claim", func(w *workload, r *rand.Rand) {
		mode, size := []api.Isolation{api.IsolationSoft, api.IsolationHard}[r.IntN(2)], 3+r.IntN(6)
		w.objects = append(w.objects, &resourceapi.ResourceClaim{ObjectMeta: w.meta(), Spec: claimFor(mode, 2*size)})
		for range 2 {
			w.addPod(claiming(holding(size-1), corev1.PodResourceClaim{ResourceClaimName: &w.name}))
		}
	}},
	{"gang", func(w *workload, r *rand.Rand) { w.addGang(share(r, api.IsolationSoft)) }},
	{"gang with one claim", func(w *workload, _ *rand.Rand) {
		w.addGang(annotated(holding(4), api.AnnotationVRAMRequest, "16Gi", api.AnnotationGangSharedClaim, "true"))
	}},
	{"remote", func(w *workload, r *rand.Rand) {
		size := 4 + r.IntN(16)
		pod := annotated(holding(size-1), api.AnnotationVRAMRequest, gi(size), api.AnnotationIsLocalGPU, "false")
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "cpu-1"}
		w.addPod(pod)
	}},
}

func gi(size int) string { return fmt.Sprintf("%dGi", size) }

// holding returns a pod that allocates nearly all that it has asked for. So an overbooked card runs out of memory.
func holding(size int) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(2)),
		SecurityContext:               &corev1.PodSecurityContext{RunAsUser: new(int64(54321))},
		Containers: []corev1.Container{{
			Name: "main", Image: "localhost/gpu-probe:dev", Command: []string{"gpu-probe", "alloc", gi(size), "864000"},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}}
}

// share returns a pod with a fraction of a card, which first tries to take more than that.
func share(r *rand.Rand, mode api.Isolation) corev1.PodTemplateSpec {
	size := 4 + r.IntN(18)
	pod := annotated(holding(size-1), api.AnnotationIsolation, string(mode), api.AnnotationVRAMRequest, gi(size), api.AnnotationVRAMLimit, gi(size),
		api.AnnotationComputePercentRequest, fmt.Sprint(10+r.IntN(30)))
	greedy := fmt.Sprintf(`gpu-probe alloc %s 2>/dev/null && exit %d; exec "$@"`, gi(size+1), exitUnlimited)
	pod.Spec.Containers[0].Command = append([]string{"sh", "-c", greedy, "sh"}, pod.Spec.Containers[0].Command...)
	return pod
}

// annotated opts in, with keys and values in turn.
func annotated(pod corev1.PodTemplateSpec, pairs ...string) corev1.PodTemplateSpec {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelEnabled, "true")
	for pair := range slices.Chunk(pairs, 2) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, pair[0], pair[1])
	}
	return pod
}

func claiming(pod corev1.PodTemplateSpec, claim corev1.PodResourceClaim) corev1.PodTemplateSpec {
	claim.Name = "gpu"
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{claim}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: claim.Name}}
	return pod
}

func claimFor(mode api.Isolation, size int) resourceapi.ResourceClaimSpec {
	request := &resourceapi.ExactDeviceRequest{DeviceClassName: mode.DeviceClass()}
	if mode.Fractional() {
		request.Capacity = &resourceapi.CapacityRequirements{Requests: map[resourceapi.QualifiedName]resource.Quantity{
			api.CapacityVRAM: resource.MustParse(gi(size)), api.CapacityTFLOPS: resource.MustParse("20"),
		}}
	}
	return resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: []resourceapi.DeviceRequest{{Name: "gpu", Exactly: request}}}}
}

func (w *workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: w.name}
}

func (w *workload) addPod(template corev1.PodTemplateSpec) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = namespace, fmt.Sprintf("%s-%d", w.name, w.pods)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, labelWorkload, w.name)
	w.objects = append(w.objects, pod)
	w.pods++
}

// addGang adds a Deployment, since a gang that is rolled back needs someone to make its pods again.
func (w *workload) addGang(template corev1.PodTemplateSpec) {
	w.pods = 2
	template = annotated(template, api.AnnotationGangEnabled, "true")
	template.Labels[labelWorkload] = w.name
	w.objects = append(w.objects, &appsv1.Deployment{ObjectMeta: w.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(w.pods)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{labelWorkload: w.name}}, Template: template,
	}})
}
