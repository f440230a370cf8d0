// Package inventory keeps the node's ResourceSlices true to its GPUs and its settings.
package inventory

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/kubeletplugin/internal/booking"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/claims"
	"tensor-fusion.ai/dra/kubeletplugin/internal/faults"
	"tensor-fusion.ai/dra/kubeletplugin/internal/forms"
	"tensor-fusion.ai/dra/kubeletplugin/internal/hostmemory"
	"tensor-fusion.ai/dra/kubeletplugin/internal/modeltable"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeconfig"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
	"tensor-fusion.ai/dra/kubeletplugin/internal/partitions"
	"tensor-fusion.ai/dra/kubeletplugin/internal/provided"
	"tensor-fusion.ai/dra/kubeletplugin/internal/retirement"
)

// pollInterval paces the checks that cost next to nothing.
const pollInterval = time.Second

// Publisher offers the node's GPUs to the scheduler and to the Preparer.
type Publisher struct {
	Node        string
	Client      kubernetes.Interface
	Vendors     Vendors
	Host        hostmemory.Host
	Faults      *faults.Monitor
	Partitions  *partitions.Manager
	Provided    *provided.Service
	Models      *modeltable.Source
	Config      *nodeconfig.Source
	Preparer    *claims.Preparer
	Allocations claims.Allocations
	Events      nodeevents.Recorder
	// Drained reports whether the driver is to be left alone.
	Drained func() bool

	scanner    scanner
	slices     nodeSlices
	notices    notices
	tables     modelTables
	retirement *retirement.Tracker
	forms      *forms.Tracker
	rivals     rivals
	// lookedAt is when lookForUpgrade last asked.
	lookedAt time.Time
	// located is the last offer with what is too slow to read every second.
	last, located deviceclasses.Offer
	policy        booking.Policy
	// retryAt is when to give the Preparer an offer again, if retryDelay is not zero.
	retryAt    time.Time
	retryDelay time.Duration
}

// Start returns once the Preparer has its first offer, which is empty on a node
// without a driver. It waits for the API server.
func (p *Publisher) Start(ctx context.Context) error {
	p.scanner = scanner{node: p.Node, client: p.Client, vendors: p.Vendors, host: p.Host, faults: p.Faults, events: p.Events, drained: p.Drained}
	p.slices = nodeSlices{node: p.Node, client: p.Client, allocations: p.Allocations}
	p.notices = notices{events: p.Events}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		var err error
		if p.retirement, err = retirement.Resume(ctx, &p.slices); err == nil {
			p.forms, err = forms.Resume(ctx, &p.slices)
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot tell what was published before")
			return false, nil
		}
		return p.refresh(ctx)
	})
}

// Run publishes the offer and keeps it current, until the context ends or the
// driver is replaced.
func (p *Publisher) Run(ctx context.Context) error {
	if err := p.slices.write(ctx, p.located); err != nil {
		return err
	}
	defer p.slices.controller.Stop()
	return wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		if renewed, err := p.refresh(ctx); !renewed {
			return false, err
		}
		return false, p.slices.write(ctx, p.located)
	})
}

// refresh reports whether it gave the Preparer a new offer. That comes before
// publishing it, so that the Preparer knows every device that can be allocated.
func (p *Publisher) refresh(ctx context.Context) (bool, error) {
	p.Vendors.Configure(ctx, p.Config.Current().Providers)
	p.lookForUpgrade(ctx)
	scanned, err := p.scanner.scanIfDue(ctx)
	if err != nil || p.scanner.cluster == nil {
		return false, err
	}
	if scanned {
		p.Partitions.Survey(ctx, p.scanner.hardware.GPUs)
	}
	config := p.Config.Current()
	policy := booking.NewPolicy(config.Settings, p.scanner.backing)
	offer := p.compose(ctx, time.Now(), config, policy)
	retry := p.retryDelay > 0 && time.Now().After(p.retryAt)
	if !reflect.DeepEqual(offer, p.last) {
		klog.FromContext(ctx).Info("Publishing GPUs", "count", len(offer.Cards), "modes", offer.Modes, "pool", offer.Pool, "retiring", len(offer.Retiring))
	} else if !scanned && !retry && reflect.DeepEqual(policy, p.policy) && !p.Partitions.Lost() {
		return false, nil
	}
	p.last, p.located, p.policy = offer, offer, policy
	p.located.Cards = withPCIeRoots(offer.Cards)
	if err := p.Preparer.SetOffer(ctx, p.located, p.scanner.hardware, policy); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot restore what some prepared claims need")
		// Until then their containers cannot restart, and the kubelet does not prepare them again.
		p.retryDelay = min(max(2*p.retryDelay, pollInterval), rescanInterval)
		p.retryAt = time.Now().Add(p.retryDelay)
	} else {
		p.retryDelay = 0
	}
	return true, nil
}

// compose returns what the node has to offer now, and reports what holds it back.
func (p *Publisher) compose(ctx context.Context, now time.Time, config nodeconfig.Config, policy booking.Policy) deviceclasses.Offer {
	cluster, prepared := *p.scanner.cluster, p.Preparer.Prepared()
	p.tables.update(config.Models, p.Models.Table())
	cards, unknown := rate(p.scanner.hardware.GPUs, &p.tables, prepared)
	p.rivals = p.rivals.after(now, config, cards)
	found := problems{unknownModels: unknown, rivals: p.rivals.resources(), unprovided: unprovided(cards, config.Providers)}
	var ours []deviceclasses.Card
	for i, card := range cards {
		card.Fault, card.Withheld = p.Faults.Fault(card.UUID).Code, impossible(card.GPU, p.scanner.noMPS)
		if card.Vendor == driver.NVIDIA {
			card.ExtraVRAMBytes = policy.ExtraVRAMBytes()
		}
		var invalid []error
		cards[i], invalid = p.withPartitions(card, config.Providers)
		found.templates = append(found.templates, invalid...)
		if p.rivals.hold(card) {
			cards[i].Withheld = everyWay(cards[i])
		} else {
			ours = append(ours, cards[i])
		}
	}
	p.Provided.Follow(cards, config.Providers)
	modes, modeErr := modesFor(config.Settings, cluster)
	if modeErr == nil && config.Settings.IsolationPolicy == tfv1.IsolationPolicyStatic {
		modeErr = lacking(config.Settings.IsolationMode, ours, p.scanner.noMPS)
	}
	if len(ours) == 0 && p.rivals.present() {
		modes, modeErr = nil, nil
	}
	found.mode = modeErr
	p.notices.report(now, found)

	offer := deviceclasses.Offer{
		Node: p.Node, Cards: cards, Cluster: cluster, Modes: modes,
		Pool: config.Settings.Pool, TFLOPSOversellPercent: int64(config.Settings.TFLOPSOversellRatio),
	}
	p.shape(ctx, now, &offer, config.Settings.SlotsPerGPU, p.Config.Forms(), prepared)
	if cluster.WholeGPUsOnly == "" {
		offer.Retiring = p.retirement.Retiring(ctx, now, offer.Catalog(), devicesOf(prepared))
	}
	return offer
}

// withPartitions returns a card with the partitions that it allows now, and the faults to report.
func (p *Publisher) withPartitions(card deviceclasses.Card, providers []tfv1.ProviderConfig) (deviceclasses.Card, []error) {
	if card.Vendor == driver.NVIDIA {
		return partitions.Narrow(card, p.Partitions.Seen(card.UUID), providers)
	}
	provider, _ := deviceclasses.ProviderOf(providers, card.Vendor)
	return p.Provided.Partitions.Shape(card, provider, func() bool { return p.last.Unpartitioned(card.UUID) })
}

func unprovided(cards []deviceclasses.Card, providers []tfv1.ProviderConfig) sets.Set[string] {
	vendors := sets.New[string]()
	for _, card := range cards {
		if _, found := deviceclasses.ProviderOf(providers, card.Vendor); !found && card.Vendor != driver.NVIDIA {
			vendors.Insert(card.Vendor)
		}
	}
	return vendors
}

func devicesOf(prepared []checkpoint.Claim) sets.Set[string] {
	devices := sets.New[string]()
	for _, claim := range prepared {
		for _, grant := range claim.Grants {
			devices.Insert(grant.Device)
		}
	}
	return devices
}
