// Package tally counts what this replica does, for Prometheus. No other replica
// counts the same act, so a sum over them is right through changes of leader.
package tally

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	evictions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tensor_fusion_evictions_total", Help: "Pods that the operator has evicted, by the reason of their event.",
	}, []string{"cause"})
	releases = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tensor_fusion_queue_time_to_release_seconds", Help: "Time from a pod's creation until the queue handed it to the scheduler.",
		Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 4 * 3600, 24 * 3600},
	})
)

func init() {
	// increase() misses the first step of a series that does not start at zero.
	for _, cause := range []string{"Preempted", "GangRolledBack", "Defragmented", "NodeReleased", "DriverUpgrade"} {
		evictions.WithLabelValues(cause)
	}
	metrics.Registry.MustRegister(evictions, releases)
}

// Evicted counts a pod. The cause must be a constant.
func Evicted(cause string) { evictions.WithLabelValues(cause).Inc() }

// Released counts a pod whose gate has just been lifted.
func Released(created time.Time) { releases.Observe(max(time.Since(created), 0).Seconds()) }
