package defrag

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/size"
	"tensor-fusion.ai/dra/controller/internal/disruption/disruptiontest"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/deviceclasses"
)

type world = disruptiontest.World

var (
	share    = disruptiontest.Share
	h100, l4 = disruptiontest.H100, disruptiontest.L4
)

// newWorld has a light node with pods of 16Gi and 8Gi, and a host with 30Gi free.
func newWorld() *world {
	w := disruptiontest.New()
	w.AddNode("host", h100)
	w.AddNode("light", h100)
	w.Run("resident", "host", share(50))
	w.Run("large", "light", share(16))
	w.Run("small", "light", share(8))
	w.Now = w.Now.Add(24 * time.Hour)
	return w
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations[key] = value }
}

func editing(changes ...func(*corev1.Pod)) func(*world) {
	return func(w *world) { w.Edit("small", changes...) }
}

// autoscaled makes the small pod one that was admitted at its 8Gi in place of its own. It has no recommendation if that is zero.
func autoscaled(own, recommended int64, target string) func(*world) {
	sized := func(gibibytes int64) size.Size { return size.OfDemand(share(gibibytes)) }
	return func(w *world) {
		w.Edit("small", func(pod *corev1.Pod) {
			pod.Labels[api.LabelWorkload] = "w"
			_ = size.Annotations(pod.Annotations).Resize(share(own), sized(8)) // these demands are well formed
		})
		w.Workloads = []tfv1.TensorFusionWorkload{{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "w"}}}
		w.Workloads[0].Spec.AutoScalingConfig.AutoSetResources = &tfv1.AutoSetResources{Enable: true, TargetResource: target}
		if status := &w.Workloads[0].Status; recommended > 0 {
			status.OriginalResources, status.Recommendation = new(sized(own).Resources()), new(sized(recommended).Resources())
		}
	}
}

// lines describes a plan's moves, and then its skips.
func lines(plan Plan) (all []string) {
	for _, step := range plan.Steps {
		for _, move := range step.Moves {
			all = append(all, fmt.Sprintf("%s: %s to %s/%d", step.Node, move.Pod.Name, move.Node, move.Portions[0].Index))
		}
	}
	for _, skip := range plan.Skipped {
		all = append(all, skip.Node+": "+skip.Reason)
	}
	return all
}

func expectPlan(t *testing.T, w *world, settings Settings, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, lines(Make(w.Survey(), settings, nil))); diff != "" {
		t.Errorf("plan (-want +got):\n%s", diff)
	}
}

func TestWhatKeepsANode(t *testing.T) {
	repelling := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"covered": "yes"}},
		}}}}
	}
	limit := func(w *world, vram string) {
		w.Quotas = map[string]*tfv1.GPUResourceQuota{"ns": {ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: tfv1.GPUResourceQuotaSpec{
			Total: tfv1.TotalQuota{Requests: &tfv1.Resource{VRAM: new(resource.MustParse(vram))}},
		}}}
	}
	const grows = "pod ns/small is autoscaled, and its replacement may ask for more"
	const noRoom, unsure = "pod ns/small fits on no node that stays", ", so only the scheduler knows where it fits"
	for name, test := range map[string]struct {
		given func(*world)
		// why is empty if the node is emptied.
		why string
	}{
		"nothing":                    {func(*world) {}, ""},
		"not a quota that is full":   {func(w *world) { limit(w, "74Gi") }, ""},
		"not protection that's over": {editing(annotated(api.AnnotationEvictionProtection, "1h")), ""},
		"not a DaemonSet's pod": {func(w *world) {
			w.Lodge("d", "light", "1", func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" })
		}, ""},
		"too little memory": {func(w *world) { w.Run("other", "host", share(7)) }, noRoom},
		"room that is booked": {func(w *world) {
			w.Bookings = []rounds.Booking{{Booker: "other", Node: "host", Portions: []fleet.Portion{{Mode: api.IsolationSoft, Amounts: share(7).Requests}}}}
		}, noRoom},
		"room only on an empty node": {func(w *world) { w.Run("other", "host", share(7)); w.AddNode("empty", h100) }, noRoom},
		"too few cores": {func(w *world) {
			w.Lodge("hog", "host", "60")
			w.Lodge("guest", "light", "10")
		}, "pod ns/guest fits on no node that stays"},
		"a node selector": {editing(func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "light"} }), noRoom},
		"a taint on the host": {func(w *world) {
			w.EditNode("host", func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
			})
		}, "pod ns/large fits on no node that stays"},
		"a cordon":         {func(w *world) { w.EditNode("light", func(node *corev1.Node) { node.Spec.Unschedulable = true }) }, "it is cordoned"},
		"do-not-disrupt":   {func(w *world) { w.GPUNodes[1].Labels = map[string]string{api.LabelDoNotDisrupt: "true"} }, "its GPUNode has tensor-fusion.ai/do-not-disrupt"},
		"protection":       {editing(annotated(api.AnnotationEvictionProtection, "2d")), "pod ns/small has tensor-fusion.ai/eviction-protection"},
		"a bare pod":       {editing(func(pod *corev1.Pod) { pod.OwnerReferences = nil }), "pod ns/small has no controller to create it again"},
		"a Job":            {editing(func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" }), "pod ns/small belongs to a Job, and might lose its work"},
		"a gang":           {editing(annotated(api.AnnotationGangGroupKey, "ns/gang")), "pod ns/small is in a gang"},
		"a pod of Kueue's": {editing(func(pod *corev1.Pod) { pod.Labels["kueue.x-k8s.io/managed"] = "true" }), "pod ns/small is managed by Kueue"},
		"a lodger of Kueue's": {
			func(w *world) {
				w.Lodge("a", "light", "1", annotated("kueue.x-k8s.io/pod-suspending-parent", "deployment"))
			}, "pod ns/a is managed by Kueue",
		},
		"a lodger in a gang":      {func(w *world) { w.Lodge("a", "light", "1", annotated(api.AnnotationGangGroupKey, "ns/gang")) }, "pod ns/a is in a gang"},
		"a bare lodger":           {func(w *world) { w.Lodge("a", "light", "1", func(pod *corev1.Pod) { pod.OwnerReferences = nil }) }, "pod ns/a has no controller to create it again"},
		"a young pod":             {func(w *world) { w.Now = w.Now.Add(-23 * time.Hour) }, "pod ns/large is younger than minPodAge"},
		"no budget":               {editing(func(pod *corev1.Pod) { pod.Labels = nil }), "pod ns/small has no PodDisruptionBudget that selects it"},
		"a blanket budget":        {func(w *world) { w.Budgets[0].Spec.Selector = &metav1.LabelSelector{} }, "pod ns/large has no PodDisruptionBudget that selects it"},
		"two budgets":             {func(w *world) { w.Budgets = append(w.Budgets, w.Budgets[0]) }, "pod ns/large has more than one PodDisruptionBudget"},
		"a used-up budget":        {func(w *world) { w.Budgets[0].Status.DisruptionsAllowed = 0 }, "pod ns/large is kept by PodDisruptionBudget budget"},
		"a stale budget":          {func(w *world) { w.Budgets[0].Generation = 2 }, "pod ns/large is kept by PodDisruptionBudget budget"},
		"anti-affinity":           {func(w *world) { w.Edit("large", repelling) }, "pod ns/large has required pod anti-affinity" + unsure},
		"another's anti-affinity": {func(w *world) { w.Edit("resident", repelling) }, "pod ns/large is repelled by the anti-affinity of pod ns/resident" + unsure},
		"a named claim": {editing(func(pod *corev1.Pod) {
			pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "a", ResourceClaimName: new("mine")})
		}), "pod ns/small uses ResourceClaim mine by name, which would hold its replacement on the node"},
		"not a recommendation that holds":    {autoscaled(20, 8, "vram"), ""},
		"not one that is only reported":      {autoscaled(8, 9, ""), ""},
		"a higher recommendation":            {autoscaled(8, 9, "vram"), grows},
		"one of a workload that a user made": {func(w *world) { autoscaled(8, 9, "")(w); w.Workloads[0].Spec = tfv1.WorkloadProfileSpec{} }, grows},
		"a lower one that has gone":          {autoscaled(20, 0, "vram"), grows},
		"a lower one that no longer applies": {autoscaled(20, 8, "compute"), grows},
		"a limit that was lowered to get within the quota": {func(w *world) {
			elastic := share(1)
			elastic.Limits.VRAMBytes = 20 << 30
			w.Run("elastic", "light", elastic)
			w.ChangeLimits("elastic", deviceclasses.Caps{Amounts: share(2).Requests})
			limit(w, "80Gi")
			total := &w.Quotas["ns"].Spec.Total
			total.Limits, w.Now = total.Requests, w.Now.Add(24*time.Hour)
		}, "pod ns/elastic would not get back into GPUResourceQuota q"},
		"a lowered quota":            {func(w *world) { limit(w, "70Gi") }, "pod ns/large would not get back into GPUResourceQuota q"},
		"a pod that waits for quota": {func(w *world) { limit(w, "74Gi"); w.Arrive("new", share(1)); w.Round() }, "pod ns/large would lose its quota to a pod that waits"},
		"a replica that waits": {func(w *world) {
			w.Arrive("new", share(100), func(pod *corev1.Pod) { pod.OwnerReferences = w.Pod("small").OwnerReferences })
			w.Round()
		}, "pod ns/small has a fellow replica that waits, and would take the room of its replacement"},
		"a pod that is arriving": {func(w *world) {
			w.Arrive("new", share(1), func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "light"} })
			w.Round("new")
		}, "pod ns/new is arriving"},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(), []string{"light: " + test.why}
			if test.given(w); test.why == "" {
				want = []string{"light: large to host/0", "light: small to host/0"}
			}
			expectPlan(t, w, withThreshold(defaultThreshold), want...)
		})
	}
}

func TestSettingsChooseTheNodesAndPods(t *testing.T) {
	w := newWorld()
	expectPlan(t, w, withThreshold(20)) // light is at 21
	w.Budgets = nil
	expectPlan(t, w, Settings{Threshold: 21, EvictWithoutBudget: true}, "light: large to host/0", "light: small to host/0")
	if plan := Make(w.Survey(), Settings{Threshold: 21, EvictWithoutBudget: true}, []tfv1.DefragSkip{{Node: "light"}}); len(plan.Steps) > 0 {
		t.Errorf("an abandoned node is planned: %v", lines(plan))
	}
}

func TestNoPodMovesToANodeThatIsEmptiedLater(t *testing.T) {
	w := disruptiontest.New()
	for i, gibibytes := range []int64{4, 8, 16, 24} {
		w.AddNode(fmt.Sprint("n", i), h100)
		w.Run(fmt.Sprint("p", i), fmt.Sprint("n", i), share(gibibytes))
	}
	expectPlan(t, w, Settings{Threshold: 100}, "n0: p0 to n3/0", "n1: p1 to n3/0", "n2: p2 to n3/0", "n3: pod ns/p3 fits on no node that stays")
}

func TestASmallPodGivesWayToOneThatFitsNowhereElse(t *testing.T) {
	w := disruptiontest.New()
	for node, gibibytes := range map[string]int64{"a": 8, "b": 24, "wide": 56} {
		w.AddNode(node, h100)
		w.Run(node, node, share(gibibytes))
	}
	w.AddNode("narrow", l4)
	w.Run("narrow", "narrow", share(16))
	expectPlan(t, w, Settings{Threshold: 30}, "a: a to narrow/0", "b: b to wide/0")
}

func TestAWholeCardKeepsItsModel(t *testing.T) {
	whole := deviceclasses.Demand{Isolation: api.IsolationShared, Count: 1}
	w := disruptiontest.New()
	w.AddNode("big", h100, h100, h100)
	w.AddNode("little", l4, l4)
	w.Run("a", "big", whole)
	w.Run("b", "little", whole)
	expectPlan(t, w, Settings{Threshold: 40}, "big: pod ns/a fits on no node that stays")
	w.AddNode("twin", h100, h100)
	w.Run("c", "twin", whole)
	expectPlan(t, w, Settings{Threshold: 40}, "big: a to twin/1")
}

func TestTheSavingIsOfNodesThatCanBeReleased(t *testing.T) {
	w := newWorld()
	w.Orders = []tfv1.GPUNodeClaim{{
		Spec: tfv1.GPUNodeClaimSpec{Pool: "pool", CostPerHour: "6.88"}, Status: tfv1.GPUNodeClaimStatus{Phase: tfv1.PhaseBound, NodeName: "light"},
	}}
	for warm, saving := range map[string]tfv1.Decimal{"6Gi": "6.88", "7Gi": "0.00"} {
		w.Pool.Spec.CapacityConfig = &tfv1.CapacityConfig{WarmResources: &tfv1.PoolResources{VRAM: new(resource.MustParse(warm))}}
		var got tfv1.DefragStatus
		Make(w.Survey(), withThreshold(defaultThreshold), nil).Show(&got)
		want := tfv1.DefragStatus{PlannedNodes: 1, HourlySaving: saving, Plan: []tfv1.DefragStep{{Node: "light", HourlySaving: saving, Moves: []tfv1.DefragMove{
			{Pod: "ns/large", Node: "host", GPUs: []int32{0}}, {Pod: "ns/small", Node: "host", GPUs: []int32{0}},
		}}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %s warm (-want +got):\n%s", warm, diff)
		}
	}
}

func TestAnIdleNodeThatMustStayCountsTowardsTheMinimum(t *testing.T) {
	w := newWorld()
	w.AddNode("guarded", h100)
	w.GPUNodes[2].Labels = map[string]string{api.LabelDoNotDisrupt: "true"}
	w.Pool.Spec.CapacityConfig = &tfv1.CapacityConfig{MinResources: &tfv1.PoolResources{VRAM: new(resource.MustParse("160Gi"))}}
	if plan := Make(w.Survey(), withThreshold(defaultThreshold), nil); plan.Saving() == 0 {
		t.Errorf("nothing is saved by %v", lines(plan))
	}
}
