// Package translate rewrites annotated manifests to use ResourceClaimTemplates, with
// the webhook's own reading of them. It does no I/O.
package translate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/manifest"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/migration"
	"tensor-fusion.ai/dra/controller/internal/podwebhook"
)

var errNoObject = errors.New("this is not a Kubernetes object, which has an apiVersion and a kind")

// Options say how manifests are read.
type Options struct {
	// Namespace is that of objects which name none.
	Namespace string
	// WholeGPUs also translates the pods that were written for a device plugin.
	WholeGPUs bool
}

// Result is all of the input, each workload after its new templates.
type Result struct {
	Documents  []*manifest.Document
	Translated int
	Warnings   []string
}

type translation struct {
	Result
	offline
	webhook podwebhook.Handler
	// selected are the labels that selectors among the documents have.
	selected sets.Set[string]
	// made are the templates so far, by namespace and name.
	made sets.Set[[2]string]
}

// Translate changes the documents. The error has every pod that admission would refuse, or of which too little is known.
func Translate(ctx context.Context, documents []*manifest.Document, target *Target, options Options) (Result, error) {
	if err := target.Learn(documents); err != nil {
		return Result{}, err
	}
	scope, err := migration.Parse(fmt.Sprintf("enable: %t", options.WholeGPUs))
	t := &translation{offline: newOffline(target, options.Namespace), made: sets.New[[2]string](), selected: selectedLabels(documents)}
	t.webhook = podwebhook.Handler{Catalog: func(context.Context) podwebhook.Catalog { return t.offline }, Migration: scope, Live: nothingElse{}}
	for _, document := range documents {
		before := len(t.Documents)
		for _, object := range document.Objects() {
			err = errors.Join(err, t.object(ctx, document, object))
		}
		if slices.ContainsFunc(document.Objects(), isNamespace) { // a List's templates may be in that
			t.Documents = slices.Insert(t.Documents, before, document)
		} else {
			t.Documents = append(t.Documents, document)
		}
	}
	return t.Result, err
}

func isNamespace(object manifest.Part) bool { return object.Child("kind").Value == "Namespace" }

// object finds pod templates by their shape, so that it serves any kind of workload.
func (t *translation) object(ctx context.Context, document *manifest.Document, object manifest.Part) (err error) {
	var owner metav1.ObjectMeta
	for key, field := range map[string]*string{"name": &owner.Name, "generateName": &owner.GenerateName, "namespace": &owner.Namespace} {
		*field, _ = object.Child("metadata").Child(key).Value.(string)
	}
	if group, _ := object.Child("apiVersion").Value.(string); strings.HasPrefix(group, api.Domain+"/") {
		return nil // the pods that our own kinds describe are workers
	}
	name := fmt.Sprintf("%s: %s %s", document.Origin, object.Child("kind").Value, cmp.Or(owner.Name, owner.GenerateName))
	pods := object.Find(func(p manifest.Part) bool { _, is := p.Child("spec").Child("containers").Value.([]any); return is })
	for _, pod := range pods {
		where := name
		if len(pods) > 1 {
			where += " at " + strings.TrimPrefix(pod.Pointer, object.Pointer)
		}
		warnings, problems := t.pod(ctx, document, owner, pod)
		if object.Child("metadata").Child("labels").Child(api.LabelEnabled).Value == "true" && pod.Child("metadata").Child("labels").Child(api.LabelEnabled).Value == nil {
			warnings = append(warnings, "the label "+api.LabelEnabled+" counts only on its pod template")
		}
		for _, warning := range warnings {
			t.Warnings = append(t.Warnings, where+": "+warning)
		}
		for _, problem := range problems {
			err = errors.Join(err, fmt.Errorf("%s: %w", where, problem))
		}
	}
	return err
}

func (t *translation) pod(ctx context.Context, document *manifest.Document, owner metav1.ObjectMeta, part manifest.Part) (warnings []string, problems []error) {
	pod, err := decodePod(part)
	if err != nil {
		return nil, []error{err}
	}
	pod.Namespace = cmp.Or(owner.Namespace, t.namespace)
	intent, review, err := t.webhook.Read(ctx, pod)
	switch {
	case err != nil:
		return nil, []error{err}
	case len(review.Errors) > 0:
		return nil, review.Errors.ToAggregate().Errors()
	case intent == nil:
		return t.passedOver(pod), nil
	}
	notes, err := t.rewrite(document, owner, part.Pointer, pod, *intent)
	if why, only := errors.AsType[annotatedOnlyError](err); only {
		return []string{"left as it is, with no native equivalent: " + string(why)}, nil
	} else if err != nil {
		return nil, []error{err}
	}
	t.Translated++
	return slices.Concat(review.Warnings, notes, t.losses(part, pod, intent.Demand)), nil
}

func decodePod(part manifest.Part) (*corev1.Pod, error) {
	for _, field := range []string{"labels", "annotations"} {
		values, _ := part.Child("metadata").Child(field).Value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if _, isText := values[key].(string); !isText && values[key] != nil {
				return nil, fmt.Errorf(`metadata.%s[%s] must be in quotes, as in "%v": Kubernetes takes only text there`, field, key, values[key])
			}
		}
	}
	template, err := manifest.Decode[corev1.PodTemplateSpec](part)
	if err != nil {
		return nil, err
	}
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, nil
}

// passedOver warns of a pod that seems to want a GPU, and that admission would not translate.
func (t *translation) passedOver(pod *corev1.Pod) []string {
	known, _ := t.Vendors()
	switch amounts := annotations.ForWorker(pod.Annotations); {
	case pod.Labels[api.LabelEnabled] != "" || len(pod.Spec.ResourceClaims) > 0:
	case known.AskedFor(pod):
		return []string{"left as it is: it asks a device plugin for GPUs, and --whole-gpus would translate that"}
	case len(amounts) > 0:
		return []string{"left as it is: its annotations count only with the label " + api.LabelEnabled + `: "true"`}
	}
	return nil
}

func (t *translation) rewrite(document *manifest.Document, owner metav1.ObjectMeta, pointer string, pod *corev1.Pod, intent annotations.Intent) ([]string, error) {
	if why := t.needsAnnotations(owner.Name, pod, intent); why != "" {
		return nil, annotatedOnlyError(why)
	}
	spec, notes, err := t.claimOf(intent.Demand)
	if err != nil {
		return nil, err
	}
	name, template, err := t.templateOf(owner, spec)
	if err != nil {
		return nil, err
	}
	if key := [2]string{pod.Namespace, name}; !t.made.Has(key) {
		t.made.Insert(key)
		t.Documents = append(t.Documents, template)
	}
	if intent.Demand.Filter.Pool == "" && !t.Live {
		notes = append(notes, "its claim may have a GPU of any pool; to keep it to the default one, name that in "+api.AnnotationGPUPool+" or add --from-cluster")
	}
	changes, err := podwebhook.NativePatch(pod, intent, name, t.offline)
	if err != nil {
		return nil, err
	}
	return notes, document.Patch(pointer, changes)
}

// needsAnnotations says what a pod would lose with a claim of its own, or "".
func (t *translation) needsAnnotations(workload string, pod *corev1.Pod, intent annotations.Intent) string {
	autoscale := pod.Annotations[api.AnnotationAutoscale]
	if name := strings.TrimSpace(pod.Annotations[api.AnnotationWorkloadProfile]); name != "" {
		if profile, _ := t.Profile(pod.Namespace, name); profile != nil {
			autoscale = cmp.Or(autoscale, annotations.ForGroupWorker(profile.Spec)[api.AnnotationAutoscale])
			if len(profile.Spec.AutoScalingConfig.CronScalingRules) > 0 || profile.Spec.AutoScalingConfig.ExternalScaler != nil {
				autoscale = "true"
			}
		}
	}
	autoscaled, _ := strconv.ParseBool(strings.ToLower(strings.TrimSpace(autoscale))) // admission has warned of anything else
	switch gang := intent.Gang; {
	case pod.Annotations[api.AnnotationDemand] != "":
		return "this pod has been admitted already; translate the manifest that it came from"
	case intent.Access != annotations.Direct || annotations.SelectionOf(pod).Workload != "" && !annotations.SelectionOf(pod).Local:
		return "the operator supplies the worker of a remote GPU or a sidecar"
	case intent.EnabledReplicas != nil:
		return api.AnnotationEnabledReplicas + " gives only some replicas a GPU"
	case gang != nil && gang.SharedClaim:
		return api.AnnotationGangSharedClaim + " has the queue make one claim for each gang"
	case gang != nil && gang.Size > 0:
		return "its WorkloadProfile's replicas set the size of its gang"
	case autoscaled:
		return "only annotated pods are autoscaled"
	case t.scaledByRule(workload, pod, intent.Demand):
		return "a rule of its pool autoscales it, and only annotated pods are autoscaled"
	case pod.Labels[api.LabelHostPort] != "":
		return "only annotated pods get a port from the label " + api.LabelHostPort
	case t.selected.Has(api.LabelEnabled) && pod.Labels[api.LabelEnabled] != "":
		return "the label " + api.LabelEnabled + " would have to go, and a selector in these files has it"
	}
	return ""
}
