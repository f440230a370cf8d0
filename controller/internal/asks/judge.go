package asks

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	// selectorsKept bounds the memory that tenants' selectors can take.
	selectorsKept = 64
	// allocatorPatience bounds the search on one node, which can take minutes.
	allocatorPatience = 250 * time.Millisecond
)

// features are those of the allocator that the scheduler runs by default.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true, ConsumableCapacity: true,
}

// Judge reads claims as the scheduler does, with its selector compiler and its allocator.
type Judge struct {
	fleet    *fleet.Fleet
	classes  deviceclasses.Classes
	compiled *cel.Cache
	// selected remembers what sets of selectors said of the devices of one layout.
	selected map[string]map[*fleet.Device]bool
	layout   int
	// hasNVIDIA says whether that layout has a card of NVIDIA's.
	hasNVIDIA func() bool
}

// NewJudge returns a judge of claims on the fleet's devices.
func NewJudge(f *fleet.Fleet, classes deviceclasses.Classes) *Judge {
	j := &Judge{fleet: f, classes: classes}
	j.forget()
	return j
}

// forget drops what was learnt of an earlier layout.
func (j *Judge) forget() {
	j.layout, j.selected = j.fleet.Layout(), map[string]map[*fleet.Device]bool{}
	j.hasNVIDIA = sync.OnceValue(func() bool { return j.fleet.HasVendor(vendors.NVIDIA) })
}

// Classes returns the cluster's DeviceClasses.
func (j *Judge) Classes() deviceclasses.Classes { return j.classes }

// List implements structured.DeviceClassLister.
func (j *Judge) List() ([]*resourceapi.DeviceClass, error) { return j.classes, nil }

// Get implements structured.DeviceClassLister.
func (j *Judge) Get(name string) (*resourceapi.DeviceClass, error) {
	if i := slices.IndexFunc(j.classes, func(class *resourceapi.DeviceClass) bool { return class.Name == name }); i >= 0 {
		return j.classes[i], nil
	}
	return nil, fmt.Errorf("there is no DeviceClass %s", name)
}

func (j *Judge) compiler() *cel.Cache {
	if j.compiled == nil {
		j.compiled = cel.NewCache(selectorsKept, cel.Features{EnableConsumableCapacity: true})
	}
	return j.compiled
}

// selects lets a device pass on which a selector fails to run. Allocate then
// reports the error. Selectors that ask for no kind of card get NVIDIA's, if the
// fleet has any: the image is most likely for CUDA.
func (j *Judge) selects(selectors []resourceapi.DeviceSelector) func(*fleet.Device) bool {
	var expressions []string
	for _, selector := range selectors {
		if selector.CEL != nil {
			expressions = append(expressions, selector.CEL.Expression)
		}
	}
	key := strings.Join(expressions, "\x00")
	anyCard := !vendors.ChosenBy(key)
	return func(device *fleet.Device) bool {
		if j.layout != j.fleet.Layout() || len(j.selected) > selectorsKept {
			j.forget()
		}
		if anyCard && device.Vendor != vendors.NVIDIA && j.hasNVIDIA() {
			return false
		}
		if j.selected[key] == nil {
			j.selected[key] = map[*fleet.Device]bool{}
		}
		selected, known := j.selected[key][device]
		if !known {
			selected = !slices.ContainsFunc(expressions, func(expression string) bool { return j.rejects(expression, device.Published) })
			j.selected[key][device] = selected
		}
		return selected
	}
}

func (j *Judge) rejects(expression string, device *resourceapi.Device) bool {
	program := j.compiler().GetOrCompile(expression)
	if program.Error != nil {
		return false
	}
	matches, _, err := program.DeviceMatches(context.Background(), cel.Device{
		Driver: api.DriverName, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity,
	})
	return err == nil && !matches
}

// Allocate returns the shares that the scheduler would give each ask on a node,
// or nil if they do not fit. The error says that it could not tell.
func (j *Judge) Allocate(node *fleet.Node, asks []*Ask) ([][]fleet.Share, error) {
	claims := make([]*resourceapi.ResourceClaim, len(asks))
	for i, ask := range asks {
		claims[i] = &resourceapi.ResourceClaim{Spec: resourceapi.ResourceClaimSpec{Devices: ask.Devices}}
		if ask.Demand != nil {
			var err error
			if claims[i].Spec, err = ask.Demand.ClaimSpec(deviceclasses.Cluster{}, listings(node)); err != nil {
				return nil, err
			}
		}
	}
	if node.HasForms() {
		return j.allocateForms(node, asks, claims)
	}
	return j.allocate(node, claims, node.Slices)
}

func (j *Judge) allocate(node *fleet.Node, claims []*resourceapi.ResourceClaim, published []*resourceapi.ResourceSlice) ([][]fleet.Share, error) {
	ctx, cancel := context.WithTimeout(context.Background(), allocatorPatience)
	defer cancel()
	allocator, err := structured.NewAllocator(ctx, features, allocatedState(node), j, published, j.compiler())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(ctx, node.Object, claims)
	if err != nil || len(results) == 0 {
		return nil, err
	}
	shares := make([][]fleet.Share, len(results))
	for i := range results {
		shares[i] = HoldOf(&results[i]).Shares
	}
	return shares, nil
}

func listings(node *fleet.Node) (all []deviceclasses.Listing) {
	for _, gpu := range node.GPUs {
		for _, device := range gpu.Devices {
			all = append(all, device.Listing)
		}
	}
	return all
}

func allocatedState(node *fleet.Node) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for i, held := range node.Shares() {
		id := structured.MakeDeviceID(api.DriverName, node.Name, held.Device.Name)
		if held.Device.Slots > 0 {
			for _, number := range node.GPUs[held.GPU].TakenSlots(held.Device).Numbers() {
				state.AllocatedDevices.Insert(structured.MakeDeviceID(api.DriverName, node.Name, fmt.Sprint(held.Device.Name, "-", number)))
			}
			continue
		}
		if !held.Device.Isolation.Fractional() {
			state.AllocatedDevices.Insert(id)
			continue
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, new(types.UID(strconv.Itoa(i)))))
		state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, map[resourceapi.QualifiedName]resource.Quantity{
			api.CapacityTFLOPS:  *held.Share.TFLOPS(),
			api.CapacityVRAM:    *held.Share.VRAM(),
			api.CapacityClients: *resource.NewQuantity(held.Share.Clients, resource.DecimalSI),
		}))
	}
	return state
}

// HoldOf returns what an allocation holds. Its Node is empty if it has none of our devices.
func HoldOf(allocation *resourceapi.AllocationResult) (hold fleet.Hold) {
	for _, result := range deviceclasses.JoinSlots(allocation.Devices.Results) {
		if result.Driver != api.DriverName {
			continue
		}
		if hold.Node = result.Pool; !ptr.Deref(result.AdminAccess, false) {
			hold.Shares = append(hold.Shares, shareOf(result))
		}
	}
	return hold
}

func shareOf(result resourceapi.DeviceRequestAllocationResult) fleet.Share {
	consumed := result.ConsumedCapacity
	clients := consumed[api.CapacityClients]
	return fleet.Share{
		Device: result.Device, Amounts: totals.Amounts(new(consumed[api.CapacityTFLOPS]), new(consumed[api.CapacityVRAM])),
		Clients: clients.Value(), Slots: deviceclasses.SlotsOf(result),
	}
}
