package annotations

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// autoscaling puts the annotations over a profile's settings, which may be nil.
func (r *reader) autoscaling(profile *tfv1.AutoSetResources) *tfv1.AutoSetResources {
	target, enable := oneOf(r, api.AnnotationAutoscaleTarget, []string{"compute", "vram", "all"}), r.flag(api.AnnotationAutoscale)
	if target == "" && enable == nil {
		return profile
	}
	settings := *cmp.Or(profile, &tfv1.AutoSetResources{})
	settings.TargetResource = cmp.Or(target, settings.TargetResource)
	if enable != nil {
		if settings.Enable = *enable; *enable {
			settings.TargetResource = cmp.Or(settings.TargetResource, "all")
		}
	}
	return &settings
}

func (r *reader) reviewAutoscaling(from sources, mode api.Isolation, dedicated bool, s share) {
	settings := r.autoscaling(from.profile.AutoScalingConfig.AutoSetResources)
	switch {
	case settings == nil || !settings.Enable:
	case dedicated || !mode.Fractional():
		r.warn(api.AnnotationAutoscale, "has no effect on a whole GPU or a partition")
	case s.vramMilliPercent > 0:
		r.warn(api.AnnotationAutoscale, "has no effect on a pod whose VRAM is a percentage")
	}
}

// AutoscalingOf returns a profile's settings under a pod's annotations, or nil if
// neither has any. An annotation that was spoilt after admission counts as absent.
func AutoscalingOf(pod *corev1.Pod, profile *tfv1.AutoSetResources) *tfv1.AutoSetResources {
	return (&reader{values: pod.Annotations}).autoscaling(profile)
}

// ProfileOf returns the name of a pod's WorkloadProfile, or "".
func ProfileOf(pod *corev1.Pod) string {
	return (&reader{values: pod.Annotations}).text(api.AnnotationWorkloadProfile)
}
