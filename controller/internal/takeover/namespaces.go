// Package takeover shares a cluster with a live TensorFusion, and adopts what that
// leaves behind. Nodes and namespaces each belong to one of the two, by a label. The
// chart's policies hold TensorFusion to its part, and this package holds the operator to its own.
package takeover

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// Moved reports whether a node or a namespace is labelled as this driver's.
func Moved(object client.Object) bool { return object.GetLabels()[api.LabelDriver] == api.DriverDRA }

// Namespaces tells which are this driver's. For the zero value all are.
type Namespaces struct {
	// Cache is set only while TensorFusion shares the cluster.
	Cache client.Reader
}

// Has reports whether a namespace is this driver's.
func (n Namespaces) Has(namespace *corev1.Namespace) bool { return n.Cache == nil || Moved(namespace) }

// Confine keeps a reconciler of namespaced objects out of TensorFusion's namespaces,
// where the two would overwrite each other for ever.
func (n Namespaces) Confine(inner reconcile.Reconciler) reconcile.Reconciler {
	if n.Cache == nil {
		return inner
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var namespace corev1.Namespace
		if err := n.Cache.Get(ctx, client.ObjectKey{Name: request.Namespace}, &namespace, client.UnsafeDisableDeepCopy); err != nil || !n.Has(&namespace) {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return inner.Reconcile(ctx, request)
	})
}

// Workloads handles a namespace's events by reconciling its TensorFusionWorkloads, if it has moved.
func (n Namespaces) Workloads() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
		if n.Cache == nil || !Moved(namespace) {
			return nil
		}
		var list tfv1.TensorFusionWorkloadList
		_ = n.Cache.List(ctx, &list, client.InNamespace(namespace.GetName()), client.UnsafeDisableDeepCopy) // it fails only as the cache stops
		for i := range list.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
		return requests
	})
}
