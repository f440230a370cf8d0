// Package controller is the operator: the admission webhooks, and the queue
// that stands between a pod and the scheduler.
package controller

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/client-go/rest"
	draclient "k8s.io/dynamic-resource-allocation/client"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/certs"
	"tensor-fusion.ai/dra/controller/internal/claimwebhook"
	"tensor-fusion.ai/dra/controller/internal/cloud"
	"tensor-fusion.ai/dra/controller/internal/controlplane"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/kindwebhook"
	"tensor-fusion.ai/dra/controller/internal/orders"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/queue"
	"tensor-fusion.ai/dra/controller/internal/takeover"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

// noMetrics is the address at which controller-runtime serves none.
const noMetrics = "0"

// Run operates the cluster until the context ends or leadership is lost.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	log.SetLogger(klog.FromContext(ctx))
	config = rest.CopyConfig(config)
	config.QPS = -1 // the API server's own fairness applies instead
	if options.removal.chosen() {
		return options.removal.run(ctx, config, options.namespace)
	}

	mgr, err := newManager(config, options)
	if err != nil {
		return fmt.Errorf("set up the manager: %w", err)
	}
	if err := addComponents(ctx, mgr, options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, o Options) (manager.Manager, error) {
	server := webhook.Options{Host: o.webhookHost, Port: o.webhookPort, CertDir: o.webhookCertDir}
	cached := map[client.Object]cache.ByObject{}
	var issuer *certs.Issuer
	if o.webhookCertDir == "" {
		issuer = certs.New(o.namespace, clock.RealClock{})
		cached = issuer.CachedObjects()
		server.TLSOpts = append(server.TLSOpts, func(c *tls.Config) { c.GetCertificate = issuer.GetCertificate })
	}
	cached[&corev1.Pod{}] = cache.ByObject{Transform: podcache.Trim}
	cached[&corev1.Node{}] = cache.ByObject{Transform: trimNode}
	if o.takingOver() {
		cached[&tfv1.GPUPool{}] = cache.ByObject{Transform: takeover.WithoutComponents}
		cached[&tfv1.ProviderConfig{}] = cache.ByObject{Transform: takeover.WithoutComponents}
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), tfv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        scheme,
		Cache:                         cache.Options{ByObject: cached, DefaultTransform: cache.TransformStripManagedFields()},
		WebhookServer:                 webhook.NewServer(server),
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(o.metricsAddress, noMetrics)},
		HealthProbeBindAddress:        o.healthAddress,
		LeaderElection:                o.leaderElection,
		LeaderElectionID:              "tensor-fusion-operator",
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err == nil {
		err = mgr.Add(replicaMetrics(issuer, o.webhookCertDir))
	}
	if err != nil || issuer == nil {
		return mgr, err
	}
	return mgr, issuer.SetupWith(mgr)
}

// trimNode drops the list of images, which is most of a real node.
func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields, node.Status.Images = nil, nil
	}
	return object, nil
}

// shared is what the operator's components have in common.
type shared struct {
	resources resourceclient.ResourceV1Interface
	dra       *dracache.Cache
	cluster   func() deviceclasses.Cluster
	clouds    cloud.Source
	// queue is set up by addPods.
	queue *queue.Queue
}

func addComponents(ctx context.Context, mgr manager.Manager, o Options) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	plane, err := controlplane.New(ctx, clientset.Discovery())
	if err != nil {
		return err
	}
	resources := draclient.New(clientset)
	claims, err := dracache.New(resources)
	if err != nil {
		return err
	}
	validator, err := claimwebhook.New(plane.Cluster, claims.Classes, func(ctx context.Context) vendors.Known {
		known, _ := catalog.Vendors(ctx, mgr.GetCache()) // a failure costs only a warning
		return known
	})
	if err != nil {
		return err
	}

	s := shared{resources: resources, dra: claims, cluster: plane.Cluster, clouds: newClouds(mgr, o), queue: &queue.Queue{}}
	server := mgr.GetWebhookServer()
	server.Register(claimwebhook.Path, &webhook.Admission{Handler: validator})
	server.Register(kindwebhook.Path, &webhook.Admission{Handler: kindwebhook.Handler{}})
	return errors.Join(
		mgr.Add(plane),
		mgr.Add(claims),
		addMetrics(ctx, mgr, s, o),
		addPods(ctx, mgr, s, o),
		addSizing(mgr, s, o),
		addTakeover(mgr, o),
		addDriverUpgrades(mgr, s, o.driverUpgrade),
		addAutoscaling(ctx, mgr, s, o),
		addPools(ctx, mgr, o, claims, plane.Cluster),
		addConsole(mgr, clientset, s, o),
		orders.Setup(ctx, mgr, s.clouds, claims, o.orders),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("webhook", server.StartedChecker()),
		mgr.AddReadyzCheck("caches", func(request *http.Request) error {
			if !mgr.GetCache().WaitForCacheSync(request.Context()) {
				return errors.New("the caches are still filling")
			}
			return claims.WaitForSync(request.Context())
		}),
	)
}

// addSizing adds what grows and shrinks the pools, unless they are still TensorFusion's.
func addSizing(mgr manager.Manager, s shared, o Options) error {
	if o.takingOver() {
		return nil
	}
	return errors.Join(addProvisioning(mgr, s, o), addCompaction(mgr, s))
}
