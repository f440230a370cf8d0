package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/size"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	defaultHistory = 2 * time.Hour
	longestHistory = 30 * 24 * time.Hour
	defaultDelay   = 30 * time.Minute
)

// Settings are a policy's numbers, with their defaults.
type Settings struct {
	Bounds            [len(size.Resources)]Bounds
	Margin, Threshold float64
	History, Delay    time.Duration
	// Interval is zero for the operator's.
	Interval time.Duration
	Schedule Schedule
	// Scaler is nil unless one is enabled.
	Scaler *Scaler
}

// Bounds are one resource's percentiles, and the multiples of its original amounts that it keeps within.
type Bounds struct {
	Lower, Target, Upper, MinRatio, MaxRatio float64
	// LowersLimit says that the limit may fall below the original one.
	LowersLimit bool
}

var defaultBounds = [...]Bounds{
	size.Compute: {Lower: 0.5, Target: 0.95, Upper: 0.99, MinRatio: 0.1, MaxRatio: 10},
	size.VRAM:    {Lower: 0.5, Target: 0.98, Upper: 0.99, MinRatio: 0.2, MaxRatio: 5},
}

// Scaler is an external scaler.
type Scaler struct {
	URL string
	// Interval is zero for that of the settings.
	Delay, Interval time.Duration
}

// Target returns what may be changed on a pod with a demand. Nothing means that the autoscaler only reports.
func (p Policy) Target(demand deviceclasses.Demand) (target size.Target) {
	if !p.Enabled() || !demand.Isolation.Fractional() {
		return target
	}
	switch strings.ToLower(p.AutoSetResources.TargetResource) {
	case "compute", "tflops":
		target[size.Compute] = true
	case "vram":
		target[size.VRAM] = true
	case "all":
		target = size.Target{true, true}
	}
	target[size.Compute] = target[size.Compute] && !size.MixesUnits(demand)
	return target
}

// Scalable reports whether a pod has amounts that can be changed.
func Scalable(values map[string]string, demand deviceclasses.Demand) bool {
	return Unscalable(values, demand) == nil
}

// Unscalable returns why a pod's amounts are never changed, or nil.
func Unscalable(values map[string]string, demand deviceclasses.Demand) error {
	dedicated, _ := strconv.ParseBool(strings.ToLower(strings.TrimSpace(values[api.AnnotationDedicatedGPU])))
	switch {
	case demand.Isolation == api.IsolationPartitioned:
		return errors.New("a partition has the size of its template")
	case dedicated || !demand.Isolation.Fractional():
		return errors.New("a whole GPU has no amounts to change")
	case demand.RequestVRAMMilliPercent > 0:
		return errors.New("its VRAM is a percentage of its card's")
	}
	return nil
}

// Read returns the settings, which hold only if there are no errors.
func Read(config tfv1.AutoScalingConfig, path *field.Path) (Settings, field.ErrorList) {
	auto := cmp.Or(config.AutoSetResources, &tfv1.AutoSetResources{})
	r := reader{path: path.Child("autoSetResources")}
	s := Settings{
		Margin:    r.number("marginFraction", string(auto.MarginFraction), 0.15),
		Threshold: r.number("updateThreshold", string(auto.UpdateThreshold), 0.1),
		History:   min(cmp.Or(r.duration("historyDataPeriod", auto.HistoryDataPeriod, 0), defaultHistory), longestHistory),
		Delay:     r.duration("initialDelayPeriod", auto.InitialDelayPeriod, defaultDelay),
		Interval:  r.duration("interval", auto.Interval, 0),
	}
	s.Bounds[size.Compute] = r.bounds("Compute", defaultBounds[size.Compute],
		auto.LowerBoundComputePercentile, auto.TargetComputePercentile, auto.UpperBoundComputePercentile, auto.MinComputeResourcesRatio, auto.MaxComputeResourcesRatio)
	s.Bounds[size.VRAM] = r.bounds("VRAM", defaultBounds[size.VRAM],
		auto.LowerBoundVRAMPercentile, auto.TargetVRAMPercentile, auto.UpperBoundVRAMPercentile, auto.MinVRAMResourcesRatio, auto.MaxVRAMResourcesRatio)
	// Samples miss short peaks, such as a start's, and a program that is refused memory usually ends. So this must be asked for.
	s.Bounds[size.VRAM].LowersLimit = auto.MinVRAMResourcesRatio != "" || s.Bounds[size.VRAM].MaxRatio < 1

	if scaler := config.ExternalScaler; scaler != nil && scaler.Enable {
		r.path = path.Child("externalScaler")
		s.Scaler = &Scaler{scaler.URL, r.duration("initialDelayPeriod", scaler.InitialDelayPeriod, defaultDelay), r.duration("interval", scaler.Interval, 0)}
		// The value is not repeated, since it may hold a password.
		if parsed, err := url.Parse(scaler.URL); scaler.URL != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil) {
			r.errors = append(r.errors, field.Invalid(r.path.Child("url"), field.OmitValueType{}, "must be an http or https URL with a host, and with no user or password"))
		}
	}
	var problems field.ErrorList
	s.Schedule, problems = readSchedule(config.CronScalingRules, path.Child("cronScalingRules"))
	return s, append(r.errors, problems...)
}

// reader collects what is wrong with the fields under a path.
type reader struct {
	path   *field.Path
	errors field.ErrorList
}

func (r *reader) number(name, text string, fallback float64) float64 {
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
		r.errors = append(r.errors, field.Invalid(r.path.Child(name), text, "must be a number of 0 or more"))
		return fallback
	}
	return value
}

func (r *reader) duration(name string, text tfv1.Duration, fallback time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	value, err := text.Parse()
	if err != nil {
		r.errors = append(r.errors, field.Invalid(r.path.Child(name), text, err.Error()))
	}
	return value
}

func (r *reader) bounds(resource string, b Bounds, lower, target, upper tfv1.Fraction, least, most tfv1.Decimal) Bounds {
	b.Target = cmp.Or(r.number("target"+resource+"Percentile", string(target), 0), b.Target)
	b.Lower, b.Upper = r.pair("lowerBound"+resource+"Percentile", string(lower), b.Lower, "upperBound"+resource+"Percentile", string(upper), b.Upper)
	b.MinRatio, b.MaxRatio = r.pair("min"+resource+"ResourcesRatio", string(least), b.MinRatio, "max"+resource+"ResourcesRatio", string(most), b.MaxRatio)
	return b
}

// pair reads two ends of a range. A default gives way to a value that was set, and a high end of zero is unset.
func (r *reader) pair(lowName, lowText string, lowDefault float64, highName, highText string, highDefault float64) (low, high float64) {
	high = r.number(highName, highText, 0)
	low = r.number(lowName, lowText, min(lowDefault, cmp.Or(high, lowDefault)))
	if high = cmp.Or(high, max(highDefault, low)); low > high {
		r.errors = append(r.errors, field.Invalid(r.path.Child(lowName), lowText, fmt.Sprintf("must not be above %s, which is %s", highName, highText)))
	}
	return low, high
}
