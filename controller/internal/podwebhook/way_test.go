package podwebhook

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
)

// limitedTo returns a pod with one container. Both arguments are the members of a YAML map.
func limitedTo(metadata, limits string) *corev1.Pod {
	var pod corev1.Pod
	must(0, yaml.UnmarshalStrict([]byte(`{metadata: {name: pod, namespace: team, `+metadata+`}, spec: {containers: [{name: main, resources: {limits: {`+limits+`}}}]}}`), &pod))
	defaultRequests(&pod.Spec)
	return &pod
}

// Kubernetes ignores a resource of zero, so these run without HAMi and without us.
func TestHAMiAmountsOfZeroAreNotOurs(t *testing.T) {
	for _, limits := range []string{"nvidia.com/gpu: 1, nvidia.com/gpumem: 0", "nvidia.com/gpucores: 0"} {
		pod := limitedTo("", limits)
		got, _ := admit(pod)
		NewWithT(t).Expect(got).To(BeComparableTo(pod))
	}
}

func TestHAMiAmountOfZeroIsNoWayRoundTheQueue(t *testing.T) {
	pod := limitedTo("", "deviceclass.resource.kubernetes.io/shared.tensor-fusion.ai: 1, nvidia.com/gpucores: 0")
	pod.Spec.SchedulerName = "other"
	got, _ := admit(pod)
	NewWithT(t).Expect(got.Spec.SchedulingGates).To(Equal(ourGate))
}

func TestAmountsBesideACountOfZero(t *testing.T) {
	for name, tc := range map[string]struct {
		metadata, scheduler, amount string
		kept                        bool
	}{
		"ours":                {amount: "tensor-fusion.ai/vram: 4Gi"},
		"HAMi's":              {amount: "nvidia.com/gpumem: 1024"},
		"which HAMi can take": {scheduler: hamiScheduler, amount: "nvidia.com/gpumem: 1024", kept: true},
		"opted out":           {metadata: `labels: {tensor-fusion.ai/enabled: "false"}`, amount: "tensor-fusion.ai/vram: 4Gi", kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			pod, want := limitedTo(tc.metadata, "nvidia.com/gpu: 0, "+tc.amount), limitedTo(tc.metadata, "nvidia.com/gpu: 0")
			if pod.Spec.SchedulerName = tc.scheduler; tc.kept {
				want = pod
			}
			got, _ := admit(pod)
			NewWithT(t).Expect(got).To(BeComparableTo(want))
		})
	}
}

func TestPreviewWaitsForAProfile(t *testing.T) {
	pod := limitedTo(`labels: {tensor-fusion.ai/enabled: "true"}, annotations: {`+api.AnnotationWorkloadProfile+`: later}`, "")
	_, err := webhook.Handler.(*Handler).Preview(t.Context(), pod)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("there is no WorkloadProfile")))
}
