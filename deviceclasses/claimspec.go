package deviceclasses

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/api/v1alpha1"
)

// mostLoosePartitions is how many partitions a steered claim may leave the scheduler
// to place. Where one too few fit, it tries every placement of the others: with
// eight, that holds up all pods for ten seconds.
const mostLoosePartitions = 3

// ErrNoCardSeen reports a percent request that no published card can give a size to.
var ErrNoCardSeen = errors.New("a percentage needs a card to be a percentage of, and no published GPU matches the pod's pool, vendor, model and indices")

var errNoSlotsSeen = errors.New("a fraction is a number of slots on this cluster, and no published GPU that matches the pod has enough")

// RequestName returns the name, in the demand's claim, of one of its Groups.
func (d Demand) RequestName(group int) string {
	if len(d.Groups) == 0 {
		return "gpu"
	}
	return "gpu-" + strconv.Itoa(group)
}

// ClaimSpec returns the claim that meets the demand. published are the
// cluster's devices, which only a percent request, a partition or slots need.
//
// GPUs that go to the same containers are one request with a count: the
// scheduler rejects a node for that in milliseconds, and for a request each in
// seconds.
func (d Demand) ClaimSpec(cluster Cluster, published []Listing) (resourceapi.ResourceClaimSpec, error) {
	return d.SteeredClaimSpec(cluster, published, nil)
}

// SteeredClaimSpec is ClaimSpec with a preference for some GPUs of a node, which
// are dealt to the Groups in order. The claim can still have any others that
// meet the demand, on any node. A partition then needs no published devices, and
// without them keeps to the preferred template, or for many to their placements.
// Slots keep to the preferred GPUs' size, and without published devices to their indices.
func (d Demand) SteeredClaimSpec(cluster Cluster, published, preferred []Listing) (resourceapi.ResourceClaimSpec, error) {
	slotted := preferred
	if len(preferred) == 0 {
		slotted = d.anySlots(published)
	}
	switch {
	case int64(len(slotted)) == d.Count && slotted[0].Slots > 0:
		return d.finish(d.slotClaim(d.groups(), slotted, len(published) > 0), slotted)
	case d.Isolation.Fractional() && cluster.WholeGPUsOnly != "" && len(preferred) == 0:
		return resourceapi.ResourceClaimSpec{}, errNoSlotsSeen
	}
	choices := []choice{{requests: d.Requests}}
	partitioned := d.Isolation == api.IsolationPartitioned
	if partitioned {
		if choices = d.templateChoices(slices.Concat(preferred, published)); len(choices) == 0 {
			return resourceapi.ResourceClaimSpec{}, ErrNoTemplateSeen
		}
	} else if d.Proportional() {
		if choices = d.percentChoices(published); len(choices) == 0 {
			return resourceapi.ResourceClaimSpec{}, ErrNoCardSeen
		}
	}
	groups := d.groups()

	// Only a node that has seen the cluster's upgrade publishes a device to share.
	if d.Isolation.Fractional() {
		cluster = Cluster{}
	}
	var claim resourceapi.DeviceClaim
	// An older cluster may drop a request's alternatives.
	steered := cluster.WholeGPUsOnly == "" && int64(len(preferred)) == d.Count && len(choices) < resourceapi.FirstAvailableDeviceRequestMaxSize
	var dealt int64
	for i, count := range groups {
		options := d.options(count, choices, cluster)
		if steered {
			options = steer(options, choices, preferred[dealt:dealt+count])
			if partitioned && d.Count > mostLoosePartitions && len(published) == 0 {
				options = options[:1]
			}
		}
		claim.Requests = append(claim.Requests, request(d.RequestName(i), options))
		dealt += count
	}
	if len(groups) > 1 && d.Isolation != api.IsolationShared || partitioned && d.Count > 1 {
		claim.Constraints = []resourceapi.DeviceConstraint{{DistinctAttribute: new(sameGPU)}}
	}
	return d.finish(claim, preferred)
}

func (d Demand) groups() []int64 {
	if len(d.Groups) == 0 {
		return []int64{d.Count}
	}
	return d.Groups
}

// finish adds the topology and the GPUConfig to a claim's requests.
func (d Demand) finish(claim resourceapi.DeviceClaim, preferred []Listing) (resourceapi.ResourceClaimSpec, error) {
	if d.Topology != nil && d.Count > 1 {
		d.Topology.constrain(&claim, preferred)
	}
	config := v1alpha1.GPUConfig{QoS: d.QoS}
	if len(preferred) > 0 && preferred[0].Slots > 0 {
		requests := d.RequestsOn(preferred[0])
		config.Requests = v1alpha1.Requests{TFLOPS: requests.TFLOPS(), VRAM: requests.VRAM()}
	}
	var err error
	claim.Config, err = d.withLimits(config)
	return resourceapi.ResourceClaimSpec{Devices: claim}, err
}

// choice is what to book on some models, or on any if none are named.
type choice struct {
	models   []string
	template string
	requests Amounts
	// devices counts those published of these models.
	devices int
}

// percentChoices books the percentage of each model that the demand could get.
// A request has room for eight choices, which go to the commonest cards.
func (d Demand) percentChoices(published []Listing) []choice {
	bySize := map[Amounts]choice{}
	for _, device := range published {
		if !d.Accepts(device) {
			continue
		}
		requests := d.requestsOf(device.Size)
		c := bySize[requests]
		c.requests = requests
		c.devices++
		if i, found := slices.BinarySearch(c.models, device.Model); !found {
			c.models = slices.Insert(c.models, i, device.Model)
		}
		bySize[requests] = c
	}
	choices := slices.SortedFunc(maps.Values(bySize), func(a, b choice) int {
		return cmp.Or(cmp.Compare(b.devices, a.devices), slices.Compare(a.models, b.models),
			cmp.Compare(b.requests.MilliTFLOPS, a.requests.MilliTFLOPS), cmp.Compare(b.requests.VRAMBytes, a.requests.VRAMBytes))
	})
	return choices[:min(len(choices), resourceapi.FirstAvailableDeviceRequestMaxSize)]
}

// percentOf drops the fraction of a TFLOPS, as TensorFusion does, unless that
// would leave nothing.
func percentOf(milliTFLOPS, milliPercent int64) int64 {
	exact := milliTFLOPS * milliPercent / 100_000
	return cmp.Or(exact-exact%1000, exact)
}

func (d Demand) options(count int64, choices []choice, cluster Cluster) []resourceapi.DeviceSubRequest {
	var options []resourceapi.DeviceSubRequest
	for i, c := range choices {
		option := resourceapi.DeviceSubRequest{
			Name:            "model-" + strconv.Itoa(i),
			DeviceClassName: d.Isolation.DeviceClass(),
			AllocationMode:  resourceapi.DeviceAllocationModeExactCount,
			Count:           count,
			Selectors:       d.Filter.selectors(),
		}
		if len(c.models) > 0 {
			option.Selectors = append(option.Selectors, selector("%s in %s", attribute(api.AttributeModel), celList(c.models, strconv.Quote)))
		}
		switch {
		case c.template != "":
			option.Selectors = append(option.Selectors, selector("%s == %q", attribute(api.AttributeTemplate), c.template))
		case c.requests == Amounts{} && !d.Isolation.Fractional():
		case cluster.WholeGPUsOnly != "":
			option.Selectors = append(option.Selectors, atLeast(c.requests))
		default:
			// On a whole card, capacity requests pick one that is large enough.
			option.Capacity = &resourceapi.CapacityRequirements{Requests: map[resourceapi.QualifiedName]resource.Quantity{
				api.CapacityTFLOPS: *c.requests.TFLOPS(),
				api.CapacityVRAM:   *c.requests.VRAM(),
			}}
		}
		options = append(options, option)
	}
	return options
}

// steer puts first a copy of the option for these GPUs that accepts only their
// indices, and for partitions their placements. It names no node or UUID: the
// scheduler keeps only ten selectors compiled.
func steer(options []resourceapi.DeviceSubRequest, choices []choice, preferred []Listing) []resourceapi.DeviceSubRequest {
	part := preferred[0].Part
	i := slices.IndexFunc(choices, func(c choice) bool {
		return (len(c.models) == 0 || slices.Contains(c.models, preferred[0].Model)) && (part == nil || part.Template == c.template)
	})
	if i < 0 {
		return options
	}
	var only Filter
	for _, gpu := range preferred {
		only.Indices = append(only.Indices, gpu.Index)
	}
	slices.Sort(only.Indices)
	pins := only.selectors()
	if part != nil {
		place := func(gpu Listing) string { return fmt.Sprintf("[%d, %d]", gpu.Index, gpu.Part.Start) }
		pins = []resourceapi.DeviceSelector{selector("[%s, %s] in %s", attribute(api.AttributeIndex), attribute(api.AttributePlacement), celList(preferred, place))}
	}
	first := options[i]
	first.Name, first.Selectors = "preferred", append(pins, first.Selectors...)
	return slices.Insert(options, 0, first)
}

func request(name string, options []resourceapi.DeviceSubRequest) resourceapi.DeviceRequest {
	if len(options) > 1 {
		return resourceapi.DeviceRequest{Name: name, FirstAvailable: options}
	}
	only := options[0]
	return resourceapi.DeviceRequest{Name: name, Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: only.DeviceClassName, AllocationMode: only.AllocationMode, Count: only.Count, Selectors: only.Selectors, Capacity: only.Capacity,
	}}
}

// atLeast stands in for capacity requests on clusters that drop them.
func atLeast(size Amounts) resourceapi.DeviceSelector {
	const comparison = "device.capacity[%q].%s.compareTo(quantity(%q)) >= 0"
	return selector(comparison+" && "+comparison, api.DriverName, api.CapacityTFLOPS, size.TFLOPS(), api.DriverName, api.CapacityVRAM, size.VRAM())
}

func (d Demand) withLimits(config v1alpha1.GPUConfig) ([]resourceapi.DeviceClaimConfiguration, error) {
	if d.Limits.MilliTFLOPS > 0 {
		config.Limits.TFLOPS = d.Limits.TFLOPS()
	} else if d.LimitMilliPercent > 0 {
		config.Limits.ComputePercent = resource.NewMilliQuantity(d.LimitMilliPercent, resource.DecimalSI)
	}
	if d.Limits.VRAMBytes > 0 {
		config.Limits.VRAM = d.Limits.VRAM()
	}
	if config == (v1alpha1.GPUConfig{}) {
		return nil, nil
	}
	config.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.GPUConfigKind}
	// Keys must be sorted. The API server sorts them as it applies a patch, and
	// would refuse that as a change to the claim's spec.
	raw, err := json.Marshal(config)
	if err == nil {
		raw, err = yaml.YAMLToJSON(raw) // JSON is YAML, and comes back sorted
	}
	if err != nil {
		return nil, fmt.Errorf("encode GPUConfig: %w", err)
	}
	return []resourceapi.DeviceClaimConfiguration{{DeviceConfiguration: resourceapi.DeviceConfiguration{
		Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: api.DriverName, Parameters: runtime.RawExtension{Raw: raw}},
	}}}, nil
}
