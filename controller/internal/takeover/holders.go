package takeover

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/internal/handover"
)

const schedulerName = "tensor-fusion-scheduler"

// MayHold reports whether TensorFusion may have given a pod a GPU. It goes by
// the spec, since the pod's labels and annotations are its tenant's to change.
func MayHold(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !podcache.Finished(pod) && (pod.Spec.SchedulerName == schedulerName || usesHypervisor(pod))
}

func usesHypervisor(pod *corev1.Pod) bool {
	uses := func(container corev1.Container) bool { return handover.HasResource(container.Resources.Limits) }
	return slices.ContainsFunc(pod.Spec.Containers, uses) || slices.ContainsFunc(pod.Spec.InitContainers, uses)
}

// holders returns TensorFusion's pods with their GPUs. Those are what its GPU objects
// list, now or at any time before: they stop once this operator writes them.
//
// A pod that they never listed may be on any GPU. That counts only while TensorFusion
// can still start pods, or a tenant could close a node with a pod that merely looks like one.
// So may a pod that fewer list than it asked for, since they are written one by one.
func (n Node) holders(before []handover.Holder, live bool) (holders []handover.Holder) {
	for i := range n.Pods {
		pod := &n.Pods[i]
		gpus := sets.New[string]()
		known := slices.IndexFunc(before, func(h handover.Holder) bool { return h.UID == pod.UID })
		if known >= 0 {
			gpus.Insert(before[known].GPUs...)
		}
		for j := range n.GPUs {
			if gpu := &n.GPUs[j]; lists(gpu, pod) {
				gpus.Insert(strings.ToLower(cmp.Or(gpu.Status.UUID, gpu.Name)))
			}
		}
		if MayHold(pod) && (known >= 0 || len(gpus) > 0 || live && usesHypervisor(pod)) {
			asked, _ := strconv.Atoi(pod.Annotations[api.AnnotationGPUCount]) // without a number, one GPU will do
			if settled := known >= 0 && len(before[known].GPUs) > 0; !settled && len(gpus) < asked {
				gpus.Clear()
			}
			holders = append(holders, handover.Holder{Pod: pod.Namespace + "/" + pod.Name, UID: pod.UID, GPUs: sets.List(gpus)})
		}
	}
	slices.SortFunc(holders, func(a, b handover.Holder) int { return cmp.Compare(a.Pod, b.Pod) })
	return holders
}

func lists(gpu *tfv1.GPU, pod *corev1.Pod) bool {
	return slices.ContainsFunc(gpu.Status.RunningApps, func(app tfv1.RunningApp) bool {
		return slices.ContainsFunc(app.Pods, func(listed tfv1.GPUPod) bool { return listed.UID == pod.UID })
	})
}
