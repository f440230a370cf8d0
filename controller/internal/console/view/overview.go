package view

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
)

// Pool is a GPUPool.
type Pool struct {
	summary.Pool
	Phase   tfv1.Phase `json:"phase,omitempty"`
	Trouble string     `json:"trouble,omitempty"`
}

// Overview heads every page. Its costs are those of the viewer's namespaces.
type Overview struct {
	// Fleet is nil without the right to nodes or to pools.
	Fleet *summary.Totals `json:"fleet,omitempty"`
	Pools []Pool          `json:"pools"`
	// Namespaces are those in which the viewer has something to see.
	Namespaces []string `json:"namespaces"`
	// The rest is of the namespace that was asked for, or else of all those.
	Shares     int             `json:"shares"`
	Reserved   summary.Amounts `json:"reserved"`
	Waiting    int             `json:"waiting"`
	HourlyCost float64         `json:"hourlyCost"`
}

// Overview adds the cluster up.
func (s *Snapshot) Overview(scope Scope, q Query) Overview {
	o := Overview{Pools: []Pool{}}
	fleet, pools := s.totals(scope.Pods)
	if scope.Nodes || scope.Pools {
		o.Fleet = &fleet
	}
	if scope.Pools {
		o.Pools = pools
	}
	namespaces := sets.New(keep(s.WithPods, scope.Pods.has)...)
	o.Namespaces = sets.List(namespaces.Insert(keep(s.WithQuotas, scope.Quotas.has)...))

	counts := func(namespace string) bool { return scope.Pods.has(namespace) && q.inNamespace(namespace) }
	for _, node := range s.nodes {
		for _, gpu := range node.GPUs {
			for _, share := range gpu.Shares {
				if counts(share.Namespace) {
					o.Shares, o.Reserved = o.Shares+1, o.Reserved.Plus(share.Reserved)
				}
			}
		}
	}
	for _, waiter := range s.waiting {
		if counts(waiter.Namespace) {
			o.Waiting++
		}
	}
	for _, charge := range s.charges {
		if counts(charge.Namespace) {
			o.HourlyCost += charge.Hourly
		}
	}
	return o
}

// Summary is what the agent sends.
func (s *Snapshot) Summary(interval time.Duration) summary.Summary {
	fleet, pools := s.totals(Namespaces{All: true})
	result := summary.Summary{Version: summary.Version, IntervalSeconds: int(interval.Seconds()), Totals: fleet, Waiting: len(s.waiting), Pools: []summary.Pool{}}
	for _, pool := range pools[:min(len(pools), summary.MaxPools)] {
		result.Pools = append(result.Pools, pool.Pool)
	}
	return result
}

func (s *Snapshot) totals(payers Namespaces) (fleet summary.Totals, pools []Pool) {
	pools = append([]Pool{}, s.pools...)
	byName := map[string]*summary.Totals{}
	for i := range pools {
		byName[pools[i].Name] = &pools[i].Totals
	}
	for _, node := range s.nodes {
		node.addTo(&fleet)
		if pool := byName[node.Pool]; pool != nil {
			node.addTo(pool)
		}
	}
	for _, charge := range s.charges {
		if payers.has(charge.Namespace) {
			fleet.HourlyCost += charge.Hourly
			byName[charge.Pool].HourlyCost += charge.Hourly // only a pool has prices
		}
	}
	return fleet, pools
}

func (n Node) addTo(t *summary.Totals) {
	t.Nodes++
	for _, gpu := range n.GPUs {
		if gpu.Index == missing {
			continue
		}
		t.GPUs++
		t.Size, t.Reserved = t.Size.Plus(gpu.Size), t.Reserved.Plus(gpu.Reserved)
		if n.Trouble != "" || gpu.Trouble != "" {
			t.Unavailable++
		} else if len(gpu.Shares) == 0 {
			t.Idle++
		}
	}
}

func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}
