// Package kube reads the cluster with the user's rights, and keeps note of what more rights would add.
package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	draclient "k8s.io/dynamic-resource-allocation/client"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/dracache"
)

// The chart's names.
const (
	DefaultSystemNamespace = "tensor-fusion-sys"
	Operator               = "tensor-fusion-operator"
	Plugin                 = "tensor-fusion-kubelet-plugin"
	Webhook                = "tensor-fusion-webhook"
	// NameLabel has Operator or Plugin on their pods.
	NameLabel = "app.kubernetes.io/name"
)

// Cluster is one command's way to the API server.
type Cluster struct {
	Config    *rest.Config
	Core      kubernetes.Interface
	Resources *draclient.Client
	// DRA holds what the Load methods have read.
	DRA *dracache.Cache
	// Notes say what the answer lacks, and why.
	Notes []string

	objects client.Reader
	system  string
	find    sync.Once
}

// New makes no request. systemNamespace is empty if it is to be looked up.
func New(config *rest.Config, systemNamespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{} // the API server's own fairness applies instead
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), tfv1.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	core, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, Core: core, Resources: draclient.New(core), system: systemNamespace}
	if c.objects, err = client.New(config, client.Options{Scheme: kinds}); err != nil {
		return nil, err
	}
	c.DRA, err = dracache.New(c.Resources)
	return c, err
}

// Note adds to the Notes.
func (c *Cluster) Note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// WebhookConfiguration returns the chart's mutating one.
func (c *Cluster) WebhookConfiguration(ctx context.Context) (*registrationv1.MutatingWebhookConfiguration, error) {
	found, err := c.Core.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, Webhook, metav1.GetOptions{})
	return found, Asking(err, "get", "mutatingwebhookconfigurations", "")
}

// SystemNamespace returns where the chart is installed. That is the default for a user who may not look.
func (c *Cluster) SystemNamespace(ctx context.Context) string {
	c.find.Do(func() {
		if c.system != "" {
			return
		}
		c.system = DefaultSystemNamespace
		if found, err := c.WebhookConfiguration(ctx); err == nil && len(found.Webhooks) > 0 && found.Webhooks[0].ClientConfig.Service != nil {
			c.system = found.Webhooks[0].ClientConfig.Service.Namespace
		}
	})
	return c.system
}
