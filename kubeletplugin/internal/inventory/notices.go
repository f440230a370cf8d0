package inventory

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/internal/handover"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

// problems are what keeps an offer from being what the administrator meant.
type problems struct {
	unknownModels []string
	mode          error
	// templates are those of ProviderConfigs that are ignored, once for each card.
	templates []error
	rivals    sets.Set[corev1.ResourceName]
	// unprovided are the vendors that have cards and no ProviderConfig.
	unprovided sets.Set[string]
}

// notices reports each problem when it arises, and again while it lasts, since
// events expire.
type notices struct {
	events   nodeevents.Recorder
	last     problems
	repeatAt time.Time
}

func (n *notices) report(now time.Time, current problems) {
	for resource := range n.last.rivals.Difference(current.rivals) {
		if resource == handover.Resource {
			n.events.GPUsTakenOver()
		} else {
			n.events.DevicePluginGone(resource)
		}
	}
	known := n.last
	if !now.Before(n.repeatAt) {
		known, n.repeatAt = problems{}, now.Add(rescanInterval)
	}
	n.last = current

	for resource := range current.rivals.Difference(known.rivals) {
		if resource == handover.Resource {
			n.events.GPUsWithheld()
		} else {
			n.events.DevicePluginConflict(resource)
		}
	}
	for vendor := range current.unprovided.Difference(known.unprovided) {
		n.events.ProviderConfigMissing(vendor)
	}
	if current.mode != nil && fmt.Sprint(current.mode) != fmt.Sprint(known.mode) {
		n.events.IsolationModeUnavailable(current.mode)
	}
	for i, cause := range current.templates {
		same := func(other error) bool { return other.Error() == cause.Error() }
		if !slices.ContainsFunc(known.templates, same) && !slices.ContainsFunc(current.templates[:i], same) {
			n.events.PartitionTemplateInvalid(cause)
		}
	}
	for _, productName := range current.unknownModels {
		if !slices.Contains(known.unknownModels, productName) {
			n.events.UnknownModel(productName, nominalTFLOPS)
		}
	}
}
