package rounds

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/conditions"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/preemption"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// retrying is the least time between plans with Retry.
const retrying = 2 * time.Second

// Planner plays rounds over a roster.
type Planner struct {
	roster *roster.Roster
	// backoffs say until when each gang that was rolled back stands back.
	backoffs map[string]time.Time
	// retried is when a plan last had Retry.
	retried time.Time
	// usedUp has the bookings that a pod has been released on.
	usedUp map[fleet.Key]bool
}

// NewPlanner returns a planner. It holds places in the roster for the pods that it releases.
func NewPlanner(r *roster.Roster) *Planner {
	return &Planner{roster: r, backoffs: map[string]time.Time{}, usedUp: map[fleet.Key]bool{}}
}

// round takes the waiting pods by priority, then age. Room for a pod that cannot
// have it yet is earmarked: held against those behind it until the round ends.
// The next round works that out again, so there is no state to lose.
type round struct {
	*Planner
	Settings
	now  time.Time
	plan Plan

	// used and charged add this round's pods to the roster's charges.
	used    map[string]quota.Charge
	charged map[*roster.Claim]quota.Charge
	// earmarks undo all that was held only for this round, and keptFor names the first it was for.
	earmarks trial
	keptFor  string
	// refused remembers shapes of pod that found no place. The fleet only fills during a round.
	refused    map[string]Why
	preemption *preemption.Planner
	book       book
}

// entry is one pod, or the waiting members of a gang that has not formed.
type entry struct {
	pods []*roster.Pod
	gang *gangs.Gang
	// priority is where it stands in the queue.
	priority int32
	// needs is how many of a gang's pods must have seats, and spare are those that do not count.
	needs int
	spare []*roster.Pod
	// keeps says that a part of the gang has gone ahead, so that the rest come first at
	// their priority. With busy, that is still being written and no more are released.
	keeps, busy bool
}

// compare puts first the pods that the scheduler has and has not tried, since it will not wait for us.
func (e entry) compare(other entry) int {
	if order := cmp.Or(trueFirst(untried(e.pods[0]), untried(other.pods[0])), cmp.Compare(other.priority, e.priority), trueFirst(e.keeps, other.keeps)); order != 0 {
		return order
	}
	return byAge(e.pods[0], other.pods[0])
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Play plays one round.
func (p *Planner) Play(settings Settings, now time.Time) Plan {
	r := &round{
		Planner: p, Settings: settings, now: now,
		used: map[string]quota.Charge{}, charged: map[*roster.Claim]quota.Charge{}, refused: map[string]Why{},
	}
	if p.roster.Lapse(now) && now.Sub(p.retried) >= retrying {
		r.plan.Retry, p.retried = true, now
	}
	r.withdraw()
	r.standIn()
	entries := r.entries()
	slices.SortFunc(entries, entry.compare)
	r.openBook()
	for _, e := range entries {
		if !untried(e.pods[0]) {
			r.keepBookings(e.priority)
		}
		switch {
		case len(r.plan.Releases) >= settings.Releases:
		case e.gang != nil:
			r.playGang(e)
		default:
			r.playPod(e.pods[0])
		}
	}
	r.changeLimits() // while the quota that is kept for gangs and preemptors still counts
	r.earmarks.undo()
	return r.plan
}

// inOrder orders gated pods.
func inOrder(a, b *roster.Pod) int {
	return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), byAge(a, b))
}

func byAge(a, b *roster.Pod) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}

func untried(pod *roster.Pod) bool { return pod.Released() && !gate.Rejected(pod.Pod) }

func (r *round) entries() []entry {
	var ready []*roster.Pod
	surplus := r.surplus()
	for pod := range r.roster.Unbound() {
		if pod.Busy || pod.Evicted || surplus[pod] || pod.Released() && !r.needsHelp(pod) {
			continue
		}
		if why, blocked := r.blocked(pod); !blocked {
			ready = append(ready, pod)
		} else if !pod.Released() {
			r.wait(pod, why)
		}
	}
	entries, singles := r.gather(ready)
	for i := range singles {
		entries = append(entries, entry{pods: singles[i : i+1], priority: singles[i].Priority()})
	}
	return entries
}

// needsHelp reports whether a pod that the scheduler has is still our concern.
func (r *round) needsHelp(pod *roster.Pod) bool {
	return slices.ContainsFunc(pod.Claims, func(claim *roster.Claim) bool {
		return pod.Owns(claim) && (r.needsWrite(pod, claim) || !pod.Promised() && (pod.Owed() || gate.Rejected(pod.Pod)))
	})
}

// needsWrite reports whether the scheduler cannot allocate one of the pod's own
// claims until the queue has made it, or admitted it.
func (r *round) needsWrite(pod *roster.Pod, claim *roster.Claim) bool {
	return claim != pod.Extended && (claim.Object == nil || r.Quotas[pod.Namespace] != nil && !claim.Admitted() && !claim.Allocated())
}

func (r *round) wait(pod *roster.Pod, why Why) {
	r.plan.Waits = append(r.plan.Waits, Wait{pod.Pod, why})
}

func (r *round) playPod(pod *roster.Pod) {
	if len(r.refused) > 0 && len(r.bookingsFor(pod)) == 0 {
		if why, refused := r.refused[r.roster.Shape(pod)]; refused {
			r.refuse(pod, why)
			return
		}
	}
	var t trial
	s, why := r.seat(&t, pod, terms{})
	switch {
	case s == nil:
		r.refused[r.roster.Shape(pod)] = why
		r.refuse(pod, why)
	case s.clearing != nil:
		pod.Owe()
		r.earmark(t, "pod "+pod.Namespace+"/"+pod.Name)
		r.clear([]*seat{s}, pod.Namespace+"/"+pod.Name)
	case pod.Released() && !s.writes:
		r.openOthers(s)
		if pod.Owed() {
			r.roster.Promise(pod)
		} else {
			t.undo() // there is room, so the scheduler has reasons of its own
		}
	default:
		r.release([]*seat{s}, time.Time{})
	}
}

func (r *round) refuse(pod *roster.Pod, why Why) {
	pod.Owe()
	if !pod.Released() || why.Reason == ReasonQuota {
		r.wait(pod, why)
	}
}

func (r *round) earmark(t trial, holder string) {
	r.earmarks, r.keptFor = append(r.earmarks, t...), cmp.Or(r.keptFor, holder)
}

// release lets seated pods go. Of those that share a claim which is not allocated
// yet, only the first goes: the scheduler would try the others again and again
// while it allocates that claim.
func (r *round) release(seats []*seat, deadline time.Time) {
	if r.awaitsForms(seats) {
		return
	}
	if i := slices.IndexFunc(seats, func(s *seat) bool { return s.behind != nil }); i >= 0 {
		for _, s := range seats {
			r.earmarks = append(r.earmarks, s.trial...)
			r.wait(s.pod, Why{ReasonClaim, "Waiting for partitions on " + seats[i].place.Node + " to be allocated to a pod ahead of it"})
		}
		return
	}
	var batch []Release
	for _, s := range seats {
		if gangs.StandsIn(s.pod.Pod) {
			r.earmark(s.trial, "gang "+s.pod.Annotations[api.AnnotationGangGroupKey])
			r.wait(s.pod, Why{ReasonGang, "Its room is kept until it is created"})
			continue
		}
		if s.follows != nil {
			r.earmarks = append(r.earmarks, s.trial...)
			r.wait(s.pod, Why{ReasonClaim, fmt.Sprintf("Waiting for ResourceClaim %s to be allocated on %s, for the first pod that shares it", s.follows.Key.Name, s.place.Node)})
			continue
		}
		release := r.releaseOf(s)
		release.Deadline = deadline
		batch = append(batch, release)
		s.pod.Busy = true
		if s.booking != nil {
			r.usedUp[*s.booking] = true
		}
		if r.preemption != nil {
			for _, claim := range s.pod.Claims {
				r.preemption.Spare(claim.Key)
			}
		}
		r.roster.Release(s.pod, s.generated)
		r.roster.Promise(s.pod)
	}
	if len(batch) > 0 {
		r.plan.Releases = append(r.plan.Releases, batch)
	}
}

// clear evicts the victims of seats that are not free yet, and says so on each pod.
func (r *round) clear(seats []*seat, holder string) {
	eviction := Eviction{Reason: "Preempted", Message: fmt.Sprintf("Evicted to make room for %s, whose priority is %d", holder, ptr.Deref(seats[0].priority, seats[0].pod.Priority()))}
	var nodes []string
	for _, s := range seats {
		if s.clearing == nil {
			continue
		}
		nodes = append(nodes, s.place.Node)
		for _, group := range s.clearing.Victims {
			eviction.Pods = append(eviction.Pods, group.Pods...)
			s.pod.Preempted = s.pod.Released()
		}
	}
	r.evict(eviction)
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	for _, s := range seats {
		if !s.pod.Released() {
			r.wait(s.pod, Why{ReasonPreemption, fmt.Sprintf("Waiting for pods on %s to end; their room is kept for %s", conditions.Names(nodes), holder)})
		}
	}
}

func (r *round) evict(eviction Eviction) {
	for _, victim := range eviction.Pods {
		r.roster.Pod(victim).Evicted = true
	}
	if len(eviction.Pods) > 0 {
		r.plan.Evictions = append(r.plan.Evictions, eviction)
	}
}

// trial is a list of steps to undo.
type trial []func()

func (t *trial) undo() {
	for _, step := range slices.Backward(*t) {
		step()
	}
	*t = nil
}

func (t *trial) hold(f *fleet.Fleet, key fleet.Key, hold fleet.Hold) {
	before, held := f.Held(key)
	f.Hold(key, hold)
	*t = append(*t, func() {
		if f.Release(key); held {
			f.Hold(key, before)
		}
	})
}

func objects(pods []*roster.Pod) []*corev1.Pod {
	all := make([]*corev1.Pod, len(pods))
	for i, pod := range pods {
		all[i] = pod.Pod
	}
	return all
}
