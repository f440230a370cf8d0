package deviceclasses

import (
	"cmp"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/driver"
)

// Grant is one allocated device of a claim, as the node must enforce it. The
// plugin's checkpoint stores it as JSON.
type Grant struct {
	// Request is the claim's request, or "request/subrequest".
	Request string `json:"request"`
	// Device and ShareID are as JoinSlots gives them.
	Device    string        `json:"device"`
	ShareID   types.UID     `json:"shareID,omitempty"`
	GPU       string        `json:"gpu"`
	Isolation api.Isolation `json:"isolation"`
	// Vendor is empty for NVIDIA.
	Vendor string `json:"vendor,omitempty"`
	// Admin marks access for monitoring, which reserves nothing and has no limits.
	Admin bool `json:"admin,omitempty"`
	// Card is the GPU's size when it was granted.
	Card     Amounts `json:"card"`
	Requests Amounts `json:"requests"`
	// Limits are always set, to the whole device where nothing is limited.
	Limits Amounts `json:"limits"`
	// OwnLimits are the claim's own while Limits are changed ones, and else zero.
	OwnLimits Amounts `json:"ownLimits,omitzero"`
	QoS       api.QoS `json:"qos,omitempty"`
	// ExtraVRAMBytes is what a soft device offered beyond the card's memory.
	ExtraVRAMBytes int64 `json:"extraVRAMBytes,omitempty"`
	// Partition is zero in the other modes.
	Partition Partition `json:"partition,omitzero"`
}

// Partition is a place on a card, in memory slices.
type Partition struct {
	Template     string `json:"template"`
	Start        int    `json:"start"`
	MemorySlices int    `json:"memorySlices"`
}

// Overlaps reports whether two partitions of one card need the same memory.
func (p Partition) Overlaps(other Partition) bool {
	return p.Start < other.Start+other.MemorySlices && other.Start < p.Start+p.MemorySlices
}

// Limited reports whether the claim's containers get the limiter. It holds for
// as long as they run, whatever becomes of the limits.
func (g Grant) Limited() bool {
	if g.Admin || g.Isolation == api.IsolationPartitioned {
		return false
	}
	own := cmp.Or(g.OwnLimits, g.Limits)
	return own != g.Card || g.Requests.VRAMBytes < own.VRAMBytes || g.ExtraVRAMBytes > 0 || g.Isolation == api.IsolationHard
}

// TimeLimited reports whether the limiter also budgets the claim's GPU time.
func (g Grant) TimeLimited() bool {
	return g.Limited() && (g.Isolation == api.IsolationSoft || g.Isolation == api.IsolationShared && g.Limits.MilliTFLOPS < g.Card.MilliTFLOPS)
}

// WithLimits is changed for a grant that may have been changed before, and keeps
// the claim's own limits to go back to. Containers without the limiter stay as they are.
func (g Grant) WithLimits(caps Caps) Grant {
	if !g.Limited() {
		return g
	}
	own := cmp.Or(g.OwnLimits, g.Limits)
	g.Limits, g.OwnLimits = own, Amounts{}
	if g = g.changed(caps); g.Limits != own {
		g.OwnLimits = own
	}
	return g
}

// Grants returns what an allocation gives of the offer's devices. It does not
// check that they are free, or still offered.
func (o Offer) Grants(allocation resourceapi.DeviceAllocationResult) ([]Grant, error) {
	configs, errs := allocatedConfigs(allocation.Config)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	devices := o.devices()
	var grants []Grant
	for _, result := range JoinSlots(allocation.Results) {
		if result.Driver != api.DriverName {
			continue
		}
		d, found := o.device(result.Device, devices)
		if !found || result.Pool != o.Node {
			return nil, fmt.Errorf("device %s/%s is not available on node %s", result.Pool, result.Device, o.Node)
		}
		grant, err := d.grant(result, configFor(result.Request, configs))
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", result.Request, err)
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

// allocatedConfigs decodes an allocation's configs, those of classes first.
func allocatedConfigs(entries []resourceapi.DeviceAllocationConfiguration) ([]scopedConfig, field.ErrorList) {
	var fromClass, fromClaim []scopedConfig
	var errs field.ErrorList
	for i, entry := range entries {
		decoded, problems := decodeConfig(entry.DeviceConfiguration, field.NewPath("config").Index(i))
		errs = append(errs, problems...)
		if entry.Source == resourceapi.AllocationConfigSourceClass {
			fromClass = append(fromClass, scopedConfig{decoded, entry.Requests})
		} else {
			fromClaim = append(fromClaim, scopedConfig{decoded, entry.Requests})
		}
	}
	return append(fromClass, fromClaim...), errs
}

func (d device) grant(result resourceapi.DeviceRequestAllocationResult, c config) (Grant, error) {
	grant := Grant{
		Request:   result.Request,
		Device:    d.name,
		GPU:       d.card.UUID,
		Isolation: d.Mode,
		Card:      d.card.Amounts(),
		Requests:  d.size,
		Limits:    d.size,
		QoS:       c.qos,
		Partition: d.partition,
	}
	if d.card.Vendor != driver.NVIDIA {
		grant.Vendor = d.card.Vendor
	}
	if d.Mode == api.IsolationSoft && d.slots == 0 {
		grant.ExtraVRAMBytes = d.card.ExtraVRAMBytes
	}
	if result.ShareID != nil {
		grant.ShareID = *result.ShareID
	}
	if isAdmin(result) {
		grant.Admin, grant.Requests = true, Amounts{}
		return grant, nil
	}
	if d.Mode == api.IsolationPartitioned {
		return grant, nil // the hardware is its limit
	}
	if d.slots > 0 {
		grant.Requests = Listing{Size: d.size, Slots: d.slots}.reserved(SlotsOf(result).Len(), c)
	} else if d.Mode.Fractional() {
		var err error
		if grant.Requests, err = consumed(result); err != nil {
			return Grant{}, err
		}
	}

	// A request for no VRAM reserves none, and borrows what it can.
	grant.Limits.VRAMBytes = min(d.size.VRAMBytes, cmp.Or(c.limits.VRAMBytes, grant.Requests.VRAMBytes, d.size.VRAMBytes))
	if c.limitsCompute() {
		fromPercent := d.size.MilliTFLOPS * c.milliPercent / 100_000
		grant.Limits.MilliTFLOPS = min(d.size.MilliTFLOPS, cmp.Or(c.limits.MilliTFLOPS, fromPercent, 1))
	}
	return grant, nil
}

// consumed returns the share that the scheduler booked, its defaults applied.
func consumed(result resourceapi.DeviceRequestAllocationResult) (Amounts, error) {
	vram, found := result.ConsumedCapacity[api.CapacityVRAM]
	if !found {
		return Amounts{}, fmt.Errorf("the allocation of %s books no vram; the scheduler needs the DRAConsumableCapacity feature gate", result.Device)
	}
	var amounts Amounts
	var err error
	if amounts.VRAMBytes, err = vramBytes(vram); err != nil {
		return Amounts{}, fmt.Errorf("vram %s %w", &vram, err)
	}
	tflops := result.ConsumedCapacity[api.CapacityTFLOPS]
	if amounts.MilliTFLOPS, err = milliTFLOPS(tflops); err != nil {
		return Amounts{}, fmt.Errorf("tflops %s %w", &tflops, err)
	}
	return amounts, nil
}
