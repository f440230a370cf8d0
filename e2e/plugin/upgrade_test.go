package plugin_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

const operatorRoot = "/run/nvidia/driver"

func (n *node) patchMetadata(ctx context.Context, field, key, jsonValue string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"metadata": {%q: {%q: %s}}}`, field, key, jsonValue)
	must(n.server.Admin.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
}

// upgradeState plays the GPU Operator's upgrade controller.
func (n *node) upgradeState(ctx context.Context, state string) {
	GinkgoHelper()
	n.patchMetadata(ctx, "labels", "nvidia.com/gpu-driver-upgrade-state", `"`+state+`"`)
}

// pause plays its driver manager.
func (n *node) pause(ctx context.Context, on bool) {
	GinkgoHelper()
	n.patchMetadata(ctx, "labels", "nvidia.com/gpu.deploy.operator-validator", map[bool]string{true: `"paused-for-driver-upgrade"`, false: `"true"`}[on])
}

// driverUsers lists the processes that have a file of the GPU Operator's driver open or mapped.
func (n *node) driverUsers() (users []string) {
	root := filepath.Join(n.Host, operatorRoot)
	for _, process := range must(filepath.Glob("/proc/[0-9]*")) {
		// Any of these may be gone by now.
		mapped, _ := os.ReadFile(process + "/maps")
		open, _ := filepath.Glob(process + "/fd/*")
		for _, link := range open {
			target, _ := os.Readlink(link)
			mapped = append(mapped, target...)
		}
		if strings.Contains(string(mapped), root) {
			users = append(users, process)
		}
	}
	return users
}

func (n *node) removeDriver() {
	GinkgoHelper()
	Expect(os.RemoveAll(filepath.Join(n.Host, operatorRoot))).To(Succeed())
}

// claimsInEveryMode prepares one on each of the first four cards.
func (n *node) claimsInEveryMode(ctx context.Context) (claims []*resourceapi.ResourceClaim) {
	GinkgoHelper()
	for i, mode := range []string{"shared", "soft", "hard", "partitioned"} {
		claims = append(claims, n.claimOn(ctx, i, everyMode[mode]))
	}
	Expect(n.Prepare(ctx, claims...)).To(HaveLen(len(claims)))
	return claims
}

var fourH100s = []standin.Card{standin.H100, standin.H100, standin.H100, standin.H100}

var _ = Describe("A driver upgrade", func() {
	It("by the upgrade controller closes NVIDIA's cards, and gets their driver once the last claim has gone", func(ctx SpecContext) {
		n := newNode(ctx, server)
		n.installDriver(operatorRoot, "", fourH100s...)
		ascend := n.installAccelerator(standin.Ascend, standin.Ascend310P3)
		n.start(ctx)
		n.upgradeState(ctx, "upgrade-required")
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0", "1", "2", "3", "4"))
		claims, other := n.claimsInEveryMode(ctx), n.share(ctx, ascend[0])
		closed := ConsistOf("0 driver-upgrade", "1 driver-upgrade", "2 driver-upgrade", "3 driver-upgrade", "4")

		By("starting what was allocated before, while it waits for jobs")
		n.cordon(ctx, true)
		n.upgradeState(ctx, "wait-for-jobs-required")
		Eventually(n.faults).WithContext(ctx).Should(closed)
		job := n.claimOn(ctx, 1, everyMode["soft"])
		Expect(n.Prepare(ctx, job)).To(HaveLen(1))
		Expect(n.Health(ctx)).To(HaveEach(HavePrefix("HEALTHY")))

		By("refusing new claims from then on, through a restart too")
		n.upgradeState(ctx, "pod-restart-required")
		n.Kill()
		n.start(ctx)
		late := n.claimOn(ctx, 1, everyMode["soft"])
		Expect(n.Prepare(ctx, late)).Error().To(MatchError(ContainSubstring("the GPU Operator is replacing NVIDIA's driver")))
		Expect(n.Prepare(ctx, claims...)).To(HaveLen(4), "a restarted kubelet asks again")
		Expect(n.Unprepare(ctx, claims...)).To(Succeed())
		Consistently(n.driverUsers, "1s", "250ms").Should(ContainElement(fmt.Sprint("/proc/", n.PID())), "a claim is left")

		By("letting go, and going on with the other vendor's card")
		Expect(n.Unprepare(ctx, job)).To(Succeed())
		Eventually(n.driverUsers).Should(BeEmpty())
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0"))
		Expect(n.Unprepare(ctx, n.share(ctx, ascend[0]))).To(Succeed())
		Expect(n.specFile(other)).To(BeARegularFile())
		Expect(n.driverUsers()).To(BeEmpty())
		for _, gpu := range n.gpus {
			Expect(standin.At(filepath.Join(n.Host, operatorRoot)).State(gpu.UUID)).To(BeZero())
		}

		By("taking up the new driver")
		n.removeDriver()
		n.installDriver(operatorRoot, "590.44.01", fourH100s...)
		n.upgradeState(ctx, "validation-required")
		Eventually(n.faults).WithContext(ctx).Should(closed)
		n.cordon(ctx, false)
		n.upgradeState(ctx, "upgrade-done")
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0", "1", "2", "3", "4"))
		for _, claim := range n.claimsInEveryMode(ctx) {
			Expect(read(n.specFile(claim))).To(And(ContainSubstring("libcuda.so.590.44.01"), Not(ContainSubstring(standin.DefaultVersion))))
		}
		Expect(n.Exited()).NotTo(BeClosed())
	})

	It("by the driver manager gets the driver without a cordon, and can fail and be given up", func(ctx SpecContext) {
		n := newNode(ctx, server)
		n.installDriver(operatorRoot, "", standin.L4)
		n.start(ctx)
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0"))
		Expect(n.driverUsers()).NotTo(BeEmpty())
		n.pause(ctx, true)
		Eventually(n.driverUsers).Should(BeEmpty())
		Eventually(n.events).WithContext(ctx).Should(ContainElement(ContainSubstring("Waiting for a GPU driver: the GPU Operator is replacing")))

		By("keeping off it between the manager's tries, by the operator's mark")
		n.patchMetadata(ctx, "annotations", "tensor-fusion.ai/driver-upgrade", `"2026-01-01T00:00:00Z"`)
		n.pause(ctx, false)
		n.Kill()
		n.start(ctx)
		Consistently(n.driverUsers, "2s", "250ms").Should(BeEmpty())
		Eventually(n.faults).WithContext(ctx).Should(BeEmpty())

		By("offering the old driver's cards again after an uncordon")
		n.cordon(ctx, true)
		n.upgradeState(ctx, "upgrade-failed")
		n.patchMetadata(ctx, "annotations", "tensor-fusion.ai/driver-upgrade", "null")
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0 driver-upgrade"))
		n.cordon(ctx, false)
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0"))
		Expect(read(n.specFile(n.prepared(ctx, "4Gi", "")))).To(ContainSubstring("libcuda.so." + standin.DefaultVersion))
	})

	It("withdraws slots, serves the claims that have them, and offers them again", func(ctx SpecContext) {
		n := newNode(ctx, startServer(ctx, "DRAPartitionableDevices=false"))
		n.installDriver(operatorRoot, "", standin.L4)
		n.apply(ctx, "GPUNode", n.Name, "{forms: [{uuid: "+n.gpus[0].UUID+", isolation: soft}]}")
		n.start(ctx)
		offerSlots := ContainElement(HaveField("Spec.Devices", HaveLen(deviceclasses.DefaultSlots)))
		Eventually(n.slices).WithContext(ctx).Should(offerSlots)
		// The rig takes any ending of a device's name for a partition's.
		claim := must(n.Allocate(ctx, pluginrig.Allocation{GPU: n.gpus[0].UUID, Partition: "soft-slots-8-0"}))

		n.upgradeState(ctx, "wait-for-jobs-required")
		Eventually(n.offered).WithContext(ctx).Should(BeEmpty())
		Expect(n.Prepare(ctx, claim)).To(HaveLen(1))
		n.upgradeState(ctx, "pod-restart-required")
		Expect(n.Unprepare(ctx, claim)).To(Succeed())
		Eventually(n.driverUsers).Should(BeEmpty())

		n.upgradeState(ctx, "upgrade-done")
		Eventually(n.slices).WithContext(ctx).Should(offerSlots)
		Eventually(n.offered).WithContext(ctx).Should(HaveEach(HavePrefix("0 soft")))
	})

	DescribeTable("that takes the driver from under claims leaves every mode able to unprepare", func(ctx SpecContext, restart bool, next string) {
		n := newNode(ctx, server)
		n.installDriver(operatorRoot, "", fourH100s...)
		n.start(ctx)
		claims := n.claimsInEveryMode(ctx)
		n.removeDriver()
		if restart {
			n.Kill()
			n.start(ctx)
		}
		Eventually(n.devices).WithContext(ctx).Should(BeEmpty())

		Expect(n.Unprepare(ctx, claims...)).To(Succeed())
		Expect(n.files()).To(BeEmpty())
		Expect(filepath.Glob(filepath.Join(n.RunDir(), "mps/*/*"))).To(BeEmpty())
		n.pause(ctx, true)
		Eventually(n.driverUsers).Should(BeEmpty())

		By("finding nothing in the way under the next driver")
		n.installDriver(operatorRoot, next, fourH100s...)
		n.pause(ctx, false)
		Eventually(n.faults).WithContext(ctx).Should(ConsistOf("0", "1", "2", "3"))
		Expect(n.Unprepare(ctx, n.claimsInEveryMode(ctx)...)).To(Succeed())
		for _, gpu := range n.gpus {
			Expect(standin.At(filepath.Join(n.Host, operatorRoot)).State(gpu.UUID)).To(BeZero())
		}
	},
		Entry("in the running plugin", false, standin.DefaultVersion),
		Entry("in a restarted one", true, "590.44.01"),
	)
})
