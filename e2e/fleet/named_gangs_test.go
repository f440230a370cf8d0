package fleet_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
)

// annotated gives a pod annotations, keys and values in turn, without opting it in.
func (b podBuilder) annotated(annotations ...string) podBuilder {
	for pair := range slices.Chunk(annotations, 2) {
		metav1.SetMetaDataAnnotation(&b.ObjectMeta, prefix+pair[0], pair[1])
	}
	return b
}

// inCrew puts a pod in the gang that the label calls crew.
func (b podBuilder) inCrew(size string) podBuilder {
	return b.labelled(api.LabelGang, "crew").annotated("gang-min-members", size)
}

// allReasons is reasons for the whole namespace.
func allReasons(ctx context.Context) (all []string) {
	for _, pod := range pods(ctx) {
		all = append(all, whyGated(&pod))
	}
	return all
}

var _ = Describe("A gang that a label names", func() {
	It("starts pods of different owners and shapes together", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		createTemplate(ctx, "own", softClaim("4Gi"))
		newPod("launcher").inCrew("5").create(ctx)
		newPod("small").claiming("own").inCrew("5").deploy(ctx, 1)
		Eventually(allReasons).WithContext(ctx).Should(And(HaveLen(2), HaveEach(mention("crew has 2 of the 5 pods"))))
		newPod("large", "vram-request", "20Gi").inCrew("4").job(ctx, 3)
		Eventually(allReasons).WithContext(ctx).Should(And(HaveLen(5), HaveEach(mention("crew has room for 4 of the 5 pods"))))
		Eventually(gangStatus).WithArguments(ctx, "large").Should(Equal("Waiting: 5 waiting, 0 scheduled, 0 ready of 5"))

		addNode(ctx, "b", l4)
		Eventually(running).WithContext(ctx).Should(HaveLen(5))
		Eventually(gangStatus).WithArguments(ctx, "large").Should(Equal("Running: 0 waiting, 5 scheduled, 5 ready of 5"))
		Expect(must(get[corev1.Pod](ctx, "launcher")()).Spec.Tolerations).NotTo(ContainElement(HaveField("Key", "nvidia.com/gpu")))
	})

	It("is preempted whole, with its member that has no GPU", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		newPod("launcher").inCrew("3").create(ctx)
		newPod("one", "vram-request", "20Gi").inCrew("3").create(ctx)
		newPod("two", "vram-request", "12Gi").inCrew("3").create(ctx)
		Eventually(running).WithContext(ctx).Should(HaveLen(3))
		newPod("urgent", "vram-request", "20Gi", "qos", "critical").run(ctx)
		Eventually(pods).WithContext(ctx).Should(ConsistOf(HaveField("Name", "urgent")))
	})

	It("keeps room and quota for the workers of a leader, through a restart of the operator", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		setQuota(ctx, `{total: {requests: {vram: 48Gi}}}`)
		worker := func(name string) podBuilder { return newPod(name, "vram-request", "20Gi").inCrew("3") }
		_, _, template := worker("worker").template()
		Expect(admin.Create(ctx, &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Template: template})).To(Succeed())
		newPod("driver").inCrew("3").annotated("gang-leader", "true", "gang-worker-template", "worker").run(ctx)
		newPod("dear", "vram-request", "10Gi").wait(ctx, "would exceed total.requests.vram")
		newPod("wide", "vram-request", "6Gi").wait(ctx, "beside room that is kept for gang "+namespace+"/crew")

		driver := must(get[corev1.Pod](ctx, "driver")())
		driver.Annotations[api.AnnotationGangDeadline] = "2100-01-01T00:00:00Z"
		Expect(admin.Update(ctx, driver)).To(MatchError(mention("only the operator may change")))
		Expect(newPod("copy").annotated("gang-member", driver.Annotations[api.AnnotationGangMember]).try(ctx)).To(MatchError(mention("leave that out of a copy")))

		withoutOperator(ctx, func() {})
		newPod("slim", "vram-request", "2Gi").run(ctx)
		worker("first").run(ctx)
		Expect(running(ctx)).To(ConsistOf("driver", "slim", "first"))
		worker("second").run(ctx)
		Eventually(get[corev1.Pod](ctx, "driver")).ShouldNot(haveAnnotation("gang-deadline", Not(BeEmpty())))
	})

	It("gives the room up, and rolls the leader back, if no workers come in time", func(ctx SpecContext) {
		addNode(ctx, "a", l4, l4)
		newPod("driver", "vram-request", "20Gi", "gang-leader", "true", "gang-timeout", "10s").inCrew("2").run(ctx)
		newPod("next", "vram-request", "20Gi").wait(ctx, "room that is kept")
		awaitRunning(ctx, "next")
		Eventually(events).WithContext(ctx).Should(ContainElement(mention("driver GangRolledBack", "only 1 of the 2 pods")))
	})

	It("may be of remote clients, whose workers are its members", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		newClient("driver", "isolation", "shared", "gang-leader", "true").inCrew("2").wait(ctx, "Waiting for worker", "counting 1 yet to be created")
		addNode(ctx, "b", l4)
		awaitRunning(ctx, "driver")
		newPod("other", "vram-request", "1Gi").wait(ctx, "room that is kept")
		newClient("executor", "isolation", "shared").inCrew("2").run(ctx)
	})

	It("does not wait for a member that was admitted while the operator was down", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		withoutOperator(ctx, func() { newPod("launcher").inCrew("2").run(ctx) })
		newPod("worker", "vram-request", "20Gi").inCrew("2").run(ctx)
	})

	It("is whole again when its name is used again", func(ctx SpecContext) {
		addNode(ctx, "a", l4)
		newPod("old-0", "vram-request", "1Gi").inCrew("2").create(ctx)
		newPod("old-1", "vram-request", "1Gi").inCrew("2").create(ctx)
		for _, name := range []string{"old-0", "old-1"} {
			finish(ctx, awaitRunning(ctx, name), corev1.PodSucceeded)
		}
		newPod("new-0", "vram-request", "1Gi").inCrew("2").wait(ctx, "has 1 of the 2 pods")
		newPod("new-1", "vram-request", "1Gi").inCrew("2").run(ctx)
	})

	It("is refused with the cause if it could never form", func(ctx SpecContext) {
		gpu := func(annotations ...string) podBuilder {
			return newPod("pod", "vram-request", "1Gi").annotated(annotations...)
		}
		Expect(gpu().labelled(api.LabelGang, "crew").try(ctx)).To(MatchError(mention("gang-min-members", "each of its pods must state it")))
		Expect(newPod("launcher").inCrew("some").try(ctx)).To(MatchError(mention("gang-min-members", "must be a whole number")))
		Expect(gpu("gang-enabled", "true", "gang-shared-claim", "true").inCrew("2").try(ctx)).To(MatchError(mention("name one ResourceClaim")))
		Expect(gpu("gang-enabled", "true", "gang-leader", "true").try(ctx)).To(MatchError(mention("metadata.labels[tensor-fusion.ai/gang]: Required")))
		Expect(gpu("gang-worker-template", "worker").inCrew("2").try(ctx)).To(MatchError(mention("it is for a pod that has", "gang-leader")))
		Expect(gpu("gang-leader", "true").inCrew("5000").try(ctx)).To(MatchError(mention("can have a quorum of 4096")))

		leader := func() podBuilder { return gpu("gang-leader", "true", "gang-worker-template", "worker").inCrew("2") }
		Expect(leader().try(ctx)).To(MatchError(mention("there is no PodTemplate of that name")))
		_, _, template := newPod("worker", "vram-request", "lots").template()
		Expect(admin.Create(ctx, &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Template: template})).To(Succeed())
		Expect(leader().try(ctx)).To(MatchError(mention("its pods of the role worker would be refused", "vram-request")))
	})
})
