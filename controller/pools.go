package controller

import (
	"context"
	"errors"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/chartdefaults"
	"tensor-fusion.ai/dra/controller/internal/clusters"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/gpunodes"
	"tensor-fusion.ai/dra/controller/internal/gpupools"
	"tensor-fusion.ai/dra/controller/internal/gpus"
	"tensor-fusion.ai/dra/controller/internal/orders/order"
	"tensor-fusion.ai/dra/deviceclasses"
)

// addPools sets up the chain from the chart's defaults through clusters and
// pools to GPUNodes and GPUs. Settings flow down it, and totals back up.
func addPools(ctx context.Context, mgr manager.Manager, o Options, cache *dracache.Cache, cluster func() deviceclasses.Cluster) error {
	policy, c, events := o.policy(), mgr.GetClient(), mgr.GetEventRecorder(api.Domain+"/pools")
	nodes := &gpunodes.Reconciler{Client: c, Cache: cache, Policy: policy, VRAMOffload: o.vramOffload, TakingOver: o.takingOver()}
	if err := errors.Join(order.AddIndex(ctx, mgr.GetFieldIndexer()), nodes.SetupWith(ctx, mgr)); err != nil || o.takingOver() {
		return err
	}
	return errors.Join(
		(&chartdefaults.Applier{Namespace: o.namespace, Client: c, Live: mgr.GetAPIReader(), Events: events}).SetupWith(mgr),
		(&clusters.Reconciler{Client: c, Events: events}).SetupWith(mgr),
		(&gpupools.Reconciler{Client: c, Cluster: cluster, Policy: policy, VRAMOffload: o.vramOffload, Events: events}).SetupWith(mgr),
		(&gpus.Reconciler{Client: c, Cache: cache, Clock: clock.RealClock{}}).SetupWith(ctx, mgr),
	)
}
