package view

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

var everything = Scope{Nodes: true, Pools: true, Pods: Namespaces{All: true}, Quotas: Namespaces{All: true}}

// offer is a node with cards of 800 TFLOPS and 80Gi.
func offer(node string, cards int) deviceclasses.Offer {
	o := deviceclasses.Offer{Node: node, Pool: "pool", Modes: api.Isolations()}
	for i := range cards {
		o.Cards = append(o.Cards, deviceclasses.Card{Model: "H100", MilliTFLOPS: 800_000, GPU: driver.GPU{
			UUID: fmt.Sprint(node, "-", i), Index: i, Vendor: "NVIDIA", VRAMBytes: 80 << 30, DriverVersion: "580.95.05",
		}})
	}
	return o
}

type world struct{ Objects }

func newWorld(offers ...deviceclasses.Offer) *world {
	w := &world{Objects{Sites: map[string]Site{}, Pools: []tfv1.GPUPool{{
		ObjectMeta: metav1.ObjectMeta{Name: "pool"},
		Spec:       tfv1.GPUPoolSpec{QoSConfig: &tfv1.QoSConfig{Pricing: []tfv1.QoSPricing{{QoS: api.QoSMedium}}}},
	}}}}
	for _, o := range offers {
		var site Site
		for _, slice := range o.Slices() {
			site.Slices = append(site.Slices, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{SharedCounters: slice.CounterSets, Devices: slice.Devices}})
		}
		w.Sites[o.Node] = site
	}
	return w
}

// hold gives a new pod a claim, as the cache has it.
func (w *world) hold(namespace, pod, node string, results ...resourceapi.DeviceRequestAllocationResult) *resourceapi.ResourceClaim {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: pod, UID: types.UID(pod)}
	w.Pods = append(w.Pods, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: node, ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu"}}}})
	for i := range results {
		results[i].Driver, results[i].Pool, results[i].Request = api.DriverName, node, "gpu"
	}
	claim := &resourceapi.ResourceClaim{ObjectMeta: meta, Status: resourceapi.ResourceClaimStatus{
		ReservedFor: []resourceapi.ResourceClaimConsumerReference{{Name: pod, UID: meta.UID}},
		Allocation: &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{
			Results: deviceclasses.JoinSlots(results),
			Config: []resourceapi.DeviceAllocationConfiguration{{Source: resourceapi.AllocationConfigSourceClaim, DeviceConfiguration: resourceapi.DeviceConfiguration{
				Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: api.DriverName, Parameters: kruntime.RawExtension{
					Raw: []byte(`{"apiVersion": "gpu.tensor-fusion.ai/v1alpha1", "kind": "GPUConfig", "qos": "medium"}`),
				}},
			}}},
		}},
	}}
	site := w.Sites[node]
	site.Claims = append(site.Claims, claim)
	w.Sites[node] = site
	return claim
}

func soft(card string, gibibytes int64) resourceapi.DeviceRequestAllocationResult {
	return resourceapi.DeviceRequestAllocationResult{Device: card + "-soft", ShareID: new(types.UID("share")), ConsumedCapacity: map[resourceapi.QualifiedName]resource.Quantity{
		api.CapacityTFLOPS: resource.MustParse("100"), api.CapacityVRAM: *resource.NewQuantity(gibibytes<<30, resource.BinarySI),
	}}
}

func (w *world) take() *Snapshot { return Take(w.Objects, time.Now()) }

func TestSlotsAreOneCardAndReserveWhatTheyRoundUpTo(t *testing.T) {
	g := NewWithT(t)
	o := offer("a", 3)
	o.Cluster, o.Slots = deviceclasses.Cluster{WholeGPUsOnly: "it is old"}, 8
	o.Cards[0].Slotting = deviceclasses.Slotting{Mode: api.IsolationSoft, Slots: 8}
	o.Cards[2].Closed = true
	w := newWorld(o)
	devices := w.Sites["a"].Slices[0].Spec.Devices
	claim := w.hold("team", "small", "a", resourceapi.DeviceRequestAllocationResult{Device: devices[0].Name}, resourceapi.DeviceRequestAllocationResult{Device: devices[1].Name})
	claim.Status.Allocation.Devices.Config[0].Opaque.Parameters.Raw = []byte(
		`{"apiVersion": "gpu.tensor-fusion.ai/v1alpha1", "kind": "GPUConfig", "requests": {"tflops": "10", "vram": "12Gi"}}`)

	s := w.take()
	quarter := summary.Amounts{TFLOPS: 200, VRAMBytes: 20 << 30}
	g.Expect(s.Holders(everything, Query{}).Items).To(ConsistOf(And(HaveField("Form", "2 of 8 slots"), HaveField("Mode", api.IsolationSoft), HaveField("Reserved", quarter))))
	g.Expect(s.Overview(everything, Query{}).Fleet).To(And(
		HaveField("GPUs", 3), HaveField("Idle", 2), HaveField("Reserved", quarter), HaveField("Size", summary.Amounts{TFLOPS: 2400, VRAMBytes: 240 << 30})))
}

func TestAPodStaysListedWhenItsNodeStopsPublishing(t *testing.T) {
	g := NewWithT(t)
	w := newWorld()
	w.hold("team", "orphan", "gone", soft("gone-0", 4))
	s := w.take()
	g.Expect(s.Holders(everything, Query{}).Items).To(ConsistOf(And(HaveField("Pods", ConsistOf("orphan")), HaveField("Index", missing))))
	g.Expect(s.Map(everything, Query{}).Glance).To(ConsistOf(Glance{Name: "gone", Troubled: true}))
	g.Expect(s.Overview(everything, Query{}).Fleet.GPUs).To(BeZero())
}

func TestAdminAccessHoldsNothing(t *testing.T) {
	w := newWorld(offer("a", 1))
	w.hold("team", "monitor", "a", resourceapi.DeviceRequestAllocationResult{Device: "a-0-shared", AdminAccess: new(true)})
	NewWithT(t).Expect(w.take().Overview(everything, Query{}).Fleet).To(And(HaveField("Idle", 1), HaveField("HourlyCost", 0.0)))
}

func TestOthersNamesChangeNothingThatAViewerSees(t *testing.T) {
	g := NewWithT(t)
	own := Namespaces{Some: sets.New("mine")}
	seen := func(scope Scope, first, second string) string {
		w := newWorld(offer("a", 1))
		w.hold(first, first, "a", soft("a-0", 4))
		w.hold("mine", "own", "a", soft("a-0", 8))
		w.hold(second, second, "a", soft("a-0", 16))
		s := w.take()
		var all []any
		for _, q := range []Query{{}, {Text: "alpha"}, {Namespace: "alpha"}} {
			all = append(all, s.Overview(scope, q), s.Map(scope, q), s.Holders(scope, q), s.Cost(scope, q))
		}
		text, err := json.Marshal(all)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.Holders(everything, Query{}).Items).To(HaveEach(HaveField("Namespace", Not(BeEmpty()))), "the snapshot is shared")
		return string(text)
	}
	for _, scope := range []Scope{{Pods: own}, {Pods: own, Nodes: true, Pools: true}} {
		g.Expect(seen(scope, "alpha", "zeta")).To(And(Equal(seen(scope, "omega", "beta")), ContainSubstring(`"own"`)))
	}
}

func TestHugeFiguresStillEncode(t *testing.T) {
	g := NewWithT(t)
	w := newWorld(offer("a", 1))
	w.hold("team", "pod", "a", soft("a-0", 4))
	w.Pools[0].Spec.QoSConfig.Pricing[0].Requests.PerFP16TFLOPSPerHour = "1e308"
	w.Quotas = []tfv1.GPUResourceQuota{{Spec: tfv1.GPUResourceQuotaSpec{Total: tfv1.TotalQuota{Requests: &tfv1.Resource{TFLOPS: new(resource.MustParse("1e400"))}}}}}
	s := w.take()
	g.Expect(json.Marshal([]any{s.Quotas(everything, Query{}), s.Cost(everything, Query{}), s.Summary(time.Minute)})).Error().NotTo(HaveOccurred())
}

func TestPagesBeyondTheEndsAreTheNearest(t *testing.T) {
	g := NewWithT(t)
	g.Expect(pageOf([]int{1, 2, 3}, 1<<62, 2)).To(Equal(Page[int]{Items: []int{3}, Page: 1, Pages: 2, Total: 3}))
	g.Expect(pageOf([]int(nil), -1, 2)).To(Equal(Page[int]{Items: []int{}, Pages: 1}))
}

// large has 4,000 GPUs on 1,000 nodes, with three pods on each GPU, in 100 namespaces.
func large() *world {
	var offers []deviceclasses.Offer
	for i := range 1000 {
		offers = append(offers, offer(fmt.Sprint("node-", i), 4))
	}
	w := newWorld(offers...)
	for i := range 12_000 {
		o := offers[i%1000]
		w.hold(fmt.Sprint("team-", i%100), fmt.Sprint("pod-", i), o.Node, soft(o.Cards[i/1000%4].UUID, 16))
	}
	return w
}

func BenchmarkSnapshotOf4000GPUs(b *testing.B) {
	w := large()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before := heap()
	var s *Snapshot
	for b.Loop() {
		s = w.take()
	}
	b.ReportMetric(heap()-before, "MiB-kept")
	NewWithT(b).Expect(s.Overview(everything, Query{}).Fleet).To(And(HaveField("GPUs", 4000), HaveField("Reserved.TFLOPS", 1_200_000.0)))
	runtime.KeepAlive(w)
}

func BenchmarkAnswersAt4000GPUs(b *testing.B) {
	s, tenant := large().take(), Scope{Nodes: true, Pods: Namespaces{Some: sets.New("team-7")}}
	for name, answer := range map[string]func() any{
		"overview":     func() any { return s.Overview(everything, Query{}) },
		"map":          func() any { return s.Map(everything, Query{}) },
		"map-search":   func() any { return s.Map(everything, Query{Text: "pod-11999"}) },
		"map-a-tenant": func() any { return s.Map(tenant, Query{}) },
		"pods":         func() any { return s.Holders(everything, Query{}) },
		"cost":         func() any { return s.Cost(everything, Query{}) },
	} {
		b.Run(name, func(b *testing.B) {
			var text []byte
			for b.Loop() {
				text, _ = json.Marshal(answer())
			}
			b.ReportMetric(float64(len(text))/1024, "KiB")
		})
	}
}
