package upgradedrain

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
)

func TestAWithdrawnDeviceGoesByItsName(t *testing.T) {
	claim := func(pod types.UID, driver, device string, admin bool) *resourceapi.ResourceClaim {
		return &resourceapi.ResourceClaim{Status: resourceapi.ResourceClaimStatus{
			ReservedFor: []resourceapi.ResourceClaimConsumerReference{{UID: pod}},
			Allocation: &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
				Results: []resourceapi.DeviceRequestAllocationResult{{Driver: driver, Device: device, AdminAccess: &admin}},
			}},
		}}
	}
	const nvidia = "gpu-5f3c2a10-91be-4c07-8d21-0a6b7c9e1f42-shared"
	NewWithT(t).Expect(sets.List(holders([]*resourceapi.ResourceClaim{
		claim("user", api.DriverName, nvidia, false),
		claim("monitor", api.DriverName, nvidia, true),
		claim("slots", api.DriverName, "gpu-5f3c2a10-91be-4c07-8d21-0a6b7c9e1f42-soft-slots-8", false),
		claim("ascend", api.DriverName, "npu-0-shared", false),
		claim("hashed", api.DriverName, "gpu-5f3c2a1091be4c07-shared", false),
		claim("foreign", "gpu.nvidia.com", nvidia, false),
	}, nil))).To(Equal([]types.UID{"monitor", "slots", "user"}))
}

func TestOnlyALatecomerThatCannotStartMayWait(t *testing.T) {
	began, holding := time.Now(), sets.New[types.UID]()
	pod := func(name string, created time.Duration, phase corev1.PodPhase, conditions ...corev1.PodCondition) corev1.Pod {
		holding.Insert(types.UID(name))
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(began.Add(created))},
			Status:     corev1.PodStatus{Phase: phase, Conditions: conditions},
		}
	}
	pods := []corev1.Pod{
		pod("early", -time.Second, corev1.PodPending),
		pod("finished", -time.Second, corev1.PodSucceeded),
		pod("refused", time.Second, corev1.PodPending),
		pod("pulling", time.Second, corev1.PodPending, corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue}),
		pod("running", time.Second, corev1.PodRunning),
	}
	NewWithT(t).Expect(inTheWay(pods, holding, began)).To(HaveExactElements(HaveField("Name", "early"), HaveField("Name", "pulling"), HaveField("Name", "running")))
}

func TestEvictionsCanBeTurnedOff(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Policy{EvictPods: true, Force: true}.spares(&corev1.Pod{}, time.Now())).To(BeEmpty())
	g.Expect(Policy{Force: true, DeleteEmptyDir: true}.spares(&corev1.Pod{}, time.Now())).To(ContainSubstring("driverUpgrade.evictPods"))
}
