package rounds

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// as puts a pod in the gang across owners that is called g.
func as(size int, member gangs.Member) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		member.Record(pod)
		pod.Annotations[api.AnnotationGangID], pod.Annotations[api.AnnotationGangGroupKey] = "attempt", "g"
		pod.Annotations[api.AnnotationGangRequiredMembers] = strconv.Itoa(size)
	}
}

func across(size int) func(*corev1.Pod) { return as(size, gangs.Member{Role: "worker"}) }

func expecting(workers int32, gibibytes int64) gangs.Expected {
	record, _ := share(gibibytes).Record()
	return gangs.Expected{Role: "worker", Pods: workers, Sets: 1, Demand: record, Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: api.PodClaimName}}}}
}

func leading(workers gangs.Expected) func(*corev1.Pod) {
	return as(int(workers.Pods)+1, gangs.Member{Role: "leader", Leads: true, Domain: workers.Domain, Expected: []gangs.Expected{workers}})
}

func withoutGPU(pod *corev1.Pod) {
	pod.Spec.ResourceClaims = nil
	delete(pod.Annotations, api.AnnotationDemand)
}

// label gives the first nodes these values of a label.
func (w *world) label(key string, values ...string) {
	for i, value := range values {
		node := w.roster.Fleet.Node(fmt.Sprint("n", i)).Object.DeepCopy()
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		w.roster.Fleet.SetNode(node.Name, node)
	}
}

func inRack(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"rack": name} }
}

func (w *world) released(unbindable ...string) []string {
	released, _ := w.round(unbindable...)
	return released
}

func TestUnequalMembersFindAnArrangement(t *testing.T) {
	for name, test := range map[string]struct {
		mode   tfv1.PlacementMode
		sizes  []int64
		quorum int
		last   func(*corev1.Pod)
	}{
		"largest first":                  {tfv1.PlacementCompactFirst, []int64{30, 30, 50, 50}, 4, nil},
		"packed if spreading fails":      {tfv1.PlacementLowLoadFirst, []int64{40, 40, 26, 26, 26}, 5, nil},
		"the one that has no choice":     {tfv1.PlacementCompactFirst, []int64{70, 60}, 2, inRack("a")},
		"the smallest, to make a quorum": {tfv1.PlacementCompactFirst, []int64{80, 79, 78, 77, 21, 22, 23, 24}, 4, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(2, 1)
			w.label("rack", "a", "b")
			w.Modes[""] = test.mode
			for i, size := range test.sizes {
				w.arrive(fmt.Sprint("g", i), size, across(test.quorum))
			}
			if test.last != nil {
				w.edit(fmt.Sprint("g", len(test.sizes)-1), test.last)
			}
			NewWithT(t).Expect(w.released()).To(HaveLen(test.quorum))
		})
	}
}

func TestAGangEvictsNobodyIfAnotherArrangementFits(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, 1)
	w.label("rack", "a", "b")
	w.arrive("resident", 10, inRack("a"))
	w.round()
	w.arrive("large", 40, across(2), priority(5))
	w.arrive("pinned", 35, across(2), priority(5), inRack("a"))
	released, evicted := w.round()
	g.Expect(evicted).To(BeEmpty())
	g.Expect(released).To(ConsistOf("large", "pinned"))
}

func TestNoQuorumIsCompleteWithoutItsHead(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, 1)
	w.arrive("holder", 20)
	w.round()
	w.arrive("head", 70, as(2, gangs.Member{Leads: true}))
	w.arrive("g0", 5, across(2))
	w.arrive("g1", 5, across(2))
	g.Expect(w.released()).To(BeEmpty())
	w.end("holder")
	g.Expect(w.released()).To(ConsistOf("head", "g0"))
}

func TestAGangHasItsLowestPriorityAndIsEvictedAtItsHighest(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, 1)
	w.arrive("resident", 80, priority(5))
	w.round()
	w.arrive("launcher", 0, across(3), withoutGPU)
	w.arrive("high", 80, across(3), priority(9))
	w.arrive("low", 40, across(3), priority(3))
	released, evicted := w.round()
	g.Expect(append(released, evicted...)).To(BeEmpty())

	w.end("low")
	w.arrive("middle", 40, across(3), priority(7))
	_, evicted = w.round()
	g.Expect(evicted).To(ConsistOf("resident"))
	w.end("resident")
	g.Expect(w.released()).To(HaveLen(3))

	w.round()
	w.arrive("rival", 80, priority(8))
	_, evicted = w.round()
	g.Expect(evicted).To(BeEmpty())
	w.arrive("top", 80, priority(10))
	_, evicted = w.round()
	g.Expect(evicted).To(ConsistOf("launcher", "high", "middle"))
}

func TestALatecomerDoesNotEvictItsOwnGang(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, 1)
	w.arrive("g0", 80, across(2))
	w.arrive("g1", 80, across(2))
	w.round()
	w.round()
	w.arrive("late", 80, across(2), priority(9))
	_, evicted := w.round()
	g.Expect(evicted).To(BeEmpty())
}

func TestRoomIsKeptAtEveryStepFromALeaderToItsWorkers(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, 1)
	w.arrive("older", 80, elsewhere, func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
	})
	w.arrive("leader", 80, leading(expecting(2, 80)))
	w.arrive("younger", 80)
	writing := w.Play(w.Settings, w.now)
	w.edit("older", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:] })
	g.Expect(w.released()).To(BeEmpty(), "while the leader is being released")
	released, _ := w.carryOut(writing)
	g.Expect(released).To(ConsistOf("leader"))

	w.Planner, w.now = NewPlanner(w.roster), w.now.Add(14*time.Minute)
	g.Expect(w.released()).To(BeEmpty(), "while it starts")
	w.arrive("w0", 80, across(3), func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "nic", ResourceClaimTemplateName: new("nic")})
	})
	w.arrive("w1", 80, across(3))
	g.Expect(w.released()).To(ConsistOf("w1"), "while a worker waits for a claim")
	w.edit("w0", func(pod *corev1.Pod) { pod.Spec.ResourceClaims = pod.Spec.ResourceClaims[:1] })
	g.Expect(w.released()).To(ConsistOf("w0"))

	w.round()
	for pod := range w.roster.Pods() {
		g.Expect(w.pods).To(HaveKey(pod.Name), "no stand-in is left")
	}
}

func TestKeptRoomEnds(t *testing.T) {
	for name, test := range map[string]struct {
		then    func(*world)
		evicted []string
	}{
		"at the deadline":  {then: func(w *world) { w.now = w.now.Add(16 * time.Minute) }, evicted: []string{"leader"}},
		"with the leader":  {then: func(w *world) { w.end("leader") }},
		"when it fails":    {then: func(w *world) { w.edit("leader", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }) }},
		"beyond the quota": {then: func(w *world) { w.limitVRAM("100Gi") }},
		"for a leader that the scheduler rejects": {then: func(w *world) {
			w.edit("leader", rejected)
			w.round()
			w.now = w.now.Add(time.Minute)
		}},
		"for a higher priority": {then: func(w *world) { w.edit("other", priority(1)) }},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(2, 1)
			w.arrive("leader", 80, leading(expecting(1, 80)))
			w.arrive("other", 80, elsewhere)
			g.Expect(w.released("leader")).To(ConsistOf("leader"))
			g.Expect(w.released()).To(BeEmpty())
			test.then(w)
			released, evicted := w.round()
			g.Expect(released).To(ConsistOf("other"))
			g.Expect(evicted).To(ConsistOf(test.evicted))
		})
	}
}

func TestALeaderThatHasSucceededStillKeepsRoom(t *testing.T) {
	g, w := NewWithT(t), newWorld(2, 1)
	w.arrive("leader", 0, withoutGPU, leading(expecting(2, 80)))
	w.round()
	w.edit("leader", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	w.arrive("other", 80)
	g.Expect(w.released()).To(BeEmpty())
	w.arrive("w0", 80, across(3))
	w.arrive("w1", 80, across(3))
	g.Expect(w.released()).To(ConsistOf("w0", "w1"))
}

func TestALeaderWaitsForItsWorkersQuota(t *testing.T) {
	g, w := NewWithT(t), newWorld(3, 1)
	w.limitVRAM("160Gi")
	w.arrive("leader", 10, leading(expecting(2, 80)))
	w.now = w.now.Add(time.Minute)
	w.arrive("other", 80)
	g.Expect(w.released()).To(ConsistOf("other"))
	g.Expect(w.why["leader"]).To(ContainSubstring("would exceed total.requests.vram"))
}

func TestExpectedWorkersPreemptAtNoMoreThanTheirLeadersPriority(t *testing.T) {
	for leader, victims := range map[int32]int{3: 0, 9: 1} {
		w, workers := newWorld(1, 1), expecting(1, 80)
		workers.Spec.Priority = new(int32(9))
		w.arrive("resident", 80, priority(5))
		w.round()
		w.arrive("leader", 0, withoutGPU, leading(workers), priority(leader))
		released, evicted := w.round()
		NewWithT(t).Expect(released).To(BeEmpty())
		NewWithT(t).Expect(evicted).To(HaveLen(victims))
	}
}

func TestEachExclusiveJobGetsADomainOfItsOwn(t *testing.T) {
	g, w := NewWithT(t), newWorld(5, 1)
	w.label("rack", "small", "a", "a", "b", "b")
	workers := expecting(2, 50)
	workers.Sets, workers.Domain = 2, &gangs.Domain{Key: "rack", Group: "g", Scope: gangs.ScopePriority}
	inJob := func(index int32) func(*corev1.Pod) {
		return as(4, gangs.Member{Role: "worker", Expected: []gangs.Expected{workers}, Domain: &gangs.Domain{Key: "rack", Group: "g", Index: index, Scope: gangs.ScopePriority}})
	}
	rack := func(name string) string { return w.roster.Fleet.Node(w.pods[name].Spec.NodeName).Object.Labels["rack"] }
	w.arrive("first-0", 50, inJob(0))
	g.Expect(w.released()).To(HaveLen(1))
	w.arrive("second-0", 50, inJob(1))
	g.Expect(w.released()).To(HaveLen(1))
	g.Expect([]string{rack("first-0"), rack("second-0")}).To(ConsistOf("a", "b"))

	w.arrive("other-0", 50)
	w.arrive("other-1", 50)
	g.Expect(w.released()).To(ConsistOf("other-0"))
	w.arrive("first-1", 50, inJob(0), inRack(rack("first-0")))
	w.arrive("second-1", 50, inJob(1), inRack(rack("second-0")))
	g.Expect(w.released()).To(ConsistOf("first-1", "second-1"))
}

func TestAMemberWhoseRecordIsOfALaterReleaseWaits(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, 1)
	w.arrive("g0", 10, across(1), func(pod *corev1.Pod) { pod.Annotations[api.AnnotationGangMember] = `{"version": 2}` })
	g.Expect(w.released()).To(BeEmpty())
	g.Expect(w.why["g0"]).To(ContainSubstring("has version 2, and this release reads 1"))
}

func TestAnEditedRecordKeepsNoRoomOutsideItsGang(t *testing.T) {
	g, w, workers := NewWithT(t), newWorld(2, 1), expecting(1, 80)
	workers.Labels = map[string]string{"kueue.x-k8s.io/managed": "true"}
	w.arrive("leader", 80, leading(workers))
	w.round()
	w.end("leader")
	w.round()
	g.Expect(w.roster.Pods()).To(BeEmpty())
}

func BenchmarkRoundWithRoomKept(b *testing.B) {
	w := newWorld(1000, 1)
	w.arrive("leader", 80, leading(expecting(511, 80)))
	w.round()
	for b.Loop() {
		w.Play(w.Settings, w.now)
	}
}
