package deviceclasses

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	strictjson "sigs.k8s.io/json"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/api/v1alpha1"
)

// config is a checked GPUConfig. A zero field is unset.
type config struct {
	qos          api.QoS
	limits       Amounts
	milliPercent int64
	// A request of zero is set, unlike a limit.
	requestTFLOPS, requestVRAM *int64
}

// configText mirrors v1alpha1.GPUConfig with its values unparsed, so that a bad
// one is reported by key, along with every other.
type configText struct {
	APIVersion scalar `json:"apiVersion"`
	Kind       scalar `json:"kind"`
	QoS        scalar `json:"qos"`
	Requests   struct {
		TFLOPS *scalar `json:"tflops"`
		VRAM   *scalar `json:"vram"`
	} `json:"requests"`
	Limits struct {
		TFLOPS         *scalar `json:"tflops"`
		ComputePercent *scalar `json:"computePercent"`
		VRAM           *scalar `json:"vram"`
	} `json:"limits"`
}

const configFields = "a GPUConfig has qos, limits.tflops, limits.computePercent and limits.vram, and for slots requests.tflops and requests.vram"

// scalar is a JSON string's value, or any other JSON value's text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}

// decodeConfig reads one entry of a claim's configuration. Another driver's
// entry gives the zero config.
func decodeConfig(entry resourceapi.DeviceConfiguration, path *field.Path) (config, field.ErrorList) {
	if entry.Opaque == nil || entry.Opaque.Driver != api.DriverName {
		return config{}, nil
	}
	path = path.Child("opaque", "parameters")
	raw := entry.Opaque.Parameters.Raw

	var text configText
	strictErrs, err := strictjson.UnmarshalStrict(raw, &text)
	if err != nil {
		return config{}, field.ErrorList{field.Invalid(path, string(raw), configFields)}
	}
	var errs field.ErrorList
	for _, err := range strictErrs {
		errs = append(errs, field.Forbidden(path, err.Error()+": "+configFields))
	}
	if text.APIVersion != v1alpha1.APIVersion {
		errs = append(errs, field.NotSupported(path.Child("apiVersion"), string(text.APIVersion), []string{v1alpha1.APIVersion}))
	}
	if text.Kind != v1alpha1.GPUConfigKind {
		errs = append(errs, field.NotSupported(path.Child("kind"), string(text.Kind), []string{v1alpha1.GPUConfigKind}))
	}
	if text.QoS != "" && !slices.Contains(api.QoSLevels(), api.QoS(text.QoS)) {
		errs = append(errs, field.NotSupported(path.Child("qos"), string(text.QoS), api.QoSLevels()))
	}
	if text.Limits.TFLOPS != nil && text.Limits.ComputePercent != nil {
		errs = append(errs, field.Forbidden(path.Child("limits", "computePercent"), "give either tflops or computePercent, not both"))
	}

	limit := func(key string, value *scalar, parse func(string) (int64, error)) int64 {
		if value == nil {
			return 0
		}
		amount, err := parse(string(*value))
		if err == nil && amount == 0 {
			err = errors.New("must be above 0; leave it out for the default")
		}
		if err != nil {
			errs = append(errs, field.Invalid(path.Child("limits", key), string(*value), err.Error()))
		}
		return amount
	}
	request := func(key string, value *scalar, parse func(string) (int64, error)) *int64 {
		if value == nil {
			return nil
		}
		amount, err := parse(string(*value))
		if err != nil {
			errs = append(errs, field.Invalid(path.Child("requests", key), string(*value), err.Error()))
			return nil
		}
		return &amount
	}
	decoded := config{
		qos: api.QoS(text.QoS),
		limits: Amounts{
			MilliTFLOPS: limit("tflops", text.Limits.TFLOPS, ParseTFLOPS),
			VRAMBytes:   limit("vram", text.Limits.VRAM, ParseVRAM),
		},
		milliPercent:  limit("computePercent", text.Limits.ComputePercent, ParsePercent),
		requestTFLOPS: request("tflops", text.Requests.TFLOPS, ParseTFLOPS),
		requestVRAM:   request("vram", text.Requests.VRAM, ParseVRAM),
	}
	return decoded, errs
}

func (c config) limitsCompute() bool {
	return c.limits.MilliTFLOPS > 0 || c.milliPercent > 0
}

// scopedConfig is a config with the requests that it is for; none means all.
type scopedConfig struct {
	config
	requests []string
}

// configFor merges the configs that apply to a request or "request/subrequest".
// Later ones win.
func configFor(request string, configs []scopedConfig) config {
	var merged config
	for _, c := range configs {
		if len(c.requests) > 0 && !slices.Contains(c.requests, request) &&
			!slices.Contains(c.requests, resourceclaim.BaseRequestRef(request)) {
			continue
		}
		merged.qos = cmp.Or(c.qos, merged.qos)
		merged.requestTFLOPS, merged.requestVRAM = cmp.Or(c.requestTFLOPS, merged.requestTFLOPS), cmp.Or(c.requestVRAM, merged.requestVRAM)
		merged.limits.VRAMBytes = cmp.Or(c.limits.VRAMBytes, merged.limits.VRAMBytes)
		if c.limitsCompute() {
			merged.limits.MilliTFLOPS, merged.milliPercent = c.limits.MilliTFLOPS, c.milliPercent
		}
	}
	return merged
}
