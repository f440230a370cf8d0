package procurement

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/gangs"
)

func across(r request) {
	gangs.Member{Role: "worker"}.Record(r.Pod)
	r.Annotations[api.AnnotationGangID], r.Annotations[api.AnnotationGangGroupKey], r.Annotations[api.AnnotationGangRequiredMembers] = "attempt", "g", "3"
}

func TestNodesAreOrderedForWorkersThatDoNotExistYet(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.machines = w.machines[:1]
	w.arrive("leader", 1, gibibytes(16), across)
	w.edit("leader-0", func(pod *corev1.Pod) {
		workers := gangs.Expect(pod)
		workers.Role, workers.Pods, workers.Sets = "worker", 2, 1
		gangs.Member{Role: "leader", Leads: true, Expected: []gangs.Expected{workers}}.Record(pod)
	})
	g.Expect(w.plan()).To(HaveLen(3))
	g.Expect(w.restart()).To(BeEmpty())
	g.Expect(w.settle()).To(BeEmpty())
	g.Expect(w.pods["leader-0"].Spec.NodeName).NotTo(BeEmpty())

	w.arrive("worker", 2, gibibytes(16), across)
	g.Expect(w.plan()).To(BeEmpty())
	g.Expect(w.waiting()).To(BeEmpty())
}

func TestAMemberWithoutGPUsNeedsNoNodeToBeOrdered(t *testing.T) {
	w := newWorld()
	w.machines = w.machines[:1]
	w.arrive("worker", 2, gibibytes(16), across)
	w.arrive("launcher", 1, gibibytes(16), across)
	w.edit("launcher-0", func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = nil
		delete(pod.Annotations, api.AnnotationDemand)
	})
	NewWithT(t).Expect(w.plan()).To(HaveLen(2))
}
