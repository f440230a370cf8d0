// Package metrics shows what the node's claims have and use, to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/driver/accelerator"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/meter"
	"tensor-fusion.ai/dra/kubeletplugin/internal/shares"
)

// metric is one figure of each claim on each of its GPUs.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	// read returns false for a figure that the driver does not give.
	read func(state) (float64, bool)
}

// state is all that is known of a share.
type state struct {
	checkpoint.Share
	used meter.Usage
	held shares.Holdings
}

// The claim's namespace is not called "namespace": Prometheus gives that label
// to the scraped pod, and would rename ours.
func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tensor_fusion_claim_"+name, help, []string{"claim_namespace", "claim", "gpu", "isolation"}, nil)
}

type labels [4]string

func labelsOf(share checkpoint.Share) labels {
	return labels{share.Claim.Namespace, share.Claim.Name, share.GPU, string(share.Isolation)}
}

var claimMetrics = []metric{
	{describe("gpu_seconds_total", "Time in which the claim's kernels ran."), prometheus.CounterValue,
		func(s state) (float64, bool) { return s.used.Busy.Seconds(), s.used.ComputeKnown }},
	gauge("used_tflops", "The card's TFLOPS times the part of the last sample in which the claim's kernels ran.",
		func(s state) (float64, bool) {
			return s.used.Utilization * tflops(s.Card.MilliTFLOPS), s.used.ComputeKnown
		}),
	gauge("requested_tflops", "Compute that is reserved for the claim.",
		func(s state) (float64, bool) { return tflops(s.Requests.MilliTFLOPS), true }),
	gauge("limit_tflops", "Compute that the claim may use.",
		func(s state) (float64, bool) { return tflops(s.Limits.MilliTFLOPS), true }),
	gauge("used_vram_bytes", "VRAM that the driver attributes to the claim's processes.",
		func(s state) (float64, bool) { return float64(s.used.VRAMBytes), s.used.VRAMKnown }),
	gauge("requested_vram_bytes", "VRAM that is reserved for the claim.",
		func(s state) (float64, bool) { return float64(s.Requests.VRAMBytes), true }),
	gauge("limit_vram_bytes", "VRAM that the claim may use.",
		func(s state) (float64, bool) { return float64(s.Limits.VRAMBytes), true }),
	gauge("overflowed_bytes", "What the claim has allocated that overflowed to host memory.",
		func(s state) (float64, bool) { return float64(s.held.Moved), s.Isolation == api.IsolationSoft }),
	gauge("parked_bytes", "VRAM of the claim's frozen processes.",
		func(s state) (float64, bool) { return float64(s.held.Parked), s.Isolation == api.IsolationSoft }),
}

func gauge(name, help string, read func(state) (float64, bool)) metric {
	return metric{describe(name, help), prometheus.GaugeValue, read}
}

func tflops(milli int64) float64 { return float64(milli) / 1000 }

func describeGPU(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tensor_fusion_gpu_"+name, help, []string{"gpu"}, nil)
}

var gpuHealthy = describeGPU("healthy", "1 for a GPU without a fault, and else 0.")

// gpuMetrics are what an accelerator library reads of a card.
var gpuMetrics = []struct {
	desc *prometheus.Desc
	read func(accelerator.Reading) *float64
}{
	{describeGPU("utilization_ratio", "The part of the time in which the GPU ran kernels."), func(r accelerator.Reading) *float64 { return r.Busy }},
	{describeGPU("used_vram_bytes", "VRAM in use on the GPU."), func(r accelerator.Reading) *float64 { return r.UsedBytes }},
	{describeGPU("power_watts", "The power that the GPU draws."), func(r accelerator.Reading) *float64 { return r.Watts }},
	{describeGPU("temperature_celsius", "The GPU's temperature."), func(r accelerator.Reading) *float64 { return r.Celsius }},
}

// Node is where the figures come from. None of its functions may wait for the driver.
type Node struct {
	Shares   func() []checkpoint.Share
	Usage    func() map[string]meter.Usage
	Holdings func(share string) shares.Holdings
	// Healthy says so of each GPU, by UUID.
	Healthy func() map[string]bool
	// Readings are by UUID too.
	Readings func() map[string]accelerator.Reading
}

// Handler serves the node's metrics, and those of the other collectors.
func Handler(node Node, others ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(others, node)...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Describe implements prometheus.Collector.
func (Node) Describe(descs chan<- *prometheus.Desc) {
	for _, m := range claimMetrics {
		descs <- m.desc
	}
	for _, m := range gpuMetrics {
		descs <- m.desc
	}
	descs <- gpuHealthy
}

// Collect implements prometheus.Collector. A claim's shares of one GPU add up.
func (n Node) Collect(samples chan<- prometheus.Metric) {
	var states []state
	usage := n.Usage()
	for _, share := range n.Shares() {
		if !share.Admin {
			states = append(states, state{share, usage[share.Name], n.Holdings(share.Name)})
		}
	}
	for _, m := range claimMetrics {
		sums := map[labels]float64{}
		for _, s := range states {
			if value, known := m.read(s); known {
				sums[labelsOf(s.Share)] += value
			}
		}
		for values, sum := range sums {
			samples <- prometheus.MustNewConstMetric(m.desc, m.kind, sum, values[:]...)
		}
	}
	n.collectGPUs(samples)
}

func (n Node) collectGPUs(samples chan<- prometheus.Metric) {
	for gpu, reading := range n.Readings() {
		for _, m := range gpuMetrics {
			if value := m.read(reading); value != nil {
				samples <- prometheus.MustNewConstMetric(m.desc, prometheus.GaugeValue, *value, gpu)
			}
		}
	}
	for gpu, healthy := range n.Healthy() {
		value := 0.0
		if healthy {
			value = 1
		}
		samples <- prometheus.MustNewConstMetric(gpuHealthy, prometheus.GaugeValue, value, gpu)
	}
}
