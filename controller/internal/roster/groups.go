package roster

import (
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/preemption"
)

// overdue is how long past its grace period a pod is still expected to go.
const overdue = time.Minute

// Groups returns all that hold GPUs, in the groups that preemption takes as wholes.
func (r *Roster) Groups(now time.Time) []*preemption.Group {
	walk := groupWalk{Roster: r, now: now, claims: map[*Claim]bool{}, pods: map[*Pod]bool{}, gangs: map[string]bool{}}
	var groups []*preemption.Group
	for claim := range r.claims.all() {
		if (claim.promised || claim.ours && claim.Allocated()) && !walk.claims[claim] {
			walk.group = &preemption.Group{}
			walk.addClaim(claim)
			groups = append(groups, walk.group)
		}
	}
	return groups
}

// Leaving reports whether the pod is being deleted or evicted.
func (p *Pod) Leaving() bool { return p.DeletionTimestamp != nil || p.Evicted }

type groupWalk struct {
	*Roster
	now    time.Time
	group  *preemption.Group
	claims map[*Claim]bool
	pods   map[*Pod]bool
	gangs  map[string]bool
}

func (w *groupWalk) addClaim(claim *Claim) {
	if w.claims[claim] || !claim.promised && (!claim.ours || !claim.Allocated()) {
		return
	}
	w.claims[claim] = true
	w.group.Keys = append(w.group.Keys, claim.Key)
	w.group.Spared = w.group.Spared || claim.outlastsPods()
	for _, pod := range claim.Users {
		if pod.Released() {
			w.addPod(pod)
		}
	}
}

// outlastsPods reports whether no pod's end would free the claim's GPUs. Kubernetes
// deallocates a claim as it takes off the last consumer, so never one that has none.
func (c *Claim) outlastsPods() bool {
	if !c.Allocated() {
		return false
	}
	consumers := c.Object.Status.ReservedFor
	return slices.ContainsFunc(consumers, isNoPod) ||
		len(consumers) == 0 && c.Object.DeletionTimestamp == nil && !slices.ContainsFunc(c.Users, (*Pod).Released)
}

func isNoPod(consumer resourceapi.ResourceClaimConsumerReference) bool {
	return consumer.APIGroup != "" || consumer.Resource != "pods"
}

func (w *groupWalk) addPod(pod *Pod) {
	if w.pods[pod] {
		return
	}
	w.pods[pod] = true
	w.group.Keys = append(w.group.Keys, pod.Key)
	for _, claim := range pod.Claims {
		w.addClaim(claim)
	}
	if pod.Leaving() {
		w.group.Spared = w.group.Spared || pod.DeletionTimestamp != nil && w.now.After(pod.DeletionTimestamp.Add(overdue))
		return
	}
	w.group.Pods = append(w.group.Pods, pod.Pod)
	w.group.Spared = w.group.Spared || pod.Busy || w.now.Before(pod.Retry)
	if pod.gang != "" && !w.gangs[pod.gang] {
		w.gangs[pod.gang] = true
		for _, member := range w.Roster.gangs[pod.gang] {
			if member.Released() && !member.Leaving() && !podcache.Finished(member.Pod) {
				w.addPod(member)
			}
		}
	}
}
