package rounds

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/preemption"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// seat is one pod's share of the quota and of a node.
type seat struct {
	pod *roster.Pod
	terms
	// open are its claims that have no place yet, in the order of the want's Asks.
	open []*roster.Claim
	want placement.Want
	// generated is the ask among them whose claim is still to be made.
	generated *asks.Ask
	// follows is a claim that has a place, and is not allocated yet, for another pod.
	follows *roster.Claim
	// behind is another pod's claim that must be allocated on the node before its own.
	behind *roster.Claim
	// writes says that some claim must be made or admitted.
	writes, needsGPU bool
	unboundVolume    bool
	charge           quota.Charge

	place placement.Place
	// booking, unless nil, had kept the place.
	booking *fleet.Key
	// clearing is set if the place is not free yet. spare undoes the taking of its victims.
	clearing *preemption.Plan
	spare    func()
	trial    trial
}

// terms are what its gang adds to a pod's own.
type terms struct {
	// companions is what other members need of its node.
	companions fleet.Resources
	// outwait says that it may count on any other pod to end.
	outwait bool
	// priority, if set, is the most at which it preempts.
	priority *int32
	// mode, unless empty, replaces its pool's, and within confines it to some nodes.
	mode   tfv1.PlacementMode
	within []corev1.NodeSelectorRequirement
}

// seat finds a pod its quota and its place, and holds them in the trial.
func (r *round) seat(t *trial, pod *roster.Pod, with terms) (*seat, Why) {
	s := &seat{pod: pod, terms: with, spare: func() {}}
	if why, ok := r.readClaims(s); !ok {
		return nil, why
	}
	if !s.needsGPU {
		return r.seatWithoutGPU(t, s)
	}
	if err := r.charge(s, s.outwait); err != nil {
		s.trial.undo()
		return nil, Why{ReasonQuota, "The pod " + err.Error()}
	}
	r.describe(s)
	if why, ok := r.place(s); !ok {
		s.trial.undo()
		return nil, why
	}
	if node := s.place.Node; node != "" {
		// The scheduler gives a pod's own claims the first devices that fit. Were those
		// promised as one of several partitions, it would search long for others.
		if s.follows == nil && !pod.Released() && slices.ContainsFunc(s.want.Asks, func(ask *asks.Ask) bool { return ask.Demand == nil }) {
			s.behind = r.roster.PartitionsPromised(node)
		}
		s.trial.hold(r.roster.Fleet, pod.Key, pod.HoldOn(node))
		for i, claim := range s.open {
			s.trial.hold(r.roster.Fleet, claim.Key, fleet.Hold{Node: node, Shares: s.place.Shares[i]})
		}
	}
	*t = append(*t, s.trial...)
	return s, Why{}
}

// seatWithoutGPU leaves the node to the scheduler, unless that decides where the pod's gang goes.
func (r *round) seatWithoutGPU(t *trial, s *seat) (*seat, Why) {
	if s.within == nil {
		return s, Why{}
	}
	want, _ := r.want(r.roster, s.pod, false, s.within...)
	var found bool
	if s.place, found = placement.Find(r.roster.Fleet, want); !found {
		return nil, Why{ReasonGang, "Its member without GPUs has no node there"}
	}
	// No quota of ours would bound what is kept for one that does not exist.
	if !gangs.StandsIn(s.pod.Pod) {
		s.trial.hold(r.roster.Fleet, s.pod.Key, s.pod.HoldOn(s.place.Node))
		*t = append(*t, s.trial...)
	}
	return s, Why{}
}

func (r *round) readClaims(s *seat) (Why, bool) {
	pod := s.pod
	for _, claim := range pod.Claims {
		if !pod.Owns(claim) {
			continue
		}
		if why, isFull := full(pod, claim); isFull {
			return why, false
		}
		s.needsGPU, s.writes = true, s.writes || r.needsWrite(pod, claim)
		switch hold, placed := r.roster.Fleet.Held(claim.Key); {
		case placed && s.want.Node != "" && s.want.Node != hold.Node:
			return Why{ReasonClaim, fmt.Sprintf("The pod needs one node, and its claims are allocated on both %s and %s", s.want.Node, hold.Node)}, false
		case placed && !pod.Released() && r.preemption != nil && r.preemption.Awaits(claim.Key):
			// A victim's replacement would keep the claim allocated for good.
			return Why{ReasonClaim, fmt.Sprintf("Waiting for ResourceClaim %s to give up its GPUs, which are kept for %s", claim.Key.Name, r.keptFor)}, false
		case placed:
			s.want.Node = hold.Node
			if !claim.Allocated() && !pod.Released() {
				s.follows = claim
			}
		case !claim.Allocated():
			ask := r.roster.Ask(pod, claim)
			s.open, s.want.Asks = append(s.open, claim), append(s.want.Asks, ask)
			if ask.Demand != nil {
				s.generated = ask
			}
		}
	}
	return Why{}, true
}

func (r *round) describe(s *seat) {
	pod, claimed := s.pod, s.want
	s.want, s.unboundVolume = r.want(r.roster, pod, !pod.Released(), s.within...)
	s.want.Asks, s.want.Node, s.want.Host = claimed.Asks, claimed.Node, pod.Host.Plus(s.companions)
	if s.want.Mode = cmp.Or(s.mode, s.want.Mode); s.priority != nil && s.want.Displacing != nil {
		s.want.Displacing = new(min(*s.priority, *s.want.Displacing))
	}
	if s.want.Node == "" && untried(pod) {
		s.want.Node = pod.Status.NominatedNodeName
	}
}

// want returns what a pod needs besides its GPUs. One that is gated gets a toleration at its release.
func (s *Settings) want(r *roster.Roster, pod *roster.Pod, gated bool, within ...corev1.NodeSelectorRequirement) (want placement.Want, unboundVolume bool) {
	tolerant := corev1.Pod{Spec: corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: confined(pod.Spec.Affinity, within), Tolerations: slices.Clip(pod.Spec.Tolerations)}}
	if gated {
		gate.TolerateGPUNodes(&tolerant)
	}
	volumes, unboundVolume := s.Volumes(pod.Pod)
	want = placement.Want{Judge: r.Judge, Host: pod.Host, Rules: placement.RulesOf(&tolerant, volumes), Mode: s.Modes[""]}
	if pod.Demand != nil {
		want.Mode = s.Modes[pod.Demand.Filter.Pool]
	}
	if pod.Preempts() {
		want.Displacing = new(pod.Priority())
	}
	return want, unboundVolume
}

func (r *round) place(s *seat) (Why, bool) {
	if len(s.open) == 0 && s.want.Node == "" {
		return Why{}, true // its claims were met by another driver's devices
	}
	if r.placeAsBooked(s) {
		return Why{}, true
	}
	var found bool
	if s.place, found = placement.Find(r.roster.Fleet, s.want); found {
		return Why{}, true
	}
	reach, unsure := r.reach(s)
	if r.preemption == nil {
		r.preemption = preemption.NewPlanner(r.roster.Fleet, r.roster.Groups(r.now), r.Budgets, r.now)
	}
	if plan, found := r.preemption.Find(s.want, reach); found {
		s.place, s.clearing = plan.Place, &plan
		s.spare = r.preemption.Take(plan)
		s.trial = append(s.trial, s.spare)
		return Why{}, true
	}
	if s.outwait {
		return Why{}, false
	}
	message := "The pod " + placement.Explain(r.roster.Fleet, s.want)
	if r.keptFor != "" {
		message += ", beside room that is kept for " + r.keptFor
	}
	switch {
	case s.pod.Priority() <= 0:
	case kueue.Manages(s.pod.Pod):
		message += ". It preempts nobody, since Kueue manages it"
	case unsure != "":
		message += ". It preempts nobody, since its " + unsure + " might keep it from their room"
	}
	return Why{ReasonGPU, message}, false
}

// reach returns whose room the pod may have, and what it has that rules out evictions, if anything.
func (r *round) reach(s *seat) (reach preemption.Reach, unsure string) {
	pod := s.pod
	unsure = placement.Unmodelled(pod.Pod)
	if s.unboundVolume {
		unsure = "unbound volume"
	}
	if s.within != nil {
		unsure = "exclusive topology"
	}
	reach.All, reach.Keep = s.outwait, r.fellowsClaims(pod)
	for _, claim := range pod.Claims {
		reach.Keep = append(reach.Keep, claim.Key)
		if !pod.Owns(claim) {
			unsure = "claim for other devices"
		}
	}
	if slices.ContainsFunc(s.want.Asks, func(ask *asks.Ask) bool { return ask.Foreign }) {
		unsure = "claim for other devices"
	}
	// One that the scheduler rejects even after its victims have gone must not go on evicting.
	if unsure == "" && !pod.Raised() && !kueue.Manages(pod.Pod) && (!pod.Released() || gate.Rejected(pod.Pod) && !pod.Preempted) {
		reach.Below = s.want.Displacing
	}
	if !r.PreemptClusterWide {
		reach.Namespace = pod.Namespace
	}
	return reach, unsure
}

// fellowsClaims returns a claim that the released part of a pod's gang across owners holds, if
// there is one. That part goes as a whole, and may be of a lower priority than the pod.
func (r *round) fellowsClaims(pod *roster.Pod) []fleet.Key {
	if !gangs.Spans(pod.Pod) {
		return nil
	}
	for fellow := range r.roster.Fellows(pod) {
		for _, claim := range fellow.Claims {
			if _, held := r.roster.Fleet.Held(claim.Key); held && fellow.Released() && !fellow.Leaving() && fellow.Owns(claim) {
				return []fleet.Key{claim.Key}
			}
		}
	}
	return nil
}

func (r *round) releaseOf(s *seat) Release {
	pod := s.pod
	release := Release{Pod: pod.Pod, NeedsGPU: s.needsGPU}
	if s.booking != nil || s.within != nil || !placement.LeavesNodeToScheduler(pod.Pod) {
		release.Node = s.place.Node
	}
	for _, claim := range pod.Claims {
		if claim.Object != nil && pod.Owns(claim) && r.needsWrite(pod, claim) {
			release.Admit = append(release.Admit, claim.Object)
		}
	}
	switch {
	case s.generated != nil:
		release.Create = s.generated.Demand
		if s.place.Node != "" {
			for _, share := range s.place.Shares[slices.Index(s.open, pod.Generated)] {
				release.GPUs = append(release.GPUs, r.roster.Fleet.Node(s.place.Node).Chosen(share))
			}
		}
	case pod.Generated != nil && pod.Generated.Object == nil:
		release.Create = pod.Demand
	case pod.Generated != nil:
		release.Join = true
	}
	return release
}
