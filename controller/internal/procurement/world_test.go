package procurement

import (
	"fmt"
	"maps"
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
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/blueprint"
	"tensor-fusion.ai/dra/controller/internal/cloud/catalogue"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/orders/order"
	"tensor-fusion.ai/dra/controller/internal/poolsize"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/driver/models"
)

const poolName = "pool"

// onOffer are priced by their cards: $0.43 an L4, $1.40 an L40S, $1.89 an A100 and $2.99 an H100.
func onOffer() (machines []blueprint.Machine) {
	machine := func(name string, gpus int, gpu string, cpus, gibibytes int64) catalogue.Machine {
		return catalogue.Machine{Name: name, Arch: "amd64", MilliCPU: cpus * 1000, MemoryBytes: gibibytes << 30, GPUs: gpus, GPU: gpu, Places: []catalogue.Place{{}}}
	}
	offerings, err := catalogue.Offerings([]catalogue.Machine{
		machine("1xL4", 1, "NVIDIA L4", 4, 16), machine("4xL4", 4, "NVIDIA L4", 48, 192),
		machine("1xL40S", 1, "NVIDIA L40S", 4, 32), machine("4xL40S", 4, "NVIDIA L40S", 48, 384),
		machine("8xA100", 8, "NVIDIA A100-SXM4-80GB", 96, 1152), machine("8xH100", 8, "NVIDIA H100 80GB HBM3", 192, 2048),
	}, &tfv1.NodeProvisioner{}, models.Builtin().Lookup)
	if err != nil {
		panic(err)
	}
	for _, offering := range offerings {
		machines = append(machines, blueprint.Machine{Offering: offering})
	}
	return machines
}

// world plays the queue's rounds and the plans in turn. Its scheduler does as it
// is told, and its orders arrive when the test says so.
type world struct {
	rounds.Settings
	roster *roster.Roster
	queue  *rounds.Planner
	now    time.Time
	pods   map[string]*corev1.Pod

	machines    []blueprint.Machine
	bounds      poolsize.Bounds
	halt        Problem
	maxInFlight int
	orders      []Order
	bought      map[string]blueprint.Machine
	last        Plan
	// unwritten, unless nil, takes the misses in place of the pods.
	unwritten map[types.UID]Misses
}

func newWorld() *world {
	w := &world{
		Settings: rounds.Settings{
			Releases: 100_000, Volumes: func(*corev1.Pod) ([]*corev1.NodeSelector, bool) { return nil, false },
		},
		roster: roster.New(nil, asks.Tariff{}), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), pods: map[string]*corev1.Pod{},
		machines: onOffer(), maxInFlight: 15, bought: map[string]blueprint.Machine{},
	}
	w.queue = rounds.NewPlanner(w.roster)
	return w
}

// request is a pod in the making.
type request struct {
	*corev1.Pod
	*deviceclasses.Demand
}

func gibibytes(amount int64) deviceclasses.Amounts {
	return deviceclasses.Amounts{VRAMBytes: amount << 30}
}

// arrive adds so many pods, called <name>-<number>, as the webhook would leave them.
func (w *world) arrive(name string, count int, amounts deviceclasses.Amounts, changes ...func(request)) {
	for i := range count {
		name := fmt.Sprint(name, "-", i)
		w.now = w.now.Add(time.Microsecond)
		r := request{
			&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now), Annotations: map[string]string{}},
				Spec:       corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: api.PodClaimName, ResourceClaimName: &name}}},
			},
			&deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, Requests: amounts, Filter: deviceclasses.Filter{Pool: poolName}},
		}
		for _, change := range changes {
			change(r)
		}
		r.Annotations[api.AnnotationDemand], _ = r.Record()
		w.pods[name] = r.Pod
		w.edit(name, gate.Add)
	}
}

func inGang(name string, size int) func(request) {
	return func(r request) {
		r.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", UID: types.UID(name), Controller: new(true)}}
		r.Annotations[api.AnnotationGangGroupKey], r.Annotations[api.AnnotationGangRequiredMembers] = name, strconv.Itoa(size)
	}
}

func cpus(amount string) func(request) {
	return func(r request) {
		r.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}}}}
	}
}

func selecting(key, value string) func(request) {
	return func(r request) { r.Spec.NodeSelector = map[string]string{key: value} }
}

func (w *world) limitVRAM(amount string) {
	w.Quotas = map[string]*tfv1.GPUResourceQuota{"ns": {Spec: tfv1.GPUResourceQuotaSpec{
		Total: tfv1.TotalQuota{Requests: &tfv1.Resource{VRAM: new(resource.MustParse(amount))}},
	}}}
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
		w.roster.SetPod("ns", name, nil)
		w.roster.SetClaim("ns", name, nil)
		delete(w.pods, name)
	}
}

// round plays one, binds the pods that it releases, and returns its waits.
func (w *world) round() []rounds.Wait {
	plan := w.queue.Play(w.Settings, w.now)
	for _, release := range slices.Concat(plan.Releases...) {
		w.bind(release)
	}
	return plan.Waits
}

func (w *world) bind(release rounds.Release) {
	name, allocation := release.Pod.Name, &resourceapi.AllocationResult{}
	for _, gpu := range release.GPUs {
		result := resourceapi.DeviceRequestAllocationResult{Driver: api.DriverName, Pool: release.Node, Device: gpu.Name}
		if gpu.Isolation.Fractional() {
			result.ShareID, result.ConsumedCapacity = new(types.UID(name)), map[resourceapi.QualifiedName]resource.Quantity{
				api.CapacityVRAM: *release.Create.Requests.VRAM(), api.CapacityTFLOPS: *release.Create.Requests.TFLOPS(), api.CapacityClients: resource.MustParse("1"),
			}
		}
		allocation.Devices.Results = append(allocation.Devices.Results, result)
	}
	spec, _ := release.Create.ClaimSpec(deviceclasses.Cluster{}, nil)
	w.roster.SetClaim("ns", name, &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, Annotations: map[string]string{api.AnnotationAdmitted: "true"}},
		Spec:       spec, Status: resourceapi.ResourceClaimStatus{Allocation: allocation},
	})
	w.edit(name, gate.Lift, func(pod *corev1.Pod) {
		if pod.Spec.NodeName = release.Node; gangs.Spans(pod) {
			pod.Annotations[api.AnnotationGangDeadline] = release.Deadline.Format(time.RFC3339)
		}
	})
	pod := w.roster.Pod(release.Pod)
	w.roster.Written(pod, false)
	pod.Busy = false
}

// decide is all that the operator computes for one plan.
func (w *world) decide(waits []rounds.Wait) Plan {
	snapshot := w.queue.Snapshot(w.Settings, waits)
	pool := adoption.Parse([]tfv1.GPUPool{{ObjectMeta: metav1.ObjectMeta{Name: poolName}}})[0]
	return Decide(Input{
		Snapshot: snapshot, Orders: w.orders, Unwritten: w.unwritten, MaxInFlight: w.maxInFlight, Settling: time.Minute, Now: w.now,
		Pools: []Pool{{Name: poolName, Bounds: w.bounds, Halt: w.halt, Blueprints: blueprint.Site{}.Draw(pool, w.machines, snapshot.Roster.Fleet)}},
	})
}

// plan plays a round and carries out a plan. It returns the types that it has ordered, sorted.
func (w *world) plan() (types []string) {
	w.last = w.decide(w.round())
	for pod, misses := range w.last.Misses {
		if w.unwritten != nil {
			w.unwritten[pod.UID] = misses
			continue
		}
		w.edit(pod.Name, func(pod *corev1.Pod) { pod.Annotations[AnnotationMisses] = misses.String() })
	}
	stored := func(record Record) Record { return RecordIn(map[string]string{AnnotationRecord: record.String()}) }
	for i := range w.orders {
		if record, changed := w.last.Records[w.orders[i].Name]; changed {
			w.orders[i].Record = stored(record)
		}
	}
	w.Bookings = slices.Clone(w.last.Bookings)
	for _, purchase := range w.last.Purchases {
		name, b := fmt.Sprint("order-", len(w.bought)), purchase.Blueprint
		w.now, w.bought[name], types = w.now.Add(time.Microsecond), b.Machine, append(types, b.Name)
		w.orders = append(w.orders, Order{Name: name, Pool: poolName, Offering: b.Key(), Size: b.Size, State: order.InFlight, Created: w.now, Record: stored(purchase.Record)})
		for _, booking := range purchase.Bookings {
			booking.Order = name
			w.Bookings = append(w.Bookings, booking)
		}
	}
	for i := range w.Bookings {
		w.Bookings[i].Booker = Booker
	}
	slices.Sort(types)
	return types
}

// restart loses all that the operator has in memory. The queue then releases nobody until it has bookings.
func (w *world) restart() (types []string) {
	releases := w.Releases
	w.queue, w.Bookings, w.Releases = rounds.NewPlanner(w.roster), nil, 0
	defer func() { w.Releases = releases }()
	return w.plan()
}

// deliver brings the node of an order, which has the order's name.
func (w *world) deliver(i int, changes ...func(*corev1.Node)) {
	o := &w.orders[i]
	machine := w.bought[o.Name]
	o.State, o.Node, o.Since = order.Bound, o.Name, w.now
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: machine.Labels()},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceCPU: *resource.NewMilliQuantity(machine.MilliCPU-100, resource.DecimalSI),
		}},
	}
	node.Labels[api.LabelNodeClaim] = o.Name
	maps.Copy(node.Labels, machine.NodeLabels)
	for _, change := range changes {
		change(node)
	}
	offer := deviceclasses.Offer{Node: o.Name, Pool: poolName, Modes: deviceclasses.Cluster{}.Modes()}
	for index := range machine.GPUs {
		offer.Cards = append(offer.Cards, deviceclasses.Card{Model: machine.GPU.Model, MilliTFLOPS: machine.GPU.MilliTFLOPS, GPU: driver.GPU{
			UUID: fmt.Sprint(o.Name, "-", index), Index: index, VRAMBytes: machine.GPU.VRAMBytes, Vendor: machine.GPU.Vendor,
		}})
	}
	var published []*resourceapi.ResourceSlice
	all := offer.Slices()
	for _, slice := range all {
		published = append(published, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{
			Pool: resourceapi.ResourcePool{ResourceSliceCount: int64(len(all))}, SharedCounters: slice.CounterSets, Devices: slice.Devices,
		}})
	}
	w.roster.Fleet.SetNode(o.Name, node)
	w.roster.SetSlices(o.Name, published)
}

func (w *world) fail(i int, reason string) {
	w.orders[i].State, w.orders[i].Problem = order.Failed, order.Problem{Reason: reason, Message: "it failed"}
}

// settle delivers one order at a time, the oldest first, with a plan after each. It returns what those ordered.
func (w *world) settle() (types []string) {
	for i := 0; i < len(w.orders); i++ { //nolint:intrange // the plans add orders
		if w.orders[i].State == order.InFlight {
			w.deliver(i)
			types = append(types, w.plan()...)
		}
	}
	return types
}

func (w *world) waiting() (names []string) {
	for name, pod := range w.pods {
		if pod.Spec.NodeName == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) hourlyCost() (dollars float64) {
	for _, machine := range w.bought {
		dollars += machine.HourlyPrice
	}
	return dollars
}
