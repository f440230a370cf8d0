package fleet_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// limited gives the last container the limits, which are the members of a map in YAML.
func (b podBuilder) limited(limits string) podBuilder {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte("{"+limits+"}"), &b.Spec.Containers[len(b.Spec.Containers)-1].Resources.Limits)).To(Succeed())
	return b
}

func (b podBuilder) noting(key, value string) podBuilder {
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, key, value)
	return b
}

func (b podBuilder) scheduledBy(name string) podBuilder {
	b.Spec.SchedulerName = name
	return b
}

// extendedResources returns the names that the pod's containers still ask a node for.
func extendedResources(pod *corev1.Pod) (names []corev1.ResourceName) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name := range container.Resources.Requests {
			if strings.Contains(string(name), "/") {
				names = append(names, name)
			}
		}
	}
	return names
}

var _ = Describe("Amounts as container resources", func() {
	DescribeTable("give a framework's pod its fraction, in its own container alone", func(ctx SpecContext, file string, count int, container string, want ...string) {
		addNode(ctx, "a", l4, l4)
		manifest := must(os.ReadFile("testdata/frameworks/" + file + ".yaml"))
		must(rig.Kubectl(ctx, manifest, "apply", "--namespace", namespace, "-f", "-"))
		Eventually(pods).WithContext(ctx).Should(And(HaveLen(count), HaveEach(beRunning)))
		for _, pod := range pods(ctx) {
			Expect(got(ctx, &pod)).To(And(HaveLen(len(want)), HaveEach(HaveSuffix("-soft "+want[0]))))
			Expect(containerGPUs(ctx, &pod)).To(And(HaveLen(1), HaveKeyWithValue(container, HaveLen(len(want)))))
			Expect(extendedResources(&pod)).To(BeEmpty())
		}
		must(rig.Kubectl(ctx, manifest, "apply", "--namespace", namespace, "-f", "-"))
		Expect(claims(ctx)).To(HaveLen(count))
	},
		Entry("KubeRay", "kuberay", 1, "ray-worker", "20 4Gi", "20 4Gi"),
		Entry("Kubeflow Trainer", "trainer", 2, "node", "30 12Gi"),
		Entry("KServe", "kserve", 1, "kserve-container", "36 3000Mi"),
		Entry("JupyterHub", "jupyterhub", 1, "notebook", "5 2Gi"),
	)

	It("keep a scheduler of the pod's own, such as JupyterHub's", func(ctx SpecContext) {
		Expect(newPod("p").limited("tensor-fusion.ai/vram: 1Gi").scheduledBy("hub-user-scheduler").create(ctx, client.DryRunAll)).To(
			And(haveAnnotation("vram-limit", "1Gi"), HaveField("Spec.SchedulerName", "hub-user-scheduler")))
	})

	It("are caps too, which can be changed, and which a copy of the pod keeps", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		pod := newPod("p").limited("tensor-fusion.ai/tflops: 10, tensor-fusion.ai/vram-percent: 25").run(ctx)
		Expect(configOf(ctx, pod)).To(ContainSubstring(`"tflops":"10"`))

		twin := podBuilder{&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy", Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}}
		twin.Spec.NodeName = ""
		Expect(got(ctx, twin.run(ctx))).To(ConsistOf("a-0-soft 10 6Gi"))

		edit(ctx, "p", func(p *corev1.Pod) { p.Annotations[api.AnnotationTFLOPSLimit] = "50" })
		Eventually(events).WithContext(ctx).Should(ContainElement(HavePrefix("p LimitsChanged")))
	})

	It("survive a second admission, after another webhook has added a container", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		injector(ctx, `[{"op": "add", "path": "/spec/containers/0", "value": {"name": "added", "image": "image"}}]`)
		for _, pod := range []podBuilder{newPod("plain"), newPod("labelled").labelled(api.LabelEnabled, "true")} {
			admitted := pod.limited("nvidia.com/gpu: 2, nvidia.com/gpumem-percentage: 25").run(ctx)
			Expect(got(ctx, admitted)).To(ConsistOf("a-0-soft 0 6Gi", "a-1-soft 0 6Gi"))
			Expect(containerGPUs(ctx, admitted)).To(And(HaveLen(1), HaveKey("main")))
		}
	})

	It("let kubectl apply a pod that was written for HAMi again", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		for name, how := range map[string]string{"client": "--server-side=false", "server": "--server-side"} {
			manifest := fmt.Appendf(nil, `---
{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {tensor-fusion.ai/enabled: "true"}}, spec: {schedulerName: hami-scheduler,
  containers: [{name: main, image: image, resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1024, nvidia.com/priority: 1}}}]}}`, name)
			must(rig.Kubectl(ctx, manifest, "apply", how, "--namespace", namespace, "-f", "-"))
			awaitRunning(ctx, name)
			must(rig.Kubectl(ctx, manifest, "apply", how, "--namespace", namespace, "-f", "-"))
			Expect(got(ctx, awaitRunning(ctx, name))).To(ConsistOf("a-0-soft 0 1Gi"))
		}
	})

	It("count against a GPUResourceQuota, and no longer against a ResourceQuota on nvidia.com/gpu", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		none := create[corev1.ResourceQuota](ctx, "none", `spec: {hard: {requests.nvidia.com/gpu: 0}}`)
		none.Status = corev1.ResourceQuotaStatus{Hard: none.Spec.Hard, Used: corev1.ResourceList{"requests.nvidia.com/gpu": resource.Quantity{}}}
		Expect(admin.Status().Update(ctx, none)).To(Succeed())
		Eventually(func() error { return newPod("whole").limited("nvidia.com/gpu: 1").try(ctx, client.DryRunAll) }).Should(MatchError(mention("exceeded quota")))
		create[tfv1.GPUResourceQuota](ctx, "quota", `spec: {total: {requests: {tflops: 1000, vram: 10Gi}}}`)
		Eventually(func() error { return newPod("big").limited("nvidia.com/gpumem: 20000").try(ctx, client.DryRunAll) }).Should(MatchError(mention("quota")))

		newPod("first").limited("nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 25").run(ctx)
		newPod("second").limited("nvidia.com/gpu: 1, nvidia.com/gpumem-percentage: 25").wait(ctx, "quota")
	})

	It("are refused by name when they cannot be read, or while the operator is away", func(ctx SpecContext) {
		Expect(newPod("p").limited("nvidia.com/gpumem: 4Gi").try(ctx)).To(MatchError(mention("nvidia.com/gpumem", "MiB")))
		withoutOperator(ctx, func() {
			Expect(newPod("p").limited("tensor-fusion.ai/vram: 4Gi").try(ctx)).To(MatchError(mention("fraction-pods.tensor-fusion.ai")))
		})
	})
})

var _ = Describe("A pod written for HAMi", func() {
	It("gets a percentage of whichever card it names", func(ctx SpecContext) {
		addNode(ctx, "big", h100)
		addNode(ctx, "small", l4, l4)
		quarter := func(name string) podBuilder {
			return newPod(name).limited("nvidia.com/gpumem-percentage: 25, nvidia.com/gpucores: 10")
		}
		Expect(got(ctx, quarter("p").noting("nvidia.com/use-gputype", "A100,h100").run(ctx))).To(ConsistOf("big-0-soft 100 20Gi"))
		Expect(got(ctx, quarter("q").noting("nvidia.com/nouse-gputype", "H100").noting("nvidia.com/nouse-gpuuuid", "small-0").run(ctx))).To(ConsistOf("small-1-soft 12 6Gi"))
		Expect(got(ctx, quarter("r").noting("nvidia.com/use-gpuuuid", "small-0").run(ctx))).To(ConsistOf("small-0-soft 12 6Gi"))
		quarter("s").noting("nvidia.com/use-gputype", "V100").wait(ctx, "product v100")
	})

	DescribeTable("has its card to itself", func(ctx SpecContext, limits, want, why string) {
		addNode(ctx, "a", l4)
		Expect(got(ctx, newPod("p").limited(limits).run(ctx))).To(ConsistOf(want))
		newPod("neighbour").limited("nvidia.com/gpumem: 100").wait(ctx, why)
	},
		Entry("with all of the compute", "nvidia.com/gpucores: 100", "a-0-shared", "GPU"),
		Entry("with all of the compute and a cap on memory", "nvidia.com/gpucores: 100, nvidia.com/gpumem: 2048", "a-0-hard 120 2Gi", "GPU"),
		Entry("with no amount of memory", "nvidia.com/gpu: 1, nvidia.com/gpucores: 50", "a-0-soft 60 24Gi", "the most free is 0"),
	)

	Context("beside HAMi itself", func() {
		beLeftAlone := And(HaveField("Annotations", BeEmpty()), HaveField("Spec.SchedulingGates", BeEmpty()), WithTransform(extendedResources, HaveLen(2)))
		admit := func(ctx context.Context, pod podBuilder) *corev1.Pod {
			return pod.limited("nvidia.com/gpu: 1, nvidia.com/gpumem: 1024").create(ctx, client.DryRunAll)
		}
		beOurs := And(haveAnnotation("vram-request", "1Gi"), HaveField("Spec.SchedulerName", corev1.DefaultSchedulerName))

		It("is left to a scheduler that it names", func(ctx SpecContext) {
			Expect(admit(ctx, newPod("p").scheduledBy("hami-scheduler"))).To(beLeftAlone)
			Expect(admit(ctx, newPod("p"))).To(beOurs)
		})

		It("is left to its webhook, even one that runs after ours, until a label or the scope says otherwise", func(ctx SpecContext) {
			create[registrationv1.MutatingWebhookConfiguration](ctx, "vgpu-hami-webhook", `webhooks: [{name: vgpu.hami.io, sideEffects: None,
				admissionReviewVersions: [v1], clientConfig: {service: {namespace: kube-system, name: hami-scheduler}}}]`)
			Expect(admit(ctx, newPod("p"))).To(beLeftAlone)
			Expect(admit(ctx, newPod("p").scheduledBy("hami-scheduler").labelled(api.LabelEnabled, "true"))).To(beOurs)

			useNamespace(ctx, map[string]string{"migrate": "yes"})
			Eventually(func() *corev1.Pod { return admit(ctx, newPod("p").scheduledBy("hami-scheduler")) }).Should(beOurs)
			Expect(admit(ctx, newPod("p").labelled("keep", "native"))).To(beLeftAlone)
		})
	})
})
