// Package role records on a pod which end of a remote connection it is. Only the
// operator may change these records, and all else is derived from them.
package role

import (
	"cmp"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// version rises only for a change that readers must not ignore.
const version = 1

// Client is the record of a pod that uses a remote GPU.
type Client struct {
	// Connection names its TensorFusionConnection and the Secret with its key.
	Connection string `json:"connection"`
	Workload   string `json:"workload"`
	// Shares says that it has no worker of its own, and uses one of its workload's.
	Shares bool `json:"shares,omitempty"`
	// Replicas is how many those are, if its WorkloadProfile says so.
	Replicas *int32 `json:"replicas,omitempty"`
}

// Worker is the record of a pod that serves a GPU to clients.
type Worker struct {
	Workload string `json:"workload"`
	// Revision identifies the settings that a shared worker was made from.
	Revision string `json:"revision,omitempty"`
	// Group says that those settings are the spec of its TensorFusionWorkload.
	Group bool `json:"group,omitempty"`
	// Controller is that of its one client, if that has any.
	Controller *metav1.OwnerReference `json:"controller,omitempty"`
	// TemplateHash is that client's label of the name. On the worker, a ReplicaSet would select it.
	TemplateHash string `json:"templateHash,omitempty"`
	// Latecomer says that a client of its gang has succeeded, so that it waits for no quorum.
	// That client's worker is gone, and cannot show that the gang has formed.
	Latecomer bool `json:"latecomer,omitempty"`
	// Gang is that client's label api.LabelGang.
	Gang string `json:"gang,omitempty"`
	// Kueue says that Kueue manages that client.
	Kueue bool `json:"kueue,omitempty"`
}

type versioned[T any] struct {
	Version int `json:"version"`
	Role    T   `json:"role"`
}

func write[T Client | Worker](pod *corev1.Pod, key string, role T) {
	record, _ := json.Marshal(versioned[T]{version, role}) // both hold only what always encodes
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, string(record))
}

func read[T Client | Worker](pod *corev1.Pod, key string) (role T, found bool) {
	var record versioned[T]
	if text := pod.Annotations[key]; text == "" || json.Unmarshal([]byte(text), &record) != nil || record.Version != version {
		return role, false
	}
	return record.Role, true
}

// Assign records the role on a pod.
func (c Client) Assign(pod *corev1.Pod) { write(pod, api.AnnotationConnection, c) }

// Assign records the role on a pod.
func (w Worker) Assign(pod *corev1.Pod) { write(pod, api.AnnotationServes, w) }

// OfClient returns a pod's role, if it is a client.
func OfClient(pod *corev1.Pod) (Client, bool) { return read[Client](pod, api.AnnotationConnection) }

// OfWorker returns a pod's role, if it is a remote worker.
func OfWorker(pod *corev1.Pod) (Worker, bool) { return read[Worker](pod, api.AnnotationServes) }

// IsClient reports whether a pod uses a remote GPU.
func IsClient(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationConnection] != "" }

// IsWorker reports whether a pod is a remote worker.
func IsWorker(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationServes] != "" }

// Controller returns the controller whose workload and gang a pod counts in, or nil.
// A client's own worker stands in for it, and so counts in the client's.
func Controller(pod *corev1.Pod) *metav1.OwnerReference {
	if worker, _ := OfWorker(pod); worker.Controller != nil {
		return worker.Controller
	}
	return metav1.GetControllerOfNoCopy(pod)
}

// TemplateHash returns the revision of its Deployment that a pod counts in, or "".
func TemplateHash(pod *corev1.Pod) string {
	worker, _ := OfWorker(pod)
	return cmp.Or(worker.TemplateHash, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}

// The label of the workloads that the operator made. A user's own gets only its status.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	ManagedBy      = "tensor-fusion"
)

// IsGroup reports whether a workload, which may be nil, is a user's order for remote workers.
func IsGroup(workload *tfv1.TensorFusionWorkload) bool {
	return workload != nil && workload.Labels[LabelManagedBy] != ManagedBy && OrdersWorkers(workload.Spec)
}

// OrdersWorkers reports whether a workload's spec asks for a fixed group.
// TensorFusion leaves a false isLocalGPU out.
func OrdersWorkers(spec tfv1.WorkloadProfileSpec) bool {
	return spec.Replicas != nil && !ptr.Deref(spec.IsLocalGPU, false) && !spec.SidecarWorker
}
