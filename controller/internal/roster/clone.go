package roster

import (
	"maps"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
)

// Clone returns a roster, with a fleet and a judge of its own, that another goroutine can change.
func (r *Roster) Clone() *Roster {
	f := r.Fleet.Clone()
	c := cloning{pods: map[*Pod]*Pod{}, claims: map[*Claim]*Claim{}}
	return &Roster{
		Fleet: f, Judge: asks.NewJudge(f, r.Judge.Classes()), Tariff: r.Tariff,
		pods: r.pods.clone(c.pod), gangs: r.gangs.clone(c.pod), kin: r.kin.clone(c.pod), unbound: cloneValues(r.unbound, c.pod),
		claims: r.claims.clone(c.claim), admitted: cloneValues(r.admitted, c.claim), unsettled: cloneValues(r.unsettled, c.claim),
		aliases: maps.Clone(r.aliases),
	}
}

// cloning gives each pod and each claim one twin, however often they refer to each other.
type cloning struct {
	pods   map[*Pod]*Pod
	claims map[*Claim]*Claim
}

func (c cloning) pod(pod *Pod) *Pod {
	if twin := c.pods[pod]; twin != nil {
		return twin
	}
	twin := new(*pod)
	c.pods[pod] = twin
	twin.Generated, twin.Extended, twin.Claims = c.claim(pod.Generated), c.claim(pod.Extended), cloneEach(pod.Claims, c.claim)
	return twin
}

func (c cloning) claim(claim *Claim) *Claim {
	if twin := c.claims[claim]; twin != nil || claim == nil {
		return twin
	}
	twin := new(*claim)
	c.claims[claim] = twin
	if claim.Object != nil {
		twin.ask = nil // its selectors run in the original's judge
	}
	twin.Users = cloneEach(claim.Users, c.pod)
	return twin
}

func (i index[V]) clone(twin func(V) V) index[V] {
	clone := make(index[V], len(i))
	for group, values := range i {
		clone[group] = cloneValues(values, twin)
	}
	return clone
}

func cloneValues[V any](values map[fleet.Key]V, twin func(V) V) map[fleet.Key]V {
	clone := make(map[fleet.Key]V, len(values))
	for key, value := range values {
		clone[key] = twin(value)
	}
	return clone
}

func cloneEach[V any](values []V, twin func(V) V) []V {
	clone := make([]V, len(values))
	for i, value := range values {
		clone[i] = twin(value)
	}
	return clone
}
