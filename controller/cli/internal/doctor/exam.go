package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
)

// exam holds what several checks read, each with the error of reading it.
type exam struct {
	*kube.Cluster
	namespace, system, version string

	slicesErr error
	// gpuNodes have a kubelet plugin or slices.
	gpuNodes    []corev1.Node
	gpuNodesErr error
	plugins     []corev1.Pod
	pluginsErr  error
	// nodeEvents only add detail.
	nodeEvents []corev1.Event
}

func newExam(ctx context.Context, cluster *kube.Cluster, namespace string) (*exam, error) {
	info, err := cluster.Core.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach the API server: %w", err)
	}
	e := &exam{Cluster: cluster, namespace: namespace, system: cluster.SystemNamespace(ctx), version: info.GitVersion, slicesErr: cluster.LoadSlices(ctx)}
	e.plugins, e.pluginsErr = cluster.Pods(ctx, e.system, kube.NameLabel+"="+kube.Plugin)
	names := sets.New(cluster.DRA.Nodes()...)
	for i := range e.plugins {
		names.Insert(e.plugins[i].Spec.NodeName)
	}
	nodes, err := cluster.Nodes(ctx)
	e.gpuNodes, e.gpuNodesErr = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return !names.Has(node.Name) }), errors.Join(err, e.pluginsErr)
	if e.gpuNodesErr == nil && len(e.gpuNodes) == 0 {
		e.gpuNodesErr = errors.New("no node has the kubelet plugin")
	}
	if e.gpuNodesErr == nil {
		e.nodeEvents, err = cluster.Warnings(ctx, "", fields.Set{"involvedObject.kind": "Node"})
		cluster.Optional(err, "what the nodes have reported")
	}
	return e, nil
}

// reported returns a node's latest warning of some reasons, or "".
func (e *exam) reported(node string, reasons ...string) string {
	for i := range e.nodeEvents {
		if event := &e.nodeEvents[i]; event.InvolvedObject.Name == node && slices.Contains(reasons, event.Reason) {
			return event.Message
		}
	}
	return ""
}

// byCause gathers the nodes that have the same finding, whose message reads on from their names.
type byCause struct {
	findings []Finding
	nodes    map[Finding][]string
}

func (b *byCause) add(node string, finding Finding) {
	if b.nodes == nil {
		b.nodes = map[Finding][]string{}
	}
	if b.nodes[finding] == nil {
		b.findings = append(b.findings, finding)
	}
	if !slices.Contains(b.nodes[finding], node) {
		b.nodes[finding] = append(b.nodes[finding], node)
	}
}

func (b *byCause) all() (findings []Finding) {
	for _, finding := range b.findings {
		finding.Message = text.Some(b.nodes[finding]) + ": " + finding.Message
		findings = append(findings, finding)
	}
	return findings
}
