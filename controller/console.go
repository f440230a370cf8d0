package controller

import (
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/controller/internal/console"
	"tensor-fusion.ai/dra/controller/internal/console/access"
	"tensor-fusion.ai/dra/controller/internal/console/agent"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
)

type consoleOptions struct {
	address, tlsAddress, certDir string
	clusters                     []string
	agent                        agent.Settings
}

func (o *consoleOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.address, "console-address", "", "Address to serve the console on in plain HTTP; empty for none.")
	flags.StringVar(&o.tlsAddress, "console-tls-address", "", "Address to serve the console on in HTTPS; empty for none.")
	flags.StringVar(&o.certDir, "console-cert-dir", "", "Directory with tls.crt and tls.key for --console-tls-address.")
	flags.StringSliceVar(&o.clusters, "console-clusters", nil, "Other clusters that may report to the console.")
	o.agent.AddFlags(flags)
}

func (o *consoleOptions) validate() error {
	if o.tlsAddress != "" && o.certDir == "" {
		return errors.New("--console-tls-address needs --console-cert-dir")
	}
	return o.agent.Validate()
}

// addConsole adds the web page, and the agent that reports to another cluster's.
func addConsole(mgr manager.Manager, clientset kubernetes.Interface, s shared, o Options) (err error) {
	source := &console.Source{Cache: mgr.GetCache(), DRA: s.dra}
	handler := (&console.Console{
		Gate: access.NewGate(clientset, access.Memory), Snapshot: source.Snapshot,
		Clusters: o.console.clusters, Namespace: o.namespace, Store: summary.Store{ConfigMaps: clientset.CoreV1().ConfigMaps(o.namespace)},
	}).Handler()
	for _, server := range []console.Server{
		{Address: o.console.address, Handler: handler},
		{Address: o.console.tlsAddress, CertDir: o.console.certDir, Handler: handler},
	} {
		if server.Address != "" {
			err = errors.Join(err, mgr.Add(server))
		}
	}
	if o.console.agent.URL != "" {
		err = errors.Join(err, mgr.Add(&agent.Agent{Settings: o.console.agent, Snapshot: source.Snapshot}))
	}
	return err
}
