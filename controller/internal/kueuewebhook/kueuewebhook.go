// Package kueuewebhook tells Kueue what the pods of its Workloads will claim.
//
// Kueue cannot see that for itself: a job's template has no claim yet, and it admits
// no pod that names one. So each pod set's demand goes into its overhead, which Kueue
// charges, never copies to a pod and, unlike the containers, does not compare with the job.
package kueuewebhook

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Path is the route that the chart's webhook configuration names.
const Path = "/mutate-kueue-workload"

// workload is the part of kueue.x-k8s.io/v1beta2's Workload that we read.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PodSets []podSet `json:"podSets"`
	} `json:"spec"`
}

type podSet struct {
	Name     string                 `json:"name"`
	Count    int64                  `json:"count"`
	Template corev1.PodTemplateSpec `json:"template"`
	// Topology is filled in whether or not the job asks for one.
	Topology struct {
		SubGroupLabel string `json:"subGroupIndexLabel"`
		SubGroups     int64  `json:"subGroupCount"`
	} `json:"topologyRequest"`
}

// sharers returns how many of its pods have one controller, and so can share a claim.
func (s *podSet) sharers() int64 {
	if s.Topology.SubGroupLabel == "jobset.sigs.k8s.io/job-index" {
		return max(s.Count/max(s.Topology.SubGroups, 1), 1)
	}
	return max(s.Count, 1)
}

// Handler implements admission.Handler.
type Handler struct {
	// Preview returns what the pod webhook would make of a pod, or nil.
	Preview func(context.Context, *corev1.Pod) (*annotations.Intent, error)
	Devices func() []deviceclasses.Listing
	// Live reads from the API server: a Workload follows its owners at once.
	Live client.Reader
}

// Handle states the charge of each pod set that gets a claim from us.
func (h *Handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	var w workload
	if err := json.Unmarshal(request.Object.Raw, &w); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	w.Namespace = request.Namespace
	owners, err := h.ownersOf(ctx, &w)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	var operations []jsonpatch.Operation
	for i := range w.Spec.PodSets {
		set := &w.Spec.PodSets[i]
		overhead, err := h.overheadOf(ctx, &w, set, owners)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, fmt.Errorf("pod set %s: %w", set.Name, err))
		}
		if takesGPUsOff(&set.Template.Spec, overhead != nil) {
			return admission.Denied(fmt.Sprintf("pod set %s: only the operator may state %s", set.Name, api.ResourceReplacedGPUs))
		}
		if overhead != nil {
			operations = append(operations, restate(i, &set.Template.Spec, overhead)...)
		}
	}
	return admission.Patched("", operations...)
}

// takesGPUsOff reports whether a template has the one resource that lowers a charge.
// Kueue would let the sum go below zero.
func takesGPUsOff(spec *corev1.PodSpec, overheadIsRestated bool) bool {
	_, inOverhead := spec.Overhead[api.ResourceReplacedGPUs]
	return inOverhead && !overheadIsRestated || slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.Contains(annotations.ResourceNames(&c), api.ResourceReplacedGPUs)
	})
}

// overheadOf returns nil for a pod set that gets no claim from us.
func (h *Handler) overheadOf(ctx context.Context, w *workload, set *podSet, from owners) (corev1.ResourceList, error) {
	needs, err := h.needsOf(ctx, w, set, from)
	if len(needs) == 0 {
		return nil, err
	}
	charged, err := charge(needs, set, h.Devices)
	if err != nil {
		return nil, err
	}
	overhead := set.Template.Spec.Overhead
	// Kueue adds a RuntimeClass's overhead only where it finds none.
	if name := set.Template.Spec.RuntimeClassName; name != nil && len(overhead) == 0 {
		var class nodev1.RuntimeClass
		if err := h.Live.Get(ctx, client.ObjectKey{Name: *name}, &class); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("get RuntimeClass %s: %w", *name, err)
		}
		if class.Overhead != nil {
			overhead = class.Overhead.PodFixed
		}
	}
	merged := corev1.ResourceList{}
	maps.Copy(merged, overhead)
	maps.DeleteFunc(merged, isCharge) // the Workload may be a copy
	maps.Copy(merged, charged)
	return merged, nil
}

// restate sets a pod set's overhead, and takes away the claim for which it stands.
func restate(index int, spec *corev1.PodSpec, overhead corev1.ResourceList) []jsonpatch.Operation {
	path := fmt.Sprintf("/spec/podSets/%d/template/spec/", index)
	operations := []jsonpatch.Operation{jsonpatch.NewOperation("add", path+"overhead", overhead)}
	if i := slices.IndexFunc(spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == api.PodClaimName }); i >= 0 {
		operations = append(operations, jsonpatch.NewOperation("remove", fmt.Sprint(path, "resourceClaims/", i), nil))
	}
	return operations
}
