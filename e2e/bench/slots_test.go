//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// stalled ends a series: each further slot multiplies the time.
const stalled = 3 * time.Second

// measureSlots times how long older schedulers take to reject a claim for slots on a
// node of eight GPUs, each of which has one slot too few for it.
func measureSlots(t *testing.T, measured figures) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("older schedulers come from conda-forge, through micromamba")
	}
	for _, release := range []string{"1.33.4", "1.34.3"} {
		t.Run(release, func(t *testing.T) {
			ctx, name := t.Context(), "slots.on"+strings.ReplaceAll(release[:4], ".", "")
			rig, err := fleetrig.Start(ctx, io.Discard, "--set", "controller.enabled=false")
			check(t, err)
			t.Cleanup(func() { check(t, rig.Stop()) })
			node := fleetrig.NewNode("node", slices.Repeat([]deviceclasses.Card{fleetrig.H100}, 8)...)
			node.Cluster, node.Slots = deviceclasses.Cluster{WholeGPUsOnly: "it is old"}, 16
			for i := range node.Cards {
				node.Cards[i].Slotting = node.Slotting(node.Cards[i], api.IsolationSoft)
			}
			check(t, rig.AddGPUNode(ctx, node))
			check(t, rig.StartOldScheduler(ctx, strings.TrimSpace(string(run(t, "tools/old-kubernetes.sh", release)))))

			reject(ctx, t, rig, matched(2)) // the scheduler has then started
			measured[name+"Pinned12Millis"] = millis(reject(ctx, t, rig, pinned(t, 12)))
			for count := 4; count <= 12; count++ {
				took := reject(ctx, t, rig, matched(count))
				if measured[fmt.Sprintf("%sMatched%dMillis", name, count)] = millis(took); took > stalled {
					break
				}
			}
		})
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// below stands for other claims' having the higher slots: the scheduler passes over either at once.
func below(bound int) resourceapi.DeviceSelector {
	return resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.attributes[%q].slot < %d", api.DriverName, bound)}}
}

func matched(count int) resourceapi.DeviceClaim {
	return resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{{Name: "gpu", Exactly: &resourceapi.ExactDeviceRequest{
			DeviceClassName: api.IsolationSoft.DeviceClass(), Count: int64(count), Selectors: []resourceapi.DeviceSelector{below(count - 1)},
		}}},
		Constraints: []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(api.DriverName + "/" + api.AttributeUUID))}},
	}
}

// pinned is the queue's claim for so many slots, of which the last is taken.
func pinned(t *testing.T, count int) resourceapi.DeviceClaim {
	gpu := deviceclasses.Listing{Isolation: api.IsolationSoft, Slots: 16, Size: fleetrig.H100.Amounts()}
	demand := deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, Requests: gpu.SizeOfSlots(count)}
	spec, err := demand.SteeredClaimSpec(deviceclasses.Cluster{}, nil, []deviceclasses.Listing{gpu})
	check(t, err)
	last := spec.Devices.Requests[count-1].Exactly
	last.Selectors = append(last.Selectors, below(15))
	return spec.Devices
}

// reject returns the time from creating a pod with the claim until the scheduler says that it does not fit.
func reject(ctx context.Context, t *testing.T, rig *fleetrig.Rig, devices resourceapi.DeviceClaim) time.Duration {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "slots-"}
	claim := &resourceapi.ResourceClaim{ObjectMeta: meta, Spec: resourceapi.ResourceClaimSpec{Devices: devices}}
	check(t, rig.Client.Create(ctx, claim))
	time.Sleep(time.Second) // for the scheduler's cache to have it
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: "main"}}, ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim.Name}},
	}}
	began := time.Now()
	check(t, rig.Client.Create(ctx, pod))
	check(t, wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := rig.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return len(pod.Status.Conditions) > 0, err
	}))
	took := time.Since(began)
	if why := pod.Status.Conditions[0].Message; !strings.Contains(why, "cannot allocate all claims") && !strings.Contains(why, "timed out") {
		t.Fatalf("the scheduler says: %s", why)
	}
	check(t, rig.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	return took
}
