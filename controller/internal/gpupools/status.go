package gpupools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/controller/internal/conditions"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/deviceclasses"
)

// The conditions of a pool, beside Ready.
const (
	conditionAdopted = "NodesAdopted"
	conditionDefault = "Default"
)

// snapshot is what a pool's status is derived from. Its methods are pure.
type snapshot struct {
	pools    adoption.Pools
	nodes    []corev1.Node
	gpuNodes map[string]*tfv1.GPUNode
	// gpus are those of the pool in question.
	gpus        []tfv1.GPU
	policy      tfv1.IsolationPolicy
	cluster     deviceclasses.Cluster
	templates   []tfv1.SchedulingConfigTemplate
	vramOffload bool
}

// census counts the nodes that a pool selects.
type census struct {
	ready, notReady []string
	gpus            int32
	sum             totals.Sum
	// lost and kept list the nodes that another pool selects too, by that pool.
	lost, kept map[string][]string
	// unhealthy describes each node that has a faulty GPU.
	unhealthy []string
	// unbacked lists the nodes on which a setting has no effect, by the reason.
	unbacked map[string][]string
}

func (s snapshot) status(pool *adoption.Pool) tfv1.GPUPoolStatus {
	c := s.count(pool)
	status := *pool.Status.DeepCopy()
	status.Cluster = ""
	if owner := metav1.GetControllerOfNoCopy(pool); owner != nil && owner.Kind == "TensorFusionCluster" {
		status.Cluster = owner.Name
	}
	status.ReadyNodes, status.NotReadyNodes = int32(len(c.ready)), int32(len(c.notReady))
	status.TotalNodes = status.ReadyNodes + status.NotReadyNodes
	status.TotalGPUs, status.Totals, status.RunningAppsCnt = c.gpus, c.sum.Status(), s.workloads()

	adopted := c.adopted(pool)
	phase, ready := c.readiness(pool, adopted)
	status.Phase = phase
	status.Conditions = conditions.Set(status.Conditions, pool.Generation, ready, adopted, c.health(), s.backed(pool, c.unbacked))
	if pool.IsMarkedDefault() {
		status.Conditions = conditions.Set(status.Conditions, pool.Generation, isDefault(pool.Name, s.pools.Defaults()))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, conditionDefault)
	}
	return status
}

// count makes the same choices as the GPUNodes' reconciler instead of reading
// its results, so that a node on its way between pools is not taken for a conflict.
func (s snapshot) count(pool *adoption.Pool) census {
	c := census{lost: map[string][]string{}, kept: map[string][]string{}, unbacked: map[string][]string{}}
	for i := range s.nodes {
		node := &s.nodes[i]
		gpuNode := s.gpuNodes[node.Name]
		if _, selected := pool.Selects(node); !selected && !pool.Inherited(gpuNode) {
			continue
		}
		choice := s.pools.Choose(node, gpuNode)
		if choice.Pool != pool {
			c.lost[choice.Pool.Name] = append(c.lost[choice.Pool.Name], node.Name)
			continue
		}
		for _, loser := range choice.Losers {
			c.kept[loser] = append(c.kept[loser], node.Name)
		}
		arrived := adoption.PoolOf(gpuNode) == pool.Name
		if arrived {
			c.add(node.Name, &gpuNode.Status)
		}
		if arrived && gpuNode.Status.Phase == tfv1.PhaseRunning {
			c.ready = append(c.ready, node.Name)
		} else {
			c.notReady = append(c.notReady, node.Name)
		}
	}
	return c
}

func (c *census) add(node string, status *tfv1.GPUNodeStatus) {
	c.gpus, c.sum = c.gpus+status.ManagedGPUs, c.sum.Plus(totals.Of(status.Totals))
	if health := meta.FindStatusCondition(status.Conditions, tfv1.ConditionHealthy); health != nil && health.Status == metav1.ConditionFalse {
		c.unhealthy = append(c.unhealthy, fmt.Sprintf("%s (%s)", node, health.Message))
	}
	if backed := meta.FindStatusCondition(status.Conditions, tfv1.ConditionSettingsBacked); backed != nil && backed.Status == metav1.ConditionFalse {
		c.unbacked[backed.Message] = append(c.unbacked[backed.Message], node)
	}
}

func (c census) health() metav1.Condition {
	if len(c.unhealthy) > 0 {
		return conditions.False(tfv1.ConditionHealthy, "GPUsUnhealthy", "The totals leave out the unhealthy GPUs of "+conditions.Names(c.unhealthy))
	}
	return conditions.True(tfv1.ConditionHealthy, "NoFault", "No node reports a fault of its GPUs")
}

func (s snapshot) workloads() int32 {
	workloads := sets.New[types.NamespacedName]()
	for i := range s.gpus {
		for _, app := range s.gpus[i].Status.RunningApps {
			workloads.Insert(types.NamespacedName{Namespace: app.Namespace, Name: app.Name})
		}
	}
	return int32(workloads.Len())
}

func (c census) adopted(pool *adoption.Pool) metav1.Condition {
	switch {
	case errors.Is(pool.Invalid, adoption.ErrLongName):
		return conditions.False(conditionAdopted, "InvalidName", "The pool takes no node: "+pool.Invalid.Error())
	case pool.Invalid != nil:
		return conditions.False(conditionAdopted, "InvalidSelector", "The pool takes no node: "+pool.Invalid.Error())
	case len(c.lost)+len(c.kept) == 0:
		return conditions.True(conditionAdopted, "NoConflict", "No other pool selects the pool's nodes")
	}
	var overlaps []string
	for _, other := range slices.Sorted(maps.Keys(c.lost)) {
		overlaps = append(overlaps, fmt.Sprintf("pool %s has %s, which this pool selects too", other, conditions.Names(c.lost[other])))
	}
	for _, other := range slices.Sorted(maps.Keys(c.kept)) {
		overlaps = append(overlaps, fmt.Sprintf("this pool has %s, which pool %s selects too", conditions.Names(c.kept[other]), other))
	}
	return conditions.False(conditionAdopted, "NodeConflict", "A node can be in one pool only, so narrow a selector: "+strings.Join(overlaps, "; "))
}

// readiness calls a pool ready if it can run a pod. In a large pool some node is always down.
func (c census) readiness(pool *adoption.Pool, adopted metav1.Condition) (tfv1.Phase, metav1.Condition) {
	pending := func(reason, message string) (tfv1.Phase, metav1.Condition) {
		return tfv1.PhasePending, conditions.False(tfv1.ConditionReady, reason, message)
	}
	message := fmt.Sprintf("%d of %d nodes are ready", len(c.ready), len(c.ready)+len(c.notReady))
	if len(c.notReady) > 0 {
		message += "; see the GPUNodes of " + conditions.Names(c.notReady)
	}
	switch {
	case pool.DeletionTimestamp != nil:
		return tfv1.PhaseDestroying, conditions.False(tfv1.ConditionReady, "Deleting", "The pool is being deleted")
	case len(c.ready) > 0:
		return tfv1.PhaseRunning, conditions.True(tfv1.ConditionReady, "NodesReady", message)
	case len(c.notReady) > 0:
		return pending("NodesNotReady", message)
	case adopted.Status == metav1.ConditionFalse:
		return pending(adopted.Reason, adopted.Message)
	}
	if meta.FindStatusCondition(pool.Status.Conditions, tfv1.ConditionProvisioned) != nil {
		return pending("NoNodes", "The pool has no node now, and orders them as they are needed")
	}
	return pending("NoNodes", "No node matches the selector in spec.nodeManagerConfig; label a node or change the selector")
}

// isDefault takes the marked pools, oldest first.
func isDefault(name string, marked []string) metav1.Condition {
	switch {
	case len(marked) == 1:
		return conditions.True(conditionDefault, "OnlyDefault", "Pods that name no pool use this one")
	case marked[0] == name:
		return conditions.True(conditionDefault, "OldestDefault",
			"Pods that name no pool use this one, which is older than the others marked as the default: "+conditions.Names(marked[1:]))
	}
	return conditions.False(conditionDefault, "OlderDefault",
		fmt.Sprintf("Pool %s is marked as the default too and is older, so pods that name no pool use it; unmark one of the two", marked[0]))
}
