package roster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/podgroups"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// kinOf is the same for the live pods that admission would now put in one gang across owners, and else "".
func kinOf(pod *corev1.Pod) string {
	name := pod.Labels[api.LabelGang]
	if name == "" && (pod.Annotations[api.AnnotationGangEnabled] == "" || podgroups.Kin(pod) == "") {
		return "" // as for nearly every pod
	}
	if !podcache.Live(pod) || role.IsClient(pod) || kueue.Manages(pod) {
		return ""
	}
	switch gang, _ := annotations.GangOf(pod); {
	case gang == nil:
		return ""
	case name != "" && !gangs.Derived(pod):
		return pod.Namespace + " " + gangs.LabelID(name)
	case !gangs.Spans(pod) && len(pod.Spec.ResourceClaims) == 0 && strings.EqualFold(pod.Labels[api.LabelEnabled], "false"):
		return "" // no member counts on it
	case gang.Derivable(pod) && podgroups.Kin(pod) != "":
		return pod.Namespace + " " + podgroups.Kin(pod)
	}
	return ""
}

// HasStrangers reports whether some of the pods that a member counts on can never join its
// gang: they were admitted by a release that had no gangs across owners, or in an outage.
func (r *Roster) HasStrangers(member *Pod) bool {
	for _, other := range r.kin[member.kin] {
		if other.gang != member.gang && gangs.Spans(other.Pod) != gangs.Spans(member.Pod) {
			return true
		}
	}
	return false
}
