package cli_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// translated applies what translate makes of some documents.
func translated(ctx SpecContext, flags string, documents ...string) result {
	GinkgoHelper()
	r := admin.pipe(ctx, strings.Join(documents, "\n---\n"), "translate -f - "+flags)
	Expect(r).To(And(notes(), Not(prints("tensor-fusion.ai/enabled"))))
	apply(ctx, r.raw)
	return r
}

var _ = Describe("translate", func() {
	It("writes pods that get what the annotated ones would", func(ctx SpecContext) {
		add(ctx, newNode("a", fleetrig.H100, fleetrig.H100), newNode("b", fleetrig.L4, fleetrig.L4), newNode("c", fleetrig.Partitionable()))
		on := func(node string) string { return "nodeSelector: {kubernetes.io/hostname: OWN-" + node + "}" }
		translated(ctx, "", deployment("gang", 2, on("a"), "vram-request=8Gi", "tflops-request=50", "tflops-limit=100", "gpu-count=2", "gang-enabled=true"),
			pod("percent", "compute-percent-request=25", "vram-request=2Gi", "gpu-model=L4", "isolation=hard", "qos=high"),
			pod("whole", "isolation=shared", "gpu-model=L4"))
		translated(ctx, "--from-cluster -o json", pod("part", "isolation=partitioned", "partition-id=2g.20gb"))
		awaitRunning(ctx, 5)
		Expect(admin.run(ctx, "top pods")).To(prints("Running soft 2 [=.........] -/100/2000 [=.........] -/16/160",
			"percent Running hard 1 [===.......] -/30/120", "whole Running shared 1", "part Running partitioned 1 [===.......] -/200/700"))
		Expect(rig.Kubectl(ctx, nil, "get", "pods", "--namespace", own, "-o=yaml")).To(And(
			ContainSubstring(api.AnnotationGangRequiredMembers+`: "2"`), ContainSubstring("priorityClassName: tensor-fusion-high"), Not(ContainSubstring(api.AnnotationDemand))))
	})

	It("writes slots in v1beta1, from a rough size and from the cluster's own", func(ctx SpecContext) {
		card := fleetrig.L4
		card.Slotting = deviceclasses.Slotting{Mode: api.IsolationSoft, Slots: 8}
		node := newNode("a", card)
		node.Cluster, node.Slots = must(deviceclasses.ClusterAt("1.33.4")), 8
		add(ctx, node)
		Expect(translated(ctx, "--kubernetes-version 1.33 --card L4=22Gi", deployment("rough", 2, "", "vram-request=4Gi"))).To(
			And(prints("apiVersion: resource.k8s.io/v1beta1", "count: 2"), notes("it takes 2 slots")))
		awaitRunning(ctx, 2)
		translated(ctx, "--from-cluster", pod("exact", "vram-request=7Gi"))
		awaitRunning(ctx, 3)

		var claims resourceapi.ResourceClaimList
		Expect(rig.Client.List(ctx, &claims, client.InNamespace(own))).To(Succeed())
		slots := func(n int) OmegaMatcher { return HaveField("Status.Allocation.Devices.Results", HaveLen(n)) }
		Expect(claims.Items).To(ConsistOf(slots(2), slots(2), slots(3)))
		Expect(admin.run(ctx, "top gpus")).To(prints("OWN-a 0 L4 ok soft 3"))
		apply(ctx, pod("late", "vram-request=6Gi"))
		admin.eventually(ctx, "why late").Should(prints(`vram-request: "3Gi" or less`))
	})
})
