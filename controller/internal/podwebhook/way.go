package podwebhook

import (
	"context"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
)

// The names that HAMi's chart gives its scheduler and its webhook.
const (
	hamiScheduler = "hami-scheduler"
	hamiWebhook   = "vgpu.hami.io"
)

// way is whether a pod is translated, and how.
type way int

const (
	untranslated way = iota // it may still have claims of its own
	toHAMi                  // it is HAMi's to serve
	asWritten
	asWholeCards // it was written for a device plugin, which gives those
)

func (h *Handler) wayOf(ctx context.Context, pod *corev1.Pod, catalog Catalog) (way, error) {
	dialect := annotations.DialectOf(pod)
	switch {
	case optsOut(pod):
		return untranslated, nil
	case strings.EqualFold(pod.Labels[api.LabelEnabled], "true"), dialect == annotations.OwnAmounts:
		return asWritten, nil
	}
	migrates, err := h.migrates(pod, dialect, catalog)
	switch {
	case err != nil:
		return untranslated, err
	case !migrates && !annotations.NeedsHAMi(pod):
		return untranslated, nil
	case dialect == annotations.HAMiAmounts && (migrates || h.onlyWeCanServe(ctx, pod)):
		return asWritten, nil
	case dialect == annotations.HAMiAmounts:
		return toHAMi, nil
	case migrates:
		return asWholeCards, nil
	}
	return untranslated, nil
}

func optsOut(pod *corev1.Pod) bool { return strings.EqualFold(pod.Labels[api.LabelEnabled], "false") }

func (h *Handler) migrates(pod *corev1.Pod, dialect annotations.Dialect, catalog Catalog) (bool, error) {
	if !h.Migration.Enabled() {
		return false, nil
	}
	known, err := catalog.Vendors()
	if err != nil || dialect == annotations.NoAmounts && !known.AskedFor(pod) {
		return false, err
	}
	namespace, err := catalog.Namespace(pod.Namespace)
	return namespace != nil && h.Migration.Covers(pod, namespace), err
}

// onlyWeCanServe reports whether a pod with HAMi's resources would otherwise wait for ever.
// HAMi's webhook may run before ours or after it, and its nodes may be scaled to zero, so
// neither the pod nor the nodes can tell that it is gone.
func (h *Handler) onlyWeCanServe(ctx context.Context, pod *corev1.Pod) bool {
	if !slices.Contains([]string{"", corev1.DefaultSchedulerName, tensorFusionScheduler}, pod.Spec.SchedulerName) {
		return false
	}
	var configurations registrationv1.MutatingWebhookConfigurationList
	if err := h.Live.List(ctx, &configurations); err != nil {
		// To refuse the pod would stop a HAMi that is there.
		log.FromContext(ctx).Error(err, "Cannot tell whether HAMi is installed, so its pod is left to it")
		return false
	}
	return !slices.ContainsFunc(configurations.Items, func(c registrationv1.MutatingWebhookConfiguration) bool {
		return slices.ContainsFunc(c.Webhooks, func(w registrationv1.MutatingWebhook) bool { return w.Name == hamiWebhook })
	})
}

// withWholeCards returns a copy of the pod, which asks for those unless it names another mode.
func withWholeCards(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	if strings.TrimSpace(pod.Annotations[api.AnnotationIsolation]) == "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationIsolation, string(api.IsolationShared))
	}
	return pod
}

// Preview returns what a pod made from a template would ask for. It returns nil if
// the pod would not be translated, or would be refused. While its profile or its pool
// does not exist, that is not known yet, which is an error.
func (h *Handler) Preview(ctx context.Context, pod *corev1.Pod) (*annotations.Intent, error) {
	catalog := h.Catalog(ctx)
	way, err := h.wayOf(ctx, pod, catalog)
	if way == asWholeCards {
		pod = withWholeCards(pod)
	} else if way != asWritten {
		return nil, err
	}
	intent, review, err := annotations.Resolve(pod, catalog)
	for _, problem := range review.Errors {
		if problem.Field == annotationPath(api.AnnotationWorkloadProfile).String() || problem.Field == annotationPath(api.AnnotationGPUPool).String() {
			return nil, problem
		}
	}
	if err != nil || len(review.Errors) > 0 {
		return nil, err
	}
	return &intent, nil
}
