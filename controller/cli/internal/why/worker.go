package why

import (
	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// WorkerOf names the pod that a remote client waits for, or returns "". A client
// that has not been given one yet waits for any of its workload's that is pending.
func WorkerOf(client *corev1.Pod, pods []corev1.Pod) (name string) {
	record, _ := role.OfClient(client)
	for i := range pods {
		pod := &pods[i]
		switch worker, isWorker := role.OfWorker(pod); {
		case !isWorker || role.IsClient(pod) || !podcache.Live(pod):
		case pod.Name == client.Annotations[api.AnnotationWorker]:
			return pod.Name
		case name == "" && worker.Workload == record.Workload && pod.Status.Phase == corev1.PodPending:
			name = pod.Name
		}
	}
	return name
}
