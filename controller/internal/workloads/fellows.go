package workloads

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// gangOf returns the ID of a pod's gang, if that is one across owners.
func gangOf(object client.Object) []string {
	if pod, isPod := object.(*corev1.Pod); isPod && gangs.Spans(pod) && gangs.ID(pod) != "" {
		return []string{gangs.ID(pod)}
	}
	return nil
}

// members returns the pods of a gang across owners. They must not be changed.
func (r *Reconciler) members(ctx context.Context, id string) ([]*corev1.Pod, error) {
	var list corev1.PodList
	err := r.Client.List(ctx, &list, client.MatchingFields{byGang: id}, client.UnsafeDisableDeepCopy)
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, err
}

// withFellows replaces a workload's pods with the members of the newest one's gang, if that is one across owners.
func (r *Reconciler) withFellows(ctx context.Context, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	if len(pods) == 0 || gangOf(pods[0]) == nil {
		return pods, nil
	}
	return r.members(ctx, gangs.ID(pods[0]))
}

// reconcileGang reconciles each workload that shows the gang which the request names.
func (r *Reconciler) reconcileGang(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	members, errs := r.members(ctx, request.Name)
	names := sets.New[string]()
	for _, pod := range members {
		names.Insert(workloadOf(pod)...)
	}
	for name := range names {
		request.Name = name
		_, err := r.Reconcile(ctx, request) // what time alone changes, each workload follows by itself
		errs = errors.Join(errs, err)
	}
	return reconcile.Result{}, errs
}
