//go:build e2e

package specs_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"tensor-fusion.ai/dra/deviceclasses"
)

const l4VRAM = int64(22564) << 20

// slotClaim is a claim or template for slots of one GPU, as a user writes it.
func slotClaim(kind, name string, count int) string {
	spec := fmt.Sprintf(`{devices: {requests: [{name: gpu, deviceClassName: soft.tensor-fusion.ai, count: %d}],
  constraints: [{matchAttribute: gpu.tensor-fusion.ai/uuid}]}}`, count)
	if kind == "ResourceClaimTemplate" {
		spec = "{spec: " + spec + "}"
	}
	return fmt.Sprintf("{apiVersion: resource.k8s.io/v1beta1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec)
}

// formsOn returns how each GPU of a node is published, such as "0: 8 soft" or "1: 1 shared".
func formsOn(ctx context.Context, node string) (forms []string) {
	counts := map[string]int{}
	for _, slice := range must(resources.ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})).Items {
		for _, device := range slice.Spec.Devices {
			mode := *device.Attributes["isolation"].StringValue
			if len(device.ConsumesCounters) > 0 {
				mode = "with counters"
			}
			counts[fmt.Sprint(deviceclasses.ReadDevice(device).Index, ": %d ", mode)]++
		}
	}
	for form, count := range counts {
		forms = append(forms, fmt.Sprintf(form, count))
	}
	return forms
}

func slotsOf(ctx context.Context, pod string) []resourceapi.DeviceRequestAllocationResult {
	name := *must(getPod(ctx, pod)).Spec.ResourceClaims[0].ResourceClaimName
	return must(resources.ResourceClaims(namespace).Get(ctx, name, metav1.GetOptions{})).Status.Allocation.Devices.Results
}

func awaitEvent(ctx context.Context, object, text string) {
	GinkgoHelper()
	Eventually(eventsOf).WithContext(ctx).WithArguments(object).Should(ContainElement(ContainSubstring(text)))
}

// The last spec upgrades the cluster.
var _ = Describe("A cluster older than 1.36.3", Label("old-cluster"), Ordered, ContinueOnFailure, func() {
	It("gives whole GPUs, one claim to a card", func(ctx SpecContext) {
		applyExample(ctx, "whole-gpu-v1beta1")
		awaitRunning(ctx, "whole-gpu")
		Expect(in("whole-gpu").gpu(ctx).TotalBytes).To(BeNumerically(">", 22*gi))
		deletePod(ctx, "whole-gpu")

		newPod("both").annotated("isolation", "shared", "gpu-count", "2", "vram-request", "40Gi").create(ctx)
		awaitRunning(ctx, "both")
		Expect(in("both").gpus(ctx)).To(And(HaveLen(2), HaveEach(HaveField("Name", "NVIDIA H100 80GB HBM3"))))
		newPod("next").claiming("whole-gpu").on("gpu-1").create(ctx)
		awaitEvent(ctx, "next", "the most idle on one node is 0")
		deletePod(ctx, "both")
		awaitRunning(ctx, "next")
	})

	It("serves the kubectl plugin, whose translation takes slots", translateAndWatch)

	It("rounds an annotated fraction up to slots, and enforces what it asked for", func(ctx SpecContext) {
		newPod("p").annotated("vram-request", "4Gi", "tflops-request", "10", "compute-percent-limit", "30").on("gpu-2").create(ctx)
		awaitRunning(ctx, "p")
		Expect(slotsOf(ctx, "p")).To(HaveLen(2))
		Expect(formsOn(ctx, "gpu-2")).To(ConsistOf("0: 8 soft", "1: 1 shared"))
		seen := in("p").gpu(ctx)
		Expect(seen.TotalBytes).To(Equal(4 * gi))
		Expect(in("p").alloc(ctx, "3Gi")).To(Equal(0))
		Expect(in("p").alloc(ctx, "5Gi")).To(Equal(2), "the two slots have 5.5Gi")
		in("p").expectShare(ctx, 30)
		Expect(must(getPod(ctx, "p")).Annotations).To(HaveKeyWithValue("tensor-fusion.ai/gpu-ids", strings.ToLower(seen.UUID)))
		Eventually(func() (string, error) {
			return kubectl(ctx, "", "get", "gpus", strings.ToLower(seen.UUID), "-o", "jsonpath={.status.runningApps[0].pods[0].requests}")
		}).Should(MatchJSON(`{"tflops": "10", "vram": "4Gi"}`))

		By("changing its limit while it runs")
		must(kubectl(ctx, "", "annotate", "pod", "p", "--overwrite", "tensor-fusion.ai/vram-limit=6Gi"))
		Eventually(in("p").alloc).WithContext(ctx).WithArguments("5Gi").Should(Equal(0))
	})

	It("gives a claim of one's own its count of slots", func(ctx SpecContext) {
		applyExample(ctx, "slots")
		must(kubectl(ctx, slotClaim("ResourceClaimTemplate", "most", 6), "apply", "-f", "-"))
		newPod("most").claiming("most").on("gpu-2").create(ctx)
		awaitRunning(ctx, "quarter-gpu", "most")
		quarter := in("quarter-gpu").gpu(ctx)
		card := map[string]int64{"NVIDIA L4": l4VRAM, "NVIDIA H100 80GB HBM3": 81079 << 20}[quarter.Name]
		Expect(quarter.TotalBytes).To(Equal(card / 4))
		in("quarter-gpu").expectShare(ctx, 25)
		Expect(in("most").gpu(ctx).TotalBytes).To(Equal(l4VRAM * 6 / 8))
		Expect(in("most").alloc(ctx, "15Gi")).To(Equal(0))
		Expect(in("most").alloc(ctx, "17Gi")).To(Equal(2))
	})

	It("holds the pods of a shared claim to one budget", func(ctx SpecContext) {
		must(kubectl(ctx, slotClaim("ResourceClaim", "team", 3), "apply", "-f", "-"))
		for _, pod := range []podBuilder{newPod("a").running("gpu-probe", "alloc", "5Gi", "86400"), newPod("b")} {
			pod.claiming("team").on("gpu-2")
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "team", ResourceClaimName: new("team")}}
			pod.create(ctx)
		}
		awaitRunning(ctx, "b")
		awaitHolding(ctx, "a")
		Expect(in("b").gpu(ctx)).To(And(HaveField("UUID", in("a").gpu(ctx).UUID), HaveField("TotalBytes", l4VRAM*3/8)))
		Expect(in("b").alloc(ctx, "1Gi")).To(Equal(0))
		Expect(in("b").alloc(ctx, "4Gi")).To(Equal(2))
	})

	It("holds a gang with a shared claim to one budget", func(ctx SpecContext) {
		member := newPod("").annotated("vram-request", "18Gi", "gang-enabled", "true", "gang-shared-claim", "true").on("gpu-2").running("gpu-probe", "alloc", "7Gi", "86400")
		member.Spec.RestartPolicy = corev1.RestartPolicyNever
		must(client.BatchV1().Jobs(namespace).Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "gang"}, Spec: batchv1.JobSpec{
			Parallelism: new(int32(2)), Template: corev1.PodTemplateSpec{ObjectMeta: member.ObjectMeta, Spec: member.Spec},
		}}, metav1.CreateOptions{}))
		members := func() []corev1.Pod { return pods(ctx, "job-name=gang") }
		Eventually(members).Should(HaveLen(2))
		for _, pod := range members() {
			awaitHolding(ctx, pod.Name)
		}
		Expect(claims(ctx)).To(ConsistOf(HaveField("Status.Allocation.Devices.Results", HaveLen(7))))
		Expect(in(members()[0].Name).alloc(ctx, "1Gi")).To(Equal(0))
		Expect(in(members()[0].Name).alloc(ctx, "5Gi")).To(Equal(2))
	})

	It("refuses what would stall the scheduler, or never run", func(ctx SpecContext) {
		Expect(kubectl(ctx, slotClaim("ResourceClaimTemplate", "large", 7), "apply", "-f", "-")).Error().To(MatchError(And(
			ContainSubstring("a claim can count 6 slots at most"), ContainSubstring("tensor-fusion.ai/vram-request"))))
		Expect(newPod("p").annotated("isolation", "partitioned", "vram-request", "4Gi").tryCreate(ctx)).To(MatchError(
			ContainSubstring("need Kubernetes 1.36.3 or later, and this cluster runs 1.3")))
	})

	It("deals large fractions of several GPUs to containers", func(ctx SpecContext) {
		newPod("p").container("second").annotated("vram-request", "18Gi", "gpu-count", "2", "inject-container", "main,second",
			"container-gpu-count", `{"main": 1, "second": 1}`).on("gpu-2").create(ctx)
		awaitRunning(ctx, "p")
		Expect(slotsOf(ctx, "p")).To(HaveLen(14))
		first, second := in("p").gpu(ctx), shell{"p", "second"}.gpu(ctx)
		Expect([]gpu{first, second}).To(HaveEach(HaveField("TotalBytes", 18*gi)))
		Expect(first.UUID).NotTo(Equal(second.UUID))
	})

	It("keeps to a quota, starts a gang whole, and preempts it for a whole card", func(ctx SpecContext) {
		must(kubectl(ctx, `{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {name: q}, spec: {total: {requests: {vram: 40Gi}}}}`, "apply", "-f", "-"))
		Eventually(func() (string, error) { return kubectl(ctx, "", "get", "namespace", namespace, "--show-labels") }).Should(ContainSubstring("has-quota"))
		newPod("first").annotated("vram-request", "16Gi").on("gpu-2").create(ctx)
		awaitRunning(ctx, "first")

		member := newPod("").annotated("vram-request", "8Gi", "gang-enabled", "true").on("gpu-2")
		member.Spec.RestartPolicy = corev1.RestartPolicyNever
		must(client.BatchV1().Jobs(namespace).Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "gang"}, Spec: batchv1.JobSpec{
			Parallelism: new(int32(3)), BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{ObjectMeta: member.ObjectMeta, Spec: member.Spec},
		}}, metav1.CreateOptions{}))
		members := func() []corev1.Pod { return pods(ctx, "job-name=gang") }
		Eventually(members).Should(HaveLen(3))
		awaitEvent(ctx, members()[0].Name, "has room for 2 of the 3 pods")
		Expect(claims(ctx)).To(HaveLen(1), "two members have slots, and the third has none")
		deletePod(ctx, "first")
		Eventually(members).Should(HaveEach(beRunning))

		By("charging what was asked for, and not its slots")
		newPod("last").annotated("vram-request", "16Gi").on("gpu-1").create(ctx)
		awaitRunning(ctx, "last")
		newPod("over").annotated("vram-request", "1Gi").create(ctx)
		awaitEvent(ctx, "over", "OverQuota")
		deletePod(ctx, "over")
		must(kubectl(ctx, "", "delete", "gpuresourcequota", "q"))

		newPod("urgent").annotated("isolation", "shared", "qos", "critical").on("gpu-2").create(ctx)
		awaitRunning(ctx, "urgent")
		Expect(in("urgent").gpu(ctx).TotalBytes).To(BeNumerically(">=", l4VRAM))
		Expect(members()).NotTo(ContainElement(beRunning))
	})

	It("gives hard shares, and follows the pool's number of slots", func(ctx SpecContext) {
		setValue(ctx, "cluster.pool.capacityConfig.slotsPerGPU=16")
		Eventually(func() (string, error) {
			return kubectl(ctx, "", "get", "gpunodes", "gpu-1", "-o", "jsonpath={.spec.settings.slotsPerGPU}")
		}).Should(Equal("16"))
		newPod("p").annotated("isolation", "hard", "vram-request", "4Gi", "compute-percent-request", "30", "gpu-indices", "1").on("gpu-1").create(ctx)
		awaitRunning(ctx, "p")
		Expect(formsOn(ctx, "gpu-1")).To(ContainElement("1: 16 hard"))
		Expect(slotsOf(ctx, "p")).To(HaveLen(5))
		Expect(in("p").alloc(ctx, "5Gi")).To(Equal(2))
		Expect(must(getPod(ctx, "p")).Annotations).To(HaveKeyWithValue("tensor-fusion.ai/effective-hard-sm-percent", "30"))
	})

	It("moves each GPU to the full model once it is empty, after an upgrade that the kubelets lag behind", func(ctx SpecContext) {
		if version.MustParse(must(client.Discovery().ServerVersionWithContext(ctx)).GitVersion).LessThan(version.MajorMinor(1, 34)) {
			Skip("a kubelet may be three releases behind at most")
		}
		newPod("old").annotated("vram-request", "12Gi", "gpu-indices", "0").on("gpu-2").running("gpu-probe", "alloc", "8Gi", "86400").create(ctx)
		awaitHolding(ctx, "old")
		plugin := systemPods(ctx, "kubelet-plugin", "gpu-2")[0]

		Expect(local.UpgradeControlPlane(ctx)).To(Succeed())
		Eventually(formsOn).WithContext(ctx).WithArguments("gpu-2").Should(ConsistOf(MatchRegexp(`0: \d+ closed`), "1: 3 with counters"))
		newPod("new").annotated("vram-request", "20Gi").on("gpu-2").create(ctx)
		awaitRunning(ctx, "new")
		Expect(slotsOf(ctx, "new")).To(ConsistOf(HaveField("Device", HaveSuffix("-soft"))))
		Expect(in("new").gpu(ctx)).To(And(HaveField("TotalBytes", 20*gi), HaveField("UUID", Not(Equal(in("old").gpu(ctx).UUID)))))
		newPod("next").annotated("vram-request", "20Gi").on("gpu-2").create(ctx)
		awaitEvent(ctx, "next", "WaitingForGPU")
		Expect(in("old").alloc(ctx, "5Gi")).To(Equal(2))
		untouched := HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero())))
		Expect(getPod(ctx, "old")).To(And(beRunning, untouched))

		deletePod(ctx, "old")
		awaitRunning(ctx, "next")
		Expect(formsOn(ctx, "gpu-2")).To(ConsistOf("0: 3 with counters", "1: 3 with counters"))
		Expect(systemPods(ctx, "kubelet-plugin", "gpu-2")).To(ConsistOf(And(HaveField("UID", plugin.UID), untouched)))
	})
})
