package gpupools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/deviceclasses"
)

const everyNode = "nodeManagerConfig: {nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: none, operator: DoesNotExist}]}]}}"

// makePool takes the members of a spec as YAML. All pools are of one age, so names rank them.
func makePool(name, spec string) tfv1.GPUPool {
	pool := tfv1.GPUPool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool.Spec); err != nil {
		panic(err)
	}
	return pool
}

func asDefault(pool tfv1.GPUPool) tfv1.GPUPool {
	pool.Annotations = map[string]string{api.AnnotationDefaultPool: "true"}
	return pool
}

// makeGPUNode has two GPUs and 10 TFLOPS.
func makeGPUNode(pool string, phase tfv1.Phase) *tfv1.GPUNode {
	return &tfv1.GPUNode{
		Spec:   tfv1.GPUNodeSpec{Settings: &tfv1.NodeSettings{Pool: pool}},
		Status: tfv1.GPUNodeStatus{Phase: phase, ManagedGPUs: 2, Totals: tfv1.Totals{TotalTFLOPS: resource.MustParse("10")}},
	}
}

// summary gives the phase, ready/all nodes, GPUs and TFLOPS, then each condition's reason, after "!" if it is false.
func summary(status tfv1.GPUPoolStatus) string {
	text := fmt.Sprintf("%s %d/%d %d %s", status.Phase, status.ReadyNodes, status.TotalNodes, status.TotalGPUs, &status.TotalTFLOPS)
	for _, condition := range status.Conditions {
		text += map[metav1.ConditionStatus]string{metav1.ConditionTrue: " ", metav1.ConditionFalse: " !"}[condition.Status] + condition.Reason
	}
	return text
}

func TestStatus(t *testing.T) {
	type nodes = map[string]*tfv1.GPUNode
	p, older := makePool("p", everyNode), makePool("a", everyNode)
	running := makeGPUNode("p", tfv1.PhaseRunning)
	for name, tc := range map[string]struct {
		pools []tfv1.GPUPool
		nodes nodes
		want  string
	}{
		"no nodes": {[]tfv1.GPUPool{p}, nil, "Pending 0/0 0 0 !NoNodes NoConflict NoFault Backed"},
		"one running node is enough": {
			[]tfv1.GPUPool{p}, nodes{"x": running, "y": makeGPUNode("p", tfv1.PhaseUnknown), "new": nil}, "Running 1/3 4 20 NodesReady NoConflict NoFault Backed",
		},
		"a node on its way in adds nothing, and is no conflict": {
			[]tfv1.GPUPool{p, makePool("a", "")}, nodes{"x": makeGPUNode("a", tfv1.PhaseRunning)}, "Pending 0/1 0 0 !NodesNotReady NoConflict NoFault Backed",
		},
		"a node kept from another pool": {[]tfv1.GPUPool{p, older}, nodes{"x": running}, "Running 1/1 2 10 NodesReady !NodeConflict NoFault Backed"},
		"every node lost to another":    {[]tfv1.GPUPool{p, older}, nodes{"x": nil}, "Pending 0/0 0 0 !NodeConflict !NodeConflict NoFault Backed"},
		"a bad selector": {
			[]tfv1.GPUPool{makePool("p", strings.Replace(everyNode, "DoesNotExist", "Absent", 1))}, nodes{"x": running},
			"Pending 0/0 0 0 !InvalidSelector !InvalidSelector NoFault Backed",
		},
		"the only default":   {[]tfv1.GPUPool{asDefault(p), older}, nil, "Pending 0/0 0 0 !NoNodes NoConflict NoFault Backed OnlyDefault"},
		"the second default": {[]tfv1.GPUPool{asDefault(p), asDefault(older)}, nil, "Pending 0/0 0 0 !NoNodes NoConflict NoFault Backed !OlderDefault"},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot{pools: adoption.Parse(tc.pools), gpuNodes: tc.nodes}
			for name := range tc.nodes {
				s.nodes = append(s.nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
			}
			pool := s.pools.Named("p")
			if pool.Status = s.status(pool); summary(pool.Status) != tc.want {
				t.Errorf("got  %s\nwant %s", summary(pool.Status), tc.want)
			}
			if diff := cmp.Diff(pool.Status, s.status(pool)); diff != "" {
				t.Errorf("a second pass would write again:\n%s", diff)
			}
		})
	}
}

func TestWorkloadOnSeveralGPUsCountsOnce(t *testing.T) {
	web, namesake := tfv1.RunningApp{Namespace: "a", Name: "web"}, tfv1.RunningApp{Namespace: "b", Name: "web"}
	s := snapshot{gpus: []tfv1.GPU{
		{Status: tfv1.GPUStatus{RunningApps: []tfv1.RunningApp{web}}}, {Status: tfv1.GPUStatus{RunningApps: []tfv1.RunningApp{web, namesake}}},
	}}
	if got := s.workloads(); got != 2 {
		t.Errorf("got %d workloads, want 2", got)
	}
}

func TestBacked(t *testing.T) {
	const oversold, static = "capacityConfig: {oversubscription: {tflopsOversellRatio: 200, vramExpandToHostMem: 0}}", tfv1.IsolationPolicyStatic
	for name, tc := range map[string]struct {
		spec    string
		policy  tfv1.IsolationPolicy
		cluster deviceclasses.Cluster
		// want starts the message of a false condition.
		want string
	}{
		"oversold compute":           {spec: oversold},
		"the schema's defaults":      {spec: "nodeManagerConfig: {provisioningMode: AutoSelect, defaultIsolationMode: soft}"},
		"a static mode":              {spec: "nodeManagerConfig: {defaultIsolationMode: shared}", policy: static},
		"overselling whole GPUs":     {spec: oversold, cluster: deviceclasses.Cluster{WholeGPUsOnly: "too old"}, want: "tflopsOversellRatio adds nothing: too old"},
		"VRAM expansion":             {spec: "capacityConfig: {oversubscription: {vramExpandToHostDisk: 1}}", want: "the chart's vramOffload.enabled is false, which turns off vramExpandToHostDisk"},
		"provisioning":               {spec: "nodeManagerConfig: {provisioningMode: Karpenter}"},
		"node groups beside it":      {spec: "nodeManagerConfig: {provisioningMode: Karpenter, nodeGroups: [{name: l4}]}", want: "nodeGroups apply only in provisioningMode AutoSelect"},
		"a mode without the policy":  {spec: "nodeManagerConfig: {defaultIsolationMode: shared}", want: "defaultIsolationMode and isolationModeRules apply only"},
		"a mode that is unavailable": {spec: "nodeManagerConfig: {isolationModeRules: [{mode: partitioned}]}", policy: static, cluster: deviceclasses.Cluster{WholeGPUsOnly: "too old"}, want: "nodes in mode partitioned offer only whole GPUs"},
		"a broken rule": {
			spec: "nodeManagerConfig: {isolationModeRules: [{mode: soft, selector: {matchExpressions: [{key: a, operator: In}]}}]}", policy: static,
			want: "an invalid rule is skipped: spec.nodeManagerConfig.isolationModeRules[0].selector",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := snapshot{policy: tc.policy, cluster: tc.cluster}.backed(adoption.Parse([]tfv1.GPUPool{makePool("p", tc.spec)})[0], nil)
			if (got.Status == metav1.ConditionTrue) != (tc.want == "") || !strings.HasPrefix(got.Message, tc.want) {
				t.Errorf("got %s %q, want a problem of %q", got.Status, got.Message, tc.want)
			}
		})
	}
}

func TestNodesThatLackBackingAreGrouped(t *testing.T) {
	lacking := makeGPUNode("p", tfv1.PhaseRunning)
	lacking.Status.Conditions = []metav1.Condition{{Type: tfv1.ConditionSettingsBacked, Status: metav1.ConditionFalse, Message: "it has no swap"}}
	s := snapshot{
		pools: adoption.Parse([]tfv1.GPUPool{makePool("p", everyNode)}), gpuNodes: map[string]*tfv1.GPUNode{"x": lacking, "y": lacking},
		nodes: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, {ObjectMeta: metav1.ObjectMeta{Name: "y"}}},
	}
	if got := meta.FindStatusCondition(s.status(s.pools[0]).Conditions, tfv1.ConditionSettingsBacked); got.Message != "on x, y: it has no swap" {
		t.Errorf("got %q", got.Message)
	}
}
