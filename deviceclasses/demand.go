package deviceclasses

import (
	"encoding/json"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
)

const demandVersion = 1

// Demand is what a pod's annotations ask for. Amounts are per GPU.
type Demand struct {
	Isolation api.Isolation `json:"isolation"`
	// Count is the number of GPUs, all on one node.
	Count int64 `json:"count"`
	// Groups split Count into consecutive runs, where containers get different
	// GPUs. Each is a request of the claim; see RequestName.
	Groups   []int64 `json:"groups,omitempty"`
	Requests Amounts `json:"requests,omitzero"`
	// Limits that are zero are unset.
	Limits Amounts `json:"limits,omitzero"`
	// Compute as a share of whichever card is chosen, in place of TFLOPS.
	RequestMilliPercent int64 `json:"requestMilliPercent,omitempty"`
	LimitMilliPercent   int64 `json:"limitMilliPercent,omitempty"`
	// RequestVRAMMilliPercent is VRAM as a share of that card, in place of bytes.
	RequestVRAMMilliPercent int64   `json:"requestVRAMMilliPercent,omitempty"`
	QoS                     api.QoS `json:"qos,omitempty"`
	Filter                  Filter  `json:"filter,omitzero"`
	// Template is the TemplateKey of a partition, or empty for the best fit to the requests.
	Template string `json:"template,omitempty"`
	// Topology, if set, is how near to each other the GPUs must be.
	Topology *Topology `json:"topology,omitempty"`
}

// recordedDemand is the value of api.AnnotationDemand. Readers ignore unknown
// fields; the version rises only for a change that they must not ignore.
type recordedDemand struct {
	Version int `json:"version"`
	Demand
}

// Record returns the demand as the value of api.AnnotationDemand.
func (d Demand) Record() (string, error) {
	data, err := json.Marshal(recordedDemand{Version: demandVersion, Demand: d})
	return string(data), err
}

// ParseDemand reads the value of api.AnnotationDemand.
func ParseDemand(record string) (Demand, error) {
	var recorded recordedDemand
	if err := json.Unmarshal([]byte(record), &recorded); err != nil {
		return Demand{}, fmt.Errorf("read %s: %w", api.AnnotationDemand, err)
	}
	if recorded.Version != demandVersion {
		return Demand{}, fmt.Errorf("%s has version %d, and this release reads version %d", api.AnnotationDemand, recorded.Version, demandVersion)
	}
	if !recorded.plausible() {
		return Demand{}, fmt.Errorf("%s has a mode, count or amount that admission never records", api.AnnotationDemand)
	}
	return recorded.Demand, nil
}

// plausible keeps a record that a user wrote from being charged less than its claim takes.
func (d Demand) plausible() bool {
	within := func(value, most int64) bool { return value >= 0 && value <= most }
	var dealt int64
	for _, count := range d.Groups {
		if count < 1 || count > d.Count {
			return false
		}
		dealt += count
	}
	for _, amounts := range []Amounts{d.Requests, d.Limits} {
		if !within(amounts.MilliTFLOPS, maxTFLOPS*1000) || !within(amounts.VRAMBytes, maxVRAMBytes) {
			return false
		}
	}
	if d.Topology != nil && !within(int64(d.Topology.MaxTier), int64(TierUnknown)) {
		return false
	}
	return slices.Contains(api.Isolations(), d.Isolation) && d.Count >= 1 && d.Count <= resourceapi.AllocationResultsMaxSize &&
		(dealt == 0 || dealt == d.Count) && within(d.RequestMilliPercent, 100_000) && within(d.LimitMilliPercent, 100_000) &&
		within(d.RequestVRAMMilliPercent, 100_000)
}

// Accepts reports whether a device is of the kind that the demand takes.
func (d Demand) Accepts(device Listing) bool {
	return device.Isolation == d.Isolation && d.Filter.Accepts(device) && (device.Part == nil || device.Part.Template == d.TemplateOn(device.Part)) &&
		!d.Outgrows(device)
}

// Outgrows reports whether the demand needs more slots of such devices than one claim can hold.
func (d Demand) Outgrows(device Listing) bool {
	return device.Slots > 0 && d.Count*int64(min(device.SlotsFor(d.RequestsOn(device)), device.Slots)) > MaxSlots
}

// BooksPercent reports whether the claim books a percentage of its card's compute.
// For a partition, a percentage only picks the template.
func (d Demand) BooksPercent() bool { return d.RequestMilliPercent > 0 && d.Isolation.Fractional() }

// RequestsOn returns what the demand reserves of one device.
func (d Demand) RequestsOn(device Listing) Amounts {
	if !device.Isolation.Fractional() {
		return device.Size
	}
	return d.requestsOf(device.Size)
}

// Proportional reports whether what the demand requests depends on the size of its card.
func (d Demand) Proportional() bool {
	return d.RequestMilliPercent > 0 || d.RequestVRAMMilliPercent > 0
}

func (d Demand) requestsOf(card Amounts) Amounts {
	const mebibyte = 1 << 20
	requests := d.Requests
	if d.RequestMilliPercent > 0 {
		requests.MilliTFLOPS = percentOf(card.MilliTFLOPS, d.RequestMilliPercent)
	}
	if d.RequestVRAMMilliPercent > 0 {
		requests.VRAMBytes = max(card.VRAMBytes/mebibyte*d.RequestVRAMMilliPercent/100_000, 1) * mebibyte
	}
	return requests
}
