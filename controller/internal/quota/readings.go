package quota

import (
	"k8s.io/utils/ptr"

	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// Reading is one of a quota's totals, in TFLOPS, bytes or pods.
type Reading struct {
	// Resource is named as in the status's availablePercent.
	Resource string
	// Cap is negative if there is none.
	Used, Cap float64
}

// Readings returns the totals with what the quota's status says is in use.
func Readings(quota *tfv1.GPUResourceQuota) (readings []Reading) {
	units := []struct {
		resource string
		per      float64
	}{{"requests.tflops", 1000}, {"requests.vram", 1}, {"limits.tflops", 1000}, {"limits.vram", 1}, {"workers", 1}}
	used := Charge{Total: Used(quota), Workers: int64(quota.Status.Used.Workers)}
	for i, l := range totalLines(quota.Spec.Total) {
		readings = append(readings, Reading{units[i].resource, float64(l.of(used)) / units[i].per, float64(l.most) / units[i].per})
	}
	return readings
}

// Threshold returns the part of a cap past which the quota reports it.
func Threshold(quota *tfv1.GPUResourceQuota) float64 {
	return float64(ptr.Deref(quota.Spec.Total.AlertThresholdPercent, defaultAlertPercent)) / 100
}
