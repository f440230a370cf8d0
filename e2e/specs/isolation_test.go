//go:build e2e

package specs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// burn returns the percentage of two seconds in which the container had its GPU.
// A busy machine only lowers it, so a spec may try again for a lower bound.
func (s shell) burn(ctx context.Context) float64 {
	GinkgoHelper()
	output := must(s.run(ctx, "gpu-probe", "burn", "2"))
	var result struct{ BusyPercent float64 }
	Expect(json.Unmarshal([]byte(output), &result)).To(Succeed(), output)
	return result.BusyPercent
}

func (s shell) expectShare(ctx context.Context, percent float64) {
	GinkgoHelper()
	Eventually(func() float64 {
		busy := s.burn(ctx)
		Expect(busy).To(BeNumerically("<", percent+8), "a claim may be an eighth of a second ahead, which is over six points of two seconds")
		return busy
	}).Should(BeNumerically(">", percent-6))
}

// metric returns a figure of the pod's claim, as its node's plugin exports it, or -1.
func metric(ctx context.Context, podName, name string) float64 {
	GinkgoHelper()
	pod := must(getPod(ctx, podName))
	plugin := systemPods(ctx, "kubelet-plugin", pod.Spec.NodeName)[0].Name
	text := must(client.CoreV1().Pods(systemNamespace).ProxyGet("http", plugin, "8081", "metrics", nil).DoRaw(ctx))
	prefix := fmt.Sprintf("tensor_fusion_claim_%s{claim=%q,claim_namespace=%q,", name, *pod.Spec.ResourceClaims[0].ResourceClaimName, namespace)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, prefix) {
			return must(strconv.ParseFloat(strings.Fields(line)[1], 64))
		}
	}
	return -1
}

func expectVRAMInUse(ctx context.Context, pod string, allocated int64) {
	GinkgoHelper()
	Eventually(metric).WithContext(ctx).WithArguments(pod, "used_vram_bytes").Should(
		And(BeNumerically(">=", allocated), BeNumerically("<", allocated+gi)), "what %s has allocated, and its context", pod)
}

// replacePlugin does to a node's plugin what an upgrade does.
func replacePlugin(ctx context.Context, node string) {
	GinkgoHelper()
	old := systemPods(ctx, "kubelet-plugin", node)[0].Name
	Expect(client.CoreV1().Pods(systemNamespace).Delete(ctx, old, metav1.DeleteOptions{})).To(Succeed())
	Eventually(systemPods).WithContext(ctx).WithArguments("kubelet-plugin", node).Should(ConsistOf(And(beRunning, HaveField("Name", Not(Equal(old))))))
}

func expectUndisturbed(ctx context.Context, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(getPod(ctx, name)).To(And(beRunning, HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero())))))
	}
}

var _ = Describe("Isolation", func() {
	holding := func(size string) []string { return []string{"gpu-probe", "alloc", size, "3600"} }
	h100 := standin.GPUs("gpu-1", standin.H100, standin.H100)
	stateOf := func(index int) (standin.State, error) { return local.Node("gpu-1").Cards().State(h100[index].UUID) }

	It("soft: holds a pod to its compute limit, changes it live, and tells each claim's usage", func(ctx SpecContext) {
		share := func(name string) podBuilder {
			return newPod(name).annotated("vram-request", "4Gi", "compute-percent-request", "10", "compute-percent-limit", "25", "gpu-indices", "0").on("gpu-1")
		}
		share("busy").running(holding("1Gi")...).create(ctx)
		share("idle").running(holding("3Gi")...).create(ctx)
		awaitHolding(ctx, "busy")
		awaitHolding(ctx, "idle")
		in("busy").expectShare(ctx, 25)

		must(kubectl(ctx, "", "annotate", "--overwrite", "pod/busy", "tensor-fusion.ai/compute-percent-limit=60"))
		Eventually(metric).WithContext(ctx).WithArguments("busy", "limit_tflops").Should(BeNumerically("~", 0.6*989, 1))
		in("busy").expectShare(ctx, 60)

		// Each holder is PID 1 in its own namespace.
		expectVRAMInUse(ctx, "busy", 1*gi)
		expectVRAMInUse(ctx, "idle", 3*gi)
		Eventually(metric).WithContext(ctx).WithArguments("busy", "gpu_seconds_total").Should(BeNumerically(">", 1))
		Expect(metric(ctx, "idle", "gpu_seconds_total")).To(BeZero())
	})

	It("hard: gives each pod its SMs and VRAM, through an upgrade of the plugin", func(ctx SpecContext) {
		share := func(name, percent string) podBuilder {
			return newPod(name).annotated("isolation", "hard", "vram-request", "4Gi", "compute-percent-request", percent, "gpu-indices", "0").on("gpu-1")
		}
		share("quarter", "25").running(holding("2Gi")...).create(ctx)
		other := share("half", "50")
		other.Spec.SecurityContext.RunAsUser = new(int64(1234))
		other.create(ctx)
		awaitHolding(ctx, "quarter")
		awaitRunning(ctx, "half")
		Expect(stateOf(0)).To(HaveField("ComputeMode", standin.ExclusiveProcess))
		Expect(in("half").gpu(ctx).TotalBytes).To(Equal(4 * gi))
		Expect(in("half").alloc(ctx, "5Gi")).To(Equal(2))
		in("half").expectShare(ctx, 50)

		replacePlugin(ctx, "gpu-1")
		in("quarter").expectShare(ctx, 25)
		expectVRAMInUse(ctx, "quarter", 2*gi)
		expectUndisturbed(ctx, "quarter", "half")

		By("keeping another mode off the card until it is empty")
		newPod("soft").annotated("vram-request", "4Gi", "gpu-indices", "0").on("gpu-1").create(ctx)
		Eventually(getPod).WithContext(ctx).WithArguments("soft").Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("hard")))))
		deletePod(ctx, "quarter")
		deletePod(ctx, "half")
		awaitRunning(ctx, "soft")
		Expect(stateOf(0)).To(BeZero())
		Expect(in("soft").alloc(ctx, "1Gi")).To(Equal(0))
	})

	It("partitioned: makes each pod's partition, and gives the whole card back", func(ctx SpecContext) {
		partition := func(name string, more ...string) podBuilder {
			return newPod(name).annotated("isolation", "partitioned", "gpu-indices", "1").annotated(more...).on("gpu-1")
		}
		partition("named", "partition-id", "3g.40gb").running(holding("20Gi")...).create(ctx)
		partition("fitted", "vram-request", "8Gi", "tflops-request", "100").create(ctx)
		awaitHolding(ctx, "named")
		awaitRunning(ctx, "fitted")
		applyExample(ctx, "partition")
		awaitRunning(ctx, "partition")
		Expect(in("partition").gpu(ctx).Name).To(HaveSuffix("MIG 2g.20gb"))
		deletePod(ctx, "partition")

		Expect(in("fitted").gpu(ctx).Name).To(HaveSuffix("MIG 1g.10gb"))
		Expect(in("fitted").alloc(ctx, "8Gi")).To(Equal(0))
		Expect(in("fitted").alloc(ctx, "11Gi")).To(Equal(2))
		expectVRAMInUse(ctx, "named", 20*gi)
		replacePlugin(ctx, "gpu-1")
		Expect(in("named").exitCode(ctx, "gpu-probe", "add")).To(Equal(0))
		expectUndisturbed(ctx, "named", "fitted")

		newPod("whole").annotated("isolation", "shared", "gpu-indices", "1").on("gpu-1").create(ctx)
		deletePod(ctx, "named")
		deletePod(ctx, "fitted")
		awaitRunning(ctx, "whole")
		Expect(stateOf(1)).To(BeZero())
		Expect(in("whole").alloc(ctx, "70Gi")).To(Equal(0))
	})

	It("tells a pod that its GPU is faulty, and keeps others off it until it has recovered", func(ctx SpecContext) {
		onFirst := func(name string) podBuilder {
			return newPod(name).annotated("vram-request", "4Gi", "gpu-indices", "0").on("gpu-2")
		}
		health := func(status corev1.ResourceHealthStatus) OmegaMatcher {
			return HaveField("Status.ContainerStatuses", ConsistOf(
				HaveField("AllocatedResourcesStatus", ConsistOf(HaveField("Resources", ConsistOf(HaveField("Health", status)))))))
		}
		onFirst("witness").create(ctx)
		awaitRunning(ctx, "witness")
		Eventually(getPod).WithContext(ctx).WithArguments("witness").Should(health(corev1.ResourceHealthStatusHealthy))

		cards, uuid := local.Node("gpu-2").Cards(), in("witness").gpu(ctx).UUID
		Expect(cards.Inject(uuid, standin.DoubleBitECC)).To(Succeed())
		DeferCleanup(cards.Reset, uuid)
		Eventually(getPod).WithContext(ctx).WithArguments("witness").Should(health(corev1.ResourceHealthStatusUnhealthy))
		Eventually(func() (string, error) {
			return kubectl(ctx, "", "get", "gpu", strings.ToLower(uuid), "-o", "jsonpath={.status.phase}")
		}).ShouldNot(Equal("Running"))
		onFirst("next").create(ctx)
		Eventually(getPod).WithContext(ctx).WithArguments("next").Should(And(
			HaveField("Spec.SchedulingGates", Not(BeEmpty())), HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("unhealthy"))))))

		Expect(cards.Reset(uuid)).To(Succeed())
		awaitRunning(ctx, "next")
		Eventually(getPod).WithContext(ctx).WithArguments("witness").Should(health(corev1.ResourceHealthStatusHealthy))
	})
})
