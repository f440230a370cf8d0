// Package podwebhook admits pods that ask for a GPU. It reads the pod and
// the objects that it names, and writes nothing to the API server.
package podwebhook

import (
	"context"
	"encoding/json"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/policy"
	"tensor-fusion.ai/dra/controller/internal/migration"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/controller/internal/remote/outfit"
	"tensor-fusion.ai/dra/controller/internal/workloads"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Path is the route that the chart's webhook configuration names.
const Path = "/mutate-pod"

// Catalog is the part of the cluster that admission depends on. It returns nil
// for an object that does not exist.
type Catalog interface {
	annotations.Catalog
	Namespace(name string) (*corev1.Namespace, error)
	PriorityClass(name string) (*schedulingv1.PriorityClass, error)
	Workload(namespace, name string) (*tfv1.TensorFusionWorkload, error)
	Autoscaling(pod *corev1.Pod, pool string) (policy.Policy, error)
}

// Handler implements admission.Handler.
type Handler struct {
	Catalog   func(context.Context) Catalog
	Claims    podclaims.Lookup
	Migration migration.Scope
	Owners    *workloads.Owners
	TakePort  func(context.Context) (int32, error)
	// Live reads from the API server, for enabled-replicas, gangs, remote mode, vNPUs and HAMi's pods alone.
	Live   client.Reader
	Remote outfit.Defaults
	Tariff asks.Tariff
}

// Handle translates an opted-in pod, gates one that brings its own claims, and
// keeps either so through an update.
func (h *Handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return admission.Allowed("a static pod cannot have claims")
	}
	pod.Namespace, pod.ManagedFields = request.Namespace, nil
	before := pod.DeepCopy()

	var review deviceclasses.Review
	var err error
	if request.Operation == admissionv1.Update {
		review, err = h.readmit(&pod, request.OldObject.Raw, h.Catalog(ctx))
	} else {
		review, err = h.admit(ctx, &pod)
	}
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	if len(review.Errors) > 0 {
		return admission.Denied(review.Errors.ToAggregate().Error()).WithWarnings(review.Warnings...)
	}
	return admission.Patched("", patch(before, &pod)...).WithWarnings(review.Warnings...)
}
