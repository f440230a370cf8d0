package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/autoscaling"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/scaler"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/usage"
)

const defaultAutoscalingInterval = 30 * time.Second

// autoscalingOptions keep Options comparable, so the list is one string.
type autoscalingOptions struct{ interval, allowedScalers string }

func (o *autoscalingOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.interval, "autoscaling-interval", defaultAutoscalingInterval.String(), "How often to measure and resize an autoscaled workload that sets no interval.")
	flags.StringVar(&o.allowedScalers, "allowed-scalers", "", "Networks and addresses at which external scalers may be called, with commas; empty for none.")
}

// addAutoscaling adds the autoscaler, with its ways to the plugins and to external scalers.
func addAutoscaling(ctx context.Context, mgr manager.Manager, s shared, o Options) error {
	interval, err := tfv1.Duration(o.autoscaling.interval).Parse()
	if err != nil || interval < time.Second {
		// The chart's value was once ignored, so a bad one must not stop an upgrade.
		interval = defaultAutoscalingInterval
		mgr.GetLogger().Error(err, "Ignoring --autoscaling-interval, which must be a duration of 1s or more", "given", o.autoscaling.interval, "using", interval)
	}
	allowed, err := scaler.ParseAllowed(o.autoscaling.allowedScalers)
	if err != nil {
		return fmt.Errorf("--allowed-scalers: %w", err)
	}
	scraper, err := usage.NewScraper(ctx, mgr.GetCache(), mgr.GetFieldIndexer(), o.namespace)
	if err != nil {
		return err
	}
	return (&autoscaling.Reconciler{
		Client:     mgr.GetClient(),
		DRA:        s.dra,
		Usage:      scraper,
		Scaler:     scaler.New(allowed, mgr.GetAPIReader()),
		Tariff:     o.tariff,
		Events:     mgr.GetEventRecorder(api.Domain + "/autoscaling"),
		Interval:   interval,
		Namespaces: o.namespaces(mgr),
	}).SetupWith(ctx, mgr)
}
