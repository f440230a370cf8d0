package annotations

import (
	"cmp"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Gang is what a pod says of its gang.
type Gang struct {
	tfv1.GangScheduling
	// Size, unless zero, overrides the size of the pod's controller.
	Size        int32
	SharedClaim bool
	// Remote says that the pod is a client, whose worker is the member.
	Remote bool
	// Leads says that the others of its label are created only once it runs, and
	// are like the WorkerTemplate if that is set.
	Leads          bool
	WorkerTemplate string
}

// Derivable reports whether a pod's gang may be the group of its JobSet, RayCluster or LeaderWorkerSet.
// It is false for nil, and for the terms that only the pods of one controller can have.
func (g *Gang) Derivable(pod *corev1.Pod) bool {
	return g != nil && g.Size == 0 && !g.SharedClaim && !g.Remote && pod.Annotations[api.AnnotationEnabledReplicas] == ""
}

// GangOf reads a pod's gang from the pod alone. It is nil for a pod in none.
func GangOf(pod *corev1.Pod) (*Gang, deviceclasses.Review) {
	r := &reader{values: pod.Annotations}
	var implied tfv1.WorkloadProfileSpec
	if pod.Labels[api.LabelGang] != "" {
		implied.GangScheduling = &tfv1.GangScheduling{}
	}
	if gang := r.gang(implied); !r.failed() {
		return gang, r.review
	}
	return nil, r.review
}

func (r *reader) gang(profile tfv1.WorkloadProfileSpec) *Gang {
	gang := &Gang{SharedClaim: r.isTrue(api.AnnotationGangSharedClaim)}
	if enabled := cmp.Or(r.flag(api.AnnotationGangEnabled), new(profile.GangScheduling != nil)); !*enabled {
		if gang.SharedClaim {
			r.invalid(api.AnnotationGangSharedClaim, "only a gang can share a claim this way; set "+api.AnnotationGangEnabled+` to "true"`)
		}
		return nil
	}
	if profile.GangScheduling != nil {
		gang.GangScheduling = *profile.GangScheduling
	}
	gang.Leads, gang.WorkerTemplate = r.isTrue(api.AnnotationGangLeader), r.text(api.AnnotationGangWorkerTemplate)
	gang.Mode, gang.Size = "Strict", *cmp.Or(profile.Replicas, new(int32))
	if gang.MinMembers = *cmp.Or(r.number(api.AnnotationGangMinMembers, 0, math.MaxInt32), &gang.MinMembers); gang.MinMembers == 1 {
		r.invalid(api.AnnotationGangMinMembers, "must be at least 2, or 0 for the whole gang")
	}
	switch timeout, valid := r.duration(api.AnnotationGangTimeout); {
	case !valid:
		r.invalid(api.AnnotationGangTimeout, "must be "+durationForm+", or 0 for no limit")
	case timeout > 0:
		gang.Timeout = &metav1.Duration{Duration: timeout}
	case r.has(api.AnnotationGangTimeout):
		gang.Timeout = nil
	}
	return gang
}

// writeBack puts what a profile said on the pod, where the queue reads it.
func (g *Gang) writeBack(r *reader, values map[string]string) {
	values[api.AnnotationGangEnabled] = "true"
	if g.SharedClaim {
		values[api.AnnotationGangSharedClaim] = "true"
	}
	if g.MinMembers > 0 {
		values[api.AnnotationGangMinMembers] = strconv.Itoa(int(g.MinMembers))
	}
	if g.Timeout != nil && !r.has(api.AnnotationGangTimeout) {
		values[api.AnnotationGangTimeout] = g.Timeout.Duration.String()
	}
}
