package adoption

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	tfv1 "tensor-fusion.ai/dra/api/v1"
)

var node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"gpu": "", "npu": ""}}}

func having(label string) string {
	return "{nodeSelectorTerms: [{matchExpressions: [{key: " + label + ", operator: Exists}]}]}"
}

// makePool takes the members of a spec as YAML.
func makePool(name string, ageSeconds int64, spec string) tfv1.GPUPool {
	pool := tfv1.GPUPool{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(1000-ageSeconds, 0))}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool.Spec); err != nil {
		panic(err)
	}
	return pool
}

func selecting(label string) string {
	return "nodeManagerConfig: {defaultVendor: NVIDIA, nodeSelector: " + having(label) + "}"
}

func TestAMachineThatTensorFusionBoughtStaysInItsPool(t *testing.T) {
	buyer, other := makePool("buyer", 1, "nodeManagerConfig: {defaultVendor: Ascend}"), makePool("other", 9, selecting("gpu"))
	deleted := *buyer.DeepCopy()
	deleted.DeletionTimestamp = &deleted.CreationTimestamp
	for name, tc := range map[string]struct {
		pools       []tfv1.GPUPool
		claim, want string
	}{
		"without a selector":          {[]tfv1.GPUPool{buyer}, "claim", "buyer Ascend"},
		"though another selects it":   {[]tfv1.GPUPool{buyer, other}, "claim", "buyer Ascend"},
		"until that is deleted":       {[]tfv1.GPUPool{deleted, other}, "claim", "other NVIDIA"},
		"unlike one that it selected": {[]tfv1.GPUPool{buyer, other}, "", "other NVIDIA"},
	} {
		gpuNode := &tfv1.GPUNode{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
			"tensor-fusion.ai/managed-by": "buyer", "tensor-fusion.ai/node-provisioner": tc.claim,
		}}}
		if choice := Parse(tc.pools).Choose(node, gpuNode); choice.Pool == nil || choice.Pool.Name+" "+choice.Vendor != tc.want {
			t.Errorf("%s: got %+v, want %s", name, choice, tc.want)
		}
	}
}

func TestChoose(t *testing.T) {
	old, young, elsewhere := makePool("old", 9, selecting("gpu")), makePool("young", 1, selecting("gpu")), makePool("elsewhere", 99, selecting("tpu"))
	deleted := *old.DeepCopy()
	deleted.DeletionTimestamp = &deleted.CreationTimestamp
	for name, tc := range map[string]struct {
		pools []tfv1.GPUPool
		// holder is the pool that the node is in, and want is "pool vendor [losers]".
		holder, want string
	}{
		"no pool selects it":         {pools: []tfv1.GPUPool{elsewhere, makePool("bare", 1, ""), makePool("empty", 1, "nodeManagerConfig: {}")}},
		"the oldest wins":            {pools: []tfv1.GPUPool{young, old, elsewhere}, want: "old NVIDIA [young]"},
		"the name breaks a tie":      {pools: []tfv1.GPUPool{old, makePool("a", 9, selecting("gpu"))}, want: "a NVIDIA [old]"},
		"the holder keeps it":        {pools: []tfv1.GPUPool{young, old}, holder: "young", want: "young NVIDIA [old]"},
		"only while it selects it":   {pools: []tfv1.GPUPool{young, elsewhere}, holder: "elsewhere", want: "young NVIDIA []"},
		"and is not being deleted":   {pools: []tfv1.GPUPool{young, deleted}, holder: "old", want: "young NVIDIA []"},
		"a name that fits no label":  {pools: []tfv1.GPUPool{makePool(strings.Repeat("x", 59), 1, selecting("gpu"))}},
		"the longest name that fits": {pools: []tfv1.GPUPool{makePool(strings.Repeat("x", 58), 1, selecting("gpu"))}, want: strings.Repeat("x", 58) + " NVIDIA []"},
		"a field other than the name": {
			pools: []tfv1.GPUPool{makePool("p", 1, "nodeManagerConfig: {nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: zone, operator: NotIn, values: [a]}]}]}}")},
		},
		"a vendor's selector": {
			pools: []tfv1.GPUPool{makePool("p", 1, "nodeManagerConfig: {multiVendorNodeSelector: {AMD: "+having("tpu")+", Ascend: "+having("npu")+"}}")},
			want:  "p Ascend []",
		},
		"vendors' selectors replace nodeSelector": {
			pools: []tfv1.GPUPool{makePool("p", 1, "nodeManagerConfig: {nodeSelector: "+having("gpu")+", multiVendorNodeSelector: {AMD: "+having("tpu")+"}}")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			gpuNode := &tfv1.GPUNode{Spec: tfv1.GPUNodeSpec{Settings: &tfv1.NodeSettings{Pool: tc.holder}}}
			var got string
			if choice := Parse(tc.pools).Choose(node, gpuNode); choice.Pool != nil {
				got = fmt.Sprintf("%s %s %v", choice.Pool.Name, choice.Vendor, choice.Losers)
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	const (
		static, dynamic = tfv1.IsolationPolicyStatic, tfv1.IsolationPolicyDynamic
		matching        = "selector: {matchExpressions: [{key: npu, operator: Exists}]}"
		other           = "selector: {matchLabels: {zone: a}}"
		broken          = "selector: {matchExpressions: [{key: npu, operator: In}]}"
	)
	ruled := func(rules string) string {
		return "nodeManagerConfig: {nodeSelector: " + having("gpu") + ", defaultIsolationMode: shared, isolationModeRules: [" + rules + "]}"
	}
	for name, tc := range map[string]struct {
		spec string
		want tfv1.NodeSettings
	}{
		"in no pool": {selecting("tpu"), tfv1.NodeSettings{TFLOPSOversellRatio: 100, IsolationPolicy: static, IsolationMode: "soft"}},
		"oversold": {
			selecting("gpu") + ", capacityConfig: {oversubscription: {tflopsOversellRatio: 300}}",
			tfv1.NodeSettings{Pool: "p", TFLOPSOversellRatio: 300, IsolationPolicy: dynamic},
		},
		"rules need the static policy": {ruled("{mode: hard, " + matching + "}"), tfv1.NodeSettings{Pool: "p", TFLOPSOversellRatio: 100, IsolationPolicy: dynamic}},
		"the first sound rule that matches": {
			ruled("{mode: soft, " + broken + "}, {mode: soft, " + other + "}, {mode: hard, " + matching + "}, {mode: soft, " + matching + "}"),
			tfv1.NodeSettings{Pool: "p", TFLOPSOversellRatio: 100, IsolationPolicy: static, IsolationMode: "hard"},
		},
		"else the default mode": {
			ruled("{mode: hard, " + other + "}"), tfv1.NodeSettings{Pool: "p", TFLOPSOversellRatio: 100, IsolationPolicy: static, IsolationMode: "shared"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Parse([]tfv1.GPUPool{makePool("p", 1, tc.spec)}).Choose(node, nil).Settings(node, tc.want.IsolationPolicy)
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOrderedNodes(t *testing.T) {
	ordering := "nodeManagerConfig: {provisioningMode: Karpenter, defaultVendor: AMD}"
	joined := node.DeepCopy()
	joined.Spec.ProviderID = "aws:///us-east-1a/i-1"
	for name, tc := range map[string]struct {
		pool   string
		status tfv1.GPUNodeClaimStatus
		want   string
	}{
		"from the moment it joins":             {"buyer", tfv1.GPUNodeClaimStatus{InstanceID: "i-1"}, "buyer AMD []"},
		"and afterwards":                       {"buyer", tfv1.GPUNodeClaimStatus{InstanceID: "i-1", NodeName: "n"}, "buyer AMD []"},
		"not another machine of the same name": {"buyer", tfv1.GPUNodeClaimStatus{InstanceID: "i-2", NodeName: "n"}, "old NVIDIA []"},
		"not a second node with its ID":        {"buyer", tfv1.GPUNodeClaimStatus{InstanceID: "i-1", NodeName: "m"}, "old NVIDIA []"},
		"not by a claim that names no pool":    {"", tfv1.GPUNodeClaimStatus{InstanceID: "i-1"}, "old NVIDIA []"},
		"not once the pool is gone":            {"gone", tfv1.GPUNodeClaimStatus{InstanceID: "i-1"}, "old NVIDIA []"},
	} {
		t.Run(name, func(t *testing.T) {
			pools := Parse([]tfv1.GPUPool{makePool("old", 9, selecting("gpu")), makePool("buyer", 1, ordering)}).
				WithOrders([]tfv1.GPUNodeClaim{{Spec: tfv1.GPUNodeClaimSpec{Pool: tc.pool}, Status: tc.status}})
			choice := pools.Choose(joined, &tfv1.GPUNode{Spec: tfv1.GPUNodeSpec{Settings: &tfv1.NodeSettings{Pool: "old"}}})
			if got := fmt.Sprint(choice.Pool.Name, " ", choice.Vendor, " ", choice.Losers); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
