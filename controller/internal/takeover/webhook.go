package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/watches"
)

var notMoved = metav1.LabelSelectorRequirement{Key: api.LabelDriver, Operator: metav1.LabelSelectorOpNotIn, Values: []string{api.DriverDRA}}

// NarrowWebhook has the manager's leader keep TensorFusion's MutatingWebhookConfiguration
// out of the moved namespaces, also after its chart is applied again. The change needs
// no undoing: without the namespaces' labels it excludes nothing.
func NarrowWebhook(mgr manager.Manager, name string) error {
	// The operator may read only this one and its own, so it gets a cache of its own.
	one, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper(), DefaultFieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name),
	})
	if err != nil {
		return err
	}
	return errors.Join(mgr.Add(one), builder.ControllerManagedBy(mgr).
		Named("tensorfusion-webhook").
		WatchesRawSource(source.Kind[client.Object](one, &admissionv1.MutatingWebhookConfiguration{}, &handler.EnqueueRequestForObject{})).
		Complete(webhook{one, mgr.GetClient()}))
}

type webhook struct {
	cache  client.Reader
	writer client.Writer
}

func (w webhook) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := w.cache.Get(ctx, request.NamespacedName, &configuration); err != nil || !narrow(&configuration) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := w.writer.Update(ctx, &configuration); err != nil {
		return watches.Retry(fmt.Errorf("narrow TensorFusion's webhook: %w", err))
	}
	log.FromContext(ctx).Info("Took the moved namespaces out of TensorFusion's webhook")
	return reconcile.Result{}, nil
}

func narrow(configuration *admissionv1.MutatingWebhookConfiguration) (changed bool) {
	for i := range configuration.Webhooks {
		selector := configuration.Webhooks[i].NamespaceSelector // the API server defaults it
		if !slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return equality.Semantic.DeepEqual(r, notMoved) }) {
			selector.MatchExpressions, changed = append(selector.MatchExpressions, notMoved), true
		}
	}
	return changed
}
