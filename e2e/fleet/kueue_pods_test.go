package fleet_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
)

// ofAdmittedJob marks a pod as Kueue marks the templates of a job that it admits.
func (b podBuilder) ofAdmittedJob() podBuilder { return b.labelled("kueue.x-k8s.io/podset", "main") }

var _ = Describe("A pod that Kueue manages", func() {
	It("forms no gang of ours, and is placed within our quota", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4, l4)
		setQuota(ctx, `{total: {requests: {vram: 40Gi}}}`)
		member("train").ofAdmittedJob().job(ctx, 3)
		Eventually(running).WithContext(ctx).Should(HaveLen(2))
		Eventually(reasons).WithArguments(ctx, "train").Should(ConsistOf("", "", mention("would exceed total.requests.vram")))
		newPod("launcher").inCrew("2").ofAdmittedJob().run(ctx)
	})

	It("leaves the gang that it was put in before Kueue's webhook had marked it", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		newPod("plain", "vram-request", "20Gi").inCrew("2").wait(ctx, "has 1 of the 2 pods")
		edit(ctx, "plain", func(pod *corev1.Pod) { pod.Labels["kueue.x-k8s.io/managed"] = "true" })
		awaitRunning(ctx, "plain")
	})

	It("passes that on to its remote worker", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		newClient("train", "isolation", "shared", "gang-enabled", "true").ofAdmittedJob().job(ctx, 2)
		Eventually(running).WithArguments(ctx, "train").Should(HaveLen(1))
		newPod("urgent", "vram-request", "20Gi", "qos", "critical").wait(ctx, "needs 20Gi")
	})

	It("evicts nobody, and is evicted by nobody", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		newPod("theirs", "vram-request", "20Gi").ofAdmittedJob().run(ctx)
		newPod("ours", "vram-request", "20Gi").run(ctx)

		urgent := func(name string) podBuilder { return newPod(name, "vram-request", "20Gi", "qos", "critical") }
		urgent("plain").labelled("kueue.x-k8s.io/managed", "true").with(func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
		}).wait(ctx, "kueue.x-k8s.io/admission to be lifted")
		edit(ctx, "plain", func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: api.SchedulingGate}}
		})
		Eventually(get[corev1.Pod](ctx, "plain")).Should(waitBecause("It preempts nobody, since Kueue manages it"))
		Expect(running(ctx)).To(ConsistOf("theirs", "ours"))
		remove(ctx, must(get[corev1.Pod](ctx, "plain")()))

		urgent("first").labelled("kueue.x-k8s.io/queue-name", "unwatched").run(ctx)
		urgent("second").wait(ctx, "needs 20Gi")
		Expect(running(ctx)).To(ConsistOf("theirs", "first"))
	})
})
