package rounds

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/deviceclasses"
)

// slottedWorld has our DeviceClasses, and one node with a card in each of the modes.
func slottedWorld(modes ...api.Isolation) *world {
	w := newWorld(1, len(modes))
	w.publishForms("n0", modes...)
	var classes deviceclasses.Classes
	for _, mode := range api.Isolations() {
		classes = append(classes, &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: mode.DeviceClass()}, Spec: resourceapi.DeviceClassSpec{
			Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf(`device.attributes[%q].isolation == %q`, api.DriverName, mode)}}},
		}})
	}
	w.roster.SetClasses(classes)
	return w
}

// arriveWith adds a pod that has a claim of its own.
func (w *world) arriveWith(t *testing.T, name, devices string, changes ...func(*corev1.Pod)) {
	t.Helper()
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
	if err := yaml.UnmarshalStrict([]byte(devices), &claim.Spec.Devices); err != nil {
		t.Fatal(err)
	}
	w.roster.SetClaim("ns", name, claim)
	w.arrive(name, 0, append(changes, func(pod *corev1.Pod) {
		delete(pod.Annotations, api.AnnotationDemand)
		pod.Spec.ResourceClaims[0].Name = "own"
	})...)
}

func oneOf(mode api.Isolation) string {
	return "{requests: [{name: gpu, exactly: {deviceClassName: " + mode.DeviceClass() + ", allocationMode: ExactCount, count: 1}}]}"
}

func TestAClaimOfOnesOwnIsChargedItsSlotsBeforeItHasThem(t *testing.T) {
	for request, slots := range map[string]int{
		"allocationMode: All": 8,
		// Up to 1.36.2, and with one feature gate off, a cluster keeps these and gives a whole slot.
		"allocationMode: ExactCount, count: 1, capacity: {requests: {vram: 1Gi}}": 1,
	} {
		for quota, releases := range map[int]int{10*slots - 1: 0, 10 * slots: 1} {
			w := slottedWorld(api.IsolationSoft)
			w.limitVRAM(fmt.Sprint(quota, "Gi"))
			w.arriveWith(t, "p", "{requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, "+request+"}}]}")
			if plan := w.Play(w.Settings, w.now); len(plan.Releases) != releases {
				t.Errorf("%s, within %dGi: %d releases", request, quota, len(plan.Releases))
			}
		}
	}
}

func TestSlotsOfAWithdrawnCardAreChargedWhatWasAskedFor(t *testing.T) {
	w := slottedWorld(api.IsolationSoft)
	l4 := deviceclasses.Listing{Isolation: api.IsolationSoft, Slots: 8, Size: deviceclasses.Amounts{MilliTFLOPS: 121_000, VRAMBytes: 22 << 30}}
	spec, err := share(4).SteeredClaimSpec(oldCluster, nil, []deviceclasses.Listing{l4})
	if err != nil {
		t.Fatal(err)
	}
	allocation := resourceapi.DeviceAllocationResult{Config: []resourceapi.DeviceAllocationConfiguration{{DeviceConfiguration: spec.Devices.Config[0].DeviceConfiguration}}}
	for _, device := range []string{"faulty-soft-slots-8-0", "faulty-soft-slots-8-1"} {
		allocation.Results = append(allocation.Results, resourceapi.DeviceRequestAllocationResult{Request: "gpu", Driver: api.DriverName, Pool: "n0", Device: device})
	}
	w.roster.SetClaim("ns", "p", &resourceapi.ResourceClaim{Spec: spec, Status: resourceapi.ResourceClaimStatus{Allocation: &resourceapi.AllocationResult{Devices: allocation}}})
	if got := w.roster.Usage("ns").Total.Requests; got != share(4).Requests {
		t.Errorf("charged %s and %s TFLOPS", got.VRAM(), got.TFLOPS())
	}
}

func TestRejectedPodsDoNotAskForTheSameCardInTwoForms(t *testing.T) {
	w := slottedWorld(api.IsolationSoft, api.IsolationSoft)
	for name, mode := range map[string]api.Isolation{"a": api.IsolationSoft, "b": api.IsolationShared} {
		w.arriveWith(t, name, oneOf(mode))
		w.edit(name, gate.Lift, rejected)
	}
	for range 3 { // until their promises have lapsed
		w.round()
		w.now = w.now.Add(time.Minute)
	}
	if got := askedForms(w.Play(w.Settings, w.now)); len(got) != 1 {
		t.Errorf("asked for %v", got)
	}
}

func TestAReleasedPodGetsBackTheFormsOfItsPinnedSlots(t *testing.T) {
	w := slottedWorld(slices.Repeat([]api.Isolation{api.IsolationShared}, 8)...)
	demand, node := share(75), w.roster.Fleet.Node("n0")
	demand.Count = 4
	var gpus []deviceclasses.Listing
	for _, gpu := range node.GPUs[4:] {
		gpus = append(gpus, gpu.Devices[1].Listing)
	}
	spec, err := demand.SteeredClaimSpec(oldCluster, nil, gpus)
	if err != nil {
		t.Fatal(err)
	}
	devices, _ := yaml.Marshal(spec.Devices)
	w.arriveWith(t, "p", string(devices))
	w.edit("p", gate.Lift, rejected)
	var got []string
	for try := 0; try < 10 && got == nil; try++ { // on a busy machine, the allocator may still run out of time
		got = askedForms(w.Play(w.Settings, w.now))
	}
	if want := []string{"n0-4 soft", "n0-5 soft", "n0-6 soft", "n0-7 soft"}; !slices.Equal(got, want) {
		t.Errorf("asked for %v", got)
	}
}
