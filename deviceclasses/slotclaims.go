package deviceclasses

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
)

// An older scheduler tries a request's slots in every order before it gives up on a
// node, and holds up all pods meanwhile. docs/slots.md has the measurements.
const (
	// MostMatchedSlots is how many slots a user's claim may leave the scheduler to find.
	MostMatchedSlots = 6
	// mostSlotsAhead is how many it may count before a request for something else.
	// Whenever that one fails, the scheduler tries every choice of them again.
	mostSlotsAhead = 2
	// mostOrders is in how many ways the scheduler may be able to meet a demand's claim on one GPU.
	mostOrders = 25_000
)

const sameGPU = resourceapi.FullyQualifiedName(api.DriverName + "/" + api.AttributeUUID)

// PinsSlots reports whether the demand's claim must name each slot that it takes of a
// device, which leaves the scheduler nothing to search.
func (d Demand) PinsSlots(device Listing) bool {
	orders := 1
	for i := range device.SlotsFor(d.RequestsOn(device)) {
		if orders *= device.Slots - i; orders > mostOrders || i == MostMatchedSlots {
			return true
		}
	}
	return d.Count > 1
}

// slotClaim returns the claim for slots of some GPUs, which are dealt to the groups in order.
// It keeps to cards of their size, since the number of slots follows from that. With roam,
// a claim that need not pin its slots may have any such card, and not only one of that index.
func (d Demand) slotClaim(groups []int64, gpus []Listing, roam bool) (claim resourceapi.DeviceClaim) {
	dealt := gpus
	for group, count := range groups {
		for i, gpu := range dealt[:count] {
			slots, selectors := gpu.SlotsFor(d.RequestsOn(gpu)), append(d.Filter.selectors(), cutAs(gpu))
			onIndex := append([]resourceapi.DeviceSelector{selector("%s == %d", attribute(api.AttributeIndex), gpu.Index)}, selectors...) // the cheapest first
			switch {
			case d.PinsSlots(gpu):
				picked := gpu.Picked
				if picked.Len() != slots {
					picked = SlotSet(0).Highest(slots, gpu.Slots)
				}
				for j, number := range picked.Numbers() {
					pin := selector("%s == %d", attribute(api.AttributeSlot), number)
					claim.Requests = append(claim.Requests, d.slotRequest(continuing(d.RequestName(group), i, j), 1, append(slices.Clip(onIndex), pin)))
				}
			case roam:
				claim.Requests = append(claim.Requests, d.slotRequest(d.RequestName(group), slots, selectors))
				claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{MatchAttribute: new(sameGPU)})
			default:
				claim.Requests = append(claim.Requests, d.slotRequest(d.RequestName(group), slots, onIndex))
			}
		}
		dealt = dealt[count:]
	}
	return claim
}

func (d Demand) slotRequest(name string, slots int, selectors []resourceapi.DeviceSelector) resourceapi.DeviceRequest {
	return request(name, []resourceapi.DeviceSubRequest{{
		DeviceClassName: d.Isolation.DeviceClass(), AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: int64(slots), Selectors: selectors,
	}})
}

// cutAs selects the slots of cards that are as large as this one, and cut as it is.
func cutAs(gpu Listing) resourceapi.DeviceSelector {
	const equal = " && device.capacity[%q].%s.compareTo(quantity(%q)) == 0"
	return selector("%q in device.attributes[%q] && %s == %d"+equal+equal, api.AttributeSlots, api.DriverName, attribute(api.AttributeSlots), gpu.Slots,
		api.DriverName, api.CapacityCardTFLOPS, gpu.Size.TFLOPS(), api.DriverName, api.CapacityCardVRAM, gpu.Size.VRAM())
}

// anySlots picks GPUs for a demand that was given none, if all that it accepts are in slots.
func (d Demand) anySlots(published []Listing) (gpus []Listing) {
	for _, latent := range []bool{false, true} {
		for _, device := range published {
			switch {
			case !d.Accepts(device) || device.Tainted || device.Latent != latent:
			case device.Slots == 0:
				return nil
			case int64(len(gpus)) < d.Count && device.SlotsFor(d.RequestsOn(device)) <= device.Slots &&
				!slices.ContainsFunc(gpus, func(gpu Listing) bool { return gpu.Index == device.Index || gpu.Size != device.Size }):
				gpus = append(gpus, device)
			}
		}
	}
	return gpus
}

// A container names one request, and a pinned slot needs a request of its own. So
// further requests continue the first, and the node reports them under its name.
var continuation = regexp.MustCompile(`--gpu-\d+-slot-\d+$`)

func continuing(request string, gpu, slot int) string {
	if gpu == 0 && slot == 0 {
		return request
	}
	return fmt.Sprintf("%s--gpu-%d-slot-%d", request, gpu, slot)
}

func continued(request string) string { return continuation.ReplaceAllString(request, "") }

var (
	pinsGPU  = regexp.MustCompile(`^\s*device\.attributes\[["']` + regexp.QuoteMeta(api.DriverName) + `["']\]\.(index\s*==\s*\d+|uuid\s*==\s*["'][^"']*["'])\s*$`)
	pinsSlot = regexp.MustCompile(`^\s*device\.attributes\[["']` + regexp.QuoteMeta(api.DriverName) + `["']\]\.slot\s*==\s*\d+\s*$`)
)

func pins(selectors []resourceapi.DeviceSelector, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(selectors, func(s resourceapi.DeviceSelector) bool { return s.CEL != nil && pattern.MatchString(s.CEL.Expression) })
}

// OnOneGPU returns how many devices each request, or "request/subrequest", of a claim
// is held to take of a single GPU. A run of pinned slots counts under its first
// request, and the others have zero. One that may spread over GPUs is left out.
func OnOneGPU(claim resourceapi.DeviceClaim) map[string]int {
	counts := map[string]int{}
	var first alternative
	for _, request := range claim.Requests {
		for _, alt := range alternatives(request, nil) {
			matched := slices.ContainsFunc(claim.Constraints, func(c resourceapi.DeviceConstraint) bool {
				return ptr.Deref(c.MatchAttribute, "") == sameGPU &&
					(len(c.Requests) == 0 || slices.Contains(c.Requests, request.Name) || slices.Contains(c.Requests, alt.name))
			})
			switch {
			case alt.follows(first):
				counts[alt.name] = 0
				counts[first.name]++
			case alt.count > 0 && (matched || pins(alt.selectors, pinsGPU)):
				first, counts[alt.name] = alt, int(min(alt.count, MaxSlots+1))
			}
		}
	}
	return counts
}

func (a alternative) pinned() bool {
	return a.count == 1 && !a.admin && pins(a.selectors, pinsGPU) && pins(a.selectors[len(a.selectors)-1:], pinsSlot)
}

// follows reports whether the request is for one more pinned slot of another's GPU.
func (a alternative) follows(first alternative) bool {
	return a.pinned() && first.pinned() && a.class == first.class && continued(a.name) == continued(first.name) &&
		reflect.DeepEqual(a.selectors[:len(a.selectors)-1], first.selectors[:len(first.selectors)-1])
}

// alike reports whether requests all select the same devices.
func alike(alts []alternative) bool {
	return !slices.ContainsFunc(alts, func(a alternative) bool {
		return a.class != alts[0].class || !reflect.DeepEqual(a.selectors, alts[0].selectors)
	})
}

// reviewSlots checks a claim's fractions against what a count means on the cluster.
func (c Cluster) reviewSlots(review *Review, claim resourceapi.DeviceClaim, classes Classes, path *field.Path) {
	const annotations = "the annotations " + api.AnnotationVRAMRequest + " and " + api.AnnotationTFLOPSRequest
	together := OnOneGPU(claim)
	var searched int64
	var counted []alternative
	for i, request := range claim.Requests {
		var most int64
		alts := alternatives(request, path.Child("requests").Index(i))
		if c.WholeGPUsOnly != "" && searched > mostSlotsAhead && !alike(slices.Concat(counted, alts)) {
			review.Errors = append(review.Errors, field.Forbidden(path.Child("requests").Index(i), fmt.Sprintf(
				"only %d slots can be counted ahead of a request for other devices, or this cluster's scheduler would stall on a node that lacks those: "+
					"put the request for slots last, or use %s", mostSlotsAhead, annotations)))
		}
		for _, alt := range alts {
			_, oneGPU := together[alt.name]
			if mode, _ := classes.ModeOf(alt.class); !mode.Fractional() || alt.pinned() || alt.count == 0 {
				continue
			}
			switch {
			case c.WholeGPUsOnly == "" && oneGPU && alt.count > 1:
				review.warn(alt.path.Child("count"), "only slots can be had several of one GPU, and this cluster has none if its feature gates are the defaults; "+
					"ask for one device with capacity.requests")
			case c.WholeGPUsOnly == "" || oneGPU || alt.admin:
			case alt.count > 1:
				review.Errors = append(review.Errors, field.Invalid(alt.path.Child("count"), alt.count, fmt.Sprintf(
					"counts slots on this cluster, which must be of one GPU: add the constraint {matchAttribute: %s}. For several GPUs, use %s with %s",
					sameGPU, annotations, api.AnnotationGPUCount)))
			case alt.capacity != nil:
				review.warn(alt.path.Child("capacity"), fmt.Sprintf(
					"gets one slot of a GPU on this cluster, and only a slot that has as much; for more, drop this and set count with the constraint {matchAttribute: %s}", sameGPU))
			default:
				review.warn(alt.path, fmt.Sprintf("gets one slot of a GPU, since this cluster drops capacity.requests; for more, set count with the constraint {matchAttribute: %s}", sameGPU))
			}
			most, counted = max(most, min(alt.count, MaxSlots+1)), append(counted, alt)
		}
		searched += most
	}
	if c.WholeGPUsOnly != "" && searched > MostMatchedSlots {
		review.Errors = append(review.Errors, field.Forbidden(path.Child("requests"), fmt.Sprintf(
			"a claim can count %d slots at most: this cluster's scheduler tries them in every order, and more would stall it for all pods. For a larger share, use %s",
			MostMatchedSlots, annotations)))
	}
}
