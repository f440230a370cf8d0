package cli_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

var _ = Describe("why", func() {
	It("gives the numbers, and remedies that work", func(ctx SpecContext) {
		tainted := newNode("c", fleetrig.H100)
		tainted.Taints = []corev1.Taint{{Key: "team", Value: "vision", Effect: corev1.TaintEffectNoSchedule}}
		add(ctx, newNode("a", fleetrig.H100), newNode("b", fleetrig.L4), tainted)
		apply(ctx, pod("large", "vram-request=60Gi", "gpu-model=H100_SXM"), pod("small", "vram-request=4Gi", "gpu-model=H100_SXM"))
		awaitRunning(ctx, 2)
		apply(ctx, pod("late", "vram-request=24Gi", "gpu-model=H100_SXM"))

		const numbers = "The pod needs 24Gi on one H100_SXM; the most free is 16Gi on OWN-a"
		guest := newUser(ctx, "guest", podsOnly)
		guest.eventually(ctx, "why late").Should(And(prints(numbers, "large (60Gi), small (4Gi)"), notes("list events in namespace OWN", "list nodes, pods, resourceslices")))
		Expect(admin.run(ctx, "why pod/late")).To(And(prints(numbers+" (WaitingForGPU)",
			`Ask for tensor-fusion.ai/vram-request: "16Gi" or less, which fits on OWN-a.`,
			`Set tensor-fusion.ai/gpu-model: "L4", which fits on OWN-b.`,
			"Let it onto OWN-c, which has room but", "team",
			"Wait for, or end, OWN/large on OWN-a."), HaveField("Err", "")))
		Expect(guest.run(ctx, "__complete why l").Out).To(HavePrefix("late\n:"))
		Expect(guest.run(ctx, "why large")).To(prints("does not wait. It runs on OWN-a."))
		Expect(guest.run(ctx, "why nobody")).To(fails(`there is no pod "nobody" in namespace OWN`))

		apply(ctx, pod("advised", "vram-request=16Gi", "gpu-model=H100_SXM"))
		awaitRunning(ctx, 3)
		Expect(admin.run(ctx, "why late")).To(prints("Wait for, or end, OWN/large on OWN-a."))
		must(rig.Kubectl(ctx, nil, "delete", "pod", "large", "--namespace", own))
		admin.eventually(ctx, "why late -o jsonpath={.message}").Should(prints("It runs on OWN-a"))
	})

	It("knows quotas, gangs, claims, gates, CPUs and remote workers", func(ctx SpecContext) {
		add(ctx, newNode("a", fleetrig.H100, fleetrig.H100))
		apply(ctx, pod("first", "vram-request=70Gi"))
		awaitRunning(ctx, 1)
		apply(ctx, pod("pair", "vram-request=20Gi", "gpu-count=2"), pod("both", "vram-request=90Gi", "tflops-request=2000"),
			pod("client", "vram-request=100Gi", "is-local-gpu=false"), deployment("gang", 3, "", "vram-request=50Gi", "gang-enabled=true"),
			`{apiVersion: v1, kind: Pod, `+annotated("gated", "schedulingGates: [{name: example.com/approval}]", "vram-request=1Gi")+`}`,
			`{apiVersion: v1, kind: Pod, `+annotated("hungry", "initContainers: [{name: i, image: i, resources: {requests: {cpu: 100}}}]", "vram-request=1Gi")+`}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: orphan}, spec: {containers: [{name: main, image: main}], resourceClaims: [{name: gpu, resourceClaimName: gone}]}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: main, image: main, resources: {limits: {huawei.com/npu: 1}}}]}}`)
		member := func() string {
			return string(must(rig.Kubectl(ctx, nil, "get", "pods", "--namespace", own, "--selector=app=gang", "-o=jsonpath={.items[*].metadata.name}")))
		}
		Eventually(member).ShouldNot(BeEmpty())
		for name, texts := range map[string][]string{
			"pair":                      {"Ask for 1 GPU in place of 2", `vram-request: "10Gi"`},
			"both":                      {`vram-request: "80Gi" and tensor-fusion.ai/tflops-request: "1000" or less`},
			"client":                    {"Its GPU is remote", "The pod needs 100Gi"},
			"gated":                     {"example.com/approval", "(WaitingForGate)"},
			"hungry":                    {"Request 64 cpu or less"},
			"orphan":                    {"ResourceClaim gone to be created"},
			"plain":                     {"Insufficient huawei.com/npu", "tensor-fusion.ai/enabled"},
			strings.Fields(member())[0]: {"has room for 1 of the 3 pods", "3 of its pods"},
		} {
			admin.eventually(ctx, "why "+name).Should(prints(texts...))
		}

		apply(ctx, `{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {name: gpus}, spec: {total: {requests: {vram: 80Gi}}}}`)
		newUser(ctx, "scientist", viewer).eventually(ctx, "why pair").Should(prints("by 30Gi", "(OverQuota)", "first (70Gi)", "raise the quota"))
	})
})
