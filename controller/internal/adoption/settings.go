package adoption

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// NotOversold is the oversell ratio that offers what the cards have.
const NotOversold = 100

type rule struct {
	mode  api.Isolation
	nodes labels.Selector
}

// parseRules skips a bad rule, which is no reason to take a pool's nodes away.
func parseRules(given []tfv1.IsolationModeRule, path *field.Path) ([]rule, error) {
	var rules []rule
	var errs error
	for i, r := range given {
		nodes, err := metav1.LabelSelectorAsSelector(&r.Selector)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", path.Index(i).Child("selector"), err))
			continue
		}
		rules = append(rules, rule{r.Mode, nodes})
	}
	return rules, errs
}

// Settings returns what the node's plugin is to do.
func (c Choice) Settings(node *corev1.Node, policy tfv1.IsolationPolicy) tfv1.NodeSettings {
	settings := tfv1.NodeSettings{TFLOPSOversellRatio: NotOversold, IsolationPolicy: policy}
	var mode api.Isolation
	if c.Pool != nil {
		settings.Pool, settings.TFLOPSOversellRatio = c.Pool.Name, c.Pool.OversellRatio()
		mode = c.Pool.staticMode(node)
		if capacity := c.Pool.Spec.CapacityConfig; capacity != nil {
			settings.SlotsPerGPU = capacity.SlotsPerGPU
		}
	}
	if policy == tfv1.IsolationPolicyStatic {
		settings.IsolationMode = cmp.Or(mode, api.IsolationSoft)
	}
	return settings
}

// Oversubscription returns the pool's block, which is empty if it has none.
func (p *Pool) Oversubscription() tfv1.Oversubscription {
	if p.Spec.CapacityConfig == nil {
		return tfv1.Oversubscription{}
	}
	return ptr.Deref(p.Spec.CapacityConfig.Oversubscription, tfv1.Oversubscription{})
}

// OversellRatio returns the compute to offer, in percent of the cards'.
func (p *Pool) OversellRatio() int32 {
	return ptr.Deref(p.Oversubscription().TFLOPSOversellRatio, NotOversold)
}

func (p *Pool) staticMode(node *corev1.Node) api.Isolation {
	for _, r := range p.rules {
		if r.nodes.Matches(labels.Set(node.Labels)) {
			return r.mode
		}
	}
	if p.Spec.NodeManagerConfig == nil {
		return ""
	}
	return p.Spec.NodeManagerConfig.DefaultIsolationMode
}
