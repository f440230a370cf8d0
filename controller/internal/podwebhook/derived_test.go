package podwebhook

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/deviceclasses"
)

func TestLeaderExpectsWorkersThatHaveOnlyResources(t *testing.T) {
	g := NewWithT(t)
	set := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: serve, namespace: team},
  spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {workerTemplate: {metadata: {annotations: {tensor-fusion.ai/gang-enabled: "true"}},
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2, tensor-fusion.ai/vram: 4Gi}}}]}}}}}`), set)).To(Succeed())
	h := *webhook.Handler.(*Handler)
	h.Live = fake.NewClientBuilder().WithObjects(set).Build()
	leader := limitedTo(`labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/worker-index: "0"},
  annotations: {leaderworkerset.sigs.k8s.io/size: "3", tensor-fusion.ai/gang-enabled: "true"}`, "")

	g.Expect(h.admit(t.Context(), leader)).To(BeZero())
	expected := must(gangs.MemberOf(leader)).Expected
	g.Expect(expected).To(ConsistOf(HaveField("Pods", int32(2))))
	g.Expect(deviceclasses.ParseDemand(expected[0].Demand)).To(And(HaveField("Count", int64(2)), HaveField("Requests.VRAMBytes", int64(4<<30))))
	g.Expect(expected[0].Spec.Containers[0].Resources).To(BeComparableTo(corev1.ResourceRequirements{}))
}

func TestOptedOutPodOfAJobSetIsInNoGang(t *testing.T) {
	pod := limitedTo(`labels: {jobset.sigs.k8s.io/jobset-name: train, tensor-fusion.ai/enabled: "false"},
  annotations: {tensor-fusion.ai/gang-enabled: "true", tensor-fusion.ai/gang-min-members: "2"}`, "nvidia.com/gpu: 1")
	got, _ := admit(pod)
	NewWithT(t).Expect(got).To(BeComparableTo(pod))
}

func TestHAMisPodKeepsNoRecordOfAGang(t *testing.T) {
	pod := limitedTo(`labels: {tensor-fusion.ai/gang: g}`, "nvidia.com/gpumem: 1024")
	pod.Spec.SchedulerName = hamiScheduler
	join(pod, gangs.LabelID("g"), "g", gangs.Member{Leads: true}, 9, 9)
	got, _ := admit(pod)
	NewWithT(t).Expect(got.Annotations).To(BeEmpty())
}
