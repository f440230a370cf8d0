package controller

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/orders/life"
)

// Options configure the operator. They are set through flags.
type Options struct {
	namespace          string
	leaderElection     bool
	healthAddress      string
	metricsAddress     string
	webhookHost        string
	webhookPort        int
	webhookCertDir     string
	isolationPolicy    string
	autoMigration      string
	tariff             asks.Tariff
	preemptClusterWide bool
	vramOffload        bool
	removal            removalOptions
	takeoverWebhook    string
	autoscaling        autoscalingOptions
	provisioning       provisioningOptions
	remote             remoteOptions
	driverUpgrade      driverUpgradeOptions
	console            consoleOptions
	orders             life.Settings
}

// AddFlags registers the options and their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.namespace, "namespace", "tensor-fusion-sys", "Namespace that the chart is installed in.")
	flags.BoolVar(&o.leaderElection, "leader-elect", true, "Let only one replica at a time run the queue.")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Address to serve /healthz and /readyz on; empty for none.")
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "Address to serve /metrics on; empty for none.")
	flags.StringVar(&o.webhookHost, "webhook-host", "", "Address to serve the webhooks on; empty for all.")
	flags.IntVar(&o.webhookPort, "webhook-port", 9443, "Port to serve the webhooks on.")
	flags.StringVar(&o.webhookCertDir, "webhook-cert-dir", "", "Directory with tls.crt and tls.key from another issuer; empty to issue them.")
	flags.StringVar(&o.isolationPolicy, "isolation-mode-policy", "dynamic", "dynamic: a GPU's first claim fixes its mode until it is empty; static: its pool does.")
	flags.StringVar(&o.autoMigration, "auto-migration", "", "Which unlabelled pods to translate: the chart's dynamicConfig.autoMigration, as JSON.")
	flags.BoolVar(&o.tariff.PercentIsFree, "exempt-percent-from-quota", false, "Leave the compute of percent requests out of quotas, as TensorFusion does.")
	flags.BoolVar(&o.preemptClusterWide, "preempt-cluster-wide", true, "Let a pod preempt those of other namespaces.")
	flags.BoolVar(&o.vramOffload, "vram-offload", false, "Pass pools' VRAM expansion and autoFreeze on to their nodes.")
	flags.StringVar(&o.takeoverWebhook, "takeover-webhook", "", "The MutatingWebhookConfiguration of a live TensorFusion to share the cluster with; empty if there is none.")
	o.autoscaling.addFlags(flags)
	o.provisioning.addFlags(flags)
	o.remote.addFlags(flags)
	o.removal.addFlags(flags)
	o.driverUpgrade.AddFlags(flags)
	o.console.addFlags(flags)
	o.orders.AddFlags(flags)
}

func (o *Options) policy() tfv1.IsolationPolicy {
	if o.isolationPolicy == "static" {
		return tfv1.IsolationPolicyStatic
	}
	return tfv1.IsolationPolicyDynamic
}

func (o *Options) validate() error {
	if o.isolationPolicy != "dynamic" && o.isolationPolicy != "static" {
		return fmt.Errorf("--isolation-mode-policy is %q; it must be dynamic or static", o.isolationPolicy)
	}
	return errors.Join(o.console.validate(), o.orders.Validate())
}
