package inventory

import (
	"context"
	"testing"
	"time"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/forms"
)

type noSlices struct{ forms.Server }

func (noSlices) Published(context.Context) ([]deviceclasses.Listing, bool, error) {
	return nil, true, nil
}

func TestACardWithAShareIsNotOfferedWholeWhenAnOlderServerAnswers(t *testing.T) {
	tracker, _ := forms.Resume(t.Context(), noSlices{})
	p := Publisher{forms: tracker}
	prepared := []checkpoint.Claim{{Grants: []deviceclasses.Grant{{GPU: "a", Device: "a-soft", Isolation: api.IsolationSoft}}}}
	for _, cluster := range []deviceclasses.Cluster{{}, {WholeGPUsOnly: "it is old"}, {}} {
		offer := deviceclasses.Offer{Cluster: cluster, Modes: cluster.Modes(), Cards: []deviceclasses.Card{{GPU: driver.GPU{UUID: "a"}}}}
		p.shape(t.Context(), time.Now(), &offer, 0, nil, prepared)
		if old := cluster.WholeGPUsOnly != ""; offer.Cards[0].Closed != old {
			t.Errorf("%+v: got %+v", cluster, offer.Cards[0])
		}
	}
}
