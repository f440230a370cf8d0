package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const retryInterval = 10 * time.Second

// Server is a manager.Runnable that every replica runs. Pods' admission depends on the
// operator, so a certificate that is missing or broken stops only this.
type Server struct {
	Address string
	// CertDir has tls.crt and tls.key, which may be renewed. It is empty for plain HTTP.
	CertDir string
	Handler http.Handler
}

// Start implements manager.Runnable.
func (s Server) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.serve(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "The console is not served; trying again", "address", s.Address)
		}
	}, retryInterval)
	return nil
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (Server) NeedLeaderElection() bool { return false }

func (s Server) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return err
	}
	if s.CertDir != "" {
		watcher, err := certwatcher.New(filepath.Join(s.CertDir, corev1.TLSCertKey), filepath.Join(s.CertDir, corev1.TLSPrivateKeyKey))
		if err != nil {
			return errors.Join(fmt.Errorf("read the certificate of console.tlsSecret: %w", err), listener.Close())
		}
		go func() {
			if err := watcher.Start(ctx); err != nil {
				log.FromContext(ctx).Error(err, "The console's certificate will not be renewed")
			}
		}()
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: watcher.GetCertificate, MinVersion: tls.VersionTLS12})
	}
	return (&manager.Server{Name: "console", Listener: listener, ShutdownTimeout: new(time.Second), Server: &http.Server{
		Handler: s.Handler, ReadTimeout: answerTimeout, WriteTimeout: 2 * answerTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}}).Start(ctx)
}
