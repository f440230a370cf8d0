package rounds

import (
	"cmp"
	"slices"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
)

// mostPromotions is how many times the shape that found no place is tried first.
const mostPromotions = 2

// seating is the outcome of seating a gang's members in one order.
type seating struct {
	seats []*seat
	// why is the reason of the first that found no place. hardest is that one, or else the first that needs victims.
	why     Why
	hardest *roster.Pod
	victims int
}

func (s *seating) add(seats ...*seat) {
	for _, seat := range seats {
		if s.seats = append(s.seats, seat); seat.clearing == nil {
			continue
		}
		for _, group := range seat.clearing.Victims {
			s.victims, s.hardest = s.victims+len(group.Pods), cmp.Or(s.hardest, seat.pod)
		}
	}
}

func (s *seating) refuse(pod *roster.Pod, why Why) {
	if s.why == (Why{}) {
		s.why, s.hardest = why, pod
	}
}

// seatGang seats as many members as the gang needs, or as many as it can. Unequal ones go largest
// first. If that fails or evicts, a few tighter arrangements are tried, and the best is taken.
func (r *round) seatGang(t *trial, e entry, outwait bool) seating {
	base := terms{outwait: outwait}
	if !e.gang.Spans {
		return r.seatInOrder(t, e, e.pods, base)
	}
	base.priority = &e.priority
	order, unequal := r.largestFirst(e)
	if !unequal {
		return r.seatInOrder(t, e, order, base)
	}

	var best, last seating
	var bestOrder []*roster.Pod
	var bestTerms terms
	try := func(order []*roster.Pod, with terms) bool {
		var attempt trial
		last = r.seatInOrder(&attempt, e, order, with)
		if len(last.seats) >= e.needs && (last.victims == 0 || outwait) {
			*t = append(*t, attempt...)
			return true
		}
		attempt.undo()
		if bestOrder == nil || cmp.Or(min(len(last.seats), e.needs)-min(len(best.seats), e.needs), best.victims-last.victims) > 0 {
			best, bestOrder, bestTerms = last, order, with
		}
		return false
	}
	tight := base
	tight.mode = tfv1.PlacementCompactFirst
	if try(order, base) || try(order, tight) {
		return last
	}
	for promoted, i := order, 0; i < mostPromotions && last.hardest != nil && r.roster.Shape(last.hardest) != r.roster.Shape(promoted[0]); i++ {
		if promoted = r.promote(promoted, last.hardest); try(promoted, tight) {
			return last
		}
	}
	if len(order) > e.needs {
		smallestFirst := slices.Clone(order)
		if slices.Reverse(smallestFirst); try(smallestFirst, tight) {
			return last
		}
	}
	return r.seatInOrder(t, e, bestOrder, bestTerms)
}

// largestFirst orders members by what they could take of GPUs, and reports whether those that take any differ.
func (r *round) largestFirst(e entry) (order []*roster.Pod, unequal bool) {
	sizes, shapes, kinds := map[string]quota.Charge{}, make(map[*roster.Pod]string, len(e.pods)), 0
	for _, pod := range e.pods {
		shapes[pod] = r.roster.Shape(pod)
		if _, known := sizes[shapes[pod]]; known {
			continue
		}
		var size quota.Charge
		for _, claim := range pod.Claims {
			if pod.Owns(claim) && !claim.Allocated() {
				size = size.Plus(r.roster.Tariff.Most(r.roster.Ask(pod, claim), r.roster.Fleet))
			}
		}
		if sizes[shapes[pod]] = size; size.GPUs > 0 {
			kinds++
		}
	}
	return slices.SortedStableFunc(slices.Values(e.pods), func(a, b *roster.Pod) int {
		x, y := sizes[shapes[a]], sizes[shapes[b]]
		return cmp.Or(cmp.Compare(y.Total.Requests.VRAMBytes, x.Total.Requests.VRAMBytes), cmp.Compare(y.GPUs, x.GPUs),
			cmp.Compare(y.Total.Requests.MilliTFLOPS, x.Total.Requests.MilliTFLOPS))
	}), kinds > 1
}

// promote puts the members of one's shape first.
func (r *round) promote(order []*roster.Pod, member *roster.Pod) []*roster.Pod {
	shape := r.roster.Shape(member)
	return firstThose(order, func(pod *roster.Pod) bool { return r.roster.Shape(pod) == shape })
}

func firstThose(pods []*roster.Pod, first func(*roster.Pod) bool) []*roster.Pod {
	return slices.Concat(slices.DeleteFunc(slices.Clone(pods), func(pod *roster.Pod) bool { return !first(pod) }), slices.DeleteFunc(slices.Clone(pods), first))
}

// opensForStandIns reports whether a real pod shares a claim with one that does not exist.
// It must be seated first, since the others on a claim wait for the first to be allocated it.
func opensForStandIns(pod *roster.Pod) bool {
	return !gangs.StandsIn(pod.Pod) && slices.ContainsFunc(pod.Claims, func(claim *roster.Claim) bool {
		return slices.ContainsFunc(claim.Users, func(user *roster.Pod) bool { return gangs.StandsIn(user.Pod) })
	})
}

// seatInOrder stops once it has seated as many as the gang needs.
func (r *round) seatInOrder(t *trial, e entry, order []*roster.Pod, with terms) (result seating) {
	if e.gang.Spans {
		order = firstThose(order, opensForStandIns)
	}
	if e.gang.Spans && len(order) > e.needs {
		order = firstThose(order, func(pod *roster.Pod) bool { return pod.Member.Leads })
	}
	refused, cells := map[string]bool{}, map[cell]bool{}
	for i, pod := range order {
		if len(result.seats) >= e.needs {
			break
		}
		var seats []*seat
		var why Why
		switch {
		case pod.Member.Domain != nil && cells[cellOf(pod)]:
			continue
		case pod.Member.Domain != nil:
			cells[cellOf(pod)] = true
			fellows := slices.DeleteFunc(slices.Clone(order[i:]), func(other *roster.Pod) bool { return cellOf(other) != cellOf(pod) })
			seats, why = r.seatCell(t, fellows[:min(len(fellows), e.needs-len(result.seats))], with)
		case len(refused) > 0 && refused[r.roster.Shape(pod)] && len(r.bookingsFor(pod)) == 0:
			continue
		default:
			later, own := order[i+1:], with
			own.companions = r.companions(pod, later[:min(len(later), e.needs-len(result.seats)-1)])
			var s *seat
			if s, why = r.seat(t, pod, own); s != nil {
				seats = []*seat{s}
			} else {
				refused[r.roster.Shape(pod)] = true
			}
		}
		if result.add(seats...); len(seats) == 0 {
			if result.refuse(pod, why); pod.Member.Leads && len(order) > e.needs {
				break
			}
		}
	}
	return result
}
