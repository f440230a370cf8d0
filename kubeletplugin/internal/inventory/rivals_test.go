package inventory

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/internal/handover"
)

func TestInheritedCards(t *testing.T) {
	cards := []deviceclasses.Card{{GPU: driver.GPU{UUID: "GPU-A"}}, {GPU: driver.GPU{UUID: "GPU-B"}}}
	for held, want := range map[string][]string{"gpu-b": {"GPU-B"}, "another-name": {"GPU-A", "GPU-B"}} {
		record := handover.Record{Stage: handover.Open, Holders: []handover.Holder{{GPUs: []string{held}}}}
		if got := sets.List(inherited(record, cards)); !slices.Equal(got, want) {
			t.Errorf("a pod on %s withholds %v, want %v", held, got, want)
		}
	}
}
