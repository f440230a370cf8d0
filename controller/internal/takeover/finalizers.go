package takeover

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

const (
	// finalizer is TensorFusion's only one, on every kind.
	finalizer = api.Domain + "/finalizer"
	// annotationRelease is "true" on a GPUNodeClaim of TensorFusion's that may go, with its node.
	annotationRelease = api.Domain + "/release-machine"
)

// AdoptFinalizers has the manager's leader answer for TensorFusion's finalizer, which
// would keep every deleted object for ever. It stays on an object until that is deleted.
func AdoptFinalizers(mgr manager.Manager) (err error) {
	for name, kind := range map[string]client.Object{
		"pods": &corev1.Pod{}, "workloads": &tfv1.TensorFusionWorkload{}, "connections": &tfv1.TensorFusionConnection{},
		"clusters": &tfv1.TensorFusionCluster{}, "pools": &tfv1.GPUPool{}, "gpunodes": &tfv1.GPUNode{}, "gpus": &tfv1.GPU{},
		"gpunodeclaims": &tfv1.GPUNodeClaim{},
	} {
		err = errors.Join(err, builder.ControllerManagedBy(mgr).
			Named("finalizers-"+name).
			For(kind, builder.WithPredicates(predicate.NewPredicateFuncs(mayGo))).
			Complete(finalizers{mgr.GetClient(), kind}))
	}
	return err
}

// mayGo reports whether an object waits only for TensorFusion to tidy what Kubernetes collects
// anyway. A claim owns its Node or Karpenter's NodeClaim, so its going can end a machine.
func mayGo(object client.Object) bool {
	if claim, isClaim := object.(*tfv1.GPUNodeClaim); isClaim && claim.Spec.Pool == "" && claim.Annotations[annotationRelease] != "true" {
		return false
	}
	return object.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(object, finalizer)
}

type finalizers struct {
	client client.Client
	kind   client.Object
}

func (f finalizers) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := f.kind.DeepCopyObject().(client.Object)
	if err := f.client.Get(ctx, request.NamespacedName, object); err != nil || !mayGo(object) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	controllerutil.RemoveFinalizer(object, finalizer)
	return watches.Retry(f.client.Patch(ctx, object, patch))
}
