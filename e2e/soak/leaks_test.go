//go:build e2e

package soak_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// leaks returns all that is left of the workloads, which have been deleted.
func (s *soak) leaks(ctx context.Context) error {
	errs := []error{s.leakedObjects(ctx), s.leakedReservations(ctx)}
	for _, node := range gpuNodes {
		errs = append(errs, s.leakedFiles(node), s.leakedProcesses(node), s.changedCards(node))
	}
	return errors.Join(errs...)
}

// leakedObjects covers workers and gated pods too: no pod may be left.
func (s *soak) leakedObjects(ctx context.Context) error {
	var errs []error
	for _, list := range []client.ObjectList{
		&corev1.PodList{}, &corev1.SecretList{}, &resourceapi.ResourceClaimList{}, &resourceapi.ResourceClaimTemplateList{},
		&tfv1.TensorFusionConnectionList{}, &tfv1.TensorFusionWorkloadList{},
	} {
		errs = append(errs, s.objects.List(ctx, list, client.InNamespace(namespace)))
		errs = append(errs, meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			errs = append(errs, fmt.Errorf("%T %s, deleted at %v, with finalizers %v", object, object.GetName(), object.GetDeletionTimestamp(), object.GetFinalizers()))
			return nil
		}))
	}
	return errors.Join(errs...)
}

func (s *soak) leakedReservations(ctx context.Context) error {
	var errs []error
	for _, node := range gpuNodes {
		for _, card := range s.cluster.Node(node).GPUs() {
			var gpu tfv1.GPU
			err := s.objects.Get(ctx, client.ObjectKey{Name: strings.ToLower(card.UUID)}, &gpu)
			if err == nil && !equality.Semantic.DeepEqual(gpu.Status.Available, gpu.Status.Capacity) {
				err = fmt.Errorf("GPU %s has %v of %v available", gpu.Name, gpu.Status.Available, gpu.Status.Capacity)
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *soak) leakedFiles(node string) error {
	var errs []error
	for _, dir := range []string{
		"/run/cdi", "/run/tensor-fusion/shares", "/run/tensor-fusion/partitions", "/run/tensor-fusion/mps/shares", "/run/tensor-fusion/mps/daemons",
		pluginDir + "/claims", pluginDir + "/partitions", pluginDir + "/mps",
	} {
		entries, err := os.ReadDir(s.cluster.Node(node).Path(dir))
		if !errors.Is(err, os.ErrNotExist) {
			errs = append(errs, err)
		}
		for _, entry := range entries {
			errs = append(errs, fmt.Errorf("file %s:%s/%s", node, dir, entry.Name()))
		}
	}
	return errors.Join(errs...)
}

func (s *soak) leakedProcesses(node string) error {
	files, err := filepath.Glob(s.cluster.Node(node).Path("/proc/[0-9]*/cmdline"))
	errs := []error{err}
	for _, file := range files {
		command, _ := os.ReadFile(file) // It may have ended.
		program, _, _ := strings.Cut(string(command), "\x00")
		if name := filepath.Base(program); strings.HasPrefix(name, "nvidia-cuda-mps") || name == "gpu-probe" || name == "tensor-fusion-worker" {
			errs = append(errs, fmt.Errorf("process %s on %s", name, node))
		}
	}
	return errors.Join(errs...)
}

// changedCards finds compute modes, MIG modes and partitions.
func (s *soak) changedCards(name string) error {
	var errs []error
	node := s.cluster.Node(name)
	for _, gpu := range node.GPUs() {
		state, err := node.Cards().State(gpu.UUID)
		if state.ComputeMode != standin.DefaultMode || state.MIG || state.PendingMIG || len(state.Partitions) > 0 {
			err = fmt.Errorf("%s on %s is %+v", gpu.UUID, name, state)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
