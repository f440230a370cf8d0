package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// reasonQueued is for a gated pod that the last round did not get to, or whose release is being written.
const reasonQueued = "Queued"

var (
	waiting    = describe("queue_waiting_pods", "Pods that wait for the queue.", "reason")
	oldestWait = describe("queue_oldest_wait_seconds", "The age of the oldest pod that waits for this reason, or 0.", "reason")
	lastRound  = describe("queue_last_round_timestamp_seconds", "When the queue last decided on its pods.")

	queueGauges = []*prometheus.Desc{waiting, oldestWait, lastRound}

	reasons = []string{
		reasonQueued, rounds.ReasonGate, rounds.ReasonClaim, rounds.ReasonQuota, rounds.ReasonGPU, rounds.ReasonForm,
		rounds.ReasonGang, rounds.ReasonPreemption, rounds.ReasonFailure,
	}
)

func (g gauges) addQueue(played time.Time, waits []rounds.Wait, gated []corev1.Pod, now time.Time) {
	if !played.IsZero() {
		g.add(lastRound, float64(played.Unix()))
	}
	for _, reason := range reasons {
		g.add(waiting, 0, reason)
		g.add(oldestWait, 0, reason)
	}
	counted := make(map[types.UID]bool, len(gated))
	count := func(pod *corev1.Pod, reason string) {
		if !counted[pod.UID] && podcache.Live(pod) && !gangs.StandsIn(pod) {
			counted[pod.UID] = true
			g.add(waiting, 1, reason)
			g.raise(oldestWait, now.Sub(pod.CreationTimestamp.Time).Seconds(), reason)
		}
	}
	for _, wait := range waits {
		count(wait.Pod, wait.Reason)
	}
	for i := range gated {
		count(&gated[i], reasonQueued)
	}
}
