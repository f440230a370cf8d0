package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

const upgrading = "upgrading"

// upgradeStep plays one step of the GPU Operator on the node.
func upgradeStep(ctx context.Context, label, value string, cordoned bool) {
	GinkgoHelper()
	edit(ctx, upgrading, func(node *corev1.Node) { node.Labels["nvidia.com/"+label], node.Spec.Unschedulable = value, cordoned })
}

func ownedByDaemonSet(ctx context.Context, name string) func(*corev1.Pod) {
	owner := create[appsv1.DaemonSet](ctx, name,
		`spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: image}]}}}`)
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	}
}

// driverPod adds the GPU Operator's, and returns how to say what its driver manager has exited with.
func driverPod(ctx context.Context) (exit func(code int32)) {
	newPod("driver").container("k8s-driver-manager").asInit(false).with(ownedByDaemonSet(ctx, "driver")).
		with(func(pod *corev1.Pod) { pod.Spec.NodeName = upgrading }).run(ctx)
	return func(code int32) {
		GinkgoHelper()
		pod := must(get[corev1.Pod](ctx, "driver")())
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
			Name: "k8s-driver-manager", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}},
		}}
		Expect(admin.Status().Update(ctx, pod)).To(Succeed())
	}
}

func upgradeEvents(ctx context.Context) (lines []string) {
	var list eventsv1.EventList
	Expect(rig.Client.List(ctx, &list, client.MatchingFields{"regarding.name": upgrading})).To(Succeed())
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Note)
	}
	return lines
}

var _ = Describe("A driver upgrade", func() {
	beMarked := HaveField("Annotations", HaveKey(api.AnnotationDriverUpgrade))
	share := func(name string, annotations ...string) podBuilder {
		return newPod(name, append(annotations, "vram-request", "1Gi")...)
	}
	left := func(ctx context.Context) []string { return running(ctx) }

	It("evicts what uses NVIDIA's cards when the upgrade controller deletes pods, within budgets", func(ctx SpecContext) {
		addNode(ctx, upgrading, l4, npu)
		createTemplate(ctx, "npu", `spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: shared.tensor-fusion.ai,
			selectors: [{cel: {expression: 'device.attributes["gpu.tensor-fusion.ai"].vendor != "NVIDIA"'}}]}}]}}`)
		newPod("other-vendor").claiming("npu").run(ctx)
		newPod("no-gpu").run(ctx)
		share("bare").run(ctx)
		share("daemon").with(ownedByDaemonSet(ctx, "daemon")).run(ctx)
		share("protected", "eviction-protection", "1h").run(ctx)
		share("web").deploy(ctx, 1)
		web := awaitAllRunning(ctx, "web", 1)[0].Name
		newClient("client", "vram-request", "1Gi").create(ctx)
		worker := workerOf(ctx, "client").Name
		awaitRunning(ctx, "client")
		budget := create[policyv1.PodDisruptionBudget](ctx, "web", `spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}`)
		Eventually(get[policyv1.PodDisruptionBudget](ctx, "web")).Should(HaveField("Status.CurrentHealthy", int32(1)))
		all := left(ctx)

		By("leaving them be while it waits for jobs, or only restarts the driver's pod")
		for _, state := range []string{"wait-for-jobs-required", "pod-restart-required"} {
			upgradeStep(ctx, "gpu-driver-upgrade-state", state, true)
			Consistently(left, "1s").WithContext(ctx).Should(ConsistOf(all))
		}

		for _, state := range []string{"pod-deletion-required", "drain-required", "pod-restart-required"} {
			upgradeStep(ctx, "gpu-driver-upgrade-state", state, true)
		}
		Eventually(left).WithContext(ctx).Should(ConsistOf("other-vendor", "no-gpu", "protected", "client", web))
		Eventually(events).WithContext(ctx).Should(ContainElements(
			"bare DriverUpgrade: Evicted, since the GPU Operator upgrades NVIDIA's driver on Node upgrading",
			HavePrefix(worker+" DriverUpgrade: "),
			And(HavePrefix(web+" DriverUpgradeBlocked: "), ContainSubstring("disruption budget web")),
			And(HavePrefix("protected DriverUpgradeBlocked: "), ContainSubstring("eviction-protection"))))
		Eventually(upgradeEvents).WithContext(ctx).Should(ContainElement(And(HavePrefix("DriverUpgradeBlocked"), ContainSubstring(namespace+"/"+web))))

		By("going on in another operator")
		withoutOperator(ctx, func() { remove(ctx, budget) })
		Eventually(left).WithContext(ctx).ShouldNot(ContainElement(web))

		By("serving the client from another node")
		addNode(ctx, "spare", l4)
		Expect(workerOf(ctx, "client").Spec.NodeName).To(Equal("spare"))

		upgradeStep(ctx, "gpu-driver-upgrade-state", "validation-required", true)
		Eventually(get[corev1.Node](ctx, upgrading)).ShouldNot(beMarked)
	})

	It("keeps a node marked between the driver manager's tries", func(ctx SpecContext) {
		addNode(ctx, upgrading, l4)
		share("slow").with(func(pod *corev1.Pod) { pod.Annotations[fleetrig.AnnotationLingers] = "true" }).run(ctx)
		exit := driverPod(ctx)
		exit(1)

		By("evicting nothing for a pause alone, which every new driver pod makes")
		upgradeStep(ctx, "gpu.deploy.operator-validator", "paused-for-driver-upgrade", false)
		Consistently(left, "1s").WithContext(ctx).Should(ContainElement("slow"))

		upgradeStep(ctx, "gpu.deploy.operator-validator", "paused-for-driver-upgrade", true)
		upgradeStep(ctx, "gpu.deploy.operator-validator", "true", false)
		Eventually(left).WithContext(ctx).Should(ConsistOf("driver"))
		Consistently(get[corev1.Node](ctx, upgrading), "4s").Should(beMarked)
		exit(0)
		Eventually(get[corev1.Node](ctx, upgrading)).ShouldNot(beMarked)
	})

	It("is not read into an administrator's cordon", func(ctx SpecContext) {
		addNode(ctx, upgrading, l4)
		share("job").run(ctx)
		exit := driverPod(ctx)
		upgradeStep(ctx, "gpu.deploy.operator-validator", "true", false)

		By("with a label that an earlier upgrade left paused")
		upgradeStep(ctx, "gpu.deploy.nvsm", "paused-for-driver-upgrade", false)
		upgradeStep(ctx, "gpu.deploy.nvsm", "paused-for-driver-upgrade", true)
		Consistently(left, "1s").WithContext(ctx).Should(ContainElement("job"))

		By("with a driver pod that restarts, and may keep its driver")
		upgradeStep(ctx, "gpu.deploy.operator-validator", "paused-for-driver-upgrade", true)
		Consistently(left, "1s").WithContext(ctx).Should(ContainElement("job"))

		By("until its driver manager has failed")
		exit(1)
		Eventually(left).WithContext(ctx).Should(ConsistOf("driver"))
	})

	It("that began while the operator was away is caught up with, by the chart's policy", func(ctx SpecContext) {
		addNode(ctx, upgrading, l4)
		share("bare").run(ctx)
		share("scratch").with(ownedByDaemonSet(ctx, "scratch")).with(func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}).run(ctx)
		share("plain").with(ownedByDaemonSet(ctx, "plain")).run(ctx)
		useFlags(ctx, "--driver-upgrade-force=false", "--driver-upgrade-delete-empty-dir=false")
		exit := driverPod(ctx)
		upgradeStep(ctx, "gpu-driver-upgrade-state", "upgrade-failed", true)
		exit(1)

		Eventually(events).WithContext(ctx).Should(ContainElements(
			And(HavePrefix("bare DriverUpgradeBlocked"), ContainSubstring("driverUpgrade.force")),
			And(HavePrefix("scratch DriverUpgradeBlocked"), ContainSubstring("driverUpgrade.deleteEmptyDir"))))
		Eventually(left).WithContext(ctx).Should(ConsistOf("bare", "driver", "scratch"))
	})
})
