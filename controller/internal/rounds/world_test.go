package rounds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

// world plays rounds on its own clock, over cards of 80Gi. Its scheduler does as it is told.
type world struct {
	*Planner
	Settings
	now  time.Time
	pods map[string]*corev1.Pod
	// why is what the last round said of each pod that waits.
	why map[string]string
}

func newWorld(nodes, gpusEach int) *world {
	w := &world{
		Planner: NewPlanner(roster.New(nil, asks.Tariff{})),
		Settings: Settings{
			Modes: map[string]tfv1.PlacementMode{"": tfv1.PlacementCompactFirst}, Releases: 1000, PreemptClusterWide: true,
			Volumes: func(pod *corev1.Pod) ([]*corev1.NodeSelector, bool) { return nil, len(pod.Spec.Volumes) > 0 },
		},
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), pods: map[string]*corev1.Pod{},
	}
	for i := range nodes {
		offer := deviceclasses.Offer{Node: fmt.Sprint("n", i), Modes: deviceclasses.Cluster{}.Modes()}
		for index := range gpusEach {
			offer.Cards = append(offer.Cards, deviceclasses.Card{Model: "H100", MilliTFLOPS: 1_000_000, GPU: driver.GPU{
				UUID: fmt.Sprint(offer.Node, "-", index), Index: index, VRAMBytes: 80 << 30,
			}})
		}
		var published []*resourceapi.ResourceSlice
		all := offer.Slices()
		for _, slice := range all {
			published = append(published, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{
				Pool: resourceapi.ResourcePool{ResourceSliceCount: int64(len(all))}, SharedCounters: slice.CounterSets, Devices: slice.Devices,
			}})
		}
		w.roster.Fleet.SetNode(offer.Node, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: offer.Node},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}},
		})
		w.roster.SetSlices(offer.Node, published)
	}
	return w
}

func share(gibibytes int64) deviceclasses.Demand {
	return deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, Requests: deviceclasses.Amounts{VRAMBytes: gibibytes << 30}}
}

// arrive adds a pod as the webhook would leave it.
func (w *world) arrive(name string, gibibytes int64, changes ...func(*corev1.Pod)) {
	record, _ := share(gibibytes).Record()
	w.now = w.now.Add(time.Microsecond)
	w.pods[name] = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now), Annotations: map[string]string{api.AnnotationDemand: record},
		},
		Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: api.PodClaimName, ResourceClaimName: &name}}},
	}
	w.edit(name, append(changes, gate.Add)...)
}

func priority(value int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &value }
}

func inGang(name string, size int) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", UID: types.UID(name), Controller: new(true)}}
		pod.Annotations[api.AnnotationGangGroupKey], pod.Annotations[api.AnnotationGangRequiredMembers] = name, strconv.Itoa(size)
	}
}

func (w *world) limitVRAM(amount string) {
	w.Quotas = map[string]*tfv1.GPUResourceQuota{"ns": {Spec: tfv1.GPUResourceQuotaSpec{
		Total: tfv1.TotalQuota{Requests: &tfv1.Resource{VRAM: new(resource.MustParse(amount))}},
	}}}
}

func elsewhere(pod *corev1.Pod) { pod.Namespace = "other" }

// rejected does as the scheduler does, which leaves the nomination of a pod that may not preempt.
func rejected(pod *corev1.Pod) {
	if pod.Spec.PreemptionPolicy == nil {
		pod.Status.NominatedNodeName = ""
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
}

func (w *world) edit(name string, changes ...func(*corev1.Pod)) {
	pod := w.pods[name].DeepCopy()
	for _, change := range changes {
		change(pod)
	}
	w.pods[name] = pod
	w.roster.SetPod(pod.Namespace, name, pod)
}

func (w *world) end(names ...string) {
	for _, name := range names {
		w.roster.SetPod(w.pods[name].Namespace, name, nil)
		w.roster.SetClaim(w.pods[name].Namespace, name, nil)
		delete(w.pods, name)
	}
}

// round plays a round and makes its writes. Released pods are then bound, except the unbindable.
func (w *world) round(unbindable ...string) (released, evicted []string) {
	return w.carryOut(w.Play(w.Settings, w.now), unbindable...)
}

func (w *world) carryOut(plan Plan, unbindable ...string) (released, evicted []string) {
	w.why = map[string]string{}
	for _, wait := range plan.Waits {
		w.why[wait.Pod.Name] = wait.Message
	}
	for _, release := range slices.Concat(plan.Releases...) {
		released = append(released, release.Pod.Name)
		w.release(release, !slices.Contains(unbindable, release.Pod.Name))
	}
	for _, pod := range plan.Formed {
		w.edit(pod.Name, func(pod *corev1.Pod) { delete(pod.Annotations, api.AnnotationGangDeadline) })
		w.roster.Pod(pod).Busy = false
	}
	for _, eviction := range plan.Evictions {
		for _, pod := range eviction.Pods {
			evicted = append(evicted, pod.Name)
			w.edit(pod.Name, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.now)) })
		}
	}
	slices.Sort(released)
	slices.Sort(evicted)
	return released, evicted
}

func (w *world) release(release Release, bind bool) {
	name := release.Pod.Name
	if release.Create != nil {
		w.createClaim(release, bind)
	}
	w.edit(name, gate.Lift, func(pod *corev1.Pod) {
		if !release.Deadline.IsZero() {
			pod.Annotations[api.AnnotationGangDeadline] = release.Deadline.Format(time.RFC3339)
		}
		pod.Status.NominatedNodeName = release.Node
		if bind {
			pod.Spec.NodeName = cmp.Or(release.Node, "without-gpus")
		}
	})
	pod := w.roster.Pod(release.Pod)
	w.roster.Written(pod, false)
	pod.Busy = false
}

func (w *world) createClaim(release Release, bind bool) {
	name := release.Pod.Name
	spec, _ := release.Create.ClaimSpec(deviceclasses.Cluster{}, nil)
	claim := &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: release.Pod.Namespace, Name: name, Annotations: map[string]string{api.AnnotationAdmitted: "true"}}, Spec: spec}
	if bind {
		claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{{
			Driver: api.DriverName, Pool: release.Node, Device: release.GPUs[0].Name, ShareID: new(types.UID(name)),
			ConsumedCapacity: map[resourceapi.QualifiedName]resource.Quantity{api.CapacityVRAM: *release.Create.Requests.VRAM()},
		}}}}
	}
	w.roster.SetClaim(claim.Namespace, name, claim)
}
