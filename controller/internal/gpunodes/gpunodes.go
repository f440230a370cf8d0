// Package gpunodes keeps a GPUNode for every node that is in a pool or publishes
// GPUs, with the settings and changed limits that its plugin follows. Package gpus
// writes its status.
package gpunodes

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/livelimits"
	"tensor-fusion.ai/dra/controller/internal/orders/order"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

const (
	labelVendor = api.Domain + "/hardware-vendor"
	workers     = 4
)

// Reconciler reconciles nodes. Kubernetes deletes a GPUNode with its Node.
type Reconciler struct {
	Client client.Client
	Cache  *dracache.Cache
	Policy tfv1.IsolationPolicy
	// VRAMOffload lets pools' VRAM expansion and freezing reach their nodes.
	VRAMOffload bool
	// TakingOver leaves the GPUNodes to a live TensorFusion, but for the settings of the nodes that have moved.
	TakingOver bool
}

// SetupWith has the manager's leader run the reconciler.
func (r *Reconciler) SetupWith(ctx context.Context, mgr manager.Manager) error {
	for _, kind := range []client.Object{&corev1.Pod{}, &tfv1.GPU{}} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, byHandover, handoverNode); err != nil {
			return err
		}
	}
	handedOver := watches.Now(func(_ context.Context, changed client.Object) []string { return handoverNode(changed) })
	publisher := func(_ context.Context, slice client.Object) []string { return []string{dracache.NodeOf(slice)} }
	relimited := func(_ context.Context, claim client.Object) []string {
		if claim.GetAnnotations()[api.AnnotationChangedLimits] == "" && !r.TakingOver {
			return nil
		}
		return []string{dracache.NodeOf(claim)}
	}
	ordered := func(_ context.Context, claim client.Object) []string {
		return []string{claim.(*tfv1.GPUNodeClaim).Status.NodeName}
	}
	everyNode, specChanged := watches.Now(watches.Every(r.Client, &corev1.NodeList{})), builder.WithPredicates(predicate.GenerationChangedPredicate{})
	b := builder.ControllerManagedBy(mgr)
	if r.TakingOver {
		b = b.Watches(&tfv1.GPU{}, handedOver)
	}
	return b.Named("gpunodes").
		For(&corev1.Node{}).
		Watches(&tfv1.GPUNode{}, watches.Now(watches.SameName)).
		Watches(&corev1.Pod{}, handedOver).
		Watches(&tfv1.GPUNodeClaim{}, watches.Now(ordered)).
		Watches(&tfv1.GPUPool{}, everyNode, specChanged).
		Watches(&tfv1.SchedulingConfigTemplate{}, everyNode, specChanged).
		WatchesRawSource(&source.Informer{Informer: r.Cache.Claims, Handler: watches.Now(relimited)}).
		WatchesRawSource(&source.Informer{Informer: r.Cache.Slices, Handler: watches.Now(publisher)}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// Reconcile creates, updates or removes one node's GPUNode.
func (r *Reconciler) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if err := r.Cache.WaitForSync(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var pools tfv1.GPUPoolList
	if err := r.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list GPUPools: %w", err)
	}
	current := &tfv1.GPUNode{}
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(node), current)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("get the GPUNode: %w", err)
	}
	exists := err == nil
	if r.TakingOver && !exists {
		return reconcile.Result{}, nil
	}

	claims, err := order.For(ctx, r.Client, node)
	if err != nil {
		return reconcile.Result{}, err
	}
	choice := adoption.Parse(pools.Items).WithOrders(claims).Choose(node, current)
	wanted := describe(current, node, choice, r.Policy)
	wanted.Spec.ClaimLimits = livelimits.Entries(r.Cache.ClaimsOn(node.Name))
	if r.VRAMOffload && choice.Pool != nil {
		var templates tfv1.SchedulingConfigTemplateList
		if err := r.Client.List(ctx, &templates, client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, fmt.Errorf("list SchedulingConfigTemplates: %w", err)
		}
		choice.Pool.Offload(templates.Items).ApplyTo(wanted.Spec.Settings)
	}
	inherited, err := r.observe(ctx, node, current)
	if err != nil {
		return reconcile.Result{}, err
	}
	if r.TakingOver {
		return r.share(ctx, inherited, wanted, choice)
	}
	inherited.Adopt(wanted)
	needed := choice.Pool != nil || len(r.Cache.DevicesOn(node.Name)) > 0 || worthKeeping(wanted)
	switch {
	case !exists && needed && node.DeletionTimestamp == nil:
		err = r.Client.Create(ctx, wanted)
	case exists && !needed:
		return watches.Retry(r.Client.Delete(ctx, current, client.Preconditions{ResourceVersion: &current.ResourceVersion}))
	case exists && !equality.Semantic.DeepEqual(current, wanted):
		err = r.Client.Update(ctx, wanted)
	default:
		return reconcile.Result{}, nil
	}
	if err != nil {
		return watches.Retry(fmt.Errorf("write the GPUNode: %w", err))
	}
	log.FromContext(ctx).Info("Wrote GPUNode", "settings", wanted.Spec.Settings, "changedLimits", len(wanted.Spec.ClaimLimits))
	return reconcile.Result{}, nil
}

// describe returns a copy of a GPUNode, which may be empty, with the operator's fields set.
func describe(current *tfv1.GPUNode, node *corev1.Node, choice adoption.Choice, policy tfv1.IsolationPolicy) *tfv1.GPUNode {
	gpuNode := current.DeepCopy()
	gpuNode.Name = node.Name
	// The Node owns it and the pool does not, so that it outlives the pool with a user's labels.
	gpuNode.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
	gpuNode.Spec.Settings = new(choice.Settings(node, policy))
	maps.DeleteFunc(gpuNode.Labels, func(key, _ string) bool { return key == labelVendor || strings.HasPrefix(key, adoption.LabelPrefix) })
	if choice.Pool != nil {
		metav1.SetMetaDataLabel(&gpuNode.ObjectMeta, adoption.LabelPrefix+choice.Pool.Name, "true")
	}
	if choice.Vendor != "" && len(validation.IsValidLabelValue(choice.Vendor)) == 0 {
		metav1.SetMetaDataLabel(&gpuNode.ObjectMeta, labelVendor, choice.Vendor)
	}
	return gpuNode
}

// worthKeeping reports whether a GPUNode in no pool has something to lose: a
// user's labels or annotations, changed limits, or GPUs whose slices may come back.
func worthKeeping(gpuNode *tfv1.GPUNode) bool {
	return len(gpuNode.Labels) > 0 || len(gpuNode.Annotations) > 0 || len(gpuNode.Spec.ClaimLimits) > 0 || gpuNode.Status.TotalGPUs > 0
}
