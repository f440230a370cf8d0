package controller

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/controller/internal/takeover"
)

// takingOver reports whether a live TensorFusion shares the cluster. It then keeps the
// clusters and pools, the status of nodes and GPUs, and the buying and releasing of machines.
func (o *Options) takingOver() bool { return o.takeoverWebhook != "" }

func (o *Options) namespaces(mgr manager.Manager) takeover.Namespaces {
	if !o.takingOver() {
		return takeover.Namespaces{}
	}
	return takeover.Namespaces{Cache: mgr.GetCache()}
}

// addTakeover adds what shares the cluster with TensorFusion, or else what answers for its objects.
func addTakeover(mgr manager.Manager, o Options) error {
	err := takeover.AdoptWorkloads(mgr, o.namespaces(mgr))
	if o.takingOver() {
		return errors.Join(err, takeover.NarrowWebhook(mgr, o.takeoverWebhook))
	}
	return errors.Join(err, takeover.AdoptFinalizers(mgr))
}
