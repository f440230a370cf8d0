package annotations

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
)

const allOfCard = 100_000 // thousandths of a percent

// share is how much of each GPU a pod asks for.
type share struct {
	request, limit side
	// vramMilliPercent stands in for the VRAM of both sides.
	vramMilliPercent int64
}

// side is a request or a limit. Its compute is in TFLOPS or in percent, never both.
type side struct {
	deviceclasses.Amounts
	milliPercent int64
	// Whether anything gave the compute and the VRAM, even as zero.
	hasCompute, hasVRAM bool
}

type sideKeys struct{ tflops, percent, vram string }

var (
	requestKeys = sideKeys{api.AnnotationTFLOPSRequest, api.AnnotationComputePercentRequest, api.AnnotationVRAMRequest}
	limitKeys   = sideKeys{api.AnnotationTFLOPSLimit, api.AnnotationComputePercentLimit, api.AnnotationVRAMLimit}
)

// guaranteed reports whether the pod reserves all that it may use.
func (s share) guaranteed() bool {
	return s.request.MilliTFLOPS > 0 && s.request.VRAMBytes > 0 && s.request.Amounts == s.limit.Amounts
}

func (s share) applyTo(demand *deviceclasses.Demand) {
	// A whole card or a partition has no limits, and its requests pick one that is large enough.
	switch {
	case demand.Isolation.Fractional():
		if demand.Isolation == api.IsolationHard {
			s.request = s.hardRequest()
		}
		demand.Requests, demand.RequestMilliPercent = s.request.Amounts, s.request.milliPercent
		demand.Limits, demand.LimitMilliPercent = s.limit.Amounts, s.limit.milliPercent
		demand.RequestVRAMMilliPercent = s.vramMilliPercent
	case demand.Isolation == api.IsolationShared:
		demand.Requests = s.request.Amounts
	case demand.Template == "":
		demand.Requests, demand.RequestMilliPercent = s.request.Amounts, s.request.milliPercent
		demand.RequestVRAMMilliPercent = s.vramMilliPercent
	}
}

// hardRequest returns what a hard share reserves. It can never use more compute
// than that, so it reserves its limit, or the whole card if it has no amount.
func (s share) hardRequest() side {
	request := s.request
	switch {
	case s.limit.MilliTFLOPS > 0 || s.limit.milliPercent > 0:
		request.MilliTFLOPS, request.milliPercent = s.limit.MilliTFLOPS, s.limit.milliPercent
	case request.MilliTFLOPS == 0 && request.milliPercent == 0:
		request.milliPercent = allOfCard
	}
	return request
}

func (r *reader) share(from sources, mode api.Isolation, native nativeRequests, hasTemplate bool) share {
	errorsBefore := len(r.review.Errors)
	keys := requestKeys
	if r.has(limitKeys.tflops) && r.has(keys.percent) {
		r.amount(keys.percent, deviceclasses.ParsePercent)
		r.warn(keys.percent, "ignored, because %s is set", limitKeys.tflops)
		keys.percent = ""
	}
	s := share{
		request: r.side(keys, from.profile.Resources.Requests, from.quota.DefaultRequests),
		limit:   r.side(limitKeys, from.profile.Resources.Limits, from.quota.DefaultLimits),
	}
	if s.vramMilliPercent = r.vramPercent(); s.vramMilliPercent > 0 {
		s.request.VRAMBytes, s.limit.VRAMBytes = 0, 0
	}
	// As in TensorFusion, a vendor's resource alone is all of the compute.
	if native.Vendor != "" && len(native.amounts) == 0 && s.vramMilliPercent == 0 && mode != api.IsolationShared && !hasTemplate && !s.request.hasCompute && !s.limit.hasCompute {
		s.limit.milliPercent = allOfCard
	}
	s.request = r.requestWithin(s.request, s.limit)
	if mode.Fractional() && len(r.review.Errors) == errorsBefore {
		r.reviewFraction(s)
	}
	if mode == api.IsolationHard && s.hardRequest() != s.request {
		r.warn(requestKeys.tflops, "a hard share reserves all the compute that it may use: its limit, or without any amount the whole card's")
	}
	return s
}

func (r *reader) vramPercent() int64 {
	percent := r.amount(api.AnnotationVRAMPercent, deviceclasses.ParsePercent)
	for _, key := range []string{requestKeys.vram, limitKeys.vram} {
		if percent > 0 && r.has(key) {
			r.warn(api.AnnotationVRAMPercent, "ignored, because %s is set", key)
			return 0
		}
	}
	return percent
}

// side reads annotations over the profile over the quota's default.
func (r *reader) side(keys sideKeys, profile tfv1.Resource, quota *tfv1.Resource) side {
	quota = cmp.Or(quota, &tfv1.Resource{})
	inherit := func(key string, parse func(string) (int64, error), choices ...*resource.Quantity) int64 {
		if r.has(key) {
			return r.amount(key, parse)
		}
		i := slices.IndexFunc(choices, func(q *resource.Quantity) bool { return q != nil && !q.IsZero() })
		if i < 0 {
			return 0
		}
		amount, err := parse(choices[i].String())
		if err != nil {
			r.refuse(field.Invalid(path(key), choices[i].String(), fmt.Sprintf("this value, from the %s, %v", []string{"WorkloadProfile", "GPUResourceQuota"}[i], err)))
		}
		return amount
	}

	s := side{Amounts: deviceclasses.Amounts{
		MilliTFLOPS: inherit(keys.tflops, deviceclasses.ParseTFLOPS, profile.TFLOPS, quota.TFLOPS),
		VRAMBytes:   inherit(keys.vram, deviceclasses.ParseVRAM, profile.VRAM, quota.VRAM),
	}}
	s.milliPercent = inherit(keys.percent, deviceclasses.ParsePercent, profile.Compute, quota.Compute)
	switch {
	case s.MilliTFLOPS == 0 || s.milliPercent == 0:
	case r.has(keys.tflops):
		if r.has(keys.percent) {
			r.warn(keys.percent, "ignored, because %s is set", keys.tflops)
		}
		s.milliPercent = 0
	case r.has(keys.percent) && r.has(api.AnnotationComputeSource):
		s.MilliTFLOPS = 0
	case !r.has(keys.percent) && profile.TFLOPS != nil && !profile.TFLOPS.IsZero() && (profile.Compute == nil || profile.Compute.IsZero()):
		s.milliPercent = 0 // the profile's TFLOPS outrank the quota's percentage
	default:
		r.refuse(field.Forbidden(path(cmp.Or(keys.percent, keys.tflops)), fmt.Sprintf(
			`a percentage cannot be combined with the %s TFLOPS of the WorkloadProfile or GPUResourceQuota; ask in TFLOPS, or set %s to "0"`, s.TFLOPS(), keys.tflops)))
	}
	s.hasCompute = s.MilliTFLOPS > 0 || s.milliPercent > 0 || r.has(keys.tflops) || r.has(keys.percent)
	s.hasVRAM = s.VRAMBytes > 0 || r.has(keys.vram)
	return s
}

// requestWithin copies a missing request from its limit, and lowers one above it.
func (r *reader) requestWithin(request, limit side) side {
	if !request.hasCompute {
		request.MilliTFLOPS, request.milliPercent = limit.MilliTFLOPS, limit.milliPercent
	}
	if !request.hasVRAM {
		request.VRAMBytes = limit.VRAMBytes
	}
	lower := func(key string, request *int64, limit int64) {
		if limit > 0 && *request > limit {
			r.warn(key, "it is above the limit, so only the limit is reserved")
			*request = limit
		}
	}
	lower(requestKeys.tflops, &request.MilliTFLOPS, limit.MilliTFLOPS)
	lower(requestKeys.percent, &request.milliPercent, limit.milliPercent)
	lower(requestKeys.vram, &request.VRAMBytes, limit.VRAMBytes)
	return request
}

func (r *reader) reviewFraction(s share) {
	if s.vramMilliPercent > 0 {
		return
	}
	if s.request.Amounts == (deviceclasses.Amounts{}) && s.request.milliPercent == 0 {
		r.refuse(field.Required(path(requestKeys.vram), fmt.Sprintf(
			"ask for an amount such as 4Gi, or set %s, or take a whole GPU with %s: shared", requestKeys.tflops, api.AnnotationIsolation)))
		return
	}
	if warning := deviceclasses.BorrowingWarning(s.request.Amounts, s.limit.Amounts); warning != "" {
		r.warn(requestKeys.vram, "%s", warning)
	}
}

// dedicated returns all of the smallest card of the pod's model.
func (r *reader) dedicated(catalog Catalog, filter deviceclasses.Filter) share {
	if len(filter.Models) == 0 {
		r.refuse(field.Required(path(api.AnnotationGPUModel), fmt.Sprintf(
			"%s needs a model; for any whole GPU, use %s: shared", api.AnnotationDedicatedGPU, api.AnnotationIsolation)))
		return share{}
	}
	var whole side
	var seen []string
	for _, device := range catalog.Devices() {
		if device.Isolation != api.IsolationShared {
			continue
		}
		if !slices.Contains(seen, device.Model) {
			seen = append(seen, device.Model)
		}
		if (deviceclasses.Filter{Models: filter.Models}).Accepts(device) {
			whole.MilliTFLOPS = min(cmp.Or(whole.MilliTFLOPS, device.Size.MilliTFLOPS), device.Size.MilliTFLOPS)
			whole.VRAMBytes = min(cmp.Or(whole.VRAMBytes, device.Size.VRAMBytes), device.Size.VRAMBytes)
		}
	}
	if whole.VRAMBytes == 0 {
		slices.Sort(seen)
		r.invalid(api.AnnotationGPUModel, fmt.Sprintf("%s needs a model that the cluster has; it has %q", api.AnnotationDedicatedGPU, seen))
	}
	return share{request: whole, limit: whole}
}
