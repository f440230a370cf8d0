package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// The specs do what these kinds' own controllers would. Kubernetes' controllers make the pods.
var (
	jobSetKind          = schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"}
	rayClusterKind      = schema.GroupVersionKind{Group: "ray.io", Version: "v1", Kind: "RayCluster"}
	leaderWorkerSetKind = schema.GroupVersionKind{Group: "leaderworkerset.x-k8s.io", Version: "v1", Kind: "LeaderWorkerSet"}
)

const (
	jobSetPrefix = "jobset.sigs.k8s.io/"
	lwsPrefix    = "leaderworkerset.sigs.k8s.io/"
)

// createOwner makes an object of another project's kind from YAML, in which each %s is
// a pod template. The kind's definition stays: the garbage collector stalls on one that goes.
func createOwner(ctx context.Context, kind schema.GroupVersionKind, name, members string, roles ...podBuilder) *unstructured.Unstructured {
	GinkgoHelper()
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &object.Object)).To(Succeed())
		return object
	}
	Expect(client.IgnoreAlreadyExists(rig.Client.Create(ctx, parse(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s}, versions: [{name: %[4]s,
		served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind.Kind)+"s", kind.Group, kind.Kind, kind.Version))))).To(Succeed())
	for _, role := range roles {
		members = strings.Replace(members, "%s", string(must(json.Marshal(role.jobSpec(1).Template))), 1)
	}
	owner := parse(members)
	owner.SetGroupVersionKind(kind)
	owner.SetName(name)
	Eventually(func() error { return admin.Create(ctx, owner) }).Should(Succeed())
	return owner
}

func controlledBy(owner client.Object, kind schema.GroupVersionKind) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
}

// jobOf creates one Job of a JobSet, whose replicated Job has the builder's name.
func (b podBuilder) jobOf(ctx context.Context, set client.Object, attempt, index int, parallelism int32) {
	GinkgoHelper()
	job := &batchv1.Job{Spec: podBuilder{b.DeepCopy()}.jobSpec(parallelism), ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprintf("%s-%s-%d-%d", set.GetName(), b.Name, index, attempt),
	}}
	maps.Copy(job.Spec.Template.Labels, map[string]string{
		jobSetPrefix + "jobset-name": set.GetName(), jobSetPrefix + "jobset-uid": string(set.GetUID()), jobSetPrefix + "replicatedjob-name": b.Name,
		jobSetPrefix + "restart-attempt": strconv.Itoa(attempt), jobSetPrefix + "job-index": strconv.Itoa(index),
	})
	Expect(admin.Create(ctx, job)).To(Succeed())
}

// rayNodeOf creates one pod of a RayCluster, whose group has the builder's name.
func (b podBuilder) rayNodeOf(ctx context.Context, cluster client.Object) *corev1.Pod {
	GinkgoHelper()
	pod := podBuilder{b.DeepCopy()}.labelled("app", b.Name).labelled("ray.io/cluster", cluster.GetName()).labelled("ray.io/group", b.Name).labelled("ray.io/node-type", "worker")
	if b.Name == "headgroup" {
		pod.labelled("ray.io/node-type", "head")
	}
	pod.Name, pod.GenerateName, pod.OwnerReferences = "", cluster.GetName()+"-"+b.Name+"-", controlledBy(cluster, rayClusterKind)
	return pod.create(ctx)
}

// leaderWorkerSet is one called serve, with groups of three.
type leaderWorkerSet struct {
	leader, worker podBuilder
	startupPolicy  string
	exclusive      string
}

func (s leaderWorkerSet) statefulSet(name string, of podBuilder, replicas int32, labels map[string]string) *appsv1.StatefulSet {
	_, _, template := podBuilder{of.DeepCopy()}.template()
	labels[lwsPrefix+"name"], template.Spec.RestartPolicy = "serve", corev1.RestartPolicyAlways
	maps.Copy(template.Labels, labels)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, lwsPrefix+"size", "3")
	if s.exclusive != "" {
		template.Annotations[lwsPrefix+"exclusive-topology"] = s.exclusive
	}
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template, PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
}

func (s leaderWorkerSet) create(ctx context.Context) {
	GinkgoHelper()
	createOwner(ctx, leaderWorkerSetKind, "serve",
		`spec: {startupPolicy: `+s.startupPolicy+`, leaderWorkerTemplate: {size: 3, leaderTemplate: %s, workerTemplate: %s}}`, s.leader, s.worker)
}

func (s leaderWorkerSet) createLeaders(ctx context.Context, groups int32) {
	GinkgoHelper()
	Expect(admin.Create(ctx, s.statefulSet("serve", s.leader, groups, map[string]string{lwsPrefix + "worker-index": "0"}))).To(Succeed())
}

func (s leaderWorkerSet) createWorkers(ctx context.Context, leaderName string) {
	GinkgoHelper()
	Eventually(get[corev1.Pod](ctx, leaderName)).ShouldNot(BeNil())
	leader := must(get[corev1.Pod](ctx, leaderName)())
	set := s.statefulSet(leaderName, s.worker, 2, map[string]string{lwsPrefix + "group-key": leaderName})
	set.OwnerReferences, set.Spec.Ordinals = controlledBy(leader, corev1.SchemeGroupVersion.WithKind("Pod")), &appsv1.StatefulSetOrdinals{Start: 1}
	set.Spec.Template.Annotations[lwsPrefix+"leader-name"] = leaderName
	if s.exclusive != "" {
		set.Spec.Template.Spec.NodeSelector = map[string]string{s.exclusive: must(get[corev1.Node](ctx, leader.Spec.NodeName)()).Labels[s.exclusive]}
	}
	Expect(admin.Create(ctx, set)).To(Succeed())
}

func inRack(rack, name string, cards ...deviceclasses.Card) fleetrig.Node {
	node := fleetrig.NewNode(name, cards...)
	node.Labels["rack"] = rack
	return node
}

func withoutGPU(name string) podBuilder { return newPod(name).annotated("gang-enabled", "true") }

var _ = Describe("A derived gang", Ordered, ContinueOnFailure, func() {
	It("goes by what its pods say where their owner's kind is not installed", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		set := leaderWorkerSet{leader: member("leader"), worker: member("worker")}
		set.createLeaders(ctx, 1)
		set.createWorkers(ctx, "serve-0")
		Eventually(allReasons).WithContext(ctx).Should(And(HaveLen(3), HaveEach(mention("serve-0 has room for 2 of the 3 pods"))))
	})

	Describe("of a JobSet", func() {
		It("has the pods of all its Jobs that ask for one, and is new for each attempt", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4, l4)
			driver, workers, monitor := withoutGPU("driver"), member("workers"), newPod("monitor")
			set := createOwner(ctx, jobSetKind, "train", `spec: {replicatedJobs: [{name: driver, template: {spec: {template: %s}}},
				{name: workers, replicas: 2, template: {spec: {parallelism: 2, template: %s}}}, {name: monitor, template: {spec: {template: %s}}}]}`, driver, workers, monitor)
			monitor.jobOf(ctx, set, 0, 0, 1)
			driver.jobOf(ctx, set, 0, 0, 1)
			workers.jobOf(ctx, set, 0, 0, 2)
			workers.jobOf(ctx, set, 0, 1, 2)
			Eventually(reasons).WithArguments(ctx, "workers").Should(And(HaveLen(4), HaveEach(mention("train has room for 4 of the 5 pods"))))
			Expect(running(ctx)).To(ConsistOf(HavePrefix("train-monitor")))
			Expect(pods(ctx, "workers")).To(HaveEach(haveAnnotation("gang-required-members", "5")))
			Expect(pods(ctx, "driver")).To(ConsistOf(HaveField("Labels", HaveKeyWithValue(api.LabelGang, "train"))))

			addNode(ctx, "b", l4, l4)
			Eventually(running).WithContext(ctx).Should(HaveLen(6))
			workers.jobOf(ctx, set, 1, 0, 1)
			Eventually(reasons).WithArguments(ctx, "workers").Should(ContainElement(mention("train has 1 of the 5 pods")))
		})

		It("keeps room for Jobs that wait for others to be ready, but not to complete", func(ctx SpecContext) {
			addNode(ctx, "a", l4)
			createTemplate(ctx, "own", softClaim("20Gi"))
			fetch, server, clients := member("fetch"), member("server"), withoutGPU("clients").claiming("own")
			set := createOwner(ctx, jobSetKind, "train", `spec: {replicatedJobs: [{name: fetch, template: {spec: {template: %s}}},
				{name: server, dependsOn: [{name: fetch, status: Complete}], template: {spec: {template: %s}}},
				{name: clients, dependsOn: [{name: server, status: Ready}], template: {spec: {parallelism: 2, template: %s}}}]}`, fetch, server, clients)
			fetch.jobOf(ctx, set, 0, 0, 1)
			finish(ctx, &awaitAllRunning(ctx, "fetch", 1)[0], corev1.PodSucceeded)

			server.jobOf(ctx, set, 0, 0, 1)
			Eventually(reasons).WithArguments(ctx, "server").Should(ConsistOf(mention("has room for 1 of the 3 pods that must start together, counting 2 yet to be created")))
			addNode(ctx, "b", l4, l4)
			awaitAllRunning(ctx, "server", 1)
			newPod("other", "vram-request", "20Gi").wait(ctx, "room that is kept for gang")
			clients.jobOf(ctx, set, 0, 0, 2)
			awaitAllRunning(ctx, "clients", 2)
		})

		It("is whole beside a Job whose pods share a claim, and are a gang of their own", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4, l4)
			sharers, workers := member("sharers", "gang-shared-claim", "true"), member("workers")
			set := createOwner(ctx, jobSetKind, "train", `spec: {replicatedJobs: [{name: sharers, template: {spec: {parallelism: 2, template: %s}}},
				{name: workers, replicas: 2, template: {spec: {template: %s}}}]}`, sharers, workers)
			sharers.jobOf(ctx, set, 0, 0, 2)
			awaitAllRunning(ctx, "sharers", 2)
			workers.jobOf(ctx, set, 0, 0, 1)
			Eventually(reasons).WithArguments(ctx, "workers").Should(ConsistOf(mention("train has 1 of the 2 pods")))
		})

		It("replaces a pod of a gang that an earlier release started", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4, l4, l4)
			workers := member("workers")
			// Without its JobSet, each Job is a gang, as it was in that release.
			absent := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "train"}}
			workers.jobOf(ctx, absent, 0, 0, 2)
			workers.jobOf(ctx, absent, 0, 1, 2)
			old := awaitAllRunning(ctx, "workers", 4)
			Expect(old).NotTo(ContainElement(haveAnnotation("gang-id", Not(BeEmpty()))))

			createOwner(ctx, jobSetKind, "train", `spec: {replicatedJobs: [{name: workers, replicas: 2, template: {spec: {parallelism: 2, template: %s}}}]}`, workers)
			remove(ctx, &old[0])
			Eventually(pods).WithContext(ctx).Should(ContainElement(And(beRunning, haveAnnotation("gang-required-members", "4"))))
		})
	})

	Describe("of a RayCluster", func() {
		head, gpus := withoutGPU("headgroup"), member("gpus")

		It("has its head and every host of its workers, and shrinks with it", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4, l4)
			cluster := createOwner(ctx, rayClusterKind, "ray", `spec: {headGroupSpec: {template: %s}, workerGroupSpecs: [{groupName: gpus, numOfHosts: 2, replicas: 2, template: %s}]}`, head, gpus)
			head.rayNodeOf(ctx, cluster)
			created := []*corev1.Pod{gpus.rayNodeOf(ctx, cluster), gpus.rayNodeOf(ctx, cluster), gpus.rayNodeOf(ctx, cluster), gpus.rayNodeOf(ctx, cluster)}
			Eventually(allReasons).WithContext(ctx).Should(And(HaveLen(5), HaveEach(mention("ray has room for 4 of the 5 pods"))))

			Expect(admin.Patch(ctx, cluster, client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}]`)))).To(Succeed())
			remove(ctx, created[0])
			remove(ctx, created[1])
			Eventually(running).WithContext(ctx).Should(HaveLen(3))
		})

		It("needs only each group's minimum if it autoscales", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4)
			extra := member("extra")
			cluster := createOwner(ctx, rayClusterKind, "ray", `spec: {enableInTreeAutoscaling: true, headGroupSpec: {template: %s}, workerGroupSpecs: [
				{groupName: extra, replicas: 2, minReplicas: 0, template: %s}, {groupName: gpus, replicas: 2, minReplicas: 2, template: %s}]}`, head, extra, gpus)
			for _, role := range []podBuilder{head, extra, extra, gpus, gpus} {
				role.rayNodeOf(ctx, cluster)
			}
			awaitAllRunning(ctx, "gpus", 2)
			Eventually(reasons).WithArguments(ctx, "extra").Should(HaveEach(HavePrefix("The pod needs 20Gi")))
		})
	})

	Describe("of a LeaderWorkerSet", func() {
		It("is each group, and is new when its leader is", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4, l4, l4)
			set := leaderWorkerSet{leader: member("leader"), worker: member("worker"), startupPolicy: "LeaderCreated"}
			set.create(ctx)
			set.createLeaders(ctx, 2)
			set.createWorkers(ctx, "serve-0")
			Eventually(running).WithContext(ctx).Should(ConsistOf("serve-0", "serve-0-1", "serve-0-2"))
			set.createWorkers(ctx, "serve-1")
			Eventually(get[corev1.Pod](ctx, "serve-1")).Should(waitBecause("serve-1 has room for 1 of the 3 pods"))

			// Its workers outlive it, as they do for a moment in a restart.
			Expect(admin.Delete(ctx, must(get[corev1.Pod](ctx, "serve-0")()), client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
			Eventually(get[corev1.Pod](ctx, "serve-0")).Should(waitBecause("serve-0 has 1 of the 3 pods"))
		})

		It("releases a leader first once its workers have room too, and no other leader into that room", func(ctx SpecContext) {
			addNode(ctx, "a", l4, l4)
			set := leaderWorkerSet{leader: member("leader"), worker: member("worker"), startupPolicy: "LeaderReady"}
			set.create(ctx)
			set.createLeaders(ctx, 2)
			Eventually(allReasons).WithContext(ctx).Should(And(HaveLen(2), HaveEach(mention("has room for 2 of the 3 pods", "counting 2 yet to be created"))))

			addNode(ctx, "b", l4, l4)
			awaitRunning(ctx, "serve-0")
			Eventually(get[corev1.Pod](ctx, "serve-1")).Should(waitBecause("has room for 1 of the 3 pods", "kept for gang "+namespace+"/serve-0"))
			set.createWorkers(ctx, "serve-0")
			Eventually(running).WithContext(ctx).Should(ConsistOf("serve-0", "serve-0-1", "serve-0-2"))
		})

		It("sends the leader of an exclusive group where its workers have room", func(ctx SpecContext) {
			add(ctx, inRack("small", "a", l4), inRack("large", "b", l4, l4), inRack("large", "c", l4, l4))
			set := leaderWorkerSet{leader: withoutGPU("leader"), worker: member("worker"), startupPolicy: "LeaderCreated", exclusive: "rack"}
			set.create(ctx)
			set.createLeaders(ctx, 2)
			Expect(awaitRunning(ctx, "serve-0").Spec.NodeName).To(BeElementOf("b", "c"))
			Eventually(get[corev1.Pod](ctx, "serve-1")).Should(waitBecause("3 of them need one rack to themselves"))
			set.createWorkers(ctx, "serve-0")
			Eventually(running).WithContext(ctx).Should(ConsistOf("serve-0", "serve-0-1", "serve-0-2"))
		})
	})
})
