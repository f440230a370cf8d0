package disruption

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/placement"
)

// Occupants are what a node's release would end, without the pods that belong to the node.
type Occupants struct {
	// Workers have our GPUs. Some may be terminating.
	Workers []*corev1.Pod
	// Lodgers are the other pods that are not terminating.
	Lodgers []*corev1.Pod
	// Stray are the claims on its GPUs that none of its pods has.
	Stray []fleet.Key
}

// Occupants sorts the pods that are bound to a node.
func (s *Survey) Occupants(node *Node) (o Occupants) {
	o.Stray = s.Roster.Fleet.ClaimsOn(node.Name)
	for _, pod := range node.Pods {
		works := false
		if known := s.Roster.Pod(pod); known != nil {
			for _, claim := range known.Claims {
				works = works || known.Owns(claim) && (claim != known.Extended || claim.Allocated())
				o.Stray = slices.DeleteFunc(o.Stray, func(key fleet.Key) bool { return key == claim.Key })
			}
		}
		switch {
		case pod.Spec.NodeName == "" || BelongsToNode(pod):
		case works:
			o.Workers = append(o.Workers, pod)
		case pod.DeletionTimestamp == nil:
			o.Lodgers = append(o.Lodgers, pod)
		}
	}
	return o
}

// Rooted says why a lodger cannot be counted on to start again elsewhere, or
// returns "". It reads on from the pod's name.
func (s *Survey) Rooted(pod *corev1.Pod) string {
	if _, counted := s.Roster.Fleet.Held(keyOf(pod)); !counted {
		return "has only just come"
	}
	if Expendable(pod) {
		return ""
	}
	switch {
	case len(pod.Spec.ResourceClaims) > 0:
		return "has a claim for devices"
	case gangs.ID(pod) != "":
		return "is in a gang"
	case kueue.Manages(pod):
		return "is managed by Kueue"
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name := range container.Resources.Limits {
			if strings.Contains(string(name), "/") {
				return "has a device plugin's resource"
			}
		}
	}
	return cmp.Or(Irreplaceable(pod), s.Unmodelled(pod))
}

// LodgerWant returns what a lodger needs of another node.
func (s *Survey) LodgerWant(pod *corev1.Pod) placement.Want {
	hold, _ := s.Roster.Fleet.Held(keyOf(pod))
	volumes, _ := s.Settings.Volumes(pod)
	return placement.Want{Host: hold.Host, Rules: placement.RulesOf(pod, volumes)}
}

func keyOf(pod *corev1.Pod) fleet.Key {
	return fleet.Key{Pod: true, Namespace: pod.Namespace, Name: pod.Name}
}

// Expendable reports whether a lodger's user has said that it may end with its node.
func Expendable(pod *corev1.Pod) bool { return pod.Annotations[safeToEvict] == "true" }
