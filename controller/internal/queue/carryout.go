package queue

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/dispatch"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

const (
	firstBackoff = 250 * time.Millisecond
	// mostDoublings bounds how long a pod waits after, say, a ResourceQuota has room again.
	mostDoublings = 6
	// sparing is how long a pod whose eviction was refused is not chosen again.
	sparing = 10 * time.Second
	// resizing is how often a gang that is short of members has its workload's size read.
	resizing = 5 * time.Second
	// limitsBackoff is how soon limits that could not be recorded are decided on again.
	limitsBackoff = time.Second
)

func (q *Queue) carryOut(ctx context.Context, plan rounds.Plan, now time.Time) {
	for _, change := range plan.LimitChanges {
		q.changeLimits(ctx, change)
	}
	for _, eviction := range plan.Evictions {
		q.evict(ctx, eviction)
	}
	for _, batch := range plan.Releases {
		pods := make([]*corev1.Pod, len(batch))
		for i, release := range batch {
			pods[i] = release.Pod
		}
		q.writes.start(func() (dispatch.Receipt, error) { return q.Writer.Release(ctx, batch) }, q.finish(ctx, pods...))
	}
	for _, pod := range plan.Formed {
		q.writes.start(func() (dispatch.Receipt, error) { return q.Writer.Confirm(ctx, pod) }, q.finish(ctx, pod))
	}
	for _, pod := range plan.Surplus {
		finish := q.finish(ctx, pod)
		q.writes.start(func() (dispatch.Receipt, error) {
			return dispatch.Receipt{}, q.Writer.Recreate(ctx, pod, "other pods are all that enabled-replicas allows")
		}, func(err error) {
			if deleted := q.roster.Pod(pod); deleted != nil {
				deleted.Evicted = err == nil
			}
			finish(err)
		})
	}
	for _, claim := range plan.Withdrawals {
		q.withdraw(ctx, claim)
	}
	q.setForms(ctx, plan.Forms, now)
	if plan.Retry {
		q.writes.start(func() (dispatch.Receipt, error) { return dispatch.Receipt{}, q.Writer.Retry(ctx, now) }, logged(ctx, "Cannot make the scheduler try again"))
	}
	maps.DeleteFunc(q.resized, func(_ string, at time.Time) bool { return now.Sub(at) > resizing })
	for _, members := range plan.Short {
		if id := gangs.ID(members[0]); q.resized[id].IsZero() {
			q.resized[id] = now
			q.writes.start(func() (dispatch.Receipt, error) { return dispatch.Receipt{}, q.Writer.Resize(ctx, members) }, logged(ctx, "Cannot resize a gang"))
		}
	}
	for _, due := range q.teller.due(q.desk.remarked(ofRealPods(plan.Waits)), mostTellings-q.writes.pending, now) {
		q.writes.start(func() (dispatch.Receipt, error) {
			return dispatch.Receipt{}, q.Writer.Tell(ctx, due.Wait, due.withEvent)
		},
			logged(ctx, "Cannot tell a pod why it waits"))
	}
}

func logged(ctx context.Context, message string) func(error) {
	return func(err error) {
		if err != nil {
			log.FromContext(ctx).Error(err, message)
		}
	}
}

// finish returns what hands busy pods back to the rounds.
func (q *Queue) finish(ctx context.Context, pods ...*corev1.Pod) func(error) {
	return func(err error) {
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot write to a pod", "pod", client.ObjectKeyFromObject(pods[0]))
		}
		for _, object := range pods {
			if pod := q.roster.Pod(object); pod != nil {
				q.feed.reread(q.roster, pod)
			}
			pod := q.roster.Pod(object)
			if pod == nil {
				continue
			}
			q.roster.Written(pod, err != nil)
			pod.Busy, pod.Failure = false, err
			if err == nil {
				pod.Failures = 0
				continue
			}
			pod.Retry = time.Now().Add(firstBackoff << min(pod.Failures, mostDoublings))
			pod.Failures++
		}
	}
}

func (q *Queue) withdraw(ctx context.Context, claim *roster.Claim) {
	object := claim.Object
	q.writes.start(func() (dispatch.Receipt, error) {
		receipt, err := q.Writer.Withdraw(ctx, object)
		if err != nil {
			time.Sleep(firstBackoff) // the next round asks again
		}
		return receipt, err
	}, func(err error) {
		logged(ctx, "Cannot withdraw a claim's admission")(err)
		q.feed.apply(changes{claims: sets.New(client.ObjectKeyFromObject(object))}, q.roster)
		claim.Withdrawing = false
	})
}

func (q *Queue) changeLimits(ctx context.Context, change rounds.LimitChange) {
	claim, object := change.Claim, change.Claim.Object
	if change.Refusal != (rounds.Why{}) {
		q.Writer.RefuseLimits(object, change.Wish, change.Refusal)
		return
	}
	q.writes.startIn(q.writes.urgent, func() (dispatch.Receipt, error) { return q.Writer.ChangeLimits(ctx, object, change.Wish) }, func(err error) {
		logged(ctx, "Cannot change a claim's limits")(err)
		q.feed.apply(changes{claims: sets.New(client.ObjectKeyFromObject(object))}, q.roster)
		if claim.Limits.Writing = false; err != nil {
			// The write may have gone through, so the new limits stay charged meanwhile.
			claim.Limits.Retry = time.Now().Add(limitsBackoff)
			return
		}
		q.roster.Reserve(claim, nil)
	})
}

func (q *Queue) evict(ctx context.Context, eviction rounds.Eviction) {
	var evicted int
	var culprit *corev1.Pod
	q.writes.start(func() (_ dispatch.Receipt, err error) {
		evicted, culprit, err = q.Writer.Evict(ctx, eviction)
		return dispatch.Receipt{}, err
	}, func(err error) {
		logged(ctx, "Cannot evict")(err)
		for _, object := range eviction.Pods[evicted:] {
			if pod := q.roster.Pod(object); pod != nil {
				pod.Evicted = false
				if object == culprit {
					pod.Protected, pod.Retry = true, time.Now().Add(sparing)
				}
			}
		}
	})
}
