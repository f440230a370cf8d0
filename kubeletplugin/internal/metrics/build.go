package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"tensor-fusion.ai/dra/internal/version"
)

// Build shows the program's version, as the operator does.
func Build() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tensor_fusion_build_info", Help: "1, with the program's version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}, func() float64 { return 1 })
}
