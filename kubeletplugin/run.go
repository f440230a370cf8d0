// Package kubeletplugin is the node agent. It publishes the node's GPUs as
// ResourceSlices, and prepares the claims that the scheduler allocates from
// them. It needs no operator.
package kubeletplugin

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/kubeletplugin/internal/apiclient"
	"tensor-fusion.ai/dra/kubeletplugin/internal/health"
	"tensor-fusion.ai/dra/kubeletplugin/internal/install"
	"tensor-fusion.ai/dra/kubeletplugin/internal/metrics"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
	"tensor-fusion.ai/dra/kubeletplugin/internal/upgrade"
)

// Run serves the node until the context ends. Prepared claims stay prepared:
// their containers do not depend on the plugin. To let go of a driver that is
// being upgraded, it replaces the process with a new run of the same command.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	client, err := newClient(config)
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	tasks, running := errgroup.WithContext(running)
	if err := start(running, tasks, stop, client, options); err != nil {
		stop(err)
	}
	<-running.Done()
	_ = tasks.Wait() // the first failure is the context's cause
	stop(nil)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // a requested stop is no failure
	}
	if errors.Is(context.Cause(running), upgrade.ErrUnload) {
		return upgrade.StartAfresh(ctx)
	}
	return context.Cause(running)
}

func start(ctx context.Context, tasks *errgroup.Group, stop context.CancelCauseFunc, client apiclient.Clients, o Options) error {
	if err := install.Files(o.imageFilesDir, o.dirs); err != nil {
		return err
	}
	n, err := openNode(o, newEvents(ctx, client, o.nodeName))
	if err != nil {
		return err
	}
	probes := health.New(o.dirs.PluginSocket(), o.dirs.RegistrationSocket())
	if o.healthAddress != "" {
		figures := metrics.Handler(metrics.Node{
			Shares: n.preparer.Shares, Usage: n.usage, Holdings: n.preparer.Holdings, Healthy: n.faults.Healthy, Readings: n.vendors.Readings,
		}, n.calls, metrics.Build())
		tasks.Go(func() error { return probes.Serve(ctx, o.healthAddress, figures) })
	}
	if err := n.holdClaims(ctx, tasks); err != nil {
		return err
	}
	if err := n.publish(ctx, tasks, client); err != nil {
		return err
	}
	if err := n.serveKubelet(ctx, tasks, stop, client); err != nil {
		return err
	}
	probes.Started()
	return nil
}

func newClient(config *rest.Config) (apiclient.Clients, error) {
	config = rest.CopyConfig(config)
	// Each prepare reads its claim, and the default of 5 requests a second would
	// make a node's pods queue. The API server's own fairness applies instead.
	config.QPS = -1
	return apiclient.New(config)
}

func newEvents(ctx context.Context, client kubernetes.Interface, node string) nodeevents.Recorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: client.CoreV1().Events("")})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: api.DriverName, Host: node})
	return nodeevents.New(recorder, klog.FromContext(ctx), node)
}
