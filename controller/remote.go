package controller

import (
	"context"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/remote/connections"
	"tensor-fusion.ai/dra/controller/internal/remote/outfit"
)

type remoteOptions struct {
	outfit.Defaults
	lookupAddress string
}

func (o *remoteOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Image, "image", "", "The product's image, which has the client libraries and the worker.")
	flags.StringVar(&o.lookupAddress, "lookup-address", "", "Address on which vendors' remote clients look their worker up; empty for none.")
	flags.StringVar(&o.Endpoint, "lookup-endpoint", "", "URL at which pods reach --lookup-address.")
}

// addRemote adds what gives remote clients their workers.
func addRemote(ctx context.Context, mgr manager.Manager, objects *catalog.Catalog, o Options) error {
	if address := o.remote.lookupAddress; address != "" {
		if err := mgr.Add(connections.NewLookup(address, mgr.GetCache())); err != nil {
			return err
		}
	}
	return (&connections.Reconciler{
		Client:     mgr.GetClient(),
		Catalog:    objects,
		Namespaces: o.namespaces(mgr),
		Root:       &connections.Root{Live: mgr.GetAPIReader(), Writer: mgr.GetClient(), Namespace: o.namespace},
		Defaults:   o.remote.Defaults,
		Events:     mgr.GetEventRecorder(api.Domain + "/connections"),
	}).SetupWith(ctx, mgr)
}
