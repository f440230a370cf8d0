//go:build e2e

package soak_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// strike kills one component after another while the storm lasts, each once in a round. It waits
// for no recovery, so outages overlap. All is started again when it returns.
func (s *soak) strike(ctx, storm context.Context, r *rand.Rand) {
	type blow struct {
		victim string
		deal   func(down time.Duration) error
	}
	outage := func(kill, start func() error) func(time.Duration) error {
		return func(down time.Duration) error {
			err := kill()
			sleep(storm, down)
			return errors.Join(err, start())
		}
	}
	blows := []blow{
		{"the API server", outage(s.cluster.KillAPIServer, s.cluster.StartAPIServer)},
		{"the operator", func(time.Duration) error { return s.killPods(ctx, "operator", "") }},
	}
	for _, name := range gpuNodes {
		node := s.cluster.Node(name)
		blows = append(blows,
			blow{"the kubelet on " + name, outage(node.KillKubelet, node.StartKubelet)},
			blow{"the plugin on " + name, func(time.Duration) error { return s.killPods(ctx, "kubelet-plugin", name) }})
	}
	defer s.say("The storm is over")
	for {
		for _, i := range r.Perm(len(blows)) {
			if !sleep(storm, between(r, 10*time.Second, 30*time.Second)) {
				return
			}
			s.say("Killing %s", blows[i].victim)
			if err := blows[i].deal(between(r, 0, 10*time.Second)); err != nil {
				s.say("Missed %s: %v", blows[i].victim, err)
			} else {
				s.count("kills of " + blows[i].victim)
			}
		}
	}
}

// killPods sends SIGKILL to a component's containers. A pod that has restarted before is replaced
// as well, or the kubelet's back-off would come to keep the component down for most of the soak.
func (s *soak) killPods(ctx context.Context, component, node string) error {
	options := []client.ListOption{client.InNamespace(systemNamespace), client.MatchingLabels{"app.kubernetes.io/name": "tensor-fusion-" + component}}
	if node != "" {
		options = append(options, client.MatchingFields{"spec.nodeName": node})
	}
	var pods corev1.PodList
	if !s.await(ctx, "the API server", func(ctx context.Context) error { return s.objects.List(ctx, &pods, options...) }) || len(pods.Items) == 0 {
		return errors.New("no pod was found")
	}
	var errs []error
	for _, pod := range pods.Items {
		errs = append(errs, s.cluster.Node(pod.Spec.NodeName).KillContainer(systemNamespace, pod.Name, pod.Spec.Containers[0].Name))
		if len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].RestartCount > 0 {
			errs = append(errs, s.objects.Delete(ctx, &pod))
		}
	}
	return errors.Join(errs...)
}
