package dispatch

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/controller/internal/tally"
)

// evictionPatience cuts short the client's own retries, which can take minutes.
const evictionPatience = 15 * time.Second

// Evict returns how many of the pods, from the first, are evicted. It tries all
// in a dry run first, so that none goes for nothing because another may not.
// With an error, culprit is the pod that was refused.
func (w *Writer) Evict(ctx context.Context, eviction rounds.Eviction) (evicted int, culprit *corev1.Pod, err error) {
	if len(eviction.Pods) > 1 {
		for _, pod := range eviction.Pods {
			if err := w.evict(ctx, pod, metav1.DryRunAll); err != nil {
				return 0, pod, err
			}
		}
	}
	for i, pod := range eviction.Pods {
		if err := w.evict(ctx, pod); err != nil {
			return i, pod, err
		}
		tally.Evicted(eviction.Reason)
		w.warn(pod, eviction.Reason, "Evict", eviction.Message)
		log.FromContext(ctx).Info("Evicted pod", "pod", client.ObjectKeyFromObject(pod), "why", eviction.Message)
	}
	return len(eviction.Pods), nil, nil
}

func (w *Writer) evict(ctx context.Context, pod *corev1.Pod, dryRun ...string) error {
	ctx, cancel := context.WithTimeout(ctx, evictionPatience)
	defer cancel()
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	err := w.Client.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: name}, &policyv1.Eviction{
		ObjectMeta: name, DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("evict pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
