package usage

import (
	"io"
	"net"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
)

// Current is what a node's shares used of their cards in its last sample. One that is left out is unknown.
type Current struct{ TFLOPS, VRAMBytes map[Share]float64 }

// ParseCurrent reads a kubelet plugin's metrics.
func ParseCurrent(text io.Reader) (Current, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(text, largestReply))
	return Current{TFLOPS: values(families["tensor_fusion_claim_used_tflops"]), VRAMBytes: values(families["tensor_fusion_claim_used_vram_bytes"])}, err
}

// PortOf returns the port on which a running kubelet plugin serves them, and "" for any other pod.
func PortOf(pod *corev1.Pod) string {
	_, port, _ := net.SplitHostPort(addressOf(pod, pod.Namespace))
	return port
}
