package inventory

import (
	"cmp"
	"context"
	"time"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/forms"
)

// upgradeInterval paces the look for an upgrade of a cluster that has slots.
const upgradeInterval = 30 * time.Second

// shape gives each of the offer's cards the form in which it may be published now.
func (p *Publisher) shape(ctx context.Context, now time.Time, offer *deviceclasses.Offer, slots int32, asked tfv1.GPUForms, prepared []checkpoint.Claim) {
	counted := offer.Cluster.WholeGPUsOnly == ""
	if !counted {
		offer.Slots = int(cmp.Or(slots, deviceclasses.DefaultSlots))
	}
	held, stranded := map[string]*deviceclasses.Slotting{}, map[string]bool{}
	for _, claim := range prepared {
		for _, grant := range claim.Grants {
			if !grant.Admin {
				held[grant.GPU] = new(deviceclasses.SlottingOf(grant.Device))
				stranded[grant.GPU] = !counted && held[grant.GPU].Slots == 0 && grant.Isolation != api.IsolationShared
			}
		}
	}
	cards := make([]forms.Card, len(offer.Cards))
	for i, card := range offer.Cards {
		mode, listed := asked.Of(card.UUID)
		cards[i] = forms.Card{UUID: card.UUID, Wanted: offer.Slotting(card, mode), Prepared: held[card.UUID], Stranded: stranded[card.UUID], History: listed}
	}
	states := p.forms.States(ctx, now, cards, counted)
	for i := range offer.Cards {
		card := &offer.Cards[i]
		card.Slotting, card.Closed = states[card.UUID].Slotting, states[card.UUID].Closed
	}
}

// lookForUpgrade asks more often than a scan does, so that the operator and the node soon agree.
func (p *Publisher) lookForUpgrade(ctx context.Context) {
	if cluster := p.scanner.cluster; cluster != nil && cluster.WholeGPUsOnly != "" && time.Since(p.lookedAt) >= upgradeInterval {
		p.lookedAt = time.Now()
		p.scanner.probe(ctx)
	}
}
