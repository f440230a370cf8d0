package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/gpuids"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/controller/internal/tally"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

// Release hands a batch of pods to the scheduler. It makes all of their claims
// before it lifts any gate, since a gate cannot be put back.
func (w *Writer) Release(ctx context.Context, batch []rounds.Release) (receipt Receipt, err error) {
	for _, release := range batch {
		if err := w.checkPort(ctx, release.Pod); err != nil {
			return receipt, err
		}
	}
	for _, release := range batch {
		if err := w.prepareClaims(ctx, &receipt, release); err != nil {
			return receipt, err
		}
	}
	for _, release := range batch {
		if gate.Holds(release.Pod) {
			err = errors.Join(err, w.lift(ctx, &receipt, release))
		}
	}
	return receipt, err
}

// checkPort has a pod created again that was given the same host port as
// another. Pods that are admitted at the same moment cannot see each other.
func (w *Writer) checkPort(ctx context.Context, pod *corev1.Pod) error {
	switch rival, err := w.Ports.Rival(ctx, pod); {
	case err != nil || rival == nil || !gate.Holds(pod):
		return err
	case metav1.GetControllerOfNoCopy(pod) == nil:
		w.warn(pod, "HostPortTaken", "Release", "Another pod has the same host port; create this one again for a port of its own")
		return nil
	}
	const reason = "another pod has its host port"
	return errors.Join(errors.New(reason), w.Recreate(ctx, pod, reason))
}

// Recreate deletes a gated pod, for its controller to create again.
func (w *Writer) Recreate(ctx context.Context, pod *corev1.Pod, reason string) error {
	err := w.Client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
	if err == nil {
		w.warn(pod, "Recreating", "Release", "Deleted for its controller to create again: "+reason)
	}
	return client.IgnoreNotFound(err)
}

func (w *Writer) lift(ctx context.Context, receipt *Receipt, release rounds.Release) error {
	pod := release.Pod
	if release.Node != "" || pod.Status.NominatedNodeName != "" {
		var err error
		if pod, err = w.setStatus(ctx, pod, "", release.Node, "Released to the scheduler"); err != nil {
			return client.IgnoreNotFound(fmt.Errorf("nominate a node: %w", err))
		}
		receipt.Pods = pod.ResourceVersion
	}
	var options []client.MergeFromOption
	if release.NeedsGPU && !gate.ToleratesGPUNodes(pod) {
		options = append(options, client.MergeFromWithOptimisticLock{}) // the patch replaces the whole list
	}
	if err := w.patch(ctx, receipt, pod, func(pod *corev1.Pod) { markReleased(pod, release) }, options...); err != nil {
		return fmt.Errorf("lift the gate: %w", err)
	}
	tally.Released(release.Pod.CreationTimestamp.Time)
	if warnings := pod.Annotations[api.AnnotationWarnings]; warnings != "" {
		w.warn(pod, "AdmissionWarning", "Release", warnings)
	}
	log.FromContext(ctx).V(2).Info("Released pod", "pod", client.ObjectKeyFromObject(pod), "node", release.Node)
	return nil
}

func markReleased(pod *corev1.Pod, release rounds.Release) {
	gate.Lift(pod)
	if release.NeedsGPU {
		gate.TolerateGPUNodes(pod)
	}
	if _, translated := podclaims.Generated(pod); translated && pod.Labels[api.LabelWorkload] == "" {
		// It has no controller, and at admission it had no name either.
		metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelWorkload, workloads.Name(pod.Name))
	}
	if !release.Deadline.IsZero() {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationGangDeadline, release.Deadline.UTC().Format(time.RFC3339))
	}
	// The scheduler nearly always agrees, which saves a write.
	if release.Node != "" && len(release.GPUs) > 0 {
		maps.Copy(pod.Annotations, gpuids.Expected(pod, release.Node, *release.Create, release.GPUs))
	}
}
