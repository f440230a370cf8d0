//go:build e2e

package specs_test

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("A pod with its own claim", func() {
	It("shares a GPU with another, each within its VRAM", func(ctx SpecContext) {
		createTemplate(ctx, "small", request("gpu", "soft", "4Gi"))
		newPod("a").claiming("small").on("gpu-1").running("gpu-probe", "alloc", "3Gi", "3600").create(ctx)
		newPod("b").claiming("small").on("gpu-1").with(func(c *corev1.Container) {
			c.Env = []corev1.EnvVar{{Name: "NVIDIA_VISIBLE_DEVICES", Value: "all"}}
		}).create(ctx)
		awaitHolding(ctx, "a")
		awaitRunning(ctx, "b")

		b := in("b")
		seen := b.gpu(ctx)
		Expect(seen.TotalBytes).To(Equal(4 * gi))
		Expect(seen.FreeBytes).To(Equal(4*gi-520<<20), "less the context as the plugin measured it, and nothing of the neighbour's")
		Expect(must(in("a").run(ctx, "env"))).To(ContainSubstring("NVIDIA_VISIBLE_DEVICES=void"))
		Expect(must(b.run(ctx, "env"))).NotTo(ContainSubstring("NVIDIA_VISIBLE_DEVICES=all"))
		Expect(claims(ctx)).To(HaveEach(HaveField("Status.Allocation.Devices.Results", ConsistOf(HaveField("Device", strings.ToLower(seen.UUID)+"-soft")))))
		Expect(b.alloc(ctx, "3Gi")).To(Equal(0))
		Expect(b.alloc(ctx, "5Gi")).To(Equal(2))
		Expect(b.exitCode(ctx, "gpu-probe", "add")).To(Equal(0))

		By("holding the limit in a cleared environment")
		Expect(b.exitCode(ctx, "env", "-i", must(b.run(ctx, "sh", "-c", "command -v gpu-probe")), "alloc", "5Gi")).To(Equal(2))
	})

	DescribeTable("gets a whole card, without the limiter", func(ctx SpecContext, example string) {
		applyExample(ctx, example)
		awaitRunning(ctx, "whole-gpu")
		Expect(in("whole-gpu").gpu(ctx).TotalBytes).To(BeNumerically(">", 22*gi))
		Expect(in("whole-gpu").alloc(ctx, "20Gi")).To(Equal(0))
		Expect(must(in("whole-gpu").run(ctx, "cat", "/proc/self/maps", "/proc/self/mounts"))).NotTo(ContainSubstring("limiter"))
	}, Entry("through v1", "whole-gpu"), Entry("through v1beta1", "whole-gpu-v1beta1"))

	It("gets a fraction through v1beta1, with a limit above its request", func(ctx SpecContext) {
		Expect(kubectl(ctx, `
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata: {name: burst}
spec:
  spec:
    devices:
      requests:
      - {name: gpu, deviceClassName: soft.tensor-fusion.ai, capacity: {requests: {vram: 2Gi}}}
      config:
      - opaque:
          driver: gpu.tensor-fusion.ai
          parameters: {apiVersion: gpu.tensor-fusion.ai/v1alpha1, kind: GPUConfig, limits: {vram: 8Gi}}
`, "apply", "-f", "-")).To(ContainSubstring("cannot be taken back"))
		newPod("borrower").claiming("burst").on("gpu-2").create(ctx)
		awaitRunning(ctx, "borrower")
		Expect(in("borrower").gpu(ctx).TotalBytes).To(Equal(8 * gi))
		Expect(in("borrower").alloc(ctx, "7Gi")).To(Equal(0))

		By("giving way to a neighbour's request")
		createTemplate(ctx, "large", request("gpu", "soft", "18Gi"))
		newPod("neighbour").claiming("large").on("gpu-2").create(ctx)
		awaitRunning(ctx, "neighbour")
		Expect(in("borrower").alloc(ctx, "7Gi")).To(Equal(2))
		Expect(in("borrower").alloc(ctx, "3Gi")).To(Equal(0))
	})

	It("shares one budget with the other pods of that claim", func(ctx SpecContext) {
		applyExample(ctx, "shared-claim")
		awaitHolding(ctx, "member-a")
		awaitRunning(ctx, "member-b")
		b := in("member-b")
		Expect(b.gpu(ctx)).To(And(HaveField("UUID", in("member-a").gpu(ctx).UUID), HaveField("TotalBytes", 8*gi)))
		Expect(b.alloc(ctx, "6Gi")).To(Equal(2))
		Expect(b.alloc(ctx, "3Gi")).To(Equal(0))

		By("getting back what a killed member held")
		deletePod(ctx, "member-a")
		Eventually(func() int { return b.alloc(ctx, "6Gi") }).Should(Equal(0))
	})

	It("waits until it fits", func(ctx SpecContext) {
		createTemplate(ctx, "large", request("gpu", "soft", "16Gi"))
		createTemplate(ctx, "whole", request("gpu", "shared", ""))
		newPod("first").claiming("large").on("gpu-2").create(ctx)
		newPod("second").claiming("large").on("gpu-2").create(ctx)
		awaitRunning(ctx, "first", "second")
		newPod("share").claiming("large").on("gpu-2").create(ctx)
		newPod("card").claiming("whole").on("gpu-2").create(ctx)
		Eventually(eventsOf).WithContext(ctx).WithArguments("share").Should(ContainElement(HavePrefix("WaitingForGPU: The pod needs 16Gi on one L4; the most free is")))
		Eventually(eventsOf).WithContext(ctx).WithArguments("card").Should(ContainElement(HavePrefix("WaitingForGPU: The pod needs one whole L4")))
		deletePod(ctx, "first")
		deletePod(ctx, "second")
		awaitRunning(ctx, "share", "card")
		Expect(in("share").gpu(ctx).UUID).NotTo(Equal(in("card").gpu(ctx).UUID))
	})

	It("gives each container the requests and claims that it names", func(ctx SpecContext) {
		createTemplate(ctx, "pair", request("one", "soft", "1Gi"), request("two", "soft", "2Gi"))
		createTemplate(ctx, "extra", request("gpu", "soft", "4Gi"))
		newPod("p").on("gpu-2").claiming("pair", "one").container("both").claiming("pair", "two").claiming("extra").create(ctx)
		awaitRunning(ctx, "p")
		Expect(in("p").gpu(ctx).TotalBytes).To(Equal(gi))
		Expect(shell{"p", "both"}.gpu(ctx).TotalBytes).To(Equal(6 * gi))
		Expect(shell{"p", "both"}.run(ctx, "cat", "/etc/ld.so.preload")).To(Equal("/.tensor-fusion/libcuda_limiter.so"))
	})

	It("keeps its image's own preloads, and cannot change them", func(ctx SpecContext) {
		createTemplate(ctx, "small", request("gpu", "soft", "4Gi"))
		newPod("p").claiming("small").with(func(c *corev1.Container) {
			c.Image, c.SecurityContext.ReadOnlyRootFilesystem = "localhost/gpu-probe-preload:dev", nil
		}).create(ctx)
		awaitRunning(ctx, "p")
		entries := strings.Fields(must(in("p").run(ctx, "cat", "/etc/ld.so.preload")))
		Expect(entries).To(HaveLen(2))
		Expect(in("p").run(ctx, "cat", "/proc/self/maps")).To(And(ContainSubstring(entries[0]), ContainSubstring(filepath.Base(entries[1]))))
		Expect(in("p").run(ctx, "cat", "/proc/self/mounts")).To(ContainSubstring(" /etc/ld.so.preload tmpfs ro,"))
		Expect(in("p").alloc(ctx, "5Gi")).To(Equal(2))
	})

	It("is told that a musl image cannot be limited", func(ctx SpecContext) {
		createTemplate(ctx, "small", request("gpu", "soft", "4Gi"))
		newPod("p").claiming("small").with(func(c *corev1.Container) { c.Image = "localhost/musl:dev" }).create(ctx)
		Eventually(eventsOf).WithContext(ctx).WithArguments("p").Should(ContainElement(ContainSubstring("the image uses musl")))
	})

	It("runs on a tainted GPU node, even if it was created before its template", func(ctx SpecContext) {
		must(kubectl(ctx, "", "taint", "node", "gpu-2", "nvidia.com/gpu=present:NoSchedule"))
		DeferCleanup(func(ctx SpecContext) { must(kubectl(ctx, "", "taint", "node", "gpu-2", "nvidia.com/gpu-")) })
		newPod("early").claiming("small").on("gpu-2").create(ctx)
		Eventually(eventsOf).WithContext(ctx).WithArguments("early").Should(
			ContainElement("WaitingForClaim: Waiting for a claim to be made from ResourceClaimTemplate small"))
		createTemplate(ctx, "small", request("gpu", "soft", "4Gi"))
		newPod("late").claiming("small").on("gpu-2").create(ctx)
		newPod("annotated").annotated("vram-request", "1Gi").on("gpu-2").create(ctx)
		awaitRunning(ctx, "early", "late", "annotated")
	})

	DescribeTable("has a bad template or claim refused", func(ctx SpecContext, manifest, want string) {
		Expect(kubectl(ctx, "metadata: {name: bad}\n"+manifest, "apply", "-f", "-")).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry("a misspelt capacity in v1", `apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, capacity: {requests: {memory: 4Gi}}}}]}}}`,
			`Unsupported value: "memory": supported values: "tflops", "vram", "clients"`),
		Entry("a negative capacity in v1beta1", `apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
spec: {devices: {requests: [{name: gpu, deviceClassName: soft.tensor-fusion.ai, capacity: {requests: {tflops: "-5"}}}]}}`,
			`"-5"`),
		Entry("a bad GPUConfig in v1beta1", `apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
spec:
  spec:
    devices:
      requests: [{name: gpu, deviceClassName: shared.tensor-fusion.ai}]
      config: [{opaque: {driver: gpu.tensor-fusion.ai, parameters: {apiVersion: gpu.tensor-fusion.ai/v1alpha1, kind: GPUConfig, qos: gold}}}]`,
			`parameters.qos: Unsupported value: "gold": supported values: "low", "medium", "high", "critical"`),
	)
})
