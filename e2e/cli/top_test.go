package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

var _ = Describe("top", func() {
	It("shows each user as much as they may read, and names the rights for the rest", func(ctx SpecContext) {
		add(ctx, newNode("a", fleetrig.H100), newNode("b", fleetrig.L4, fleetrig.L4))
		apply(ctx, `{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {name: gpus}, spec: {total: {requests: {vram: 640Gi}}}}`,
			pod("train", "vram-request=40Gi", "tflops-request=300"), pod("whole", "isolation=shared", "gpu-model=L4"), pod("huge", "vram-request=100Gi"))
		awaitRunning(ctx, 2)

		Expect(admin.run(ctx, "top")).To(And(prints(
			"OWN-a 0 H100_SXM ok soft 1 [===.......] -/300/1000 [=====.....] -/40/80 7.00",
			"L4 ok shared 1 [==========] -/120/120 [==========] -/24/24 3.60",
			"L4 ok - 0 [..........] 0/0/120 [..........] 0/0/24 -"), notes("no kubelet plugin runs on")))
		Expect(admin.run(ctx, "top pools -o wide")).To(prints("OWN 3 2 [===.......] -/420/1240 [=====.....] -/64/128 10.60 H100_SXM,L4"))
		Expect(admin.run(ctx, "top namespaces")).To(prints("OWN gpus 2 2 [===.......] -/420/1240 [=.........] -/64/640 10.60"))
		Expect(admin.run(ctx, "top pods --sort-by cost -o jsonpath={.items[*].name}").Out).To(Equal("train whole huge"))
		Expect(admin.run(ctx, "top pods -A -l app=train -o json")).To(prints(`"kind": "TopPods"`, `"requested": 42949672960`))

		scientist := newUser(ctx, "scientist", viewer)
		Expect(scientist.run(ctx, "top pods")).To(And(
			prints("train Running soft 1 [==========] -/300/- [====......] -/40/- -", "whole Running shared 1", "huge Waiting soft 1"),
			notes("list resourceslices in the whole cluster would add", "list gpupools in the whole cluster would add cost", "get pods/proxy in namespace tensor-fusion-sys")))
		Expect(scientist.run(ctx, "top gpus")).To(fails("needs the right to list resourceslices, resourceclaims in the whole cluster", "top pods"))
		Expect(scientist.run(ctx, "top pods -A")).To(fails("needs the right to list pods in the whole cluster"))
		Expect(newUser(ctx, "guest", podsOnly).run(ctx, "top pods")).To(And(prints("train Running soft 1 [==========] -/300/-"), notes("list resourceclaims in namespace OWN")))
	})
})
