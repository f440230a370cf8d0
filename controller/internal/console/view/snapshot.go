// Package view turns the cluster's objects into what the console shows, and cuts that
// down to what one viewer may see. It does no I/O.
package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/controller/internal/cost"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Objects are the cached ones, and are only read.
type Objects struct {
	// Sites are by node: all that publish GPUs, have claims or belong to a pool.
	Sites  map[string]Site
	Pods   []*corev1.Pod
	Pools  []tfv1.GPUPool
	Quotas []tfv1.GPUResourceQuota
	Claims podclaims.Lookup
}

// Site is the objects of one node, of which any may be missing.
type Site struct {
	Node    *corev1.Node
	GPUNode *tfv1.GPUNode
	Slices  []*resourceapi.ResourceSlice
	Claims  []*resourceapi.ResourceClaim
}

// Snapshot is the whole cluster at one time. Viewers share it, so it never changes.
type Snapshot struct {
	nodes   []Node
	pools   []Pool
	waiting []Waiter
	quotas  []Quota
	charges []Charge
	// WithPods are the namespaces that hold or wait for GPUs, and WithQuotas those that have a quota. Both are sorted.
	WithPods, WithQuotas []string
}

// Take works a snapshot out.
func Take(objects Objects, now time.Time) *Snapshot {
	s := &Snapshot{waiting: waiters(objects.Pods, objects.Claims), quotas: quotas(objects.Quotas)}
	books := bookkeeper{now: now, bill: cost.Bill{}, prices: map[string]cost.PriceList{}, pods: map[types.UID]*corev1.Pod{}}
	for _, pod := range objects.Pods {
		if len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil {
			books.pods[pod.UID] = pod
		}
	}
	for i := range objects.Pools {
		pool := &objects.Pools[i]
		s.pools = append(s.pools, Pool{Pool: summary.Pool{Name: pool.Name}, Phase: pool.Status.Phase, Trouble: unready(pool.Status.Conditions)})
		books.prices[pool.Name], _ = cost.ReadPrices(pool.Spec.QoSConfig, nil) // the webhook warns of problems
	}
	slices.SortFunc(s.pools, func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) })

	withPods, withQuotas := sets.New[string](), sets.New[string]()
	for _, name := range slices.Sorted(maps.Keys(objects.Sites)) {
		site := objects.Sites[name]
		if node := books.node(name, site); len(node.GPUs) > 0 || node.Trouble != "" {
			s.nodes = append(s.nodes, node)
		}
		for _, claim := range site.Claims {
			withPods.Insert(claim.Namespace)
		}
	}
	for _, waiter := range s.waiting {
		withPods.Insert(waiter.Namespace)
	}
	for _, quota := range s.quotas {
		withQuotas.Insert(quota.Namespace)
	}
	s.charges, s.WithPods, s.WithQuotas = charges(books.bill), sets.List(withPods), sets.List(withQuotas)
	return s
}

func amounts(a deviceclasses.Amounts) summary.Amounts {
	return summary.Amounts{TFLOPS: float64(a.MilliTFLOPS) / 1000, VRAMBytes: a.VRAMBytes}
}
