package rounds

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// mostDomains is how many domains are tried for a cell in one round: the one that its
// placement mode picks, and then those with the least used nodes.
const mostDomains = 16

// cell names the members that must have one value of a node label, their domain, to themselves.
type cell struct {
	namespace string
	gangs.Domain
}

func cellOf(pod *roster.Pod) cell {
	if pod.Member.Domain == nil {
		return cell{}
	}
	return cell{pod.Namespace, *pod.Member.Domain}
}

// seatCell seats all of a cell's waiting members in one domain, or none of them.
func (r *round) seatCell(t *trial, pods []*roster.Pod, with terms) ([]*seat, Why) {
	key := pods[0].Member.Domain.Key
	own, taken := r.domains(pods[0])
	// A member without GPUs goes where the others have room.
	pods = firstThose(pods, func(pod *roster.Pod) bool { return slices.ContainsFunc(pod.Claims, pod.Owns) })
	var first Why
	for range mostDomains {
		var attempt trial
		seats, domain, why := r.seatInDomain(&attempt, pods, with, own, taken)
		if len(seats) == len(pods) {
			*t = append(*t, attempt...)
			return seats, Why{}
		}
		attempt.undo()
		if first = cmp.Or(first, why); why.Reason == ReasonQuota {
			return nil, why
		}
		if own != "" || domain == "" {
			break
		}
		taken, with.mode = append(taken, domain), tfv1.PlacementLowLoadFirst
	}
	first.Message = fmt.Sprintf("%d of them need one %s to themselves. %s", len(pods), key, first.Message)
	return nil, first
}

// seatInDomain seats pods in a domain or, without one, in whichever the first finds that is not taken.
func (r *round) seatInDomain(t *trial, pods []*roster.Pod, with terms, domain string, taken []string) (seats []*seat, _ string, _ Why) {
	key := pods[0].Member.Domain.Key
	for i, pod := range pods {
		with.companions = r.companions(pod, pods[i+1:])
		with.within = []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpExists}}
		if domain != "" {
			with.within[0].Operator, with.within[0].Values = corev1.NodeSelectorOpIn, []string{domain}
		} else if len(taken) > 0 {
			with.within = append(with.within, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpNotIn, Values: taken})
		}
		s, why := r.seat(t, pod, with)
		if s == nil {
			return seats, domain, why
		}
		seats, domain = append(seats, s), cmp.Or(domain, r.domainOn(s.place.Node, key))
	}
	return seats, domain, Why{}
}

// domains returns the one that a member's cell is in already, if any, and those that other cells keep it out of.
func (r *round) domains(member *roster.Pod) (own string, taken []string) {
	mine, others := cellOf(member), sets.New[string]()
	for _, members := range r.roster.Gangs() {
		for _, pod := range members {
			theirs := cellOf(pod)
			if theirs.Key != mine.Key || theirs.Scope != mine.Scope || podcache.Finished(pod.Pod) {
				continue
			}
			hold, _ := r.roster.Fleet.Held(pod.Key)
			switch domain := r.domainOn(hold.Node, mine.Key); {
			case domain == "":
			case theirs == mine:
				if pod.Gang() == member.Gang() && !pod.Leaving() {
					own = domain
				}
			case mine.Scope == gangs.ScopeNamespace && pod.Namespace == member.Namespace,
				mine.Scope == gangs.ScopePriority && (pod.Priority() == member.Priority() || pod.Gang() == member.Gang()):
				others.Insert(domain)
			}
		}
	}
	return own, sets.List(others)
}

func (r *round) domainOn(name, key string) string {
	if node := r.roster.Fleet.Node(name); node != nil {
		return node.Object.Labels[key]
	}
	return ""
}

// confined returns an affinity that also has some requirements. Terms are alternatives, so each gets them.
func confined(affinity *corev1.Affinity, within []corev1.NodeSelectorRequirement) *corev1.Affinity {
	if len(within) == 0 {
		return affinity
	}
	affinity = cmp.Or(affinity.DeepCopy(), &corev1.Affinity{})
	nodes := cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(nodes.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, within...)
	}
	affinity.NodeAffinity, nodes.RequiredDuringSchedulingIgnoredDuringExecution = nodes, required
	return affinity
}
