package roster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StandIn follows a pod that does not exist, with the claims that Kubernetes would
// make from its templates. templates may be nil.
func (r *Roster) StandIn(pod *corev1.Pod, templates func(namespace, name string) *resourceapi.ResourceClaimTemplate) {
	for _, entry := range pod.Spec.ResourceClaims {
		if entry.ResourceClaimTemplateName == nil || templates == nil {
			continue
		}
		if template := templates(pod.Namespace, *entry.ResourceClaimTemplateName); template != nil {
			name := pod.Name + "/" + entry.Name
			r.SetClaim(pod.Namespace, name, &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: template.Spec.Spec})
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, corev1.PodResourceClaimStatus{Name: entry.Name, ResourceClaimName: &name})
		}
	}
	r.SetPod(pod.Namespace, pod.Name, pod)
}

// Dismiss undoes StandIn.
func (r *Roster) Dismiss(pod *Pod) {
	r.SetPod(pod.Namespace, pod.Name, nil)
	for _, claim := range pod.Claims {
		if strings.HasPrefix(claim.Key.Name, pod.Name+"/") {
			r.SetClaim(pod.Namespace, claim.Key.Name, nil)
		}
	}
}
