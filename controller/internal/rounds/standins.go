package rounds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// standIn gives the roster a gated pod for each member that is created only once others
// run. Those are seated, and have nodes ordered, as any are, but are never released.
// They follow from the records on the members that exist, so a new leader has the same.
func (r *round) standIn() {
	var vacancies []gangs.Vacancy
	standing := map[types.UID]*roster.Pod{}
	for _, members := range r.roster.Gangs() {
		members = slices.DeleteFunc(members, func(pod *roster.Pod) bool {
			if gangs.StandsIn(pod.Pod) {
				standing[pod.UID] = pod
				return true
			}
			return pod.Evicted
		})
		vacancies = append(vacancies, r.vacancies(members)...)
	}
	// One whose template is missing is made anew until that is there.
	vacancies = slices.DeleteFunc(vacancies, func(v gangs.Vacancy) bool {
		uid := v.UID()
		filled := standing[uid] != nil && len(standing[uid].Templates) == 0
		if filled {
			delete(standing, uid)
		}
		return filled
	})
	for _, pod := range standing {
		r.roster.Dismiss(pod)
	}
	for _, vacancy := range vacancies {
		// Outside its gang, nothing would ever dismiss it.
		if pod := vacancy.StandIn(); gangs.ID(pod) == gangs.ID(vacancy.Bearer) {
			r.roster.StandIn(pod, r.Templates)
		}
	}
}

// vacancies returns the places that a gang's quorum needs beside those of its real members.
func (r *round) vacancies(members []*roster.Pod) []gangs.Vacancy {
	bearers := slices.DeleteFunc(slices.Clone(members), func(pod *roster.Pod) bool { return len(pod.Member.Expected) == 0 })
	if len(bearers) == 0 {
		return nil
	}
	gang := gangs.Observe(objects(members))
	bearers = slices.DeleteFunc(bearers, func(pod *roster.Pod) bool { return !podcache.Live(pod.Pod) && !slices.Contains(gang.Done, pod.Pod) })
	if gang.Formed || len(bearers) == 0 || r.roster.HasStrangers(bearers[0]) {
		return nil
	}
	keeps := r.keepsRoom(gang)
	var present []gangs.Member
	var ready bool
	for _, object := range slices.Concat(gang.Done, gang.Started, gang.Waiting) {
		pod := r.roster.Pod(object)
		if !pod.Released() {
			_, blocked := r.blocked(pod)
			if ready = ready || !blocked; blocked && keeps {
				continue // its room is kept until it can take that
			}
		}
		present = append(present, pod.Member)
	}
	if !keeps && (!ready || len(gang.Started) > 0) {
		return nil
	}
	bearer := slices.MinFunc(bearers, byAge)
	return gangs.Vacancies(bearer.Pod, bearer.Member.Expected, present, gang.Required-len(present))
}

// keepsRoom reports whether a part of a gang has been released ahead of the rest, whose room is still kept.
func (r *round) keepsRoom(gang gangs.Gang) bool {
	if !gang.Spans {
		return false
	}
	if slices.ContainsFunc(gang.Waiting, func(pod *corev1.Pod) bool { return r.roster.Pod(pod).Released() }) {
		return true
	}
	stuck := func(pod *corev1.Pod) bool { return gate.Rejected(pod) && !r.roster.Pod(pod).Promised() }
	return gang.InTime(r.now) && !slices.ContainsFunc(gang.Started, stuck)
}
