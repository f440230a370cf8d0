package plugin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// slotClaim allocates some of the first GPU's four soft slots.
func (n *node) slotClaim(ctx context.Context, numbers ...int) *resourceapi.ResourceClaim {
	claims := n.server.Admin.ResourceV1().ResourceClaims(metav1.NamespaceDefault)
	claim := must(claims.Create(ctx, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{GenerateName: n.Name + "-"},
		Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: []resourceapi.DeviceRequest{
			{Name: "gpu", Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: api.IsolationSoft.DeviceClass(), Count: int64(len(numbers))}},
		}}},
	}, metav1.CreateOptions{}))
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	for _, number := range numbers {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, resourceapi.DeviceRequestAllocationResult{
			Request: "gpu", Driver: api.DriverName, Pool: n.Name, Device: fmt.Sprint(strings.ToLower(n.gpus[0].UUID), "-soft-slots-4-", number),
		})
	}
	return must(claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{}))
}

var _ = Describe("Slots", func() {
	It("changes a GPU's form only while no claim holds it, also across a restart without slices", func(ctx SpecContext) {
		n := newNode(ctx, startServer(ctx, "DRAPartitionableDevices=false"))
		n.installDriver("/", "", standin.L4)
		n.start(ctx)
		ask := func(mode string) {
			n.apply(ctx, "GPUNode", n.Name, fmt.Sprintf("{settings: {slotsPerGPU: 4}, forms: [{uuid: %s, isolation: %s}]}", n.gpus[0].UUID, mode))
		}
		const whole = "shared L4 121 22564Mi link=0"
		quarters := func(isolation string) []string {
			return slices.Repeat([]string{isolation + " L4 30250m 5641Mi link=0"}, 4)
		}
		Eventually(n.devices).WithContext(ctx).Should(ConsistOf(whole))
		ask("soft")
		Eventually(n.devices).WithContext(ctx).Should(ConsistOf("closed L4 121 22564Mi link=0"))
		Eventually(n.devices).WithContext(ctx).Should(Equal(quarters("soft")))

		By("finding a claim that was allocated, and not prepared, before the slices were lost")
		claim := n.slotClaim(ctx, 0, 1, 2)
		n.Kill()
		ask("shared")
		Expect(n.server.Admin.ResourceV1().ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
		n.start(ctx)
		Eventually(func(g Gomega) {
			devices := must(n.devices(ctx))
			Expect(devices).NotTo(ContainElement(whole))
			g.Expect(devices).To(Equal(quarters("closed")))
		}).WithContext(ctx).Should(Succeed())

		By("preparing its slots as one share, and nothing that would overbook the card")
		Expect(n.Prepare(ctx, claim)).To(HaveLen(1))
		Eventually(n.devices).WithContext(ctx).Should(Equal(quarters("soft")))
		twice, all := n.slotClaim(ctx, 2, 3), n.claim(ctx, "", "")
		Expect(n.Prepare(ctx, twice)).Error().To(MatchError(And(ContainSubstring("needs 11282Mi of VRAM"), ContainSubstring("has 5641Mi free"))))
		Expect(n.Prepare(ctx, all)).Error().To(MatchError(ContainSubstring("with isolation soft")))

		n.free(ctx, twice)
		n.free(ctx, all)
		n.free(ctx, claim)
		Expect(n.Unprepare(ctx, claim)).To(Succeed())
		Eventually(n.devices).WithContext(ctx).Should(ConsistOf(whole))
	})
})
