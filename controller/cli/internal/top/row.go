package top

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/deviceclasses"
)

// Gauge is TFLOPS, or bytes. A figure that is not known is nil.
type Gauge struct {
	Used      *float64 `json:"used,omitempty"`
	Requested *float64 `json:"requested,omitempty"`
	Total     *float64 `json:"total,omitempty"`
}

func (g *Gauge) add(other Gauge) {
	*g = Gauge{sum(g.Used, other.Used), sum(g.Requested, other.Requested), sum(g.Total, other.Total)}
}

func sum(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// Row is a GPU, a pod, a pool or a namespace.
type Row struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	Index     *int   `json:"index,omitempty"`
	// Status is a pod's phase, or a GPU's fault.
	Status    string   `json:"status,omitempty"`
	Pools     []string `json:"pools,omitempty"`
	Models    []string `json:"models,omitempty"`
	Isolation []string `json:"isolation,omitempty"`
	// Quota names the GPUResourceQuota that gives a namespace's totals.
	Quota string `json:"quota,omitempty"`
	GPUs  int    `json:"gpus"`
	Pods  int    `json:"pods"`

	TFLOPS     Gauge    `json:"tflops"`
	VRAM       Gauge    `json:"vramBytes"`
	HourlyCost *float64 `json:"hourlyCost,omitempty"`

	cards sets.Set[[2]string]
	pods  sets.Set[types.UID]
}

// addCard counts a card once, however many of its devices are given.
func (r *Row) addCard(node string, device deviceclasses.Listing) {
	if r.cards == nil {
		r.cards = sets.New[[2]string]()
	}
	if key := [2]string{node, device.UUID}; !r.cards.Has(key) {
		r.GPUs = r.cards.Insert(key).Len()
		r.Pools, r.Models = with(r.Pools, device.Pool), with(r.Models, device.Model)
		if size := device.Card(); size.VRAMBytes > 0 {
			tflops, vram := figures(size)
			r.TFLOPS.add(Gauge{Total: tflops})
			r.VRAM.add(Gauge{Total: vram})
		}
	}
}

func (r *Row) addShare(s share) {
	if r.pods == nil {
		r.pods = sets.New[types.UID]()
	}
	for _, consumer := range s.claim.Status.ReservedFor {
		r.Pods = r.pods.Insert(consumer.UID).Len()
	}
	r.addCard(s.node, s.device)
	r.TFLOPS.add(s.tflops)
	r.VRAM.add(s.vram)
	r.Isolation, r.HourlyCost = with(r.Isolation, string(s.device.Isolation)), sum(r.HourlyCost, s.hourly)
}

// idle says that nothing is requested or used, which is more than not knowing.
func (r *Row) idle() {
	for _, gauge := range []*Gauge{&r.TFLOPS, &r.VRAM} {
		gauge.Requested, gauge.Used = new(0.0), new(0.0)
	}
}

func with(sorted []string, value string) []string {
	if at, found := slices.BinarySearch(sorted, value); !found && value != "" {
		return slices.Insert(sorted, at, value)
	}
	return sorted
}

// Orders are the values of --sort-by. Figures go from the largest.
var Orders = map[string]func(Row) *float64{
	"name":        func(Row) *float64 { return nil },
	"tflops":      func(r Row) *float64 { return r.TFLOPS.Requested },
	"vram":        func(r Row) *float64 { return r.VRAM.Requested },
	"used-tflops": func(r Row) *float64 { return r.TFLOPS.Used },
	"used-vram":   func(r Row) *float64 { return r.VRAM.Used },
	"cost":        func(r Row) *float64 { return r.HourlyCost },
}

// Sort puts rows in one of the Orders.
func Sort(rows []Row, order string) {
	by := Orders[order]
	slices.SortFunc(rows, func(a, b Row) int {
		var place int
		if a.Index != nil && b.Index != nil {
			place = cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(*a.Index, *b.Index))
		}
		return cmp.Or(cmp.Compare(ptr.Deref(by(b), -1), ptr.Deref(by(a), -1)), place, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
