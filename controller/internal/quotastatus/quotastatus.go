// Package quotastatus shows each GPUResourceQuota what its namespace uses, and
// labels that namespace for the chart's webhook and policies.
package quotastatus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/conditions"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/takeover"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

// Reconciler reconciles namespaces.
type Reconciler struct {
	Client client.Client
	Events events.EventRecorder
	// Namespaces are those whose quotas get a status. The label goes on any, or claims would escape the quota.
	Namespaces takeover.Namespaces

	mu    sync.Mutex
	usage map[string]quota.Charge
	// queue is nil until the controller starts, which then looks at every namespace anyway.
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// SetupWith has the manager's leader run the reconciler.
func (r *Reconciler) SetupWith(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("quotas").
		For(&corev1.Namespace{}).
		Watches(&tfv1.GPUResourceQuota{}, watches.Now(func(_ context.Context, changed client.Object) []string { return []string{changed.GetNamespace()} })).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.queue = queue
			return nil
		})).
		Complete(reconcile.AsReconciler(r.Client, r))
}

// Report takes what each namespace with a quota uses now.
func (r *Reconciler) Report(usage map[string]quota.Charge) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for namespace, used := range usage {
		if before, known := r.usage[namespace]; r.queue != nil && (!known || before != used) {
			r.queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: namespace}})
		}
	}
	r.usage = usage
}

// Reconcile labels one namespace, and then writes its quotas' status.
func (r *Reconciler) Reconcile(ctx context.Context, namespace *corev1.Namespace) (reconcile.Result, error) {
	var quotas tfv1.GPUResourceQuotaList
	if err := r.Client.List(ctx, &quotas, client.InNamespace(namespace.Name)); err != nil {
		return reconcile.Result{}, err
	}
	inEffect := catalog.QuotasInEffect(quotas.Items)[namespace.Name]
	if err := r.label(ctx, namespace, inEffect != nil); err != nil {
		return watches.Retry(fmt.Errorf("label the namespace: %w", err))
	}
	r.mu.Lock()
	used, known := r.usage[namespace.Name]
	r.mu.Unlock()
	var err error
	for i := range quotas.Items {
		if known && r.Namespaces.Has(namespace) {
			err = errors.Join(err, r.writeStatus(ctx, &quotas.Items[i], inEffect.Name, used))
		}
	}
	return watches.Retry(err)
}

func (r *Reconciler) label(ctx context.Context, namespace *corev1.Namespace, hasQuota bool) error {
	labelled := namespace.DeepCopy()
	if delete(labelled.Labels, api.LabelHasQuota); hasQuota {
		metav1.SetMetaDataLabel(&labelled.ObjectMeta, api.LabelHasQuota, "true")
	}
	if labelled.Labels[api.LabelHasQuota] == namespace.Labels[api.LabelHasQuota] {
		return nil
	}
	return r.Client.Patch(ctx, labelled, client.MergeFrom(namespace))
}

func (r *Reconciler) writeStatus(ctx context.Context, object *tfv1.GPUResourceQuota, inEffect string, used quota.Charge) error {
	before, status := object.Status, quota.Status(object, used)
	if object.Name != inEffect {
		status = tfv1.GPUResourceQuotaStatus{Conditions: conditions.Set(before.Conditions, object.Generation, conditions.False(tfv1.ConditionReady,
			"NotInEffect", fmt.Sprintf("A namespace has one quota, its oldest, which is %s", inEffect)))}
	} else if !equality.Semantic.DeepEqual(before.Used, status.Used) {
		status.LastUpdateTime = new(metav1.Now())
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	object.Status = status
	if err := r.Client.Status().Update(ctx, object); err != nil {
		return fmt.Errorf("write the status of quota %s: %w", object.Name, err)
	}
	was, is := meta.FindStatusCondition(before.Conditions, tfv1.ConditionReady), meta.FindStatusCondition(status.Conditions, tfv1.ConditionReady)
	if is.Status == metav1.ConditionFalse && (was == nil || was.Reason != is.Reason) {
		r.Events.Eventf(object, nil, corev1.EventTypeWarning, is.Reason, "Count", "%s", is.Message)
	}
	return nil
}
