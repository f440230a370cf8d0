package takeover

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/internal/handover"
)

const (
	// settle lets API servers, schedulers and the plugin learn of a stage, and what they had begun show.
	settle = 5 * time.Second
	// closed is the one value of usedBy, besides its own, that TensorFusion's schema has.
	// Its scheduler passes over such a GPU.
	closed = tfv1.UsedByNVIDIADevicePlugin

	labelOwner = api.Domain + "/managed-by"
)

// Node is one node at one moment. Nothing in it is changed.
type Node struct {
	Object  *corev1.Node
	GPUNode *tfv1.GPUNode
	GPUs    []tfv1.GPU
	// Pods include all those on it that MayHold a GPU.
	Pods []corev1.Pod
	// InUse says that it publishes devices of ours, or that claims have some.
	InUse bool
	Now   time.Time
}

// Step is what to write for a node that two systems share.
type Step struct {
	// Record is none if the node is TensorFusion's alone.
	Record handover.Record
	// Reopened are the GPUs to write before the GPUNode, and Closed those to write
	// after it. So the record has every GPU that is closed, wherever the operator dies.
	Reopened, Closed []*tfv1.GPU
	// Recheck, unless zero, is how soon time alone changes the step.
	Recheck time.Duration
}

// Share decides on a node while TensorFusion is live.
func (n Node) Share() Step {
	record, moved := handover.Of(n.GPUNode), Moved(n.Object)
	switch {
	case !moved && record.Stage == "" && !n.InUse && n.GPUNode.Spec.Settings == nil:
		return Step{}
	case !moved && record.Stage != handover.Returning:
		record.Stage, record.Since = handover.Returning, n.Now
	case moved && record.Stage != handover.Open && (record.Stage != handover.Fencing || record.Since.IsZero()):
		record.Stage, record.Since = handover.Fencing, n.Now
	}
	wait := max(record.Since.Add(settle).Sub(n.Now), 0)
	if record.Stage == handover.Returning && wait == 0 && !n.InUse {
		return Step{Reopened: n.withOwner(tfv1.UsedByTensorFusion, func(gpu *tfv1.GPU) bool {
			return gpu.Status.UsedBy == closed && slices.Contains(record.Closed, gpu.Name)
		})}
	}

	step := Step{Recheck: wait, Closed: n.withOwner(closed, func(gpu *tfv1.GPU) bool { return gpu.Status.UsedBy != closed })}
	if record.Stage == handover.Fencing && wait == 0 && len(step.Closed) == 0 {
		record.Stage = handover.Open
	}
	names := sets.New(record.Closed...)
	for _, gpu := range step.Closed {
		names.Insert(gpu.Name)
	}
	record.Holders, record.Closed = n.holders(record.Holders, true), sets.List(names)
	record.Guarded = record.Guarded || n.GPUNode.Labels[api.LabelDoNotDisrupt] != "true"
	step.Record = record
	return step
}

func (n Node) withOwner(owner tfv1.GPUOwner, chosen func(*tfv1.GPU) bool) (changed []*tfv1.GPU) {
	for i := range n.GPUs {
		if chosen(&n.GPUs[i]) {
			gpu := n.GPUs[i].DeepCopy()
			gpu.Status.UsedBy = owner
			changed = append(changed, gpu)
		}
	}
	return changed
}

// Describe returns the GPUNode after a step. It keeps the owner and labels that
// TensorFusion goes by, and of ours, as it would be without TensorFusion, takes only the spec.
// pool may be nil.
func (n Node) Describe(step Step, ours *tfv1.GPUNode, pool *tfv1.GPUPool) *tfv1.GPUNode {
	gpuNode := n.GPUNode.DeepCopy()
	unmark(gpuNode)
	step.Record.WriteTo(gpuNode)
	if step.Record.Stage == "" {
		gpuNode.Spec.Settings, gpuNode.Spec.ClaimLimits = nil, nil
		return gpuNode
	}
	gpuNode.Spec = ours.Spec
	// TensorFusion's compaction sees none of our pods, and would give the machine up.
	metav1.SetMetaDataLabel(&gpuNode.ObjectMeta, api.LabelDoNotDisrupt, "true")
	gpuNode.Labels[api.LabelDriver] = api.DriverDRA
	// Its hypervisor takes the owner for the pool. A finished takeover made that the Node.
	if handover.PoolOf(gpuNode) == "" && pool != nil {
		gpuNode.Labels[labelOwner] = pool.Name
		gpuNode.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: tfv1.GroupVersion.String(), Kind: "GPUPool", Name: pool.Name, UID: pool.UID, Controller: new(true),
		}}
	}
	return gpuNode
}

// Adopt brings a copy of the GPUNode up to date once TensorFusion is gone. It has a
// record only for as long as pods of TensorFusion's are left.
func (n Node) Adopt(gpuNode *tfv1.GPUNode) {
	before := handover.Of(n.GPUNode)
	unmark(gpuNode)
	var record handover.Record
	if holders := n.holders(before.Holders, handover.PoolOf(n.GPUNode) != ""); len(holders) > 0 {
		record = handover.Record{Stage: handover.Open, Holders: holders, Closed: before.Closed}
	}
	record.WriteTo(gpuNode)
}

func unmark(gpuNode *tfv1.GPUNode) {
	delete(gpuNode.Labels, api.LabelDriver)
	if handover.Of(gpuNode).Guarded {
		delete(gpuNode.Labels, api.LabelDoNotDisrupt)
	}
}
