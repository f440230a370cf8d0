package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/gate"
)

func (e *exam) notInstalled(what string) []Finding {
	return []Finding{fail("There is no "+what, "If the chart is in another namespace, give --system-namespace. "+reinstall+e.system)}
}

func (e *exam) lookAt(name string) string {
	return fmt.Sprintf("See why: kubectl describe pods --namespace %s --selector %s=%s", e.system, kube.NameLabel, name)
}

func (e *exam) operator(ctx context.Context) ([]Finding, error) {
	var deployment appsv1.Deployment
	if err := e.Get(ctx, client.ObjectKey{Namespace: e.system, Name: kube.Operator}, &deployment); apierrors.IsNotFound(err) {
		return e.notInstalled("Deployment " + kube.Operator + " in namespace " + e.system), nil
	} else if err != nil {
		return nil, err
	}
	ready, wanted := deployment.Status.ReadyReplicas, ptr.Deref(deployment.Spec.Replicas, 1)
	message := fmt.Sprintf("%d of %d replicas are ready", ready, wanted)
	switch {
	case wanted == 0:
		return []Finding{fail("It is scaled to zero, so GPU pods wait", fmt.Sprintf("kubectl scale deployment %s --namespace %s --replicas 2", kube.Operator, e.system))}, nil
	case ready == 0:
		return []Finding{fail(message+", so GPU pods wait", e.lookAt(kube.Operator))}, nil
	case ready < wanted:
		return []Finding{warn(message, e.lookAt(kube.Operator))}, nil
	}
	return []Finding{ok("%s", message)}, nil
}

// webhook has the API server admit an annotated pod, which tries the route, the certificate and the operator at once.
func (e *exam) webhook(ctx context.Context) ([]Finding, error) {
	if _, err := e.WebhookConfiguration(ctx); apierrors.IsNotFound(err) {
		return []Finding{fail("There is no MutatingWebhookConfiguration "+kube.Webhook, reinstall+e.system)}, nil
	}
	admitted, err := e.Core.CoreV1().Pods(e.namespace).Create(ctx, probePod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	reach := "Check that the operator is ready, and that no firewall or NetworkPolicy keeps the API server from its webhook port " +
		"(the chart's controller.admissionWebhooks.port; private GKE and EKS clusters let 10250 through)."
	switch said := fmt.Sprint(err); {
	case err == nil && gate.Holds(admitted), err == nil && admitted.Annotations[api.AnnotationDemand] != "":
		return []Finding{ok("It translates a pod in namespace %s, in a dry run", e.namespace)}, nil
	case err == nil:
		return []Finding{fail("An annotated pod in namespace "+e.namespace+" is admitted untranslated, and would get no GPU",
			reach+" If the webhook leaves this namespace out on purpose, try another with --namespace.")}, nil
	case strings.Contains(said, api.Domain+`" denied the request`):
		return []Finding{ok("It answers for namespace %s, in a dry run", e.namespace)}, nil
	case strings.Contains(said, "failed calling webhook") && strings.Contains(said, api.Domain+`"`):
		if strings.Contains(said, "x509") {
			reach = "The webhook's caBundle does not match the operator's certificate. The operator renews both unless cert-manager issues them: see its log."
		}
		return []Finding{fail(said, reach)}, nil
	case strings.Contains(said, `cannot create resource "pods"`):
		return nil, kube.Asking(err, "create", "pods", e.namespace)
	}
	return nil, fmt.Errorf("something else refuses a trial pod, so try another --namespace: %w", err)
}

// probePod meets the restricted Pod Security Standard.
func probePod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "doctor-", Labels: map[string]string{api.LabelEnabled: "true"},
			Annotations: map[string]string{api.AnnotationVRAMRequest: "1Gi", api.AnnotationIsLocalGPU: "true"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "never-pulled", SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}}}},
	}
}

func (e *exam) pools(ctx context.Context) ([]Finding, error) {
	var pools tfv1.GPUPoolList
	if err := e.List(ctx, &pools); errors.Is(err, kube.ErrNotServed) {
		return []Finding{fail("The custom resources are not defined", reinstall+e.system)}, nil
	} else if err != nil {
		return nil, err
	}
	var findings []Finding
	for i := range pools.Items {
		pool := &pools.Items[i]
		for _, condition := range pool.Status.Conditions {
			if condition.Status == metav1.ConditionFalse && condition.Type != tfv1.ConditionHealthy { // drivers has those
				findings = append(findings, warn(pool.Name+": "+condition.Message, "See the pool: kubectl describe gpupool "+pool.Name))
			}
		}
	}
	if pool := catalog.DefaultPool(pools.Items); pool != nil {
		return orOK(findings, "%s; the default is %s", text.Count(len(pools.Items), "pool"), pool.Name), nil
	}
	return orOK(findings, "%s; a pod that names none may have any GPU", text.Count(len(pools.Items), "pool")), nil
}
