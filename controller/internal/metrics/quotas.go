package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/quota"
)

// The label is not "namespace": Prometheus gives that to the scraped pod, and would rename ours.
var (
	quotaUsed      = describe("quota_used", "What counts against the namespace's quota, in TFLOPS, bytes or pods.", "claim_namespace", "resource")
	quotaCap       = describe("quota_cap", "The cap of the namespace's quota, where it has one.", "claim_namespace", "resource")
	quotaThreshold = describe("quota_alert_threshold_ratio", "The part of a cap past which the quota reports it.", "claim_namespace")

	quotaGauges = []*prometheus.Desc{quotaUsed, quotaCap, quotaThreshold}
)

func (g gauges) addQuotas(quotas []tfv1.GPUResourceQuota) {
	for namespace, inEffect := range catalog.QuotasInEffect(quotas) {
		g.add(quotaThreshold, quota.Threshold(inEffect), namespace)
		for _, reading := range quota.Readings(inEffect) {
			g.add(quotaUsed, reading.Used, namespace, reading.Resource)
			if reading.Cap >= 0 {
				g.add(quotaCap, reading.Cap, namespace, reading.Resource)
			}
		}
	}
}
