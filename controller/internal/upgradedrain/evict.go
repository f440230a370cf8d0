package upgradedrain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/conditions"
	"tensor-fusion.ai/dra/controller/internal/disruption"
	"tensor-fusion.ai/dra/controller/internal/tally"
)

// reminderInterval is how often pods that hold up an upgrade are reported again, since events expire.
const reminderInterval = 5 * time.Minute

// report is the last one of what holds up a node's upgrade.
type report struct {
	text string
	at   time.Time
}

// evictAll tries each pod once, and tells of those that stay.
func (r *Reconciler) evictAll(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) {
	now, reasons := time.Now(), map[*corev1.Pod]string{}
	var lines []string
	for _, pod := range pods {
		reason := r.Policy.spares(pod, now)
		if reason == "" {
			reason = r.evict(ctx, pod)
		}
		if reason != "" {
			reasons[pod], lines = reason, append(lines, disruption.Name(pod)+": "+reason)
		}
	}
	text, last := strings.Join(lines, "; "), r.reports[node.Name]
	if text == "" || text == last.text && now.Sub(last.at) < reminderInterval {
		return
	}
	r.reports[node.Name] = report{text, now}
	r.Events.Eventf(node, nil, corev1.EventTypeWarning, "DriverUpgradeBlocked", "Evict", "%s", conditions.Shorten("The upgrade of NVIDIA's driver waits for "+text))
	for pod, reason := range reasons {
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, "DriverUpgradeBlocked", "Evict", "%s",
			conditions.Shorten(fmt.Sprintf("The upgrade of NVIDIA's driver on Node %s waits for this pod to end: %s", node.Name, reason)))
	}
}

// evict returns why the pod stays, or "".
func (r *Reconciler) evict(ctx context.Context, pod *corev1.Pod) string {
	// Left to itself, the client would sit out a budget's "retry after" ten times.
	err := r.Core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
		}).Do(ctx).Error()
	if err == nil {
		const cause = "DriverUpgrade"
		tally.Evicted(cause)
		r.Events.Eventf(pod, nil, corev1.EventTypeWarning, cause, "Evict", "Evicted, since the GPU Operator upgrades NVIDIA's driver on Node %s", pod.Spec.NodeName)
		log.FromContext(ctx).Info("Evicted pod for a driver upgrade", "pod", disruption.Name(pod))
	}
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return ""
	}
	// Only the cause names the budget.
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		err = errors.New(cause.Message)
	}
	return "its eviction was refused: " + err.Error()
}
