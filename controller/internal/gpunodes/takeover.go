package gpunodes

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/controller/internal/takeover"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

// byHandover indexes GPU objects, and the pods that may be TensorFusion's, by their node.
const byHandover = "handover-node"

func handoverNode(object client.Object) []string {
	switch object := object.(type) {
	case *corev1.Pod:
		if takeover.MayHold(object) {
			return []string{object.Spec.NodeName}
		}
	case *tfv1.GPU:
		if node := object.Status.NodeSelector[corev1.LabelHostname]; node != "" {
			return []string{node}
		}
	}
	return nil
}

func (r *Reconciler) observe(ctx context.Context, node *corev1.Node, gpuNode *tfv1.GPUNode) (takeover.Node, error) {
	var pods corev1.PodList
	var gpus tfv1.GPUList
	here := client.MatchingFields{byHandover: node.Name}
	if err := errors.Join(r.Client.List(ctx, &pods, here, client.UnsafeDisableDeepCopy), r.Client.List(ctx, &gpus, here, client.UnsafeDisableDeepCopy)); err != nil {
		return takeover.Node{}, fmt.Errorf("list TensorFusion's pods and GPUs: %w", err)
	}
	return takeover.Node{
		Object: node, GPUNode: gpuNode, GPUs: gpus.Items, Pods: pods.Items, Now: time.Now(),
		InUse: len(r.Cache.DevicesOn(node.Name)) > 0 || len(r.Cache.ClaimsOn(node.Name)) > 0,
	}, nil
}

// share takes a step with a GPUNode that a live TensorFusion creates and deletes.
func (r *Reconciler) share(ctx context.Context, n takeover.Node, ours *tfv1.GPUNode, choice adoption.Choice) (reconcile.Result, error) {
	var pool *tfv1.GPUPool
	if choice.Pool != nil {
		pool = choice.Pool.GPUPool
	}
	step := n.Share()
	if err := r.writeOwners(ctx, step.Reopened); err != nil {
		return watches.Retry(err)
	}
	if wanted := n.Describe(step, ours, pool); !equality.Semantic.DeepEqual(wanted, n.GPUNode) {
		if err := r.Client.Update(ctx, wanted); err != nil {
			return watches.Retry(fmt.Errorf("write the GPUNode: %w", err))
		}
		log.FromContext(ctx).Info("Wrote the node's handover", "stage", step.Record.Stage, "holders", len(step.Record.Holders))
	}
	if err := r.writeOwners(ctx, step.Closed); err != nil {
		return watches.Retry(err)
	}
	return reconcile.Result{RequeueAfter: step.Recheck}, nil
}

func (r *Reconciler) writeOwners(ctx context.Context, gpus []*tfv1.GPU) error {
	for _, gpu := range gpus {
		if err := r.Client.Status().Update(ctx, gpu); err != nil {
			return fmt.Errorf("write who uses GPU %s: %w", gpu.Name, err)
		}
	}
	return nil
}
