package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

var _ = Describe("defrag", func() {
	It("plans as the operator does, and moves nothing", func(ctx SpecContext) {
		add(ctx, newNode("a", fleetrig.H100))
		apply(ctx, deployment("big", 1, "", "vram-request=48Gi"))
		awaitRunning(ctx, 1)
		add(ctx, newNode("b", fleetrig.H100))
		apply(ctx, deployment("web", 1, `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
			[{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [OWN-b]}]}}]}}`, "vram-request=8Gi"))
		awaitRunning(ctx, 2)

		admin.eventually(ctx, "defrag --dry-run OWN").Should(prints("a run would empty no node", "OWN-b stays", "younger than minPodAge"))
		const relaxed = "defrag --dry-run OWN --min-pod-age 0s --evict-without-budget"
		admin.eventually(ctx, relaxed).Should(prints("would empty 1 node and save $2.99 an hour", "OWN-b 2.99 OWN/web-", " OWN-a 0", "No run will start"))
		Expect(admin.run(ctx, relaxed+" --threshold 5")).To(prints("no node with GPU pods is used 5% or less"))

		must(rig.Kubectl(ctx, nil, "patch", "gpupool", own, "--type=merge", "--patch",
			`{"spec": {"nodeManagerConfig": {"nodeCompaction": {"defrag": {"dryRun": true, "timezone": "UTC", "minPodAge": "0s", "evictWithoutBudget": true}}}}}`))
		Eventually(func() ([]byte, error) {
			return rig.Kubectl(ctx, nil, "get", "gpupool", own, "-o=jsonpath={.status.defrag.plan}")
		}).Should(BeEquivalentTo(admin.run(ctx, "defrag --dry-run OWN -o jsonpath={.items[0].steps}").raw))

		Expect(admin.run(ctx, "defrag")).To(fails("add --dry-run", "manual-defrag="))
		Expect(admin.run(ctx, "defrag --dry-run nowhere")).To(fails(`there is no GPUPool "nowhere"`))
		Expect(newUser(ctx, "scientist", viewer).run(ctx, "defrag --dry-run")).To(fails("needs the right to list nodes, pods", "poddisruptionbudgets", "gpunodes"))
	})
})
