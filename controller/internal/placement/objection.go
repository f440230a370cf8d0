package placement

import corev1 "k8s.io/api/core/v1"

// Objection says what keeps the pod off a node that the rules do not allow. It reads on from "the node".
func (r *Rules) Objection(node *corev1.Node) string { return r.forbids(node) }
