// Package upgradedrain evicts our pods from a node whose driver NVIDIA's GPU Operator
// upgrades. That evicts only the pods that ask for NVIDIA's own resources.
package upgradedrain

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/watches"
	"tensor-fusion.ai/dra/internal/driverupgrade"
)

// interval paces the looks at a node during its upgrade, and so the tries of a refused eviction.
const interval = 3 * time.Second

// Reconciler reconciles nodes, one at a time.
type Reconciler struct {
	Client client.Client
	// Core reads pods past the cache, which keeps neither volumes nor containers' states.
	Core   coreclient.CoreV1Interface
	DRA    *dracache.Cache
	Events events.EventRecorder
	Policy Policy

	// sighted has the names of nodes that were seen at the GPU Operator's step of
	// evicting, which is often over before they are reconciled.
	sighted sync.Map
	reports map[string]report
}

// SetupWith has the manager's leader run the reconciler.
func (r *Reconciler) SetupWith(mgr manager.Manager) error {
	r.reports = map[string]report{}
	return builder.ControllerManagedBy(mgr).
		Named("upgradedrain").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(e event.CreateEvent) bool { return r.notice(e.Object, e.Object) },
			UpdateFunc: func(e event.UpdateEvent) bool { return r.notice(e.ObjectOld, e.ObjectNew) },
		})).
		Complete(r)
}

// notice sees every version of every node, and reports whether it needs a look.
func (r *Reconciler) notice(before, object client.Object) bool {
	node := object.(*corev1.Node)
	if driverupgrade.Evicting(before.(*corev1.Node), node) {
		r.sighted.Store(node.Name, true)
	}
	return concerned(node)
}

func concerned(node *corev1.Node) bool {
	return driverupgrade.StageOf(node) == driverupgrade.Replacing || driverupgrade.Restarted(node)
}

// Reconcile marks a node for as long as its upgrade needs it clear, and evicts meanwhile.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.DRA.WaitForSync(ctx); err != nil {
		return reconcile.Result{}, err
	}
	_, sighted := r.sighted.LoadAndDelete(request.Name)
	var node corev1.Node
	if err := r.Client.Get(ctx, request.NamespacedName, &node); err != nil {
		delete(r.reports, request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.follow(ctx, &node, sighted || driverupgrade.Evicting(&node, &node)); err != nil {
		if sighted {
			r.sighted.Store(node.Name, true)
		}
		return watches.Retry(err)
	}
	if !concerned(&node) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: interval}, nil
}

func (r *Reconciler) follow(ctx context.Context, node *corev1.Node, sighted bool) error {
	marked, published := driverupgrade.Marked(node), r.DRA.DevicesOn(node.Name)
	holding := holders(r.DRA.ClaimsOn(node.Name), published)
	if !marked && len(holding) == 0 && (!sighted || len(published) == 0) {
		return nil
	}
	pods, err := r.Core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return fmt.Errorf("list the pods of Node %s: %w", node.Name, err)
	}
	switch needed := due(node, marked || sighted, pods.Items); {
	case !needed && marked:
		return r.unmark(ctx, node)
	case !needed:
		return nil
	case !marked:
		if err := r.mark(ctx, node); err != nil {
			return err
		}
	}
	began, err := time.Parse(time.RFC3339, node.Annotations[api.AnnotationDriverUpgrade])
	if err != nil {
		began = time.Now() // someone has changed the mark
	}
	r.evictAll(ctx, node, inTheWay(pods.Items, holding, began))
	return nil
}

func (r *Reconciler) mark(ctx context.Context, node *corev1.Node) error {
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationDriverUpgrade, time.Now().UTC().Format(time.RFC3339))
	if err := r.Client.Patch(ctx, node, patch); err != nil {
		return fmt.Errorf("mark Node %s: %w", node.Name, err)
	}
	r.Events.Eventf(node, nil, corev1.EventTypeNormal, "DriverUpgrade", "Drain", "Clearing NVIDIA's cards of their pods, since the GPU Operator upgrades their driver")
	return nil
}

func (r *Reconciler) unmark(ctx context.Context, node *corev1.Node) error {
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(node.Annotations, api.AnnotationDriverUpgrade)
	if err := r.Client.Patch(ctx, node, patch); err != nil {
		return fmt.Errorf("unmark Node %s: %w", node.Name, err)
	}
	delete(r.reports, node.Name)
	r.Events.Eventf(node, nil, corev1.EventTypeNormal, "DriverUpgradeEnded", "Drain", "The GPU Operator no longer needs NVIDIA's cards to be clear")
	return nil
}
