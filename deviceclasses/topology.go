package deviceclasses

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/deviceattribute"

	"tensor-fusion.ai/dra/api"
)

// Tier is how far apart some GPUs of a node are, on TensorFusion's scale.
type Tier int

// The tiers, nearest first.
const (
	TierNVLink Tier = iota
	TierSameNUMANode
	TierAcrossNUMANodes
	TierUnknown
)

// Topology bounds the distance between a demand's GPUs.
type Topology struct {
	MaxTier Tier `json:"maxTier"`
	// NUMAOnly counts NVLink for nothing.
	NUMAOnly bool `json:"numaOnly,omitempty"`
}

// TierOf returns the nearest tier that holds all of the GPUs, of which there is at least one.
func TierOf(gpus []Listing) Tier { return Topology{}.TierOf(gpus) }

// TierOf is the package's TierOf, by the topology's own measure.
func (t Topology) TierOf(gpus []Listing) Tier {
	first := gpus[0]
	switch {
	case !t.NUMAOnly && !slices.ContainsFunc(gpus, func(g Listing) bool { return g.LinkGroup < 0 || g.LinkGroup != first.LinkGroup }):
		return TierNVLink
	case slices.ContainsFunc(gpus, func(g Listing) bool { return g.NUMANode < 0 }):
		return TierUnknown
	case slices.ContainsFunc(gpus, func(g Listing) bool { return g.NUMANode != first.NUMANode }):
		return TierAcrossNUMANodes
	}
	return TierSameNUMANode
}

// constrain makes the scheduler keep to the topology wherever the claim lands.
// A claim cannot say "NVLink or else one NUMA node", so it says whichever holds
// for the preferred GPUs.
func (t Topology) constrain(claim *resourceapi.DeviceClaim, preferred []Listing) {
	match := func(name resourceapi.QualifiedName) {
		claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{MatchAttribute: new(resourceapi.FullyQualifiedName(name))})
	}
	switch {
	case t.MaxTier >= TierUnknown:
	case t.MaxTier == TierNVLink || len(preferred) > 0 && t.TierOf(preferred) == TierNVLink:
		match(api.DriverName + "/" + api.AttributeNVLinkGroup)
	case t.MaxTier == TierSameNUMANode:
		match(deviceattribute.StandardDeviceAttributeNUMANode) // unlike ours, it is absent when unknown
	default:
		known := selector("%s >= 0", attribute(api.AttributeNUMANode))
		for _, request := range claim.Requests {
			if request.Exactly != nil {
				request.Exactly.Selectors = slices.Insert(slices.Clip(request.Exactly.Selectors), 0, known) // a slot's pin stays last
			}
			for i, option := range request.FirstAvailable {
				request.FirstAvailable[i].Selectors = append(slices.Clip(option.Selectors), known)
			}
		}
	}
}
