package takeover_test

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/internal/handover"
)

func refusal(text string) types.GomegaMatcher { return MatchError(ContainSubstring(text)) }

func beGone() types.GomegaMatcher { return MatchError(apierrors.IsNotFound, "IsNotFound") }

func haveStage(stage handover.Stage) types.GomegaMatcher {
	return WithTransform(handover.Of, HaveField("Stage", stage))
}

func runOn(n *node, uuid string) types.GomegaMatcher {
	return And(HaveField("Status.Phase", corev1.PodRunning), HaveField("Spec.NodeName", n.name), HaveField("Annotations", HaveKeyWithValue(api.AnnotationGPUIDs, uuid)))
}

var _ = DescribeTable("The chart refuses a takeover", func(ctx SpecContext, values, cause string) {
	_, err := apiserver.Render(ctx, "--set", "takeover.enabled=true,takeover.namespace=other,kubeletPlugin.runDir=/run/other", "--set", values)
	Expect(err).To(refusal(cause))
},
	Entry("in TensorFusion's namespace", "takeover.namespace="+apiserver.Namespace, "install into another"),
	Entry("in TensorFusion's directory", "kubeletPlugin.runDir=/var/run/tensor-fusion/", "set kubeletPlugin.runDir"),
	Entry("without the operator", "controller.enabled=false", "needs controller.enabled"),
)

// The API server converts the pod anew for each policy, and pods' updates are most of its writes.
var _ = It("Without a takeover, one policy sees every update of a pod", func(ctx SpecContext) {
	var names []string
	for document := range strings.SplitSeq(string(must(apiserver.Render(ctx))), "\n---\n") {
		if !strings.Contains(document, "\nkind: ValidatingAdmissionPolicy\n") {
			continue
		}
		var policy admissionv1.ValidatingAdmissionPolicy
		Expect(yaml.Unmarshal([]byte(document), &policy)).To(Succeed())
		for _, rule := range policy.Spec.MatchConstraints.ResourceRules {
			if slices.Contains(rule.Operations, admissionv1.Update) && (slices.Contains(rule.Resources, "pods") || slices.Contains(rule.Resources, "pods/status")) {
				names = append(names, policy.Name)
			}
		}
	}
	Expect(names).To(ConsistOf("tensor-fusion-gate"))
})

var _ = Describe("A takeover", Ordered, func() {
	const early, late = "early", "late"
	var (
		first, second = newNode("first"), newNode("second")
		tf            *tensorFusion
		// installed is TensorFusion's own state, before the chart was installed.
		installed         []client.Object
		claim, otherClaim *tfv1.GPUNodeClaim
		workload          *tfv1.TensorFusionWorkload
		connection        *tfv1.TensorFusionConnection
		// veteran and pending are TensorFusion's pods, and so is remote, a client.
		veteran, pending, remote *corev1.Pod
		ours, next               *corev1.Pod
	)
	// expectUnwritten holds that nobody has written TensorFusion's objects, apart from those of some names.
	expectUnwritten := func(ctx context.Context, except ...string) {
		GinkgoHelper()
		for _, object := range installed {
			if !slices.Contains(except, object.GetName()) {
				Expect(fresh(ctx, object)()).To(HaveField("GetResourceVersion()", object.GetResourceVersion()), "%T %s", object, object.GetName())
			}
		}
	}
	expectAllKept := func(ctx context.Context) {
		GinkgoHelper()
		for _, object := range installed {
			Expect(fresh(ctx, object)()).To(And(HaveField("GetUID()", object.GetUID()), HaveField("GetDeletionTimestamp()", BeNil()),
				HaveField("GetFinalizers()", Equal(object.GetFinalizers()))), "%T %s", object, object.GetName())
		}
	}
	end := func(ctx context.Context, pod *corev1.Pod) {
		GinkgoHelper()
		Expect(rig.Client.Status().Patch(ctx, pod, client.RawPatch("application/merge-patch+json", []byte(`{"status": {"phase": "Succeeded"}}`)))).To(Succeed())
	}
	restartPlugins := func(ctx context.Context) {
		GinkgoHelper()
		first.restart(ctx)
		second.restart(ctx)
	}

	BeforeAll(func(ctx SpecContext) {
		tf = installTensorFusion(ctx)
		Expect(rig.StartScheduler(ctx, 1000)).To(Succeed())
		Expect(rig.StartControllers(ctx)).To(Succeed())
		Expect(rig.RunPods(ctx)).To(Succeed())
		for _, name := range []string{early, late} {
			Expect(rig.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
		}
		claim, otherClaim = tf.buy(ctx, first), tf.buy(ctx, second)
		veteran, pending = tf.submit(ctx, early, "veteran"), tf.submit(ctx, late, "pending")
		tf.schedule(ctx, veteran, first, first.gpus[0])
		remote = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: early, Name: "remote", Labels: map[string]string{
			api.LabelComponent: "client", prefix + "pod-template-hash": "f00d",
		}}, Spec: gpuPod(early, "remote").Spec}
		Expect(rig.Client.Create(ctx, remote)).To(Succeed())
		workload, connection = tf.serve(ctx, remote)
		// In the other namespace, both operators would have something to write.
		group := &tfv1.TensorFusionWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: late, Name: "group"}, Spec: tfv1.WorkloadProfileSpec{
			Replicas: new(int32(0)), AutoScalingConfig: tfv1.AutoScalingConfig{AutoSetResources: &tfv1.AutoSetResources{Enable: true}},
		}}
		tf.create(ctx, nil, group, func() { group.Status.Phase, group.Status.WorkerCount = tfv1.PhaseRunning, 3 })
		quota := &tfv1.GPUResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: late, Name: "quota"}}
		quota.Spec.Total.MaxWorkers = new(int32(9))
		tf.create(ctx, nil, quota, func() { quota.Status.Used.Workers = 3 })
		for _, object := range tf.made {
			installed = append(installed, must(fresh(ctx, object)()))
		}

		release(ctx, true)
		DeferCleanup(stopOperator)
		for n, bought := range map[*node]*tfv1.GPUNodeClaim{first: claim, second: otherClaim} {
			n.join(ctx)
			DeferCleanup(n.plugin.Close)
			edit(ctx, "", n.name, func(object *corev1.Node) {
				Expect(controllerutil.SetControllerReference(bought, object, tf.Scheme())).To(Succeed())
				if n == second { // no selector matches it, so it is the pool's by its claim alone
					delete(object.Labels, "nvidia.com/gpu.present")
				}
			})
		}
		restartPlugins(ctx)
	})

	It("starts by changing nothing of TensorFusion's, and offering no GPU", func(ctx SpecContext) {
		for _, n := range []*node{first, second} {
			Eventually(n.events(ctx)).Should(ContainElement(HaveField("Reason", "GPUsWithheld")))
			Expect(n.offered(ctx)()).To(BeEmpty())
		}
		expectUnwritten(ctx)
		Expect(get[schedulingv1.PriorityClass](ctx, "", "tensor-fusion-high")()).To(HaveField("Annotations", HaveKeyWithValue("meta.helm.sh/release-name", theirRelease)))

		By("taking its writes under our schemas")
		for _, object := range installed {
			Expect(tf.Update(ctx, must(fresh(ctx, object)()), client.DryRunAll)).To(Succeed())
			Expect(tf.Status().Update(ctx, must(fresh(ctx, object)()), client.DryRunAll)).To(Succeed())
		}
	})

	It("refuses values that would leave TensorFusion unchecked", func(ctx SpecContext) {
		try := func(takingOver bool, more ...string) error {
			return tryHelm(ctx, upgrade(takingOver, append(more, "--dry-run=server")...)...)
		}
		Expect(try(false)).To(refusal("TensorFusion is installed"))
		Expect(try(true, "--set", "takeover.webhook=other")).To(refusal("set takeover.webhook=" + theirWebhook))

		By("naming the namespace of its webhook's Service")
		served := &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "served"}, Webhooks: must(get[admissionv1.MutatingWebhookConfiguration](ctx, "", theirWebhook)()).Webhooks,
		}
		served.Webhooks[0].Rules, served.Webhooks[0].ClientConfig = nil, admissionv1.WebhookClientConfig{
			Service: &admissionv1.ServiceReference{Namespace: "elsewhere", Name: "webhook"},
		}
		Expect(rig.Client.Create(ctx, served)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return rig.Client.Delete(ctx, served) })
		Expect(try(true, "--set", "takeover.webhook=served")).To(refusal("set takeover.namespace=elsewhere"))
	})

	It("gives each pod to one webhook, by its namespace", func(ctx SpecContext) {
		move[corev1.Namespace](ctx, early, true)
		probe := func() (*corev1.Pod, error) {
			pod := gpuPod(early, "probe")
			return pod, rig.Client.Create(ctx, pod, client.DryRunAll)
		}
		translated := And(HaveField("Annotations", HaveKey(api.AnnotationDemand)), HaveField("Spec.SchedulerName", corev1.DefaultSchedulerName))
		Eventually(probe).Should(translated)
		ours = gpuPod(early, "ours")
		Expect(rig.Client.Create(ctx, ours)).To(Succeed())
		Expect(ours).To(translated)
		Expect(tf.saw()).NotTo(ContainElement(ours.Name))
		Expect(tf.submit(ctx, late, "theirs")).To(And(HaveField("Annotations", Not(HaveKey(api.AnnotationDemand))), HaveField("Spec.SchedulingGates", BeEmpty())))

		for _, webhook := range must(get[admissionv1.MutatingWebhookConfiguration](ctx, "", "tensor-fusion-webhook")()).Webhooks {
			if slices.Contains(webhook.Rules[0].Operations, admissionv1.Create) {
				Expect(webhook.NamespaceSelector.MatchLabels).To(HaveKeyWithValue(api.LabelDriver, api.DriverDRA), webhook.Name)
			}
		}

		By("narrowing its webhook again when its chart undoes that")
		edit(ctx, "", theirWebhook, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].NamespaceSelector = nil })
		Eventually(get[admissionv1.MutatingWebhookConfiguration](ctx, "", theirWebhook)).Should(
			HaveField("Webhooks", ConsistOf(HaveField("NamespaceSelector.MatchExpressions", HaveLen(1)))))

		By("refusing a pod that a webhook of another name gets too")
		stray := &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "renamed"}, Webhooks: must(get[admissionv1.MutatingWebhookConfiguration](ctx, "", theirWebhook)()).Webhooks,
		}
		stray.Webhooks[0].NamespaceSelector = nil
		Expect(rig.Client.Create(ctx, stray)).To(Succeed())
		Eventually(func() error { _, err := probe(); return err }).Should(refusal("takeover.webhook"))
		Expect(rig.Client.Delete(ctx, stray)).To(Succeed())
		Eventually(probe).MustPassRepeatedly(5).Should(translated)
	})

	It("takes a node, but for the GPU that TensorFusion's pod uses", func(ctx SpecContext) {
		edit(ctx, early, veteran.Name, func(pod *corev1.Pod) { pod.Annotations[api.AnnotationGPUIDs] = first.gpus[1] }) // as its tenant can
		move[corev1.Node](ctx, first.name, true)
		Eventually(fresh(ctx, ours)).Should(runOn(first, first.gpus[1]))
		Expect(first.offered(ctx)()).To(ConsistOf(first.gpus[1]))
		Expect(second.offered(ctx)()).To(BeEmpty())
		allocated := must(get[resourceapi.ResourceClaim](ctx, early, *ours.Spec.ResourceClaims[0].ResourceClaimName)())
		Expect(first.plugin.Prepare(ctx, allocated)).To(HaveLen(1))
		Expect(first.plugin.Unprepare(ctx, allocated)).To(Succeed())

		next = gpuPod(early, "next")
		Expect(rig.Client.Create(ctx, next)).To(Succeed())
		Eventually(fresh(ctx, next)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("16Gi")))))
		expectUnwritten(ctx, first.name, first.gpus[0], first.gpus[1], workload.Name)
		Expect(fresh(ctx, connection)()).To(HaveField("Status", connection.Status))
	})

	It("keeps TensorFusion off what has moved, and lets it have the rest", func(ctx SpecContext) {
		for _, uuid := range first.gpus {
			Expect(get[tfv1.GPU](ctx, "", uuid)()).To(HaveField("Status.UsedBy", Not(Equal(tfv1.UsedByTensorFusion))))
		}
		Expect(tf.bind(ctx, pending, first)).To(refusal("may not start a pod"))
		Expect(tf.Delete(ctx, claim)).To(refusal("may not give up the machine"))
		Expect(tf.Delete(ctx, otherClaim, client.DryRunAll)).To(Succeed())
		gpuNode := must(get[tfv1.GPUNode](ctx, "", first.name)())
		Expect(gpuNode.Labels).To(HaveKeyWithValue(api.LabelDoNotDisrupt, "true"))
		Expect(metav1.IsControlledBy(gpuNode, tf.pool)).To(BeTrue())
		gpuNode.Spec.Settings = nil
		Expect(tf.Update(ctx, gpuNode)).To(refusal("may not drop the settings"))

		finalize := client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"finalizers": ["`+theirFinalizer+`"]}}`))
		Expect(tf.Patch(ctx, ours.DeepCopy(), finalize)).To(refusal("may not change or delete a pod"))
		Expect(tf.Delete(ctx, ours)).To(refusal("may not change or delete a pod"))
		Expect(tf.Status().Patch(ctx, workload.DeepCopy(), finalize)).To(refusal("may not change the workloads"))
		Expect(tf.Status().Patch(ctx, connection.DeepCopy(), finalize, client.DryRunAll)).To(Succeed())
		Expect(tf.Delete(ctx, veteran, client.DryRunAll)).To(Succeed())

		bypassing := gpuPod(late, "bypassing")
		bypassing.Spec.NodeName = first.name
		Expect(rig.Client.Create(ctx, bypassing)).To(refusal("only tensor-fusion-scheduler may place"))
	})

	It("offers the GPU once that pod has ended", func(ctx SpecContext) {
		Expect(fresh(ctx, next)()).To(HaveField("Spec.NodeName", BeEmpty()))
		end(ctx, veteran)
		Eventually(fresh(ctx, next)).Should(runOn(first, first.gpus[0]))
		Eventually(first.events(ctx)).Should(ContainElement(HaveField("Reason", "GPUsTakenOver")))
	})

	It("serves remote clients with our own workers, which TensorFusion cannot touch", func(ctx SpecContext) {
		caller := gpuPod(early, "caller")
		caller.Annotations[api.AnnotationVRAMRequest], caller.Annotations[api.AnnotationIsLocalGPU] = "1Gi", "false"
		Expect(rig.Client.Create(ctx, caller)).To(Succeed())
		Eventually(fresh(ctx, caller)).Should(HaveField("Status.Phase", corev1.PodRunning))
		worker := must(get[corev1.Pod](ctx, early, must(fresh(ctx, caller)()).Annotations[api.AnnotationWorker])())
		Expect(worker.Spec.Containers).To(ConsistOf(HaveField("Image", HavePrefix("tensor-fusion-dra:"))))
		var connections tfv1.TensorFusionConnectionList
		Eventually(func() ([]tfv1.TensorFusionConnection, error) {
			err := rig.Client.List(ctx, &connections, client.InNamespace(early))
			connections.Items = slices.DeleteFunc(connections.Items, func(c tfv1.TensorFusionConnection) bool { return c.Spec.ClientPod != caller.Name })
			return connections.Items, err
		}).Should(HaveLen(1))
		Expect(tf.Delete(ctx, &connections.Items[0])).To(refusal("may not change or delete a connection"))
		Expect(tf.Delete(ctx, worker)).To(refusal("may not change or delete a pod"))
		Expect(rig.Client.Delete(ctx, caller)).To(Succeed())
		Eventually(refetch(ctx, worker)).Should(beGone())
	})

	It("gives the node back once our pods have left it, as it was", func(ctx SpecContext) {
		move[corev1.Node](ctx, first.name, false)
		Eventually(first.offered(ctx)).Should(BeEmpty())
		Expect(rig.Client.Delete(ctx, next)).To(Succeed())
		Consistently(func() error { return tf.bind(ctx, pending, first) }, "7s", "500ms").Should(refusal("may not start a pod"))
		Expect(get[tfv1.GPUNode](ctx, "", first.name)()).To(haveStage(handover.Returning))

		Expect(rig.Client.Delete(ctx, ours)).To(Succeed())
		Eventually(get[tfv1.GPUNode](ctx, "", first.name)).Should(haveStage(""))
		before := installed[slices.IndexFunc(installed, func(object client.Object) bool { return object.GetName() == first.name })].(*tfv1.GPUNode)
		Expect(fresh(ctx, before)()).To(And(HaveField("Labels", before.Labels), HaveField("Annotations", BeEmpty()),
			HaveField("OwnerReferences", before.OwnerReferences), HaveField("Spec", before.Spec), HaveField("Status", before.Status)))
		for _, uuid := range first.gpus {
			Expect(get[tfv1.GPU](ctx, "", uuid)()).To(HaveField("Status.UsedBy", tfv1.UsedByTensorFusion))
		}
		tf.schedule(ctx, pending, first, first.gpus[1])

		move[corev1.Namespace](ctx, early, false)
		Expect(tf.submit(ctx, early, "returned")).To(HaveField("Annotations", Not(HaveKey(api.AnnotationDemand))))
	})

	It("ends with every object adopted, and a last pod's GPU still withheld", func(ctx SpecContext) {
		helm(ctx, "uninstall", theirRelease, "--namespace", theirNamespace)
		release(ctx, false)
		restartPlugins(ctx)
		Eventually(second.offered(ctx)).Should(ConsistOf(second.gpus))
		Eventually(first.offered(ctx)).Should(ConsistOf(first.gpus[0]))
		Eventually(fresh(ctx, tf.pool)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", tfv1.ConditionReady))))
		Eventually(fresh(ctx, tf.pool)).Should(HaveField("Status.TotalGPUs", BeEquivalentTo(3)))
		Eventually(get[tfv1.GPUNode](ctx, "", first.name)).Should(And(
			HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "Node"))), HaveField("Status.ManagedGPUs", BeEquivalentTo(1))))
		Expect(get[tfv1.GPU](ctx, "", first.gpus[1])()).To(HaveField("Annotations", Not(HaveKey(prefix+"gpu-missing-since"))))
		Expect(get[schedulingv1.PriorityClass](ctx, "", "tensor-fusion-high")()).To(HaveField("Value", BeEquivalentTo(10000)))
		Expect(fresh(ctx, workload)()).To(HaveField("Labels", HaveKeyWithValue("app.kubernetes.io/managed-by", "tensor-fusion")))
		Expect(fresh(ctx, connection)()).To(HaveField("Status", connection.Status))
		expectAllKept(ctx)

		By("answering for the finalizer of what is deleted")
		Expect(rig.Client.Delete(ctx, pending)).To(Succeed())
		Eventually(refetch(ctx, pending)).Should(beGone())
		Eventually(first.offered(ctx)).Should(ConsistOf(first.gpus))
		Expect(rig.Client.Delete(ctx, remote)).To(Succeed())
		Eventually(refetch(ctx, connection)).Should(beGone())
		Eventually(refetch(ctx, workload)).Should(beGone())
	})

	It("can still go back after that", func(ctx SpecContext) {
		move[corev1.Node](ctx, first.name, true)
		release(ctx, true)
		restartPlugins(ctx)
		tf.release(ctx)
		Eventually(get[tfv1.GPUNode](ctx, "", second.name)).Should(And(haveStage(""), HaveField("Spec.Settings", BeNil()),
			WithTransform(handover.PoolOf, Equal(fleetrig.DefaultPool))))
		Expect(second.offered(ctx)()).To(BeEmpty())
		Eventually(first.offered(ctx)).Should(ConsistOf(first.gpus))
		again := tf.submit(ctx, late, "again")
		Expect(tf.bind(ctx, again, first)).To(refusal("may not start a pod"))
		tf.schedule(ctx, again, second, second.gpus[0])
	})

	It("ends no machine of TensorFusion's unless told to, even with its pool", func(ctx SpecContext) {
		helm(ctx, "uninstall", theirRelease, "--namespace", theirNamespace)
		release(ctx, false)
		for _, n := range []*node{first, second} {
			Eventually(get[tfv1.GPUNode](ctx, "", n.name)).Should(HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "Node"))))
		}
		Expect(rig.Client.Delete(ctx, claim, client.DryRunAll)).To(refusal("release-machine=true"))
		edit(ctx, "", otherClaim.Name, func(c *tfv1.GPUNodeClaim) {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, prefix+"release-machine", "true")
		})

		Expect(rig.Client.Delete(ctx, tf.cluster)).To(Succeed())
		Eventually(refetch(ctx, tf.pool)).Should(beGone())
		Eventually(refetch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: second.name}})).Should(beGone())
		Eventually(refetch(ctx, &tfv1.GPUNode{ObjectMeta: metav1.ObjectMeta{Name: second.name}})).Should(beGone())
		Expect(fresh(ctx, claim)()).To(HaveField("DeletionTimestamp", BeNil()))
		Expect(get[corev1.Node](ctx, "", first.name)()).To(HaveField("DeletionTimestamp", BeNil()))
		Expect(get[tfv1.GPUNode](ctx, "", first.name)()).To(HaveField("DeletionTimestamp", BeNil()))
	})
})
