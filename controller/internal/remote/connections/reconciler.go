// Package connections carries out the plans of package pairing.
package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/remote/outfit"
	"tensor-fusion.ai/dra/controller/internal/remote/pairing"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/takeover"
)

const (
	byWorkload = "remote-workload"
	// retryRefused is how soon a worker that was refused is tried again. No watch tells when its cause is gone.
	retryRefused = 10 * time.Second
	// atOnce is how many workloads are reconciled at a time, and how many crews of each.
	atOnce = 4
)

// Reconciler keeps each workload's remote workers, and pairs its clients with them.
type Reconciler struct {
	Client     client.Client
	Catalog    *catalog.Catalog
	Root       *Root
	Defaults   outfit.Defaults
	Events     events.EventRecorder
	Namespaces takeover.Namespaces

	replaced superseded
}

// SetupWith has the manager's leader run the reconciler.
func (r *Reconciler) SetupWith(ctx context.Context, mgr manager.Manager) error {
	affected := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) (requests []reconcile.Request) {
		for _, name := range workloadOf(object) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}})
		}
		return requests
	})
	b := builder.ControllerManagedBy(mgr).Named("connections").For(&tfv1.TensorFusionWorkload{}).WithOptions(controller.Options{MaxConcurrentReconciles: atOnce})
	for _, kind := range []client.Object{&corev1.Pod{}, &tfv1.TensorFusionConnection{}} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, byWorkload, workloadOf); err != nil {
			return err
		}
		b = b.Watches(kind, affected)
	}
	return b.Watches(&corev1.Namespace{}, r.Namespaces.Workloads()).Complete(r.Namespaces.Confine(r))
}

func workloadOf(object client.Object) []string {
	var name string
	switch object := object.(type) {
	case *tfv1.TensorFusionConnection:
		if !takeover.Inherited(object) {
			name = object.Spec.WorkloadName
		}
	case *corev1.Pod:
		asClient, _ := role.OfClient(object)
		asWorker, _ := role.OfWorker(object)
		name = cmp.Or(asClient.Workload, asWorker.Workload)
	}
	if name == "" {
		return nil
	}
	return []string{name}
}

// Reconcile brings one workload in line with its plan.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	snapshot, err := r.observe(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if takeover.Unadopted(snapshot.Workload) || r.replaced.among(request.NamespacedName, snapshot.Pods) {
		return reconcile.Result{}, nil // The change that the cache has yet to see brings the workload back.
	}
	if len(snapshot.Pods)+len(snapshot.Connections) == 0 && !role.IsGroup(snapshot.Workload) {
		return reconcile.Result{}, nil
	}
	if snapshot.Root, err = r.Root.Key(ctx); err != nil {
		return reconcile.Result{}, err
	}
	plan := pairing.Make(snapshot)
	unfinished, err := r.carryOut(ctx, plan, snapshot.Workload)
	if err != nil {
		return reconcile.Result{}, err
	}
	if unfinished {
		plan.Recheck = min(cmp.Or(plan.Recheck, retryRefused), retryRefused)
	}
	return reconcile.Result{RequeueAfter: plan.Recheck}, nil
}

func (r *Reconciler) observe(ctx context.Context, name client.ObjectKey) (pairing.Snapshot, error) {
	var pods corev1.PodList
	var connections tfv1.TensorFusionConnectionList
	options := []client.ListOption{client.InNamespace(name.Namespace), client.MatchingFields{byWorkload: name.Name}, client.UnsafeDisableDeepCopy}
	workload, err := r.Catalog.For(ctx).Workload(name.Namespace, name.Name)
	if err = errors.Join(err, r.Client.List(ctx, &pods, options...), r.Client.List(ctx, &connections, options...)); err != nil {
		return pairing.Snapshot{}, fmt.Errorf("read the workload's pods and connections: %w", err)
	}
	return pairing.Snapshot{Name: name, Workload: workload, Pods: pointers(pods.Items), Connections: pointers(connections.Items), Now: time.Now()}, nil
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
