package provisioning_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/api"
)

var _ = Describe("A gang's leader", func() {
	It("gets nodes for its workers before they exist", func(ctx SpecContext) {
		karpenterPool(ctx, never, "maxResources: {vram: 100Gi}")
		create := func(podName string, annotations ...string) {
			pod := newPod("", "16Gi", append(annotations, "gang-min-members", "2")...)
			pod.Namespace, pod.Name, pod.Labels[api.LabelGang] = name, podName, "crew"
			Expect(rig.Client.Create(ctx, pod)).To(Succeed())
		}
		create("leader", "gang-leader", "true")
		Eventually(pods).WithContext(ctx).Should(allRun(1))
		Expect(nodes(ctx)).To(HaveLen(2))
		create("worker")
		Eventually(pods).WithContext(ctx).Should(allRun(2))
		Expect(orders(ctx)).To(HaveLen(2))
	})
})
