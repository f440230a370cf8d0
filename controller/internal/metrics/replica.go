package metrics

import (
	"context"
	"crypto/tls"

	"github.com/prometheus/client_golang/prometheus"

	"tensor-fusion.ai/dra/internal/version"
)

var (
	buildInfo         = describe("build_info", "1, with the program's version.", "version")
	certificateExpiry = describe("webhook_certificate_expiry_timestamp_seconds", "When the certificate that this replica serves expires.")
)

// Replica is a manager.Runnable that shows what may differ between replicas.
type Replica struct {
	Registry    prometheus.Registerer
	Certificate func() (*tls.Certificate, error)
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Replica) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r *Replica) Start(ctx context.Context) error {
	return (&collector{[]*prometheus.Desc{buildInfo, certificateExpiry}, r.read}).serve(ctx, r.Registry)
}

func (r *Replica) read(g gauges) error {
	g.add(buildInfo, 1, version.String())
	// A replica without one is not ready, and its other metrics are still wanted.
	if certificate, err := r.Certificate(); err == nil && certificate.Leaf != nil {
		g.add(certificateExpiry, float64(certificate.Leaf.NotAfter.Unix()))
	}
	return nil
}
