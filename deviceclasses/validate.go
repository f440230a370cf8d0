package deviceclasses

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
)

// Review is the verdict on a claim: every reason to refuse it, and what its
// author should know.
type Review struct {
	Errors   field.ErrorList
	Warnings []string
}

func (r *Review) warn(path *field.Path, message string) {
	r.Warnings = append(r.Warnings, path.String()+": "+message)
}

// alternative is a request, or one subrequest of it.
type alternative struct {
	name     string
	path     *field.Path
	class    string
	capacity *resourceapi.CapacityRequirements
	admin    bool
	// count is zero for all of a node's devices.
	count     int64
	selectors []resourceapi.DeviceSelector
}

func countOf(mode resourceapi.DeviceAllocationMode, count int64) int64 {
	if mode == resourceapi.DeviceAllocationModeAll {
		return 0
	}
	return max(count, 1)
}

func alternatives(request resourceapi.DeviceRequest, path *field.Path) []alternative {
	if e := request.Exactly; e != nil {
		return []alternative{{request.Name, path, e.DeviceClassName, e.Capacity, ptr.Deref(e.AdminAccess, false), countOf(e.AllocationMode, e.Count), e.Selectors}}
	}
	var result []alternative
	for i, sub := range request.FirstAvailable {
		result = append(result, alternative{
			request.Name + "/" + sub.Name, path.Child("firstAvailable").Index(i), sub.DeviceClassName, sub.Capacity, false, countOf(sub.AllocationMode, sub.Count), sub.Selectors,
		})
	}
	return result
}

// AsksForGPU reports whether a claim names a class of the driver's devices.
func AsksForGPU(claim resourceapi.DeviceClaim, classes Classes) bool {
	for _, request := range claim.Requests {
		for _, alt := range alternatives(request, nil) {
			if _, ours := classes.ModeOf(alt.class); ours {
				return true
			}
		}
	}
	return false
}

// ReviewClaim finds what the API server would accept and the scheduler or the
// node could then never serve. Other drivers' parts are left alone.
func (c Cluster) ReviewClaim(claim resourceapi.DeviceClaim, classes Classes, path *field.Path) Review {
	var review Review
	var configs []scopedConfig
	for i, entry := range claim.Config {
		entryPath := path.Child("config").Index(i)
		decoded, errs := decodeConfig(entry.DeviceConfiguration, entryPath)
		review.Errors = append(review.Errors, errs...)
		configs = append(configs, scopedConfig{decoded, entry.Requests})
	}
	for i, request := range claim.Requests {
		c.reviewRequest(&review, alternatives(request, path.Child("requests").Index(i)), classes, configs)
	}
	c.reviewSlots(&review, claim, classes, path)
	return review
}

func (c Cluster) reviewRequest(review *Review, alts []alternative, classes Classes, configs []scopedConfig) {
	var unsupported field.ErrorList
	for _, alt := range alts {
		mode, ours := classes.ModeOf(alt.class)
		if !ours {
			continue
		}
		if err := c.Supports(mode); err != nil && mode != "" {
			unsupported = append(unsupported, field.Invalid(alt.path.Child("deviceClassName"), alt.class, err.Error()))
			continue
		}
		requests, errs := requestedAmounts(alt, cmp.Or(mode, api.IsolationSoft))
		review.Errors = append(review.Errors, errs...)
		switch {
		case len(errs) > 0 || c.WholeGPUsOnly != "" && mode.Fractional(): // slots have no capacity to ask for
		case alt.admin && (!mode.Fractional() || !alt.asks(api.CapacityVRAM) || requests != Amounts{}):
			review.warn(alt.path, `the scheduler checks capacity for admin access too; to reach GPUs that shares are using, ask soft.tensor-fusion.ai for vram "0"`)
		case mode == api.IsolationPartitioned:
			if c := configFor(alt.name, configs); c.limitsCompute() || c.limits.VRAMBytes > 0 {
				review.warn(alt.path, "a partition's size is its limit, so the GPUConfig's limits have no effect on it")
			}
		case !alt.admin && mode.Fractional():
			c := configFor(alt.name, configs)
			reviewLimits(review, alt, requests, c.limits)
			if mode == api.IsolationHard {
				reviewHardCompute(review, alt, requests, c)
			}
		}
	}
	if len(unsupported) == len(alts) {
		review.Errors = append(review.Errors, unsupported...)
		return
	}
	for _, err := range unsupported {
		review.Warnings = append(review.Warnings, fmt.Sprintf("%s: this alternative is never chosen: %s", err.Field, err.Detail))
	}
}

func (a alternative) capacityPath(name resourceapi.QualifiedName) *field.Path {
	return a.path.Child("capacity", "requests").Key(string(name))
}

func (a alternative) asks(name resourceapi.QualifiedName) bool {
	if a.capacity == nil {
		return false
	}
	_, found := a.capacity.Requests[name]
	return found
}

func requestedAmounts(alt alternative, mode api.Isolation) (Amounts, field.ErrorList) {
	if alt.capacity == nil {
		return Amounts{}, nil
	}
	known := []resourceapi.QualifiedName{api.CapacityTFLOPS, api.CapacityVRAM}
	if mode.Fractional() {
		known = append(known, api.CapacityClients)
	}
	var amounts Amounts
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(alt.capacity.Requests)) {
		value := alt.capacity.Requests[name]
		var err error
		switch {
		case !slices.Contains(known, name):
			errs = append(errs, field.NotSupported(alt.path.Child("capacity", "requests"), string(name), known))
		case name == api.CapacityTFLOPS:
			amounts.MilliTFLOPS, err = milliTFLOPS(value)
		case name == api.CapacityVRAM:
			amounts.VRAMBytes, err = ParseVRAM(value.String())
		case !within(value, 1, float64(maxClients[mode])):
			err = fmt.Errorf("must be from 1 to %d", maxClients[mode])
		}
		if err != nil {
			errs = append(errs, field.Invalid(alt.capacityPath(name), value.String(), err.Error()))
		}
	}
	return amounts, errs
}

func reviewLimits(review *Review, alt alternative, requests, limits Amounts) {
	if limits.MilliTFLOPS > 0 && limits.MilliTFLOPS < requests.MilliTFLOPS {
		review.Errors = append(review.Errors, field.Invalid(alt.capacityPath(api.CapacityTFLOPS), requests.TFLOPS().String(),
			fmt.Sprintf("must be at most the GPUConfig's limits.tflops, %s", limits.TFLOPS())))
	}
	vramPath := alt.capacityPath(api.CapacityVRAM)
	switch {
	case !alt.asks(api.CapacityVRAM):
		review.warn(vramPath, "not set, so the request reserves all of a card's VRAM")
	case limits.VRAMBytes > 0 && limits.VRAMBytes < requests.VRAMBytes:
		review.Errors = append(review.Errors, field.Invalid(vramPath, requests.VRAM().String(),
			fmt.Sprintf("must be at most the GPUConfig's limits.vram, %s", limits.VRAM())))
	default:
		if warning := BorrowingWarning(requests, limits); warning != "" {
			review.warn(vramPath, warning)
		}
	}
}

func reviewHardCompute(review *Review, alt alternative, requests Amounts, c config) {
	switch path := alt.capacityPath(api.CapacityTFLOPS); {
	case !alt.asks(api.CapacityTFLOPS):
		review.warn(path, "not set, so the request reserves all of a card's compute")
	case requests.MilliTFLOPS == 0 || c.limitsCompute() && c.limits.MilliTFLOPS != requests.MilliTFLOPS:
		review.warn(path, "a hard share has the SMs for this request, and never more, whatever its limit")
	}
}

// BorrowingWarning returns what to tell the author of a share that may use
// more VRAM than it reserves, or "" if it may not.
func BorrowingWarning(requests, limits Amounts) string {
	if requests.VRAMBytes > 0 && limits.VRAMBytes <= requests.VRAMBytes {
		return ""
	}
	return fmt.Sprintf("VRAM above the request (%s) comes only from memory that no claim has reserved, "+
		"and cannot be taken back for a later claim", requests.VRAM())
}
