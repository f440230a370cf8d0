package disruption

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

const (
	// settling is how long the scheduler gets to see that a node is closed. A taint's
	// time is rounded down to a second, so at least two of them pass.
	settling = 3 * time.Second
	// longestBinding bounds the wait for pods that the scheduler has not answered,
	// since it answers none that names another scheduler which is not running.
	longestBinding = time.Minute
	// gathering is how long after its latest member a gang that has too few is still expected to get the rest.
	gathering = 5 * time.Minute
)

// Settled reports whether a node that was closed at that time can get no more
// pods: the scheduler has bound or rejected all that it might have been placing.
func (s *Survey) Settled(closed time.Time) bool {
	if age := s.Now.Sub(closed); age < settling || age >= longestBinding {
		return age >= settling
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && podcache.Live(pod) && !gate.Rejected(pod) &&
			pod.CreationTimestamp.Time.Before(closed.Add(settling)) {
			return false
		}
	}
	return true
}

// Arrivals tells which nodes pods count on that are not there yet.
type Arrivals struct {
	survey   *Survey
	bookings []rounds.Booking
	waiting  []waiter
	// promised has, by node, a pod that the queue has sent there.
	promised map[string]*corev1.Pod
}

type waiter struct {
	pod  *corev1.Pod
	want placement.Want
}

// Arrivals leaves out the bookings of one booker.
func (s *Survey) Arrivals(except string) Arrivals {
	a := Arrivals{survey: s, promised: map[string]*corev1.Pod{}}
	a.bookings = slices.DeleteFunc(slices.Clone(s.Settings.Bookings), func(b rounds.Booking) bool { return b.Booker == except })
	reasons := make(map[types.UID]string, len(s.Waits))
	for _, wait := range s.Waits {
		reasons[wait.Pod.UID] = wait.Reason
	}
	shapes, stalled := map[string]bool{}, s.stalledGangs()
	for _, pod := range slices.SortedFunc(s.Roster.Unbound(), func(a, b *roster.Pod) int { return byName(a.Pod, b.Pod) }) {
		if hold, held := s.Roster.Fleet.Held(pod.Key); held {
			a.promised[hold.Node] = pod.Pod
		}
		if reasons[pod.UID] == rounds.ReasonGang && stalled[pod.Gang()] {
			continue
		}
		// Without a reason, no round has come to the pod yet.
		switch cmp.Or(reasons[pod.UID], rounds.ReasonGPU) {
		case rounds.ReasonGPU, rounds.ReasonGang, rounds.ReasonPreemption, rounds.ReasonForm:
			if shape := s.Roster.Shape(pod); !shapes[shape] && !pod.Promised() && (!pod.Released() || pod.Owed()) {
				if want := s.Want(pod); len(want.Asks) > 0 {
					shapes[shape], a.waiting = true, append(a.waiting, waiter{pod.Pod, want})
				}
			}
		}
	}
	return a
}

// stalledGangs returns those that wait for members, and not for room. One such would otherwise keep every node.
func (s *Survey) stalledGangs() map[string]bool {
	stalled := map[string]bool{}
	for id, members := range s.Roster.Gangs() {
		var pods []*corev1.Pod
		for _, member := range members {
			pods = append(pods, member.Pod)
		}
		if gang := gangs.Observe(pods); len(gang.Waiting) > 0 && len(gang.Waiting) < gang.Missing() {
			stalled[id] = s.Now.Sub(gang.Waiting[len(gang.Waiting)-1].CreationTimestamp.Time) >= gathering
		}
	}
	return stalled
}

// At says who counts on a node, or returns "".
func (a Arrivals) At(node *Node) string {
	if pod := a.promised[node.Name]; pod != nil {
		return "pod " + Name(pod) + " is arriving"
	}
	for _, pod := range node.Pods {
		if pod.Spec.NodeName == "" {
			return "pod " + Name(pod) + " is arriving"
		}
	}
	for _, booking := range a.bookings {
		if booking.Node == node.Name || node.Order != nil && booking.Order == node.Order.Name {
			return "it has room that is kept for a pod"
		}
	}
	return a.Awaited(node)
}

// Awaited says which waiting pod a node has room for, or returns "". The queue keeps
// room for a gang only within a round, so any such node may be one that it counts on.
func (a Arrivals) Awaited(node *Node) string {
	for _, w := range a.waiting {
		if _, fits := Fit(a.survey.Roster.Fleet, w.want, node.Name); fits {
			return "it has room for pod " + Name(w.pod) + ", which waits"
		}
	}
	return ""
}

// Fit returns a pod's place on one node, if it has one there without displacing any other.
func Fit(f *fleet.Fleet, want placement.Want, node string) (placement.Place, bool) {
	want.Node, want.Displacing = node, nil
	for candidate := range want.Candidates(f, asks.Floor(want.Asks)) {
		return want.On(candidate)
	}
	return placement.Place{}, false
}
