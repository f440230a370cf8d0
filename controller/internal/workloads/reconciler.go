// Package workloads keeps a TensorFusionWorkload for each workload whose pods
// were translated. It shows their settings and state.
package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/policy"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/takeover"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	byWorkload = "workload"
	byGang     = "gang"
	// settle gathers the changes of a rollout into one write.
	settle = time.Second
)

// Reconciler derives each workload from its pods.
type Reconciler struct {
	Client     client.Client
	Owners     *Owners
	Events     events.EventRecorder
	Namespaces takeover.Namespaces
}

// SetupWith has the manager's leader run the reconciler.
func (r *Reconciler) SetupWith(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byWorkload, workloadOf); err != nil {
		return err
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byGang, gangOf),
		builder.ControllerManagedBy(mgr).For(&tfv1.TensorFusionWorkload{}).Watches(&corev1.Pod{}, PodChanges()).Complete(r.Namespaces.Confine(r)),
		builder.ControllerManagedBy(mgr).Named("gangs").Watches(&corev1.Pod{}, podChanges(gangOf)).Complete(r.Namespaces.Confine(reconcile.Func(r.reconcileGang))))
}

// PodChanges reconciles a pod's workload, once for all the changes within a second.
func PodChanges() handler.EventHandler { return podChanges(workloadOf) }

func podChanges(concerned client.IndexerFunc) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	soon := func(q queue, pods ...client.Object) {
		for _, pod := range pods {
			for _, name := range concerned(pod) {
				q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}, settle)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { soon(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { soon(q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { soon(q, e.Object) },
	}
}

func workloadOf(pod client.Object) []string {
	if name := pod.GetLabels()[api.LabelWorkload]; name != "" && pod.GetAnnotations()[api.AnnotationDemand] != "" {
		return []string{name}
	}
	return nil
}

// Reconcile brings one workload in line with its pods.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pods, err := Pods(ctx, r.Client, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	workload := &tfv1.TensorFusionWorkload{ObjectMeta: metav1.ObjectMeta{
		Namespace: request.Namespace, Name: request.Name, Labels: map[string]string{role.LabelManagedBy: role.ManagedBy},
	}}
	var stored tfv1.TensorFusionWorkload
	if err := r.Client.Get(ctx, request.NamespacedName, &stored); err == nil {
		workload = &stored
	} else if !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}

	if workload.Labels[role.LabelManagedBy] == role.ManagedBy {
		err = r.writeSpec(ctx, workload, pods)
	}
	var recheck time.Duration
	if err == nil && workload.UID != "" {
		recheck, err = r.writeStatus(ctx, workload, pods)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		err = nil // the change behind it brings us back
	}
	return reconcile.Result{RequeueAfter: recheck}, err
}

// Pods returns a workload's pods, newest first. They must not be changed.
func Pods(ctx context.Context, cache client.Reader, key client.ObjectKey) ([]*corev1.Pod, error) {
	var list corev1.PodList
	err := cache.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingFields{byWorkload: key.Name}, client.UnsafeDisableDeepCopy)
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	return pods, err
}

// writeSpec follows the newest pod that is no remote worker. The workload belongs to that pod's owner,
// so Kubernetes deletes it with the owner and not with the last pod.
func (r *Reconciler) writeSpec(ctx context.Context, workload *tfv1.TensorFusionWorkload, pods []*corev1.Pod) error {
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !role.IsWorker(pod) })
	if i < 0 || workload.DeletionTimestamp != nil {
		return nil
	}
	demand, err := deviceclasses.ParseDemand(pods[i].Annotations[api.AnnotationDemand])
	if err != nil {
		return reconcile.TerminalError(err)
	}
	owner, err := r.Owners.Of(ctx, pods[i])
	isOwner := func(o metav1.OwnerReference) bool { return o.UID == owner.UID }
	if err == nil && !slices.ContainsFunc(workload.OwnerReferences, isOwner) {
		// Given to an owner that has gone, it would be collected and created in a loop.
		owner, err = r.Owners.afresh(ctx, pods[i])
	}
	if err != nil {
		return err
	}
	scaling, err := policy.For(ctx, r.Client, pods[i], demand.Filter.Pool)
	if err != nil {
		return err
	}
	before := workload.DeepCopy()
	workload.Spec = specOf(pods[i], demand, scaling.Shown())
	// A Deployment and a Job may share a name. Then either keeps the workload.
	if !slices.ContainsFunc(workload.OwnerReferences, isOwner) {
		workload.OwnerReferences = append(workload.OwnerReferences, owner)
	}
	switch {
	case workload.UID == "":
		err = r.Client.Create(ctx, workload)
	case !equality.Semantic.DeepEqual(before, workload):
		err = r.Client.Update(ctx, workload)
	}
	if err != nil {
		return fmt.Errorf("write the workload: %w", err)
	}
	return nil
}

func (r *Reconciler) writeStatus(ctx context.Context, workload *tfv1.TensorFusionWorkload, pods []*corev1.Pod) (recheck time.Duration, _ error) {
	before := workload.Status
	workload.Status = statusOf(workload, pods)
	members, err := r.withFellows(ctx, slices.DeleteFunc(slices.Clone(pods), role.IsClient))
	if err != nil {
		return 0, err
	}
	if workload.Status.Gang, recheck = gangStatusOf(before.Gang, members, time.Now()); equality.Semantic.DeepEqual(before, workload.Status) {
		return recheck, nil
	}
	if err := r.Client.Status().Update(ctx, workload); err != nil {
		return 0, fmt.Errorf("write the workload's status: %w", err)
	}
	if workload.Status.Phase == tfv1.PhaseFailed && before.Phase != tfv1.PhaseFailed {
		r.Events.Eventf(workload, pods[0], corev1.EventTypeWarning, "PodFailed", "Observe", "The last pod, %s, failed", pods[0].Name)
	}
	return recheck, nil
}
