package inventory

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/internal/handover"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeconfig"
)

// reregisterTime is how long a device plugin gets to come back. A kubelet that
// restarts reports even the capacity as zero until its plugins have registered.
const reregisterTime = 30 * time.Second

// rival is another device plugin that owns one vendor's GPUs. The zero value is none.
type rival struct {
	resource corev1.ResourceName
	seenAt   time.Time
}

// after returns the rival that follows from a look at the node.
func (r rival) after(now time.Time, node *corev1.Node, vendor string, providers []tfv1.ProviderConfig) rival {
	if resource, found := deviceclasses.RivalResourceOf(node, vendor, providers); found {
		return rival{resource: resource, seenAt: now}
	}
	if amount, listed := node.Status.Capacity[r.resource]; listed && amount.IsZero() && now.Sub(r.seenAt) < reregisterTime {
		return r
	}
	return rival{}
}

// rivals are those who have some of the node's cards.
type rivals struct {
	// plugins are by vendor, and none is zero.
	plugins map[string]rival
	// inherited are the UUIDs of the cards that are TensorFusion's.
	inherited sets.Set[string]
}

// after returns the rivals for the cards. A node without cards may be about to get NVIDIA's.
func (r rivals) after(now time.Time, config nodeconfig.Config, cards []deviceclasses.Card) rivals {
	vendors, next := sets.New[string](), rivals{plugins: map[string]rival{}, inherited: inherited(config.Handover, cards)}
	for _, card := range cards {
		vendors.Insert(card.Vendor)
	}
	if len(cards) == 0 {
		vendors.Insert(driver.NVIDIA)
	}
	for vendor := range vendors {
		if found := r.plugins[vendor].after(now, config.Node, vendor, config.Providers); found.resource != "" {
			next.plugins[vendor] = found
		}
	}
	return next
}

// inherited returns all of the cards if the record names one that is not among them,
// since TensorFusion's name for a card may differ from its driver's.
func inherited(record handover.Record, cards []deviceclasses.Card) sets.Set[string] {
	unmatched, all, withheld := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, holder := range record.Holders {
		unmatched.Insert(holder.GPUs...)
	}
	for _, card := range cards {
		unmatched.Delete(strings.ToLower(card.UUID))
		if all.Insert(card.UUID); record.Withholds(card.UUID) {
			withheld.Insert(card.UUID)
		}
	}
	if len(unmatched) > 0 {
		return all
	}
	return withheld
}

// hold reports whether a card is a rival's.
func (r rivals) hold(card deviceclasses.Card) bool {
	return r.plugins[card.Vendor].resource != "" || r.inherited.Has(card.UUID)
}

func (r rivals) present() bool { return len(r.plugins)+len(r.inherited) > 0 }

// resources returns the rivals' own. TensorFusion's is handover.Resource.
func (r rivals) resources() sets.Set[corev1.ResourceName] {
	names := sets.New[corev1.ResourceName]()
	for _, one := range r.plugins {
		names.Insert(one.resource)
	}
	if len(r.inherited) > 0 {
		names.Insert(handover.Resource)
	}
	return names
}

// everyWay is what a card withholds while it is a rival's.
func everyWay(card deviceclasses.Card) sets.Set[deviceclasses.Way] {
	ways := sets.New[deviceclasses.Way]()
	for _, mode := range api.Isolations() {
		ways.Insert(deviceclasses.Way{Mode: mode})
	}
	for _, template := range card.Partitioning.Templates {
		for _, start := range template.Starts {
			ways.Insert(deviceclasses.Way{Mode: api.IsolationPartitioned, Template: template.Name, Start: start})
		}
	}
	return ways
}
