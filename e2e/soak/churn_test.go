//go:build e2e

package soak_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
)

// churn runs one workload after another while the storm lasts. Some are deleted before they have started.
// The last must run: the other lanes end theirs once they have, so it comes to fit.
func (s *soak) churn(ctx, storm context.Context, lane int, r *rand.Rand) {
	for turn := 0; ctx.Err() == nil; turn++ {
		kind := kinds[r.IntN(len(kinds))]
		if turn == 0 {
			kind = kinds[lane%len(kinds)]
		}
		w := &workload{name: fmt.Sprintf("%s-%d-%d", strings.ReplaceAll(kind.name, " ", "-"), lane, turn), kind: kind.name}
		kind.build(w, r)
		wait, life, force := 90*time.Second, between(r, 0, 10*time.Second), r.IntN(3) == 0
		if r.IntN(3) == 0 {
			wait = between(r, 0, 4*time.Second)
		}

		if !s.submit(ctx, w) {
			return
		}
		ran := s.runsWithin(storm, w, wait)
		if ran {
			sleep(storm, life)
		}
		last := storm.Err() != nil
		if last {
			if ran = s.await(ctx, w.name+" to run", s.holds(w)); !ran {
				return // It stays, for the logs.
			}
		}
		if ran {
			s.count("workloads that ran: " + w.kind)
		}
		if !s.withdraw(ctx, w, force) || last {
			return
		}
	}
}

func (s *soak) submit(ctx context.Context, w *workload) bool {
	s.count("workloads")
	for _, object := range w.objects {
		create := func(ctx context.Context) error {
			return client.IgnoreAlreadyExists(s.objects.Create(ctx, object.DeepCopyObject().(client.Object)))
		}
		if !s.await(ctx, object.GetName()+" to be created", create) {
			return false
		}
	}
	return true
}

func (s *soak) withdraw(ctx context.Context, w *workload, force bool) bool {
	if force {
		s.count("workloads deleted by force")
	}
	return s.await(ctx, w.name+" to be deleted", func(ctx context.Context) error {
		var errs []error
		if force {
			errs = append(errs, s.objects.DeleteAllOf(ctx, &corev1.Pod{},
				client.InNamespace(namespace), client.MatchingLabels{labelWorkload: w.name}, client.GracePeriodSeconds(0)))
		}
		for _, object := range slices.Backward(w.objects) {
			errs = append(errs, client.IgnoreNotFound(s.objects.Delete(ctx, object)))
		}
		return errors.Join(errs...)
	})
}

func (s *soak) runsWithin(ctx context.Context, w *workload, wait time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for sleep(ctx, time.Second) {
		if s.holds(w)(ctx) == nil {
			return true
		}
	}
	return false
}

// holds returns a check that each of the workload's pods runs and has got its memory.
func (s *soak) holds(w *workload) func(context.Context) error {
	return func(ctx context.Context) error {
		var pods corev1.PodList
		if err := s.objects.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{labelWorkload: w.name}); err != nil {
			return err
		}
		live := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed })
		if len(live) != w.pods {
			return fmt.Errorf("it has %d pods of %d", len(live), w.pods)
		}
		for _, pod := range live {
			if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].State.Running == nil {
				return s.whyNotRunning(ctx, &pod)
			}
			output, err := s.clientset.CoreV1().Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "main"}).DoRaw(ctx)
			if err != nil || !bytes.Contains(output, []byte("allocatedBytes")) {
				return errors.Join(fmt.Errorf("pod %s has no memory yet: %q", pod.Name, output), err)
			}
		}
		return nil
	}
}

// whyNotRunning returns what the queue, the scheduler or the kubelet last said of a pod.
func (s *soak) whyNotRunning(ctx context.Context, pod *corev1.Pod) error {
	var said string
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			said = condition.Message
		}
	}
	var events corev1.EventList
	if pod.Spec.NodeName != "" && s.objects.List(ctx, &events, client.InNamespace(namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}) == nil && len(events.Items) > 0 {
		said = events.Items[len(events.Items)-1].Message
	}
	return fmt.Errorf("pod %s is %s, with node %q and gates %v: %s", pod.Name, pod.Status.Phase, pod.Spec.NodeName, pod.Spec.SchedulingGates, said)
}

// fillCards has a pod take all of each card, which shows that none keeps a mode, a booking or memory from the churn.
func (s *soak) fillCards(ctx context.Context) {
	w := &workload{name: "whole"}
	for _, node := range gpuNodes {
		for index, gpu := range s.cluster.Node(node).GPUs() {
			pod := annotated(holding(int(gpu.TotalMiB-gpu.ReservedMiB-gpu.ContextMiB)>>10),
				api.AnnotationIsolation, string(api.IsolationShared), api.AnnotationGPUIndices, fmt.Sprint(index))
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
			w.addPod(pod)
		}
	}
	if s.submit(ctx, w) && s.await(ctx, "a pod to fill each card", s.holds(w)) && s.withdraw(ctx, w, false) {
		s.await(ctx, "nothing to be left", s.leaks)
	}
}
