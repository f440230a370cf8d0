package workloads

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/size"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/remote/template"
	"tensor-fusion.ai/dra/deviceclasses"
)

// specOf returns what a translated pod asks for, as a workload's spec.
func specOf(pod *corev1.Pod, demand deviceclasses.Demand, scaling tfv1.AutoScalingConfig) tfv1.WorkloadProfileSpec {
	demand = size.Annotations(pod.Annotations).Original(demand).Demand(demand)
	spec := tfv1.WorkloadProfileSpec{
		Resources: tfv1.Resources{
			Requests: resourceOf(demand.Requests, demand.RequestMilliPercent),
			Limits:   resourceOf(demand.Limits, demand.LimitMilliPercent),
		},
		PoolName:   demand.Filter.Pool,
		QoS:        demand.QoS,
		Isolation:  demand.Isolation,
		IsLocalGPU: new(!role.IsClient(pod)),
		Vendor:     demand.Filter.Vendor,
		GPUModel:   pod.Annotations[api.AnnotationGPUModel],
		GPUCount:   int32(demand.Count),
	}
	if client, isClient := role.OfClient(pod); isClient {
		spec.Replicas = client.Replicas
	} else {
		spec.SidecarWorker = slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == template.Container })
	}
	if demand.Template != "" {
		spec.PartitionTemplateID = pod.Annotations[api.AnnotationPartitionID]
	}
	for _, index := range demand.Filter.Indices {
		spec.GPUIndices = append(spec.GPUIndices, int32(index))
	}
	if gang, _ := annotations.GangOf(pod); gang != nil {
		spec.GangScheduling = &gang.GangScheduling
	}
	spec.AutoScalingConfig = scaling
	return spec
}

func resourceOf(amounts deviceclasses.Amounts, milliPercent int64) tfv1.Resource {
	r := tfv1.Resource{TFLOPS: amounts.TFLOPS(), VRAM: amounts.VRAM()}
	if milliPercent > 0 {
		r.Compute = resource.NewMilliQuantity(milliPercent, resource.DecimalSI)
	}
	return r
}

// statusOf returns a workload's status for its pods, newest first.
func statusOf(workload *tfv1.TensorFusionWorkload, pods []*corev1.Pod) tfv1.TensorFusionWorkloadStatus {
	status := *workload.Status.DeepCopy()
	status.WorkerCount, status.ReadyWorkers = 0, 0
	var waiting *corev1.Pod
	for _, pod := range pods {
		if !podcache.Live(pod) || role.IsClient(pod) {
			continue
		}
		status.WorkerCount++
		if condition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
			status.ReadyWorkers++
		} else {
			waiting = pod
		}
	}
	if len(pods) > 0 {
		status.PodTemplateHash = role.TemplateHash(pods[0])
	}

	ready := metav1.Condition{Type: tfv1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: workload.Generation}
	status.Phase = tfv1.PhasePending
	switch {
	case waiting != nil:
		ready.Reason, ready.Message = "PodsNotReady", fmt.Sprintf("%d of %d pods are ready; %s", status.ReadyWorkers, status.WorkerCount, whyNotReady(waiting))
	case status.WorkerCount > 0:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "PodsReady", "Every pod is ready"
	case len(pods) > 0 && pods[0].Status.Phase == corev1.PodFailed && pods[0].DeletionTimestamp == nil:
		status.Phase, ready.Reason, ready.Message = tfv1.PhaseFailed, "PodFailed", fmt.Sprintf("The last pod, %s, failed", pods[0].Name)
	default:
		ready.Reason, ready.Message = "NoPods", "No pod is running or waiting"
	}
	if status.ReadyWorkers > 0 {
		status.Phase = tfv1.PhaseRunning
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// gangStatusOf returns the status of the first pod's gang, or nil, and how soon time alone may change it.
func gangStatusOf(last *tfv1.GangStatus, pods []*corev1.Pod, now time.Time) (*tfv1.GangStatus, time.Duration) {
	switch {
	case len(pods) == 0 && last != nil:
		return gangs.Gang{Name: last.GroupKey, Desired: int(last.DesiredMembers)}.Status(last, now)
	case len(pods) == 0 || gangs.ID(pods[0]) == "":
		return nil, 0
	}
	members := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return gangs.ID(pod) != gangs.ID(pods[0]) })
	return gangs.Observe(members).Status(last, now)
}

func whyNotReady(pod *corev1.Pod) string {
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return fmt.Sprintf("%s is not scheduled: %.500s", pod.Name, scheduled.Message)
	}
	return pod.Name + " is not"
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
