package procurement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/packing"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// party is one pod, or the members of a gang that has not started.
type party struct {
	members []*applicant
	// gang is empty for a pod that goes singly. quorum is how many pods must have seats for any to keep one.
	gang   string
	quorum int
	// refusal, unless zero, is why a gang has no seats, and blames the member that it turns on.
	refusal Problem
	blames  *applicant
}

// applicant is a pod that waits for room.
type applicant struct {
	packing.Pod
	pod *roster.Pod
	// companions share its claim, and so its node.
	companions []*roster.Pod
	need       *need
	// booking, unless nil, is of room on a node that exists.
	booking *rounds.Booking
	// awaits, unless nil, is the order that it is for, where it has no seat in a bin.
	awaits *delivery
}

func (a *applicant) served() bool { return a.Bin != nil || a.booking != nil || a.awaits != nil }

func (a *applicant) pods() int { return 1 + len(a.companions) }

// need is shared by pods that are alike.
type need struct {
	packing.Need
	needKey
	misses Misses
	// host is the Want's, less what only keeps the pods apart in bins.
	host fleet.Resources
	// charges are what a quota counts on each hardware. It is nil if that makes no difference.
	charges map[*fleet.Node]quota.Charge
}

type needKey struct {
	shape, missed string
	companions    int
	// ceiling, unless zero, is the most that it may be charged.
	ceiling quota.Charge
}

// parties returns those that a new node could help, in the queue's order.
func (p *planner) parties() (parties []*party) {
	waits := make(map[types.UID]string, len(p.Snapshot.Waits))
	for _, wait := range p.Snapshot.Waits {
		waits[wait.Pod.UID] = wait.Reason
	}
	starting := map[string]bool{}
	for id, members := range p.Snapshot.Roster.Gangs() {
		if party, unformed := p.gangParty(members, waits); unformed {
			if starting[id] = true; party != nil {
				parties = append(parties, party)
			}
		}
	}
	var singles []*roster.Pod
	for pod := range p.Snapshot.Roster.Unbound() {
		switch d := p.comingFor(pod); {
		case pod.Released() && (pod.Promised() || !gate.Rejected(pod.Pod)):
			if d != nil { // the scheduler may yet refuse it where it was sent
				d.keeps = append(d.keeps, pod.UID)
			}
		case (pod.Released() || !starting[pod.Gang()]) && p.lacksRoom(pod, waits[pod.UID]):
			singles = append(singles, pod)
		}
	}
	for _, a := range p.applicants(singles, false) {
		parties = append(parties, &party{members: []*applicant{a}, quorum: 1})
	}
	slices.SortFunc(parties, func(a, b *party) int { return inOrder(a.members[0].pod, b.members[0].pod) })
	return parties
}

func inOrder(a, b *roster.Pod) int {
	if order := cmp.Or(cmp.Compare(b.Priority(), a.Priority()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}

// lacksRoom reports whether room is all that a pod waits for, given the queue's reason.
func (p *planner) lacksRoom(pod *roster.Pod, reason string) bool {
	switch {
	case pod.Evicted, pod.Raised():
		return false
	case reason == rounds.ReasonGPU:
		return true
	case reason == rounds.ReasonQuota:
		// It may afford a card that no node has yet.
		return pod.Demand != nil && !asks.OfDemand(*pod.Demand).Requests[0][0].Fixed
	case len(p.seats[pod.UID]) > 0:
		// A round may not get to it, and a gang stands back now and then. Neither ends its order.
		return reason == "" || reason == rounds.ReasonGang || reason == rounds.ReasonForm || reason == rounds.ReasonFailure && pod.Unreadable == nil
	case reason == "" && pod.Released() && pod.Owed():
		_, found := placement.Find(p.fleet, p.Snapshot.Want(pod))
		return !found
	}
	return false
}

// gangParty returns nil for a gang that no node would help. It is false for one whose members go singly.
func (p *planner) gangParty(members []*roster.Pod, waits map[types.UID]string) (*party, bool) {
	var objects []*corev1.Pod
	for _, pod := range members {
		if !pod.Evicted {
			objects = append(objects, pod.Pod)
		}
	}
	if len(objects) == 0 {
		return nil, true
	}
	gang := gangs.Observe(objects)
	var ready []*roster.Pod
	var lacking bool
	for _, object := range gang.Waiting {
		pod := p.Snapshot.Roster.Pod(object)
		if reason := waits[pod.UID]; !pod.Released() && slices.Contains([]string{"", rounds.ReasonGPU, rounds.ReasonQuota, rounds.ReasonGang}, reason) {
			ready, lacking = append(ready, pod), lacking || p.lacksRoom(pod, reason)
		}
	}
	switch {
	case gang.Missing() == 0:
		return nil, false
	case len(ready) < gang.Missing():
		// The queue lets the first members of a rolling update go singly. It has other reasons for the rest.
		return nil, !slices.ContainsFunc(ready, func(pod *roster.Pod) bool { return waits[pod.UID] == rounds.ReasonGPU }) && len(ready)+len(gang.Started) == len(objects)
	case !lacking:
		return nil, true
	}
	quorum := gang.Missing()
	for _, pod := range ready {
		if !slices.ContainsFunc(pod.Claims, pod.Owns) {
			quorum-- // it needs no seat on a node with GPUs
		}
	}
	if applicants := p.applicants(ready, true); len(applicants) > 0 {
		return &party{members: applicants, gang: gang.Name, quorum: max(quorum, 1)}, true
	}
	return nil, true
}

// applicants leaves out the pods that a claim ties to a node. Of those that share
// a claim only the first counts, and brings the others along if they are a gang.
func (p *planner) applicants(pods []*roster.Pod, together bool) (all []*applicant) {
	slices.SortFunc(pods, inOrder)
	byClaim := map[*roster.Claim]*applicant{}
	for _, pod := range pods {
		if pod.Demand != nil && p.pools[pod.Demand.Filter.Pool] == nil || slices.ContainsFunc(pod.Claims, func(claim *roster.Claim) bool {
			_, placed := p.fleet.Held(claim.Key)
			return placed || claim.Allocated()
		}) {
			continue
		}
		if i := slices.IndexFunc(pod.Claims, func(claim *roster.Claim) bool { return byClaim[claim] != nil }); i >= 0 {
			if first := byClaim[pod.Claims[i]]; together {
				first.companions = append(first.companions, pod)
			}
			continue
		}
		a := &applicant{pod: pod}
		for _, claim := range pod.Claims {
			if len(claim.Users) > 1 {
				byClaim[claim] = a
			}
		}
		all = append(all, a)
	}
	for _, a := range all {
		p.describe(a, p.missesOf(a.pod), quota.Charge{})
	}
	return slices.DeleteFunc(all, func(a *applicant) bool {
		wanted := a.need.Want.Asks
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(ask *asks.Ask) bool { return ask.Opaque })
	})
}

// describe gives an applicant its need.
func (p *planner) describe(a *applicant, misses Misses, ceiling quota.Charge) {
	key := needKey{shape: p.Snapshot.Roster.Shape(a.pod), companions: len(a.companions), ceiling: ceiling}
	if len(misses.Nodes) > 0 {
		key.missed = misses.String()
	}
	if p.needs[key] == nil {
		n := &need{needKey: key, misses: misses}
		n.Want = p.Snapshot.Want(a.pod)
		for _, companion := range a.companions {
			n.Want.Host = n.Want.Host.Plus(companion.Host)
		}
		n.host, n.Want.Displacing = n.Want.Host, nil
		n.Want.Host = n.host.Plus(apart(a.pod.Pod))
		n.Allows = func(t *packing.Type) bool {
			o := p.offerOf[t]
			return n.Want.Rules.Allows(o.blueprint.Object) && !misses.rulesOut(o.blueprint.Name) && p.withinCeiling(n, o)
		}
		p.needs[key] = n
	}
	a.need, a.Need = p.needs[key], &p.needs[key].Need
}

// apart returns something of which each node has one, for replicas that refuse to share a node.
func apart(pod *corev1.Pod) (resources fleet.Resources) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(pod.Labels)) {
			resources = append(resources, fleet.Port(corev1.ContainerPort{Protocol: corev1.Protocol(pod.Namespace + " " + selector.String())}))
		}
	}
	return resources
}
