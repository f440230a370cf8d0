package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"tensor-fusion.ai/dra/controller/internal/certs"
	"tensor-fusion.ai/dra/controller/internal/cost"
	"tensor-fusion.ai/dra/controller/internal/metrics"
)

// addMetrics has the leader show the state of the cluster, and what claims cost.
func addMetrics(ctx context.Context, mgr manager.Manager, s shared, o Options) error {
	leader := &metrics.Leader{Registry: runtimemetrics.Registry, Cache: mgr.GetCache(), DRA: s.dra, LastRound: s.queue.LastRound, TakingOver: o.takingOver()}
	return errors.Join(leader.SetupWith(ctx, mgr), mgr.Add(&cost.Metrics{Cache: mgr.GetCache(), DRA: s.dra, Registry: runtimemetrics.Registry}))
}

// replicaMetrics shows the certificate of the issuer, or without one that in the directory.
func replicaMetrics(issuer *certs.Issuer, dir string) manager.Runnable {
	return &metrics.Replica{Registry: runtimemetrics.Registry, Certificate: func() (*tls.Certificate, error) {
		if issuer != nil {
			return issuer.GetCertificate(nil)
		}
		certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
		return &certificate, err
	}}
}
