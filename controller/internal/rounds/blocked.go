package rounds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/controller/internal/canary"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// blocked says why a pod cannot be considered at all. Nothing is held for such a pod.
func (r *round) blocked(pod *roster.Pod) (Why, bool) {
	if others := gate.Others(pod.Pod); len(others) > 0 {
		return Why{ReasonGate, "Waiting for the scheduling gate " + strings.Join(others, ", ") + " to be lifted; no GPU is reserved until then"}, true
	}
	if err := cmp.Or(pod.Unreadable, pod.Misread); err != nil {
		return Why{ReasonFailure, "Cannot be released: " + err.Error()}, true
	}
	if r.now.Before(pod.Retry) && pod.Failure != nil {
		return Why{ReasonFailure, "Cannot be released yet: " + pod.Failure.Error()}, true
	}
	if len(pod.Templates) > 0 {
		return Why{ReasonClaim, "Waiting for a claim to be made from ResourceClaimTemplate " + strings.Join(pod.Templates, ", ")}, true
	}
	for _, claim := range pod.Claims {
		switch {
		case claim == pod.Extended:
		case claim.Object == nil && claim != pod.Generated:
			return Why{ReasonClaim, "Waiting for ResourceClaim " + claim.Key.Name + " to be created"}, true
		case claim.Withdrawing:
			return Why{ReasonClaim, "Waiting for ResourceClaim " + claim.Key.Name + " to be counted against the quota anew"}, true
		case claim.Object != nil && claim.Object.DeletionTimestamp != nil:
			return Why{ReasonClaim, "Waiting for ResourceClaim " + claim.Key.Name + ", which is being deleted, to be replaced"}, true
		}
	}
	return Why{}, false
}

// full says why one more pod cannot share a claim.
func full(pod *roster.Pod, claim *roster.Claim) (Why, bool) {
	if len(claim.Users) <= resourceapi.ResourceClaimReservedForMaxSize || pod.Released() {
		return Why{}, false
	}
	released := 0
	for _, user := range claim.Users {
		if user.Released() {
			released++
		}
	}
	return Why{ReasonClaim, fmt.Sprintf("Waiting for a turn on ResourceClaim %s, which %d pods share; Kubernetes allows %d",
		claim.Key.Name, released, resourceapi.ResourceClaimReservedForMaxSize)}, released >= resourceapi.ResourceClaimReservedForMaxSize
}

// surplus plans to delete the gated pods that are beyond their enabled-replicas,
// for their controller to create again. Pods that are admitted at the same moment
// cannot see each other, so the webhook may translate too many.
func (r *round) surplus() map[*roster.Pod]bool {
	surplus, counted := map[*roster.Pod]bool{}, map[string]bool{}
	for pod := range r.roster.Unbound() {
		limit, limited := canary.Limit(pod.Pod)
		if !limited || pod.Generated == nil || pod.Released() || counted[canary.Revision(pod.Pod)] {
			continue
		}
		revision := canary.Revision(pod.Pod)
		counted[revision] = true
		var gated []*roster.Pod
		for sibling := range r.roster.PodsIn(pod.Namespace) {
			switch {
			case sibling.Generated == nil || sibling.Leaving() || canary.Revision(sibling.Pod) != revision:
			case sibling.Released():
				limit--
			default:
				gated = append(gated, sibling)
			}
		}
		slices.SortFunc(gated, inOrder)
		for _, extra := range gated[min(max(limit, 0), len(gated)):] {
			if surplus[extra] = true; !extra.Busy && !r.now.Before(extra.Retry) {
				extra.Busy, r.plan.Surplus = true, append(r.plan.Surplus, extra.Pod)
			}
		}
	}
	return surplus
}
