package rounds

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

var oldCluster = deviceclasses.Cluster{WholeGPUsOnly: "it is old"}

// publishForms gives a node a card in each of the modes, as on a cluster that has slots.
func (w *world) publishForms(node string, modes ...api.Isolation) {
	offer := deviceclasses.Offer{Node: node, Cluster: oldCluster, Modes: oldCluster.Modes(), Slots: 8}
	for index, mode := range modes {
		card := deviceclasses.Card{Model: "H100", MilliTFLOPS: 1_000_000, GPU: driver.GPU{UUID: fmt.Sprint(node, "-", index), Index: index, VRAMBytes: 80 << 30}}
		card.Slotting = offer.Slotting(card, mode)
		offer.Cards = append(offer.Cards, card)
	}
	w.roster.SetSlices(node, []*resourceapi.ResourceSlice{{Spec: resourceapi.ResourceSliceSpec{
		Driver: api.DriverName, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: offer.Slices()[0].Devices,
	}}})
}

// askedForms lists the forms that cards do not have yet.
func askedForms(plan Plan) (asked []string) {
	for card, form := range plan.Forms {
		if !form.Has {
			asked = append(asked, card.UUID+" "+string(form.Mode))
		}
	}
	slices.Sort(asked)
	return asked
}

func wholeGPU(pod *corev1.Pod) {
	pod.Annotations[api.AnnotationDemand], _ = deviceclasses.Demand{Isolation: api.IsolationShared, Count: 1}.Record()
}

func TestAPodWaitsForItsCardsFormAndKeepsTheCard(t *testing.T) {
	w := newWorld(1, 1)
	w.publishForms("n0", api.IsolationShared)
	w.arrive("fraction", 15)
	w.arrive("whole", 0, wholeGPU)
	plan := w.Play(w.Settings, w.now)
	if released, _ := w.carryOut(plan); released != nil || !slices.Equal(askedForms(plan), []string{"n0-0 soft"}) {
		t.Fatalf("released %v, and asked for %v", released, askedForms(plan))
	}
	if why := w.why["fraction"]; why != "Waiting for n0 to offer GPU 0 as 8 soft slots" {
		t.Error(why)
	}
	w.publishForms("n0", api.IsolationSoft)
	if plan = w.Play(w.Settings, w.now); len(plan.Releases) != 1 || plan.Releases[0][0].Pod.Name != "fraction" || askedForms(plan) != nil {
		t.Fatalf("got %+v", plan)
	}
}

func TestOfIdleCardsOneThatHasTheFormComesFirst(t *testing.T) {
	w := newWorld(1, 2)
	w.publishForms("n0", api.IsolationShared, api.IsolationSoft)
	w.arrive("fraction", 15)
	w.arrive("whole", 0, wholeGPU)
	if plan := w.Play(w.Settings, w.now); len(plan.Releases) != 2 || askedForms(plan) != nil {
		t.Fatalf("got %+v", plan)
	}
}

func TestFractionsTakeWholeSlotsAndPinnedOnesNeverTheSame(t *testing.T) {
	w := newWorld(1, 2)
	w.publishForms("n0", api.IsolationSoft, api.IsolationSoft)
	for _, name := range []string{"a", "b", "c"} {
		w.arrive(name, 0, func(pod *corev1.Pod) {
			demand := share(21)
			demand.Count = 2
			pod.Annotations[api.AnnotationDemand], _ = demand.Record()
		})
	}
	plan := w.Play(w.Settings, w.now)
	var got []string
	for _, release := range slices.Concat(plan.Releases...) {
		got = append(got, fmt.Sprint(release.Pod.Name, release.GPUs[0].Picked.Numbers(), release.GPUs[1].Picked.Numbers()))
	}
	if diff := cmp.Diff([]string{"a[5 6 7] [5 6 7]", "b[2 3 4] [2 3 4]"}, got); diff != "" {
		t.Error(diff)
	}
	if want := "The pod needs 21Gi on each of 2 H100; the most free is 20Gi on n0"; len(plan.Waits) != 1 || plan.Waits[0].Message != want {
		t.Errorf("got %+v", plan.Waits)
	}
}

func TestARejectedPodWithAffinityHasCardsOpenedOnOtherNodes(t *testing.T) {
	w := newWorld(3, 1)
	w.publishForms("n0", api.IsolationShared)
	w.publishForms("n1", api.IsolationSoft)
	w.publishForms("n2", api.IsolationSoft)
	w.roster.SetClasses(deviceclasses.Classes{{ObjectMeta: metav1.ObjectMeta{Name: api.IsolationShared.DeviceClass()}, Spec: resourceapi.DeviceClassSpec{
		Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: `device.attributes["gpu.tensor-fusion.ai"].isolation == "shared"`}}},
	}}})
	w.arrive("apart", 0, wholeGPU, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{}}}}
	})
	w.round("apart")
	w.edit("apart", rejected)
	w.round()
	w.now = w.now.Add(time.Minute)
	w.arrive("fraction", 15)
	// The fraction has a sure place on n1, which therefore stays as it is.
	if got := askedForms(w.Play(w.Settings, w.now)); !slices.Equal(got, []string{"n2-0 shared"}) {
		t.Errorf("asked for %v", got)
	}
}
