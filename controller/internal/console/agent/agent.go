// Package agent sends the cluster's summary to another cluster's console.
package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/controller/internal/console/view"
)

const (
	sendTimeout = 30 * time.Second
	maxExcuse   = 512
)

// Settings say where to report. Without a URL there is no agent.
type Settings struct {
	URL, Cluster string
	// SecretDir has the file token, and ca.crt for a console whose issuer is not a public one.
	SecretDir string
	Interval  time.Duration
}

// AddFlags registers the settings and their defaults.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "report-to", "", "URL of another cluster's console to send this one's summary to; empty to send nothing.")
	flags.StringVar(&s.Cluster, "report-as", "", "This cluster's name on that console.")
	flags.StringVar(&s.SecretDir, "report-secret-dir", "", "Directory with the file token, and with ca.crt if that console's issuer is private.")
	flags.DurationVar(&s.Interval, "report-interval", 30*time.Second, "How often to send the summary.")
}

// Validate returns what is wrong with the settings.
func (s *Settings) Validate() error {
	switch address, err := url.Parse(s.URL); {
	case s.URL == "":
		return nil
	case err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil:
		return errors.New("--report-to must be an https URL without a user, since a token is sent to it")
	case len(validation.IsDNS1123Label(s.Cluster)) > 0:
		return fmt.Errorf("--report-as is %q; it must be a name of lower-case letters, digits and dashes", s.Cluster)
	case s.SecretDir == "":
		return errors.New("--report-to needs --report-secret-dir")
	case s.Interval < summary.MinInterval || s.Interval > summary.MaxInterval:
		return fmt.Errorf("--report-interval is %s; it must be from %s to %s", s.Interval, summary.MinInterval, summary.MaxInterval)
	}
	return nil
}

// Agent is a manager.Runnable for the leader.
type Agent struct {
	Settings
	Snapshot func(context.Context) (*view.Snapshot, error)
}

// Start implements manager.Runnable. It logs each change between success and failure, and each new cause.
func (a *Agent) Start(ctx context.Context) error {
	logger, last := log.FromContext(ctx).WithValues("console", a.URL, "cluster", a.Cluster), "nothing was sent yet"
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		switch err := a.send(ctx); {
		case err == nil && last != "":
			last = ""
			logger.Info("The console takes this cluster's summary")
		case err != nil && err.Error() != last && ctx.Err() == nil:
			last = err.Error()
			logger.Error(err, "Could not send this cluster's summary; trying again at each interval")
		}
	}, a.Interval)
	return nil
}

// send reads the Secret's files each time, since they may be renewed.
func (a *Agent) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	token, err := os.ReadFile(filepath.Join(a.SecretDir, "token"))
	if err != nil {
		return fmt.Errorf("read the key token of clusterAgent.existingSecret: %w", err)
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	snapshot, err := a.Snapshot(ctx)
	if err != nil {
		return err
	}
	body, err := json.Marshal(snapshot.Summary(a.Interval))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, strings.TrimRight(a.URL, "/")+summary.Path+a.Cluster, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		excuse, _ := io.ReadAll(io.LimitReader(response.Body, maxExcuse)) // the status says enough
		return fmt.Errorf("the console answered %s: %s", response.Status, bytes.TrimSpace(excuse))
	}
	return nil
}

func (a *Agent) client() (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	switch issuers, err := os.ReadFile(filepath.Join(a.SecretDir, "ca.crt")); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	default:
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(issuers) {
			return nil, errors.New("the key ca.crt of clusterAgent.existingSecret has no PEM certificate")
		}
	}
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true},
		// A redirect could take the token elsewhere, or off TLS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
