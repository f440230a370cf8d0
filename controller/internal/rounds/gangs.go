package rounds

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// gather sorts the ready pods into gangs that must go together and pods that go
// singly. On the way it confirms or rolls back the gangs that were released.
func (r *round) gather(ready []*roster.Pod) (entries []entry, singles []*roster.Pod) {
	maps.DeleteFunc(r.backoffs, func(_ string, until time.Time) bool { return r.now.After(until) })
	waiting := map[string][]*roster.Pod{}
	for _, pod := range ready {
		if pod.Gang() == "" || pod.Released() {
			singles = append(singles, pod)
		} else {
			waiting[pod.Gang()] = append(waiting[pod.Gang()], pod)
		}
	}
	for id, members := range r.roster.Gangs() {
		members = slices.DeleteFunc(members, func(pod *roster.Pod) bool { return pod.Evicted })
		if len(members) == 0 {
			continue
		}
		gang, pods := gangs.Observe(objects(members)), waiting[id]
		switch {
		case gang.Formed:
			r.confirm(gang)
			singles = append(singles, pods...)
		case slices.ContainsFunc(members, func(pod *roster.Pod) bool { return pod.Busy }):
			// Its pods do not show all that has been decided.
			if e := r.entryOf(gang, members, pods); e.keeps && e.needs > 0 && len(e.pods) > 0 {
				e.needs, e.busy = min(e.needs, len(e.pods)), true
				entries = append(entries, e)
			}
		case gang.Failed(r.now) && len(r.evictable(gang)) > 0:
			r.rollBack(backoffKey(id, gang), gang)
		case len(pods) > 0 && len(pods) < gang.Missing() && r.replacesOthers(pods[0]):
			singles = append(singles, pods...) // a rolling update makes no more until these run
		case len(pods) > 0 && len(gang.Waiting) < gang.Missing() && r.roster.HasStrangers(pods[0]):
			singles = append(singles, pods...)
		case len(pods) > 0:
			e := r.entryOf(gang, members, pods)
			if why, held := r.heldBack(backoffKey(id, gang), gang, e.pods); held {
				r.waitAll(pods, why)
			} else {
				entries = append(entries, e)
			}
		}
	}
	return entries, singles
}

// backoffKey is the same for all attempts of a gang across owners. A rollback is what makes the next.
func backoffKey(id string, gang gangs.Gang) string {
	if gang.Spans {
		return gang.Name
	}
	return id
}

// entryOf returns the entry of a gang's ready members. One across owners stands at the lowest
// priority among those that ask for GPUs, so that no single member can lift the others.
func (r *round) entryOf(gang gangs.Gang, members, ready []*roster.Pod) entry {
	slices.SortFunc(ready, inOrder)
	e := entry{pods: ready, gang: &gang, needs: gang.Missing(), keeps: r.keepsRoom(gang)}
	if len(ready) > 0 {
		e.priority = ready[0].Priority()
	}
	if !gang.Spans {
		return e
	}
	var priorities []int32
	places := map[string]int32{}
	for _, pod := range members {
		if podcache.Live(pod.Pod) && slices.ContainsFunc(pod.Claims, pod.Owns) {
			priorities = append(priorities, pod.Priority())
		}
		if pod.Member.Quorum != nil {
			places[pod.Member.Role] = max(places[pod.Member.Role], *pod.Member.Quorum)
		}
		if pod.Released() && gate.Holds(pod.Pod) {
			e.needs-- // it is being released
		}
	}
	if len(priorities) > 0 {
		e.priority = slices.Min(priorities)
	}
	for _, pod := range gang.Started {
		places[r.roster.Pod(pod).Member.Role]--
	}
	e.pods = nil
	for _, pod := range slices.SortedFunc(slices.Values(ready), byAge) {
		if places[pod.Member.Role]--; pod.Member.Quorum != nil && places[pod.Member.Role] < 0 {
			e.spare = append(e.spare, pod)
		} else {
			e.pods = append(e.pods, pod)
		}
	}
	return e
}

func (r *round) replacesOthers(member *roster.Pod) bool {
	for other := range r.roster.PodsIn(member.Namespace) {
		if gangs.Replaces(member.Pod, other.Pod) {
			return true
		}
	}
	return false
}

func (r *round) waitAll(pods []*roster.Pod, why Why) {
	for _, pod := range pods {
		r.wait(pod, why)
	}
}

func (r *round) confirm(gang gangs.Gang) {
	for _, object := range gang.Started {
		if pod := r.roster.Pod(object); !pod.Busy && !r.now.Before(pod.Retry) {
			pod.Busy, r.plan.Formed = true, append(r.plan.Formed, object)
		}
	}
}

// evictable leaves out the members whose eviction has just been refused. A gang
// that has only those goes on waiting for the rest, since it cannot be undone.
func (r *round) evictable(gang gangs.Gang) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(gang.Started), func(pod *corev1.Pod) bool { return r.now.Before(r.roster.Pod(pod).Retry) })
}

func (r *round) rollBack(key string, gang gangs.Gang) {
	message := fmt.Sprintf("Evicted with gang %s: only %d of the %d pods that must start together had a node by the deadline", gang.Name, gang.Bound, gang.Required)
	// One that a budget protects must not keep the others on their GPUs.
	for _, pod := range r.evictable(gang) {
		if !r.roster.Pod(pod).Protected {
			r.backoffs[key] = r.now.Add(gangs.Backoff)
		}
		r.evict(Eviction{Pods: []*corev1.Pod{pod}, Reason: "GangRolledBack", Message: message})
	}
}

func (r *round) heldBack(key string, gang gangs.Gang, ready []*roster.Pod) (Why, bool) {
	switch _, backingOff := r.backoffs[key]; {
	case backingOff:
		return Why{ReasonGang, fmt.Sprintf("Gang %s was rolled back, and is tried again after %s", gang.Name, gangs.Backoff)}, true
	case gang.Missing() == 0:
		return behindQuorum(gang), true
	case len(ready) < gang.Missing():
		if waiting := existing(gang.Waiting); len(waiting) > 0 {
			r.plan.Short = append(r.plan.Short, waiting)
		}
		return Why{ReasonGang, fmt.Sprintf("Gang %s has %d of the %d pods that must start together", gang.Name, gang.Required-gang.Missing()+len(ready), gang.Required) + r.whyAbsent(gang)}, true
	}
	return Why{}, false
}

// whyAbsent names what keeps room from being found for a member that is yet to be created, if anything.
func (r *round) whyAbsent(gang gangs.Gang) string {
	for _, pod := range gang.Waiting {
		if why, blocked := r.blocked(r.roster.Pod(pod)); blocked && gangs.StandsIn(pod) {
			return ". For those yet to be created: " + why.Message
		}
	}
	return ""
}

func (r *round) playGang(e entry) {
	gang := e.gang
	var t trial
	result := r.seatGang(&t, e, false)
	seats, why := result.seats, result.why
	seated := make(map[*roster.Pod]bool, len(seats))
	for _, s := range seats {
		seated[s.pod] = true
	}
	rest := slices.DeleteFunc(slices.Concat(e.pods, e.spare), func(pod *roster.Pod) bool { return seated[pod] })
	switch {
	case len(seats) < e.needs:
		t.undo()
		why.Message = fmt.Sprintf("Gang %s has room for %d of the %d pods that must start together%s. %s",
			gang.Name, gang.Required-e.needs+len(seats), gang.Required, notCreated(e.pods), why.Message)
		if e.keeps || gang.TurnAt(r.now).Insists {
			if kept := r.outwait(e); kept != "" {
				why.Message += ". " + kept + " is kept for the gang as it comes free"
			}
		}
		if gang.MidRollout() {
			why.Message += ". A rolling update cannot replace a gang that has not started; use the strategy Recreate"
		}
		r.waitAll(e.pods, why)
		r.waitAll(e.spare, behindQuorum(*gang))
		return
	case slices.ContainsFunc(seats, func(s *seat) bool { return s.clearing != nil }):
		r.earmark(t, "gang "+gang.Name)
		r.clear(seats, "gang "+gang.Name)
	case e.busy:
		r.earmark(t, "gang "+gang.Name)
		rest = e.pods
	case slices.ContainsFunc(seats, func(s *seat) bool { return gangs.StandsIn(s.pod.Pod) }):
		r.release(seats, gang.LeadersDeadline(r.now))
	default:
		r.release(seats, gang.Deadline(r.now))
	}
	r.waitAll(rest, behindQuorum(*gang))
}

func behindQuorum(gang gangs.Gang) Why {
	return Why{ReasonGang, fmt.Sprintf("Waiting for the first %d pods of gang %s to get their nodes", gang.Required, gang.Name)}
}

// notCreated reads on from the size of a gang.
func notCreated(members []*roster.Pod) string {
	if count := len(members) - len(existing(objects(members))); count > 0 {
		return fmt.Sprintf(", counting %d yet to be created", count)
	}
	return ""
}

func existing(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), gangs.StandsIn)
}

// outwait earmarks what the gang will have soonest if nobody else is given any of
// it: first its quota and then, once it has that, room. It names which, or
// returns "" for a gang that would not fit an empty cluster and namespace.
func (r *round) outwait(e entry) string {
	namespace := e.pods[0].Namespace
	limits, used := r.Quotas[namespace], r.usage(namespace)
	var t trial
	seats := r.seatGang(&t, e, true).seats
	var charge quota.Charge
	for _, s := range seats {
		charge = charge.Plus(s.charge)
		s.spare() // nobody is evicted, so no other pod may count on that
	}
	switch {
	case len(seats) < e.needs || limits != nil && quota.CheckTotal(limits, quota.Charge{}, charge) != nil:
		t.undo()
		return ""
	case limits != nil && quota.CheckTotal(limits, used, charge) != nil:
		t.undo()
		r.used[namespace] = used.Plus(charge)
		return "Quota"
	}
	r.earmark(t, "gang "+e.gang.Name)
	return "Room"
}

// companions returns what the later members need of a node that a shared claim will tie them to.
func (r *round) companions(pod *roster.Pod, later []*roster.Pod) (host fleet.Resources) {
	for _, claim := range pod.Claims {
		if _, placed := r.roster.Fleet.Held(claim.Key); placed || len(claim.Users) == 1 || !pod.Owns(claim) {
			continue
		}
		for _, other := range later {
			if slices.Contains(other.Claims, claim) {
				host = host.Plus(other.Host)
			}
		}
		break
	}
	return host
}
