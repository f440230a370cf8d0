package takeover

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

// AdoptWorkloads has the manager's leader label as the operator's the workloads that
// TensorFusion's webhook made. They would otherwise pass for a user's, and never follow their pods.
func AdoptWorkloads(mgr manager.Manager, namespaces Namespaces) error {
	return builder.ControllerManagedBy(mgr).
		Named("adopted-workloads").
		For(&tfv1.TensorFusionWorkload{}).
		Watches(&corev1.Namespace{}, namespaces.Workloads()).
		Complete(namespaces.Confine(reconcile.AsReconciler(mgr.GetClient(), workloads{mgr.GetClient()})))
}

// Unadopted reports whether a workload, which may be nil, is one of those and has no label yet.
func Unadopted(workload *tfv1.TensorFusionWorkload) bool {
	return workload != nil && workload.Annotations[api.Domain+"/workload-mode"] == "dynamic" && workload.Labels[role.LabelManagedBy] == ""
}

type workloads struct{ client client.Client }

func (w workloads) Reconcile(ctx context.Context, workload *tfv1.TensorFusionWorkload) (reconcile.Result, error) {
	if !Unadopted(workload) {
		return reconcile.Result{}, nil
	}
	patch := client.MergeFrom(workload.DeepCopy())
	metav1.SetMetaDataLabel(&workload.ObjectMeta, role.LabelManagedBy, role.ManagedBy)
	return watches.Retry(w.client.Patch(ctx, workload, patch))
}

// Inherited reports whether a connection is one of TensorFusion's, whose client reads its
// status. Its client owns it, as with ours, but is not its controller.
func Inherited(connection *tfv1.TensorFusionConnection) bool {
	return metav1.GetControllerOfNoCopy(connection) == nil &&
		slices.ContainsFunc(connection.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" })
}
