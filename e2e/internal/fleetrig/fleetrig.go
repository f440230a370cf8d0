// Package fleetrig runs a real control plane over nodes that have no kubelet, for
// tests that need more nodes or pods than real ones allow. It needs no root.
package fleetrig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

// Rig is an API server with the chart installed, and whatever was started on it.
type Rig struct {
	*apiserver.Server
	// Client may do anything.
	Client client.Client
	log    io.Writer
	stops  []func() error
}

// Start installs the chart with arguments of `helm template`. The rig's programs write to log.
func Start(ctx context.Context, log io.Writer, chartArgs ...string) (*Rig, error) {
	// The schedulers of 1.32 and 1.33 know no later version.
	server, err := apiserver.StartWithFlags(ctx, map[string][]string{"runtime-config": {"resource.k8s.io/v1beta1=true"}})
	if err != nil {
		return nil, err
	}
	r := &Rig{Server: server, log: log, stops: []func() error{server.Stop}}
	if r.Client, err = r.As(rest.ImpersonationConfig{}, rest.NoWarnings{}); err == nil {
		err = server.Install(ctx, chartArgs...)
	}
	if err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

// Stop ends everything that the rig started.
func (r *Rig) Stop() (err error) {
	for _, stop := range slices.Backward(r.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

// As returns a client that acts as a user, or as the administrator for none.
func (r *Rig) As(user rest.ImpersonationConfig, warnings rest.WarningHandler) (client.Client, error) {
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), tfv1.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(r.Config)
	config.QPS, config.Impersonate, config.WarningHandler = -1, user, warnings
	return client.New(config, client.Options{Scheme: kinds})
}

// StartScheduler runs kube-scheduler, limited to so many requests a second.
func (r *Rig) StartScheduler(ctx context.Context, qps int) error {
	return r.run(ctx, "kube-scheduler", fmt.Sprint("--kube-api-qps=", qps), fmt.Sprint("--kube-api-burst=", 2*qps))
}

// StartOldScheduler runs the kube-scheduler in a directory, with DRA switched on.
func (r *Rig) StartOldScheduler(ctx context.Context, dir string) error {
	return r.runFrom(ctx, dir, "kube-scheduler", "--feature-gates=DynamicResourceAllocation=true")
}

// StartControllers runs those of kube-controller-manager's controllers that deal in pods and claims.
func (r *Rig) StartControllers(ctx context.Context) error {
	return r.run(ctx, "kube-controller-manager", "--kube-api-qps=1000", "--kube-api-burst=2000",
		"--controllers=deployment-controller,replicaset-controller,statefulset-controller,job-controller,cronjob-controller,"+
			"disruption-controller,garbage-collector-controller,resourceclaim-controller")
}

func (r *Rig) run(ctx context.Context, program string, flags ...string) error {
	return r.runFrom(ctx, os.Getenv("KUBEBUILDER_ASSETS"), program, flags...)
}

// runFrom starts one of Kubernetes' programs under its usual user name, with every right.
func (r *Rig) runFrom(ctx context.Context, programs, program string, flags ...string) error {
	kubeconfig, err := r.AddAdmin("system:" + program)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", program)
	if err != nil {
		return err
	}
	r.stops = append(r.stops, func() error { return os.RemoveAll(dir) })
	path := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(path, kubeconfig, 0o600); err != nil {
		return err
	}
	process := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(programs, program),
		append(flags, "--kubeconfig", path, "--leader-elect=false", "--secure-port=0")...)
	process.Stdout, process.Stderr = r.log, r.log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return err
	}
	r.stops = append(r.stops, func() error {
		_ = process.Process.Kill() // the state tells whether it was still running
		_ = process.Wait()
		if process.ProcessState.Exited() {
			return fmt.Errorf("%s ended by itself: %s", program, process.ProcessState)
		}
		return nil
	})
	return nil
}
