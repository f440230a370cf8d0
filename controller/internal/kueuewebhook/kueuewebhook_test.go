package kueuewebhook

import (
	"context"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/deviceclasses"
)

func fraction(gibibytes int64) deviceclasses.Demand {
	return deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, Requests: deviceclasses.Amounts{VRAMBytes: gibibytes << 30}}
}

// handle admits a Workload in YAML, whose templates all have the intent.
func handle(t *testing.T, text string, intent *annotations.Intent) admission.Response {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	h := &Handler{Preview: func(context.Context, *corev1.Pod) (*annotations.Intent, error) { return intent, nil }}
	return h.Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: "team", Object: runtime.RawExtension{Raw: raw}}})
}

func expectOverhead(t *testing.T, response admission.Response, want string) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(response.Patches).NotTo(BeEmpty())
	g.Expect(json.Marshal(response.Patches[0].Value)).To(MatchYAML(want))
}

func TestNobodyElseTakesGPUsOff(t *testing.T) {
	const credit = "{tensor-fusion.ai/replaced-gpus: 100}"
	for _, spec := range []string{"overhead: " + credit, "containers: [{resources: {limits: " + credit + "}}]", "initContainers: [{resources: {requests: " + credit + "}}]"} {
		response := handle(t, "spec: {podSets: [{name: main, count: 1, template: {spec: {"+spec+"}}}]}", nil)
		NewWithT(t).Expect(response.Allowed).To(BeFalse(), spec)
	}
}

func TestPodsBeyondEnabledReplicasKeepTheirCards(t *testing.T) {
	const text = "spec: {podSets: [{count: 2, template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 8}}}]}}}]}"
	intent := &annotations.Intent{Demand: fraction(1), NativeResources: []corev1.ResourceName{nvidiaGPU}, EnabledReplicas: new(int32(0))}
	expectOverhead(t, handle(t, text, intent), "tensor-fusion.ai/claimed-vram: 1Gi")
	intent.Demand = deviceclasses.Demand{Isolation: api.IsolationShared, Count: 8}
	expectOverhead(t, handle(t, text, intent), `{tensor-fusion.ai/claimed-gpus: "8", tensor-fusion.ai/replaced-gpus: "8"}`)
}

func TestEachJobOfAJobSetSharesItsOwnClaim(t *testing.T) {
	const text = "spec: {podSets: [{count: 8, topologyRequest: {subGroupIndexLabel: jobset.sigs.k8s.io/job-index, subGroupCount: 4}}]}"
	expectOverhead(t, handle(t, text, &annotations.Intent{Demand: fraction(8), Gang: &annotations.Gang{SharedClaim: true}}), "tensor-fusion.ai/claimed-vram: 4Gi")
}
