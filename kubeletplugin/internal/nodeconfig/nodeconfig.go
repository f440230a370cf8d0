// Package nodeconfig follows what the cluster says about a node: its Node, its
// GPUNode and the ProviderConfigs. The last two kinds need not be installed.
package nodeconfig

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver/models"
	"tensor-fusion.ai/dra/internal/handover"
	"tensor-fusion.ai/dra/kubeletplugin/internal/apiclient"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

// Config is what holds for the node at one moment. It is not to be modified.
type Config struct {
	// Node is the last one seen, and never nil.
	Node *corev1.Node
	// Settings are zero where the node has none.
	Settings  tfv1.NodeSettings
	Providers []tfv1.ProviderConfig
	// Models are those of the Providers.
	Models models.Table
	// Handover says which GPUs are still TensorFusion's.
	Handover handover.Record
}

// Source gives the current Config, to one goroutine.
type Source struct {
	// TakingOver says that the node is a live TensorFusion's until the operator says otherwise.
	TakingOver bool

	nodes     *mirror[*corev1.Node]
	gpuNodes  *mirror[*tfv1.GPUNode]
	providers *mirror[*tfv1.ProviderConfig]
	events    nodeevents.Recorder

	last Config
	// parsed are the objects that last.Models came from.
	parsed []*tfv1.ProviderConfig
}

// Watch returns once each kind has been read, or found not to be installed.
func Watch(ctx context.Context, client apiclient.Clients, node string, events nodeevents.Recorder) (*Source, error) {
	own := fields.OneTermEqualSelector(metav1.ObjectNameField, node)
	s := &Source{
		nodes:     follow(ctx, client.CoreV1().RESTClient(), "nodes", &corev1.Node{}, own),
		gpuNodes:  follow(ctx, client.TensorFusion, "gpunodes", &tfv1.GPUNode{}, own),
		providers: follow(ctx, client.TensorFusion, "providerconfigs", &tfv1.ProviderConfig{}, fields.Everything()),
		events:    events,
		last:      Config{Node: &corev1.Node{}},
	}
	if !cache.WaitForCacheSync(ctx.Done(), s.nodes.answered, s.gpuNodes.answered, s.providers.answered) {
		return nil, fmt.Errorf("read the settings of node %s: %w", node, context.Cause(ctx))
	}
	return s, nil
}

// Settings returns the node's latest settings. Any goroutine may call it.
func (s *Source) Settings() tfv1.NodeSettings {
	return ptr.Deref(s.spec().Settings, tfv1.NodeSettings{})
}

// ClaimLimits returns the latest changed limits. Any goroutine may call it.
func (s *Source) ClaimLimits() []tfv1.ClaimLimits { return s.spec().ClaimLimits }

// Cordoned reports whether the node takes no new pods. Any goroutine may call it.
func (s *Source) Cordoned() bool {
	nodes := s.nodes.list()
	return len(nodes) > 0 && nodes[0].Spec.Unschedulable
}

func (s *Source) spec() tfv1.GPUNodeSpec {
	if own := s.gpuNodes.list(); len(own) > 0 {
		return own[0].Spec
	}
	return tfv1.GPUNodeSpec{}
}

// Current returns the Config, and reports the bad models of changed providers.
func (s *Source) Current() Config {
	if nodes := s.nodes.list(); len(nodes) > 0 {
		s.last.Node = nodes[0]
	}
	s.last.Settings, s.last.Handover = s.Settings(), s.handover()
	if providers := s.providers.list(); !slices.Equal(providers, s.parsed) {
		s.parse(providers)
	}
	return s.last
}

func (s *Source) handover() handover.Record {
	var gpuNode *tfv1.GPUNode
	if own := s.gpuNodes.list(); len(own) > 0 {
		gpuNode = own[0]
	}
	// The operator has yet to look at a node whose hypervisor still runs.
	unseen := handover.Untouched(gpuNode) && handover.HasResource(s.last.Node.Status.Capacity)
	if record := handover.Of(gpuNode); record.Stage != "" || !s.TakingOver && !unseen {
		return record
	}
	return handover.Record{Stage: handover.Fencing}
}

func (s *Source) parse(providers []*tfv1.ProviderConfig) {
	s.parsed, s.last.Providers = providers, nil
	for _, provider := range providers {
		s.last.Providers = append(s.last.Providers, *provider)
	}
	var problems []error
	s.last.Models, problems = deviceclasses.CheckProviderModels(s.last.Providers)
	// Events about one node share a budget, which a broken list must not use up.
	const mostReported = 3
	for _, problem := range problems[:min(len(problems), mostReported)] {
		s.events.ProviderModelInvalid(problem)
	}
}
