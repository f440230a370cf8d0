//go:build e2e

package specs_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// currentValues returns a file with the values that the release was given.
func currentValues(ctx context.Context) string {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), "values.json")
	Expect(os.WriteFile(file, []byte(must(helm(ctx, "get", "values", "tensor-fusion", "--output=json"))), 0o600)).To(Succeed())
	return file
}

// createWaitingPods leaves a pod of each kind at our gates, for a node or a card that the cluster lacks.
func createWaitingPods(ctx context.Context) {
	GinkgoHelper()
	absent := request("gpu", "shared", "")
	absent.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: `device.attributes["gpu.tensor-fusion.ai"].index == 9`}}}
	createTemplate(ctx, "absent", absent)
	newPod("gated-own").claiming("absent").create(ctx)
	newPod("gated-annotated").annotated("vram-request", "4Gi").on("absent").create(ctx)
	newPod("gated-client").annotated("is-local-gpu", "false", "vram-request", "4Gi", "gpu-indices", "9").create(ctx)
	Eventually(pods).WithContext(ctx).WithArguments("tensor-fusion.ai/remote-worker").Should(HaveLen(1))
	Expect(pods(ctx, "")).To(ContainElements(
		gatedPod("gated-own"), gatedPod("gated-annotated"), gatedPod("gated-client"), gatedPod(HaveSuffix("-worker-0"))))
}

func gatedPod(name any) OmegaMatcher {
	return And(HaveField("Name", name), HaveField("Spec.SchedulingGates", Not(BeEmpty())))
}

// expectNoneStranded checks, after an uninstall, that only the pods of createWaitingPods are left, and that none waits for us.
func expectNoneStranded(ctx context.Context) {
	GinkgoHelper()
	failed := func(name any) OmegaMatcher {
		return And(HaveField("Name", name), HaveField("Status.Phase", corev1.PodFailed), HaveField("Status.Message", ContainSubstring("uninstalled")))
	}
	Expect(pods(ctx, "")).To(And(HaveEach(HaveField("Spec.SchedulingGates", BeEmpty())), ConsistOf(
		failed("gated-annotated"), failed("gated-client"), failed(HaveSuffix("-worker-0")),
		And(HaveField("Name", "gated-own"), HaveField("Status.Phase", corev1.PodPending)))))
	Expect(kubectl(ctx, "", "get", "pod", "gated-annotated")).To(ContainSubstring("GPUDriverUninstalled"))
	Expect(kubectl(ctx, "", "get", "clusterroles,clusterrolebindings", "--output=name")).NotTo(ContainSubstring("tensor-fusion"))
	Eventually(systemPods).WithContext(ctx).WithArguments("kubelet-plugin", "").Should(BeEmpty())
}

var _ = Describe("Removal", func() {
	It("keeps the plugin while a pod has a GPU, and names the pod", func(ctx SpecContext) {
		setValue(ctx, "uninstallGuard.waitSeconds=1")
		newPod("holder").annotated("vram-request", "4Gi").create(ctx)
		awaitRunning(ctx, "holder")

		Expect(errorOf(helm(ctx, "uninstall", "tensor-fusion"))).To(MatchError(ContainSubstring("kubelet plugin: " + namespace + "/holder.")))
		Expect(systemPods(ctx, "kubelet-plugin", "")).To(And(HaveLen(2), HaveEach(beRunning)))

		By("keeping the release")
		must(helm(ctx, "rollback", "tensor-fusion", "--force-conflicts"))
		Expect(helm(ctx, "status", "tensor-fusion")).To(ContainSubstring("STATUS: deployed"))
	})

	It("goes through once the pods have ended, sees to those that wait, and can be undone", func(ctx SpecContext) {
		file := currentValues(ctx)
		newPod("leaving").annotated("vram-request", "4Gi").create(ctx)
		awaitRunning(ctx, "leaving")
		createWaitingPods(ctx)

		deletePod(ctx, "leaving")
		must(helm(ctx, "uninstall", "tensor-fusion"))
		expectNoneStranded(ctx)

		must(helm(ctx, "install", "tensor-fusion", "../../chart", "--values", file, "--wait"))
		awaitWebhook(ctx)
		newPod("after").annotated("vram-request", "4Gi").create(ctx)
		awaitRunning(ctx, "after")
	})

	It("lets a pod that lost its plugin finish once that is back", func(ctx SpecContext) {
		newPod("stranded").annotated("vram-request", "4Gi").on("gpu-2").create(ctx)
		awaitRunning(ctx, "stranded")
		restore := func(ctx SpecContext) {
			must(kubectl(ctx, "", "label", "--overwrite", "node", "gpu-2", "nvidia.com/gpu.present=true"))
			Eventually(systemPods).WithContext(ctx).WithArguments("kubelet-plugin", "gpu-2").Should(ConsistOf(beRunning))
		}
		DeferCleanup(restore)
		must(kubectl(ctx, "", "label", "node", "gpu-2", "nvidia.com/gpu.present-"))
		Eventually(systemPods).WithContext(ctx).WithArguments("kubelet-plugin", "gpu-2").Should(BeEmpty())

		deletePod(ctx, "stranded")
		Consistently(pods, "4s").WithContext(ctx).WithArguments("").Should(HaveLen(1))
		restore(ctx)
		Eventually(pods).WithContext(ctx).WithArguments("").Should(BeEmpty())
	})
})
