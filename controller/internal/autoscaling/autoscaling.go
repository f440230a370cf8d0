// Package autoscaling resizes workloads. It changes running pods' limits as a user would,
// so the queue holds them to the quota, and leaves the requests for the webhook to find.
package autoscaling

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/scaler"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/usage"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/takeover"
	"tensor-fusion.ai/dra/controller/internal/watches"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

// workers is how many workloads may wait for their nodes' figures at once.
const workers = 8

// Reconciler reconciles TensorFusionWorkloads. It needs the index of workloads.Reconciler.
type Reconciler struct {
	Client client.Client
	DRA    *dracache.Cache
	Usage  *usage.Scraper
	Scaler *scaler.Client
	Tariff asks.Tariff
	Events events.EventRecorder
	// Interval is for the workloads that set none.
	Interval   time.Duration
	Namespaces takeover.Namespaces

	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]
	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// SetupWith has the manager's leader run the reconciler, and every replica cache what its webhook reads.
func (r *Reconciler) SetupWith(ctx context.Context, mgr manager.Manager) error {
	r.memories = map[client.ObjectKey]*memory{}
	err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byWaiting, indexWaiting)
	for _, kind := range []client.Object{&tfv1.TensorFusionWorkload{}, &tfv1.SchedulingConfigTemplate{}} {
		_, kindErr := mgr.GetCache().GetInformer(ctx, kind)
		err = errors.Join(err, kindErr)
	}
	edited, around := builder.WithPredicates(predicate.GenerationChangedPredicate{}), handler.EnqueueRequestsFromMapFunc(r.workloadsAround)
	return errors.Join(err, builder.ControllerManagedBy(mgr).
		Named("autoscaling").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&tfv1.TensorFusionWorkload{}, edited).
		Watches(&corev1.Pod{}, workloads.PodChanges()).
		Watches(&tfv1.WorkloadProfile{}, around, edited).
		Watches(&tfv1.GPUPool{}, around, edited).
		Watches(&tfv1.SchedulingConfigTemplate{}, around, edited).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.queue = queue // the workers start after the sources
			return nil
		})).
		Complete(r.Namespaces.Confine(r)))
}

// workloadsAround returns the workloads of an object's namespace, or all if it has none.
func (r *Reconciler) workloadsAround(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	var list tfv1.TensorFusionWorkloadList
	_ = r.Client.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy) // it fails only as the cache stops
	for i := range list.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

// Reconcile measures one workload if that is due, and brings its pods and status in line with its recommendation.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var workload tfv1.TensorFusionWorkload
	if err := r.Client.Get(ctx, request.NamespacedName, &workload, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.DRA.WaitForSync(ctx); err != nil {
		return reconcile.Result{}, err
	}
	members, err := r.members(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}

	t := &turn{Reconciler: r, workload: &workload, members: members, now: time.Now()}
	if err := t.decide(ctx); err != nil {
		return reconcile.Result{}, err
	}
	// One write that fails holds up neither the other pods nor the status.
	failures := slices.DeleteFunc(append(t.resizePods(ctx), t.writeStatus(ctx)), func(err error) bool { return err == nil })
	if len(failures) > 0 {
		return watches.Retry(failures[0])
	}
	if t.next.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(t.next), time.Millisecond)}, nil
}
