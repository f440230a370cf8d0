// Package kueue recognises the pods that Kueue manages. It admits and evicts
// those by whole workloads, so the queue leaves their gangs and preemption to it.
package kueue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// Kueue writes all of these itself. The label queue-name is no such sign: users
// write it, also where Kueue is not installed or does not watch the namespace.
const (
	// labelManaged is on plain pods, and on those of Deployments, StatefulSets and LeaderWorkerSets.
	labelManaged = "kueue.x-k8s.io/managed"
	// annotationParent is on those of the last three from their creation.
	annotationParent = "kueue.x-k8s.io/pod-suspending-parent"
	// gateAdmission holds any of them until it is admitted.
	gateAdmission = "kueue.x-k8s.io/admission"
	// labelPodSet goes into the pod templates of a job as that is admitted.
	labelPodSet = "kueue.x-k8s.io/podset"
)

// Manages reports whether the pod is Kueue's, or is the remote worker of one that is.
func Manages(pod *corev1.Pod) bool {
	if pod.Labels[labelManaged] == "true" || pod.Labels[labelPodSet] != "" || pod.Annotations[annotationParent] != "" ||
		slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: gateAdmission}) {
		return true
	}
	if !role.IsWorker(pod) {
		return false
	}
	worker, _ := role.OfWorker(pod)
	return worker.Kueue
}
