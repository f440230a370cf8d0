// Package adoption decides which pool has a node, and what the pool asks of it.
package adoption

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/orders/order"
	"tensor-fusion.ai/dra/internal/handover"
)

// LabelPrefix and a pool's name make the label, set to "true", of the pool's GPUNodes.
const LabelPrefix = api.Domain + "/pool-"

// longestName is what a label's 63 characters leave after "pool-".
const longestName = 58

// ErrLongName is the problem of a pool whose nodes cannot be labelled.
var ErrLongName = fmt.Errorf("a pool's name may have at most %d characters, since it becomes part of a label", longestName)

// Pool is a GPUPool with its selectors parsed.
type Pool struct {
	*tfv1.GPUPool
	// Invalid says why the pool takes no node, or is nil.
	Invalid error
	// InvalidRules says which isolation rules are skipped, or is nil.
	InvalidRules error

	selectors []vendorSelector
	rules     []rule
	// orders are the pool's, by each of their order.Keys.
	orders map[string]*tfv1.GPUNodeClaim
}

type vendorSelector struct {
	vendor string
	nodes  *nodeaffinity.NodeSelector
}

// Pools are all the pools of a cluster, oldest first.
type Pools []*Pool

// Parse prepares pools for matching. It neither copies nor changes them.
func Parse(objects []tfv1.GPUPool) Pools {
	pools := make(Pools, len(objects))
	for i := range objects {
		pools[i] = parse(&objects[i])
	}
	slices.SortFunc(pools, func(a, b *Pool) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pools
}

func parse(object *tfv1.GPUPool) *Pool {
	pool := &Pool{GPUPool: object}
	config, path := object.Spec.NodeManagerConfig, field.NewPath("spec", "nodeManagerConfig")
	switch {
	case len(object.Name) > longestName:
		pool.Invalid = ErrLongName
	case config != nil:
		pool.selectors, pool.Invalid = parseSelectors(config, path)
		pool.rules, pool.InvalidRules = parseRules(config.IsolationModeRules, path.Child("isolationModeRules"))
	}
	return pool
}

// WithOrders tells the pools which nodes they have ordered, and returns them.
func (ps Pools) WithOrders(claims []tfv1.GPUNodeClaim) Pools {
	for i := range claims {
		pool := ps.Named(claims[i].Spec.Pool)
		if pool == nil {
			continue
		}
		if pool.orders == nil {
			pool.orders = map[string]*tfv1.GPUNodeClaim{}
		}
		for _, key := range order.Keys(&claims[i]) {
			pool.orders[key] = &claims[i]
		}
	}
	return ps
}

// Ordered reports whether the pool ordered a node.
func (p *Pool) Ordered(node *corev1.Node) bool {
	return len(p.orders) > 0 && p.DeletionTimestamp == nil && slices.ContainsFunc(order.NodeKeys(node), func(key string) bool {
		claim := p.orders[key]
		return claim != nil && order.Brought(claim, node)
	})
}

// Inherited reports whether TensorFusion bought a node for the pool, which then needs
// no selector for it. gpuNode may be nil.
func (p *Pool) Inherited(gpuNode *tfv1.GPUNode) bool {
	return p.Invalid == nil && p.DeletionTimestamp == nil && p.Name == handover.BoughtFor(gpuNode)
}

// Check returns what is wrong with the selectors and isolation rules at a path, or nil.
func Check(config *tfv1.NodeManagerConfig, path *field.Path) error {
	_, selectorsErr := parseSelectors(config, path)
	_, rulesErr := parseRules(config.IsolationModeRules, path.Child("isolationModeRules"))
	return errors.Join(selectorsErr, rulesErr)
}

// parseSelectors lets the vendors' selectors replace nodeSelector, as TensorFusion does.
func parseSelectors(config *tfv1.NodeManagerConfig, path *field.Path) ([]vendorSelector, error) {
	if len(config.MultiVendorNodeSelector) == 0 && config.NodeSelector != nil {
		nodes, err := parseSelector(*config.NodeSelector, path.Child("nodeSelector"))
		if err != nil {
			return nil, err
		}
		return []vendorSelector{{config.DefaultVendor, nodes}}, nil
	}
	var selectors []vendorSelector
	for _, vendor := range slices.Sorted(maps.Keys(config.MultiVendorNodeSelector)) {
		nodes, err := parseSelector(config.MultiVendorNodeSelector[vendor], path.Child("multiVendorNodeSelector").Key(vendor))
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, vendorSelector{vendor, nodes})
	}
	return selectors, nil
}

func parseSelector(selector corev1.NodeSelector, path *field.Path) (*nodeaffinity.NodeSelector, error) {
	nodes, err := nodeaffinity.NewNodeSelector(&selector, field.WithPath(path))
	// The library reads any other field as empty, so that NotIn would select every node.
	for i, term := range selector.NodeSelectorTerms {
		for j, requirement := range term.MatchFields {
			if requirement.Key != metav1.ObjectNameField {
				key := path.Child("nodeSelectorTerms").Index(i).Child("matchFields").Index(j).Child("key")
				err = errors.Join(err, field.NotSupported(key, requirement.Key, []string{metav1.ObjectNameField}))
			}
		}
	}
	return nodes, err
}

// Selects reports whether the pool wants a node, and as which vendor's.
func (p *Pool) Selects(node *corev1.Node) (vendor string, selected bool) {
	if p.DeletionTimestamp != nil {
		return "", false
	}
	for _, selector := range p.selectors {
		if selector.nodes.Match(node) {
			return selector.vendor, true
		}
	}
	ordered := p.Ordered(node)
	if ordered && p.Spec.NodeManagerConfig != nil {
		vendor = p.Spec.NodeManagerConfig.DefaultVendor
	}
	return vendor, ordered
}

// IsMarkedDefault reports whether the pool asks to be the default.
func (p *Pool) IsMarkedDefault() bool {
	return p.Annotations[api.AnnotationDefaultPool] == "true" && p.DeletionTimestamp == nil
}

// Named returns a pool, or nil.
func (ps Pools) Named(name string) *Pool {
	for _, pool := range ps {
		if pool.Name == name {
			return pool
		}
	}
	return nil
}

// Defaults names the pools that ask to be the default. The first one is.
func (ps Pools) Defaults() []string {
	var names []string
	for _, pool := range ps {
		if pool.IsMarkedDefault() {
			names = append(names, pool.Name)
		}
	}
	return names
}

// Choice is the outcome for one node.
type Choice struct {
	// Pool has the node. It is nil if none selects it.
	Pool   *Pool
	Vendor string
	// Ordered is whether Pool ordered the node.
	Ordered bool
	// Losers name the other pools that select the node.
	Losers []string
}

// Choose picks a node's pool. The one that ordered or inherited it has it, and that
// is no conflict. Else the one that its GPUNode names keeps it for as long as it selects
// it, so that editing one pool never takes nodes from under another's pods.
// Otherwise the oldest wins. gpuNode may be nil.
func (ps Pools) Choose(node *corev1.Node, gpuNode *tfv1.GPUNode) Choice {
	if i := slices.IndexFunc(ps, func(pool *Pool) bool { return pool.Ordered(node) }); i >= 0 {
		vendor, _ := ps[i].Selects(node)
		return Choice{Pool: ps[i], Vendor: vendor, Ordered: true}
	}
	if i := slices.IndexFunc(ps, func(pool *Pool) bool { return pool.Inherited(gpuNode) }); i >= 0 {
		vendor, selected := ps[i].Selects(node)
		if config := ps[i].Spec.NodeManagerConfig; !selected && config != nil {
			vendor = config.DefaultVendor
		}
		return Choice{Pool: ps[i], Vendor: vendor}
	}
	var choice Choice
	for _, pool := range ps {
		vendor, selected := pool.Selects(node)
		switch {
		case !selected:
		case choice.Pool == nil:
			choice.Pool, choice.Vendor = pool, vendor
		case pool.Name == cmp.Or(PoolOf(gpuNode), handover.PoolOf(gpuNode)):
			choice = Choice{Pool: pool, Vendor: vendor, Losers: append(choice.Losers, choice.Pool.Name)}
		default:
			choice.Losers = append(choice.Losers, pool.Name)
		}
	}
	return choice
}

// PoolOf returns the pool that a GPUNode is in, or "". gpuNode may be nil.
func PoolOf(gpuNode *tfv1.GPUNode) string {
	if gpuNode == nil || gpuNode.Spec.Settings == nil {
		return ""
	}
	return gpuNode.Spec.Settings.Pool
}
