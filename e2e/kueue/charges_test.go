package kueue_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

const (
	queued = "kueue.x-k8s.io/queue-name: gpus"
	cards  = "nvidia.com/gpu="
	vram   = "tensor-fusion.ai/vram="
)

// shape is the members of a pod's labels, annotations and spec, in YAML.
type shape struct{ labels, annotations, spec string }

func limited(limits string) shape {
	return shape{spec: `containers: [{name: main, image: image, resources: {limits: {` + limits + `}}}]`}
}

func annotated(annotations string) shape {
	return shape{labels: `tensor-fusion.ai/enabled: "true"`, annotations: annotations, spec: `containers: [{name: main, image: image}]`}
}

var claiming = shape{spec: `resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], containers: [{name: main, image: image, resources: {claims: [{name: gpu}]}}]`}

func template(request string) string {
	return `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {spec: {devices: {` + request + `}}}}`
}

// The owners each make two pods.

func job(s shape) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: job, labels: {%s}}, spec: {parallelism: 2,
		template: {metadata: {labels: {%s}, annotations: {%s}}, spec: {restartPolicy: Never, %s}}}}`, queued, s.labels, s.annotations, s.spec)
}

func app(kind string) func(shape) string {
	return func(s shape) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: app, labels: {%s}}, spec: {replicas: 2, selector: {matchLabels: {app: app}},
			template: {metadata: {labels: {app: app, %s}, annotations: {%s}}, spec: {%s}}}}`, kind, queued, s.labels, s.annotations, s.spec)
	}
}

func member(name string, s shape) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s, kueue.x-k8s.io/pod-group-name: group, %s},
		annotations: {kueue.x-k8s.io/pod-group-total-count: "2", %s}}, spec: {%s}}`, name, queued, s.labels, s.annotations, s.spec)
}

var _ = Describe("Kueue", func() {
	It("runs two of the example's Jobs, and the third when one has finished", func(ctx SpecContext) {
		apply(ctx, string(example("jobs")))
		Eventually(running).WithContext(ctx).Should(HaveLen(4))
		Eventually(waiting).WithContext(ctx).Should(ConsistOf(ContainSubstring("insufficient unused quota for tensor-fusion.ai/vram")))
		Eventually(usage).WithContext(ctx).Should(Equal(vram + "16Gi"))
		Expect(pods(ctx)).To(HaveLen(4))

		first := running(ctx)[0].OwnerReferences[0].Name
		for _, pod := range running(ctx) {
			if finished := pod.DeepCopy(); pod.OwnerReferences[0].Name == first {
				finished.Status.Phase = corev1.PodSucceeded
				Expect(rig.Client.Status().Patch(ctx, finished, client.MergeFrom(&pod))).To(Succeed())
			}
		}
		Eventually(pods).WithContext(ctx).Should(HaveLen(6))
		Eventually(running).WithContext(ctx).Should(HaveLen(4))
		Eventually(usage).WithContext(ctx).Should(Equal(vram + "16Gi"))
	})

	fraction := annotated("tensor-fusion.ai/vram-request: 3Gi")
	DescribeTable("charges two pods once", func(ctx SpecContext, want string, manifests ...string) {
		apply(ctx, manifests...)
		Eventually(running).WithContext(ctx).Should(HaveLen(2))
		Eventually(usage).WithContext(ctx).Should(Equal(want))

		var claims resourceapi.ResourceClaimList
		Expect(rig.Client.List(ctx, &claims, client.InNamespace(namespace))).To(Succeed())
		Expect(claims.Items).To(And(Not(BeEmpty()), HaveEach(HaveField("Status.Allocation", Not(BeNil())))))
		Expect(pods(ctx)).To(HaveEach(HaveField("Spec.Overhead", BeEmpty())))
	},
		Entry("with a claim for a fraction of two GPUs, a selector and a GPUConfig", vram+"8Gi", job(claiming), template(`
			requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, count: 2, capacity: {requests: {vram: 2Gi}},
				selectors: [{cel: {expression: 'device.attributes["gpu.tensor-fusion.ai"].model == "L4"'}}]}}],
			constraints: [{distinctAttribute: gpu.tensor-fusion.ai/uuid}],
			config: [{opaque: {driver: gpu.tensor-fusion.ai, parameters: {apiVersion: gpu.tensor-fusion.ai/v1alpha1, kind: GPUConfig, qos: low}}}]`)),
		Entry("with a claim for a whole card", cards+"2", job(claiming), template(`requests: [{name: gpu, exactly: {deviceClassName: shared.tensor-fusion.ai}}]`)),
		Entry("with a claim for a partition", vram+"20Gi", job(claiming), template(`requests: [{name: gpu, exactly: {deviceClassName: partitioned.tensor-fusion.ai,
			selectors: [{cel: {expression: 'device.attributes["gpu.tensor-fusion.ai"].template == "1g.10gb"'}}]}}]`)),
		Entry("with nvidia.com/gpu alone", cards+"2", job(limited("nvidia.com/gpu: 1"))),
		Entry("with a whole card by its class's name", cards+"2", job(limited("deviceclass.resource.kubernetes.io/shared.tensor-fusion.ai: 1"))),
		Entry("with a fraction beside nvidia.com/gpu", vram+"12Gi", job(limited("nvidia.com/gpu: 2, tensor-fusion.ai/vram: 3Gi, tensor-fusion.ai/tflops: 5"))),
		Entry("with HAMi's MiB", vram+"2Gi", job(limited("nvidia.com/gpu: 1, nvidia.com/gpumem: 1024, nvidia.com/gpucores: 10"))),
		Entry("with HAMi's percentage, of the largest card", vram+"16Gi", job(limited("nvidia.com/gpumem-percentage: 10"))),
		Entry("with HAMi's whole card", cards+"2", job(limited("nvidia.com/gpu: 1, nvidia.com/gpucores: 100"))),
		Entry("with annotations for a whole card", cards+"2", job(annotated("tensor-fusion.ai/isolation: shared"))),
		Entry("with annotations for a partition", vram+"20Gi", job(annotated("tensor-fusion.ai/isolation: partitioned, tensor-fusion.ai/vram-request: 5Gi"))),
		Entry("with one claim for their gang", vram+"4Gi", job(annotated(
			`tensor-fusion.ai/vram-request: 4Gi, tensor-fusion.ai/gang-enabled: "true", tensor-fusion.ai/gang-shared-claim: "true"`))),
		Entry("of a Deployment, which it sees only once they name a claim", vram+"6Gi", app("Deployment")(fraction)),
		Entry("of a Deployment with container resources", vram+"6Gi", app("Deployment")(limited("nvidia.com/gpu: 1, tensor-fusion.ai/vram: 3Gi"))),
		Entry("of a StatefulSet, whose annotations it drops", vram+"6Gi", app("StatefulSet")(fraction)),
		Entry("of a group, with two shapes", cards+"1 "+vram+"3Gi", member("a", fraction), member("b", limited("nvidia.com/gpucores: 100"))),
	)

	It("charges a claim for slots the VRAM of those slots", func(ctx SpecContext) {
		card := fleetrig.L4
		card.Model, card.Slotting = "slotted", deviceclasses.Slotting{Mode: api.IsolationSoft, Slots: 8}
		node := fleetrig.NewNode("old", card)
		node.Cluster, node.Slots = deviceclasses.Cluster{WholeGPUsOnly: "it is old"}, 8
		Expect(rig.AddGPUNode(ctx, node)).To(Succeed())
		DeferCleanup(rig.RemoveGPUNode, "old")

		apply(ctx, job(claiming), template(`constraints: [{matchAttribute: gpu.tensor-fusion.ai/uuid}],
			requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, count: 3,
				selectors: [{cel: {expression: 'device.attributes["gpu.tensor-fusion.ai"].model == "slotted"'}}]}}]`))
		Eventually(usage).WithContext(ctx).Should(Equal(vram + "18Gi"))
		Eventually(running).WithContext(ctx).Should(HaveLen(2))
	})

	It("keeps a Deployment's pod from its GPU while the quota is spent", func(ctx SpecContext) {
		apply(ctx, app("Deployment")(annotated("tensor-fusion.ai/vram-request: 12Gi")))
		Eventually(running).WithContext(ctx).Should(HaveLen(1))
		Eventually(waiting).WithContext(ctx).Should(ConsistOf(ContainSubstring("insufficient unused quota for tensor-fusion.ai/vram")))
		var claims resourceapi.ResourceClaimList
		Expect(rig.Client.List(ctx, &claims, client.InNamespace(namespace))).To(Succeed())
		Expect(claims.Items).To(HaveLen(1))
	})

	It("charges a remote GPU to its client, and not again to the worker", func(ctx SpecContext) {
		apply(ctx, app("Deployment")(annotated(`tensor-fusion.ai/vram-request: 3Gi, tensor-fusion.ai/is-local-gpu: "false"`)))
		Eventually(running).WithContext(ctx).Should(HaveLen(4))
		Eventually(usage).WithContext(ctx).Should(And(HaveSuffix(vram+"6Gi"), Not(ContainSubstring(cards))))
	})

	DescribeTable("does so too beside a LocalQueue called default", func(ctx SpecContext, owner func(shape) string) {
		apply(ctx, `{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: gpus}}`)
		Eventually(func() ([]byte, error) {
			return rig.Kubectl(ctx, nil, "run", "probe", "--image=image", "--dry-run=server", "--output=yaml", "--namespace", namespace)
		}).Should(ContainSubstring("kueue.x-k8s.io/managed"))
		apply(ctx, owner(annotated(`tensor-fusion.ai/vram-request: 3Gi, tensor-fusion.ai/is-local-gpu: "false"`)))
		Eventually(running).WithContext(ctx).Should(HaveLen(4))
		Eventually(usage).WithContext(ctx).Should(HaveSuffix(vram + "6Gi"))
	}, Entry("for a Deployment", app("Deployment")), Entry("for a Job", job))

	It("charges a Job that comes before its profile", func(ctx SpecContext) {
		apply(ctx, job(annotated("tensor-fusion.ai/workload-profile: late")))
		Consistently(usage, "2s").WithContext(ctx).Should(BeEmpty())
		apply(ctx, `{apiVersion: tensor-fusion.ai/v1, kind: WorkloadProfile, metadata: {name: late}, spec: {isLocalGPU: true, resources: {requests: {vram: 3Gi}}}}`)
		Eventually(usage).WithContext(ctx).Should(Equal(vram + "6Gi"))
	})

	It("is given no Workload that takes GPUs off its own charge", func(ctx SpecContext) {
		_, err := rig.Kubectl(ctx, []byte(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: credit}, spec: {queueName: gpus,
  podSets: [{name: main, count: 1, template: {spec: {overhead: {tensor-fusion.ai/replaced-gpus: 9}, containers: [{name: main, image: image}]}}}]}}`),
			"create", "--namespace", namespace, "-f", "-")
		Expect(err).To(MatchError(ContainSubstring("only the operator may state")))
	})

	It("charges a waiting Job anew when it is changed", func(ctx SpecContext) {
		apply(ctx, job(limited("nvidia.com/gpu: 1, tensor-fusion.ai/vram: 12Gi")))
		Eventually(waiting).WithContext(ctx).Should(ConsistOf(ContainSubstring("tensor-fusion.ai/vram")))
		must(rig.Kubectl(ctx, nil, "patch", "job/job", "--namespace", namespace, "--patch", `{"spec": {"parallelism": 1}}`))
		Eventually(usage).WithContext(ctx).Should(Equal(vram + "12Gi"))
	})

	It("still charges a RuntimeClass's overhead", func(ctx SpecContext) {
		sandboxed := limited("tensor-fusion.ai/vram: 1Gi")
		sandboxed.spec += ", runtimeClassName: sandbox"
		apply(ctx, `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox, overhead: {podFixed: {memory: 1Gi}}}`, job(sandboxed))
		Eventually(usage).WithContext(ctx).Should(Equal("memory=2Gi " + vram + "2Gi"))
	})

	DescribeTable("admits no Job", func(ctx SpecContext, why string, manifests ...string) {
		apply(ctx, manifests...)
		Eventually(waiting).WithContext(ctx).Should(ConsistOf(ContainSubstring(why)))
		Expect(pods(ctx)).To(BeEmpty())
	},
		Entry("with alternatives", "FirstAvailable", job(claiming), template(`requests: [{name: gpu, firstAvailable: [{name: a, deviceClassName: shared.tensor-fusion.ai}]}]`)),
		Entry("with all of a node's cards", "AllocationMode 'All'", job(claiming), template(`requests: [{name: gpu, exactly: {deviceClassName: shared.tensor-fusion.ai, allocationMode: All}}]`)),
		Entry("with a ResourceClaim that it names", "does not support use of resource claims",
			job(shape{spec: `resourceClaims: [{name: gpu, resourceClaimName: shared}], containers: [{name: main, image: image}]`})),
		Entry("with a fraction that names no VRAM, and so takes the largest card's", "tensor-fusion.ai/vram", job(claiming),
			template(`requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai}}]`)),
	)
})
