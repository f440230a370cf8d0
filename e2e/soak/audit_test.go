//go:build e2e

package soak_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

const pluginDir = "/var/lib/kubelet/plugins/" + api.DriverName

// audit looks for overbooking twice a second. It lists, since an informer that has lost
// its API server passes through states that never were.
func (s *soak) audit(ctx context.Context) {
	for sleep(ctx, 500*time.Millisecond) {
		s.auditClaims(ctx)
		s.auditContainers(ctx)
		for _, node := range gpuNodes {
			s.auditCheckpoint(node)
		}
	}
}

func (s *soak) auditClaims(ctx context.Context) {
	var claims resourceapi.ResourceClaimList
	if s.objects.List(ctx, &claims) != nil {
		return
	}
	var bookings []booking
	for _, claim := range claims.Items {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			bookings = append(bookings, booking{claim.Name, result.Device, deviceclasses.Amounts{
				VRAMBytes: new(result.ConsumedCapacity[api.CapacityVRAM]).Value(), MilliTFLOPS: new(result.ConsumedCapacity[api.CapacityTFLOPS]).MilliValue(),
			}})
		}
	}
	s.judge("allocations", bookings)
}

// auditCheckpoint judges the claims that a node has prepared. Only those that two readings share were there together.
func (s *soak) auditCheckpoint(node string) {
	first := s.checkpoint(node)
	var bookings []booking
	for file, claim := range s.checkpoint(node) {
		if earlier, found := first[file]; !found || earlier.Waiting || claim.Waiting || !earlier.PreparedAt.Equal(claim.PreparedAt) {
			continue
		}
		for _, grant := range claim.Grants {
			bookings = append(bookings, booking{claim.Name, grant.Device, grant.Requests})
		}
	}
	s.judge("prepared claims", bookings)
}

func (s *soak) judge(what string, bookings []booking) {
	s.count("audits of " + what)
	for _, node := range gpuNodes {
		for _, gpu := range s.cluster.Node(node).GPUs() {
			if err := overbooked(gpu, bookings); err != nil {
				s.fault("the %s on %s overbook %s: %v", what, node, gpu.UUID, err)
			}
		}
	}
}

type preparedClaim struct {
	Name       string
	PreparedAt time.Time
	Waiting    bool
	Grants     []deviceclasses.Grant
}

func (s *soak) checkpoint(node string) map[string]preparedClaim {
	claims := map[string]preparedClaim{}
	files, _ := filepath.Glob(s.cluster.Node(node).Path(pluginDir + "/claims/[0-9a-f]*.json")) // The pattern is sound.
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			continue // It has been unprepared.
		}
		var record struct{ Claim preparedClaim }
		if err := json.Unmarshal(data, &record); err != nil || len(record.Claim.Grants) == 0 {
			s.fault("%s has the broken checkpoint %s: %q", node, filepath.Base(file), data)
		}
		claims[file] = record.Claim
	}
	return claims
}

// auditContainers has the cards judge: each container holds what it was promised until it is deleted, so none may end.
func (s *soak) auditContainers(ctx context.Context) {
	var pods corev1.PodList
	if s.objects.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{labelWorkload}) != nil {
		return
	}
	s.count("audits of containers")
	for _, pod := range pods.Items {
		for _, status := range pod.Status.ContainerStatuses {
			for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
				if complaint := complain(&pod, end); complaint != "" {
					s.fault("pod %s on %s %s: %s", pod.Name, pod.Spec.NodeName, complaint, strings.TrimSpace(end.Message))
				}
			}
		}
	}
}

func complain(pod *corev1.Pod, end *corev1.ContainerStateTerminated) string {
	switch {
	case end == nil:
		return ""
	case end.Reason == "StartError" && strings.Contains(end.Message, context.Canceled.Error()):
		return "" // The kubelet was killed while it started the container.
	// Not by gpu-probe's exit code, 2: a container that is stopped just as it starts can end with that too.
	case strings.Contains(end.Message, "CUDA_ERROR_OUT_OF_MEMORY"):
		return "did not get the memory that it was promised"
	case end.ExitCode == exitUnlimited:
		return "got more memory than its limit"
	case pod.DeletionTimestamp == nil:
		return fmt.Sprintf("ended unasked, with %s and code %d", end.Reason, end.ExitCode)
	default:
		return ""
	}
}
