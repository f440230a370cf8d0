package roster

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/kueue"
)

// Shape is equal for pods that ask for the same, so that a thousand replicas that
// do not fit take one search.
func (r *Roster) Shape(pod *Pod) string {
	if pod.shape == "" {
		spec := &pod.Spec
		encoded, _ := (&corev1.PodSpec{ // what was decoded always encodes
			NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations, Volumes: spec.Volumes,
			TopologySpreadConstraints: spec.TopologySpreadConstraints, Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
		}).Marshal()
		pod.shape = digest(fmt.Appendln(encoded, pod.Namespace, pod.Annotations[api.AnnotationDemand], pod.Host, pod.resources, pod.raised, kueue.Manages(pod.Pod)))
	}
	shape := pod.shape
	for _, claim := range pod.Claims {
		switch {
		case pod.Released() || len(claim.Users) > 1 || claim.Allocated():
			shape += claim.Key.Name // its place or its charge may be its own
		case claim.Object != nil:
			if claim.shape == "" {
				encoded, _ := claim.Object.Spec.Marshal()
				claim.shape = digest(encoded)
			}
			shape += claim.shape
		}
	}
	return shape
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:])
}
