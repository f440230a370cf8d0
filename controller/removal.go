package controller

import (
	"context"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	draclient "k8s.io/dynamic-resource-allocation/client"

	"tensor-fusion.ai/dra/controller/internal/removal"
)

// removalOptions choose one of the chart's hooks for an uninstall, which run in place of the operator.
type removalOptions struct {
	await, dismiss time.Duration
}

func (o *removalOptions) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.await, "await-removal", 0, "Do nothing but wait this long for the pods that use GPUs to end, and fail if any is left.")
	flags.DurationVar(&o.dismiss, "dismiss-waiting-pods", 0,
		"Do nothing but lift our gates from all pods, and mark those that need the operator as failed. Keep trying for this long.")
}

func (o *removalOptions) chosen() bool { return o.await > 0 || o.dismiss > 0 }

func (o *removalOptions) run(ctx context.Context, config *rest.Config, namespace string) error {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if o.dismiss > 0 {
		return removal.Dismiss(ctx, clientset, namespace, o.dismiss)
	}
	return removal.Await(ctx, draclient.New(clientset).ResourceClaims(metav1.NamespaceAll), o.await)
}
