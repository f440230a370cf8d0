//go:build e2e

package specs_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/e2e/internal/standin"
)

var _ = Describe("The GPU Operator's driver upgrade", func() {
	const (
		node       = "gpu-2"
		stateLabel = "nvidia.com/gpu-driver-upgrade-state"
		pauseLabel = "nvidia.com/gpu.deploy.operator-validator"
		newRelease = "590.44.01"
	)
	label := func(ctx context.Context, key string, values ...string) {
		GinkgoHelper()
		for _, value := range values {
			must(kubectl(ctx, "", "label", "--overwrite", "node", node, key+"="+value))
		}
	}
	// expectRelease waits for the DaemonSet's pod to run on a release of the driver.
	expectRelease := func(ctx context.Context, release string) {
		GinkgoHelper()
		Eventually(pods).WithContext(ctx).WithArguments("app=daemon").Should(ConsistOf(beRunning))
		daemon := in(pods(ctx, "app=daemon")[0].Name)
		Expect(daemon.run(ctx, "sh", "-c", fmt.Sprintf("echo %s/libcuda.so.*.*", standin.LibDir("/")))).To(Equal(standin.LibDir("/") + "/libcuda.so." + release))
		Expect(daemon.exitCode(ctx, "gpu-probe", "add")).To(BeZero())
	}

	It("finds the node clear by either path, and is followed by pods on the new driver", func(ctx SpecContext) {
		restarts := systemPods(ctx, "kubelet-plugin", node)[0].Status.ContainerStatuses[0].RestartCount
		DeferCleanup(func(ctx SpecContext) {
			must(kubectl(ctx, "", "delete", "daemonsets", "--all"))
			must(kubectl(ctx, "", "label", "node", node, stateLabel+"-", pauseLabel+"-"))
			must(kubectl(ctx, "", "uncordon", node))
		})
		newPod("hard").annotated("isolation", "hard", "vram-request", "4Gi", "tflops-request", "30").on(node).running("gpu-probe", "alloc", "1Gi", "3600").create(ctx)
		awaitHolding(ctx, "hard")
		// Its pods tolerate the cordon.
		createTemplate(ctx, "small", request("gpu", "soft", "4Gi"))
		app := map[string]string{"app": "daemon"}
		must(client.AppsV1().DaemonSets(namespace).Create(ctx, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "daemon"}, Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: app},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: newPod("").claiming("small").on(node).Spec},
		}}, metav1.CreateOptions{}))
		expectRelease(ctx, standin.DefaultVersion)
		Expect(local.Node(node).DriverUsers()).To(ContainElements("gpu-probe", HavePrefix("nvidia-cuda-mps"), HavePrefix("tensor-fusion")))
		expectClear := func() {
			GinkgoHelper()
			Eventually(local.Node(node).DriverUsers).Should(BeEmpty())
			Eventually(pods).WithContext(ctx).WithArguments("").Should(ConsistOf(And(HaveField("Labels", HaveKey("app")), HaveField("Status.Phase", corev1.PodPending))))
			Expect(claimFiles()).To(BeEmpty())
		}

		By("playing the upgrade controller, which finds no pod to wait for")
		label(ctx, stateLabel, "upgrade-required", "cordon-required")
		must(kubectl(ctx, "", "cordon", node))
		label(ctx, stateLabel, "wait-for-jobs-required", "pod-deletion-required", "drain-required", "pod-restart-required")
		expectClear()
		Expect(eventsOf(ctx, "hard")).To(ContainElement(HavePrefix("DriverUpgrade: Evicted")))
		Expect(local.Node(node).ReplaceDriver(newRelease)).To(Succeed())
		label(ctx, stateLabel, "validation-required", "uncordon-required")
		must(kubectl(ctx, "", "uncordon", node))
		label(ctx, stateLabel, "upgrade-done")
		expectRelease(ctx, newRelease)

		By("playing the driver manager alone, back to the earlier release")
		label(ctx, pauseLabel, "paused-for-driver-upgrade")
		must(kubectl(ctx, "", "cordon", node))
		expectClear()
		Expect(local.Node(node).ReplaceDriver(standin.DefaultVersion)).To(Succeed())
		must(kubectl(ctx, "", "uncordon", node))
		label(ctx, pauseLabel, "true")
		expectRelease(ctx, standin.DefaultVersion)
		Expect(systemPods(ctx, "kubelet-plugin", node)[0].Status.ContainerStatuses[0].RestartCount).To(Equal(restarts))
	})
})
