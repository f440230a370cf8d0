package upgradedrain

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/preemption"
)

// Policy says which pods may be evicted. The last two are named as in the GPU Operator's.
type Policy struct {
	EvictPods      bool
	Force          bool
	DeleteEmptyDir bool
}

// AddFlags registers the policy and its defaults.
func (p *Policy) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&p.EvictPods, "driver-upgrade-evict-pods", true, "Evict the pods on NVIDIA's cards when the GPU Operator upgrades their node's driver.")
	flags.BoolVar(&p.Force, "driver-upgrade-force", true, "Also evict those that have no controller.")
	flags.BoolVar(&p.DeleteEmptyDir, "driver-upgrade-delete-empty-dir", true, "Also evict those that have an emptyDir volume.")
}

// spares says why a pod is not to be evicted now, or returns "".
func (p Policy) spares(pod *corev1.Pod, now time.Time) string {
	switch {
	case !p.EvictPods:
		return "the chart's driverUpgrade.evictPods is false"
	case !p.Force && metav1.GetControllerOfNoCopy(pod) == nil:
		return "it has no controller, and the chart's driverUpgrade.force is false"
	case !p.DeleteEmptyDir && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }):
		return "it has an emptyDir volume, and the chart's driverUpgrade.deleteEmptyDir is false"
	case preemption.Protected(pod, now):
		return fmt.Sprintf("its %s has not run out", api.AnnotationEvictionProtection)
	}
	return ""
}
