package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"
	drav1beta1 "k8s.io/kubelet/pkg/apis/dra/v1beta1"
)

const (
	prepare, unprepare = "prepare", "unprepare"
	success, failure   = "success", "failure"
)

// Calls measures the kubelet's calls. It does so as they arrive, since a prepare
// can also fail or be slow in reading its claim from the API server.
type Calls struct {
	claims  *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

// NewCalls returns Calls whose series start at zero, so that increase() sees the first failure.
func NewCalls() *Calls {
	c := &Calls{
		claims: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tensor_fusion_plugin_claims_total", Help: "Attempts to prepare or unprepare a claim.",
		}, []string{"operation", "result"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tensor_fusion_plugin_call_duration_seconds", Help: "Time to answer the kubelet about one pod's claims.",
			Buckets: []float64{0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 5, 10, 20, 45},
		}, []string{"operation"}),
	}
	for _, operation := range []string{prepare, unprepare} {
		c.seconds.WithLabelValues(operation)
		c.claims.WithLabelValues(operation, success)
		c.claims.WithLabelValues(operation, failure)
	}
	return c
}

// Describe implements prometheus.Collector.
func (c *Calls) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, descs) }

// Collect implements prometheus.Collector.
func (c *Calls) Collect(samples chan<- prometheus.Metric) {
	c.claims.Collect(samples)
	c.seconds.Collect(samples)
}

// Intercept is a grpc.UnaryServerInterceptor.
func (c *Calls) Intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	start := time.Now()
	response, err := handle(ctx, request)
	if operation, claims := asked(request); claims > 0 {
		done := 0
		if err == nil {
			done = succeeded(response)
		}
		c.seconds.WithLabelValues(operation).Observe(time.Since(start).Seconds())
		c.claims.WithLabelValues(operation, success).Add(float64(done))
		c.claims.WithLabelValues(operation, failure).Add(float64(max(claims-done, 0)))
	}
	return response, err
}

func asked(request any) (operation string, claims int) {
	switch r := request.(type) {
	case *drav1.NodePrepareResourcesRequest:
		return prepare, len(r.GetClaims())
	case *drav1beta1.NodePrepareResourcesRequest:
		return prepare, len(r.GetClaims())
	case *drav1.NodeUnprepareResourcesRequest:
		return unprepare, len(r.GetClaims())
	case *drav1beta1.NodeUnprepareResourcesRequest:
		return unprepare, len(r.GetClaims())
	}
	return "", 0
}

func succeeded(response any) int {
	switch r := response.(type) {
	case *drav1.NodePrepareResourcesResponse:
		return withoutError(r.GetClaims())
	case *drav1beta1.NodePrepareResourcesResponse:
		return withoutError(r.GetClaims())
	case *drav1.NodeUnprepareResourcesResponse:
		return withoutError(r.GetClaims())
	case *drav1beta1.NodeUnprepareResourcesResponse:
		return withoutError(r.GetClaims())
	}
	return 0
}

func withoutError[R interface{ GetError() string }](results map[string]R) (count int) {
	for _, result := range results {
		if result.GetError() == "" {
			count++
		}
	}
	return count
}
