package metrics

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	// gatedIndex spares a scrape a copy of every pod in the cluster.
	gatedIndex = "metrics.gated"
	// patience is for a cache that is still filling. Prometheus waits ten seconds.
	patience = 8 * time.Second
)

// Leader shows the cluster's state. Only the leader runs it, so that a sum over replicas counts everything once.
type Leader struct {
	Registry prometheus.Registerer
	Cache    client.Reader
	DRA      *dracache.Cache
	// LastRound returns when the queue last played one, or the zero time, and who waited then.
	LastRound func() (time.Time, []rounds.Wait)
	// TakingOver leaves out pools and their GPUs, which are still TensorFusion's.
	TakingOver bool
}

// SetupWith has the manager's leader show the metrics.
func (l *Leader) SetupWith(ctx context.Context, mgr manager.Manager) error {
	return errors.Join(mgr.Add(l), mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, gatedIndex, func(object client.Object) []string {
		if pod, ok := object.(*corev1.Pod); ok && gate.Holds(pod) {
			return []string{"true"}
		}
		return nil
	}))
}

// Start implements manager.Runnable.
func (l *Leader) Start(ctx context.Context) error {
	if err := l.DRA.WaitForSync(ctx); err != nil {
		return err
	}
	return (&collector{slices.Concat(poolGauges, queueGauges, quotaGauges), func(g gauges) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return errors.Join(l.readQueue(ctx, g), l.readPools(ctx, g))
	}}).serve(ctx, l.Registry)
}

func (l *Leader) readQueue(ctx context.Context, g gauges) error {
	var gated corev1.PodList
	var quotas tfv1.GPUResourceQuotaList
	err := errors.Join(
		l.Cache.List(ctx, &gated, client.MatchingFields{gatedIndex: "true"}, client.UnsafeDisableDeepCopy),
		l.Cache.List(ctx, &quotas, client.UnsafeDisableDeepCopy))
	played, waits := l.LastRound()
	g.addQueue(played, waits, gated.Items, time.Now())
	g.addQuotas(quotas.Items)
	return err
}

func (l *Leader) readPools(ctx context.Context, g gauges) error {
	if l.TakingOver {
		return nil
	}
	var pools tfv1.GPUPoolList
	var gpus tfv1.GPUList
	var orders tfv1.GPUNodeClaimList
	var err error
	for _, list := range []client.ObjectList{&pools, &gpus, &orders} {
		err = errors.Join(err, l.Cache.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	g.addPools(pools.Items)
	g.addGPUs(gpus.Items)
	g.addOrders(orders.Items)
	for _, node := range l.DRA.Nodes() {
		if claims := l.DRA.ClaimsOn(node); len(claims) > 0 {
			devices := map[string]deviceclasses.Listing{}
			for _, listing := range deviceclasses.ReadSlices(l.DRA.SlicesOn(node)) {
				devices[listing.Name] = listing
			}
			g.addAllocations(claims, devices)
		}
	}
	return err
}
