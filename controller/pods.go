package controller

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/dispatch"
	"tensor-fusion.ai/dra/controller/internal/gpuids"
	"tensor-fusion.ai/dra/controller/internal/hostports"
	"tensor-fusion.ai/dra/controller/internal/kueuewebhook"
	"tensor-fusion.ai/dra/controller/internal/migration"
	"tensor-fusion.ai/dra/controller/internal/podwebhook"
	"tensor-fusion.ai/dra/controller/internal/procurement"
	"tensor-fusion.ai/dra/controller/internal/queue"
	"tensor-fusion.ai/dra/controller/internal/quotastatus"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

// addPods adds what a pod meets on its way: the webhook, the queue, remote workers, and the
// reports of what it got.
func addPods(ctx context.Context, mgr manager.Manager, s shared, o Options) error {
	scope, err := migration.Parse(o.autoMigration)
	if err != nil {
		return fmt.Errorf("--auto-migration: %w", err)
	}
	objects, err := catalog.New(ctx, mgr, s.dra, s.cluster)
	if err != nil {
		return fmt.Errorf("watch what pods depend on; are the chart's CRDs installed? %w", err)
	}
	ports, err := hostports.New(ctx, mgr)
	if err != nil {
		return err
	}
	owners := workloads.NewOwners(mgr.GetAPIReader())

	pods := &podwebhook.Handler{
		Catalog:   func(ctx context.Context) podwebhook.Catalog { return objects.For(ctx) },
		Claims:    s.dra,
		Migration: scope,
		Owners:    owners,
		TakePort:  ports.Take,
		Live:      mgr.GetAPIReader(),
		Remote:    o.remote.Defaults,
		Tariff:    o.tariff,
	}
	mgr.GetWebhookServer().Register(podwebhook.Path, &webhook.Admission{Handler: pods})
	mgr.GetWebhookServer().Register(kueuewebhook.Path, &webhook.Admission{Handler: &kueuewebhook.Handler{
		Preview: pods.Preview, Devices: s.dra.Listings, Live: mgr.GetAPIReader(),
	}})
	quotas := &quotastatus.Reconciler{Client: mgr.GetClient(), Namespaces: o.namespaces(mgr), Events: mgr.GetEventRecorder(api.Domain + "/quotas")}
	*s.queue = queue.Queue{
		Cache: mgr.GetCache(),
		DRA:   s.dra,
		Writer: &dispatch.Writer{
			Client:   mgr.GetClient(),
			Live:     mgr.GetAPIReader(),
			Claims:   s.resources,
			Cluster:  s.cluster,
			Listings: s.dra.Listings,
			Ports:    ports,
			Events:   mgr.GetEventRecorder(api.SchedulingGate),
		},
		Tariff:             o.tariff,
		PreemptClusterWide: o.preemptClusterWide,
		Awaits:             procurement.Booker,
		ReportUsage:        quotas.Report,
	}
	ids := &gpuids.Annotator{Pods: mgr.GetClient(), Cache: s.dra}
	summaries := &workloads.Reconciler{Client: mgr.GetClient(), Owners: owners, Namespaces: o.namespaces(mgr), Events: mgr.GetEventRecorder(api.Domain + "/workloads")}
	return errors.Join(s.queue.SetupWith(ctx, mgr), quotas.SetupWith(mgr), ids.SetupWith(mgr), summaries.SetupWith(ctx, mgr), addRemote(ctx, mgr, objects, o))
}
