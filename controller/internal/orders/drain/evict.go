package drain

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/tally"
)

// Drainer cordons and evicts.
type Drainer struct {
	Client client.Client
	// Live reads past the cache, which may not show a pod that has just arrived.
	Live   client.Reader
	Policy policyclient.PolicyV1Interface
	Events events.EventRecorder
}

// Cordon keeps new pods off a node. It fails if the name is another Node's by now.
func (d *Drainer) Cordon(ctx context.Context, node *corev1.Node) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"unschedulable": true}}`, node.UID)
	if err := d.Client.Patch(ctx, node.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("cordon Node %s: %w", node.Name, err)
	}
	return nil
}

// Pods returns all that are bound to a node.
func (d *Drainer) Pods(ctx context.Context, node *corev1.Node) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := d.Live.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}); err != nil {
		return nil, fmt.Errorf("list the pods of Node %s: %w", node.Name, err)
	}
	return pods.Items, nil
}

// Evict tries each pod once, and returns the refusals.
func (d *Drainer) Evict(ctx context.Context, pods []*corev1.Pod) (refused error) {
	for _, pod := range pods {
		// Left to itself, the client would sit out a budget's "retry after" ten times.
		err := d.Policy.RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
			Body(&policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
			}).Do(ctx).Error()
		switch {
		case err == nil:
			const cause = "NodeReleased"
			tally.Evicted(cause)
			d.Events.Eventf(pod, nil, corev1.EventTypeWarning, cause, "Evict", "Evicted, since the machine of Node %s is being given back", pod.Spec.NodeName)
			log.FromContext(ctx).Info("Evicted pod", "pod", client.ObjectKeyFromObject(pod), "node", pod.Spec.NodeName)
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			refused = errors.Join(refused, fmt.Errorf("evict pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return refused
}
