package removal

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
)

const (
	operatorName = "tensor-fusion-operator"

	reasonUninstalled  = "GPUDriverUninstalled"
	messageUninstalled = "TensorFusion was uninstalled while the pod waited for a GPU, which only its operator could give. " +
		"Nothing has run. Create the pod again once it is installed."
)

// Dismiss takes our gates off every pod, once the operator is gone. A pod that cannot start without
// the operator is marked as failed, with the reason; none is deleted. It keeps trying until patience
// has run out, since the API server takes a moment to forget the policy that guards the gate.
func Dismiss(ctx context.Context, cluster kubernetes.Interface, namespace string, patience time.Duration) error {
	return persist(ctx, patience, func() error {
		// Whoever applies the chart's hooks as plain manifests runs this beside the operator.
		switch _, err := cluster.AppsV1().Deployments(namespace).Get(ctx, operatorName, metav1.GetOptions{}); {
		case err == nil:
			return fmt.Errorf("the waiting pods are left alone, since Deployment %s/%s is still installed", namespace, operatorName)
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("look for the operator: %w", err)
		}
		return dismissAll(ctx, cluster.CoreV1())
	})
}

// dismissAll goes on past a pod that cannot be changed.
func dismissAll(ctx context.Context, core coreclient.PodsGetter) (failure error) {
	for options := (metav1.ListOptions{Limit: pageSize, FieldSelector: "spec.nodeName="}); ; {
		page, err := core.Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list pods: %w", err)
		}
		for i := range page.Items {
			pod := &page.Items[i]
			if err := client.IgnoreNotFound(dismiss(ctx, core.Pods(pod.Namespace), pod)); err != nil {
				failure = fmt.Errorf("pod %s still waits for the operator: %w", klog.KObj(pod), err)
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return failure
		}
	}
}

// dismiss lifts the gates last, so that a pod which is half done is found again, and is never scheduled.
func dismiss(ctx context.Context, pods coreclient.PodInterface, pod *corev1.Pod) (err error) {
	if !slices.ContainsFunc(pod.Spec.SchedulingGates, isOurGate) {
		return nil
	}
	if needsOperator(pod) && pod.Status.Phase != corev1.PodFailed {
		markFailed(&pod.Status, metav1.Now())
		if pod, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if err := liftGates(ctx, pods, pod); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Lifted the gates of a waiting pod", "pod", klog.KObj(pod), "phase", pod.Status.Phase)
	return nil
}

// liftGates patches, since an update would drop the fields that a newer Kubernetes has.
func liftGates(ctx context.Context, pods coreclient.PodInterface, pod *corev1.Pod) error {
	lifted := pod.DeepCopy()
	lifted.Spec.SchedulingGates = slices.DeleteFunc(lifted.Spec.SchedulingGates, isOurGate)
	patch := client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{})
	data, err := patch.Data(lifted)
	if err == nil {
		_, err = pods.Patch(ctx, pod.Name, patch.Type(), data, metav1.PatchOptions{})
	}
	return err
}

func isOurGate(gate corev1.PodSchedulingGate) bool {
	return gate.Name == api.SchedulingGate || gate.Name == api.WorkerGate
}

// needsOperator reports whether the pod lacks what only the operator makes: a claim or a remote worker.
func needsOperator(pod *corev1.Pod) bool {
	return pod.Annotations[api.AnnotationDemand] != "" || slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: api.WorkerGate})
}

// markFailed sets DisruptionTarget too, by which a Job's podFailurePolicy can tell that the pod is not to blame.
func markFailed(status *corev1.PodStatus, now metav1.Time) {
	status.Phase, status.Reason, status.Message = corev1.PodFailed, reasonUninstalled, messageUninstalled
	for _, condition := range []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse},
		{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
	} {
		condition.Reason, condition.Message, condition.LastTransitionTime = reasonUninstalled, messageUninstalled, now
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
		status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
	}
}
