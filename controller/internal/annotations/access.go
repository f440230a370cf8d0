package annotations

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/remote/template"
	"tensor-fusion.ai/dra/controller/internal/vendors"
)

// Access is how a pod's programs reach their GPUs.
type Access int

// The ways.
const (
	Direct  Access = iota // their containers have the devices
	Sidecar               // through a worker in their own pod
	Remote                // through a worker in another pod
)

func (r *reader) access(from sources) Access {
	switch {
	case *cmp.Or(r.flag(api.AnnotationSidecarWorker), &from.profile.SidecarWorker):
		return Sidecar
	case *cmp.Or(r.flag(api.AnnotationIsLocalGPU), from.profile.IsLocalGPU, from.pool.Spec.DefaultUsingLocalGPU, new(true)):
		return Direct
	}
	return Remote
}

// workerTemplate checks that a worker exists for the pod, and returns its template.
func (r *reader) workerTemplate(from sources, access Access, vendor string) string {
	const key = api.AnnotationWorkerPodTemplate
	switch _, err := from.vendors.RemoteImages(vendor); {
	case access == Direct || vendor == vendors.NVIDIA:
	case access == Sidecar:
		r.refuse(field.Forbidden(path(api.AnnotationSidecarWorker), "there is no sidecar worker for "+vendor+" GPUs; leave it out"))
	case err != nil:
		r.refuse(field.Invalid(path(api.AnnotationIsLocalGPU), "false", err.Error()))
	}
	if access != Remote {
		if r.has(key) {
			r.refuse(field.Forbidden(path(key), "a local GPU has no worker pod; leave it out"))
		}
		return ""
	}
	text, whose := r.values[key], ""
	if !r.has(key) {
		text, whose = template.Text(from.profile.WorkerPodTemplate), "this is the WorkloadProfile's, and "
	}
	if _, err := template.OfTenant(text); err != nil {
		r.refuse(field.Invalid(path(key), field.OmitValueType{}, whose+err.Error()))
	}
	return text
}

// Selection is what a pod's annotations say about sharing the workers of a TensorFusionWorkload.
type Selection struct {
	// Workload is empty unless the pod names one.
	Workload string
	// Local and Remote are both false if its annotations leave that open.
	Local, Remote bool
}

// SelectionOf reads a pod's selection.
func SelectionOf(pod *corev1.Pod) Selection {
	r := &reader{values: pod.Annotations}
	local, sidecar := r.flag(api.AnnotationIsLocalGPU), r.isTrue(api.AnnotationSidecarWorker)
	return Selection{Workload: r.text(api.AnnotationSelectedWorkload), Local: sidecar || local != nil && *local, Remote: !sidecar && local != nil && !*local}
}

// aboutTheClient are the annotations that say nothing of a client's worker.
var aboutTheClient = []string{api.AnnotationContainerGPUCount, api.AnnotationWorkerPodTemplate, api.AnnotationSelectedWorkload}

// ForWorker returns those of a translated client's annotations with which a worker asks for its GPUs.
func ForWorker(ofClient map[string]string) map[string]string {
	values := map[string]string{}
	for _, key := range Keys {
		if value, set := ofClient[key.Name]; set && key.Status == Acted && !slices.Contains(aboutTheClient, key.Name) {
			values[key.Name] = value
		}
	}
	for _, key := range append([]string{api.AnnotationComputeSource}, hamiCardKeys...) {
		if value, set := ofClient[key]; set {
			values[key] = value
		}
	}
	return values
}

// ForGroupWorker returns the little of a workload's spec that ResolveInGroup does not write back.
func ForGroupWorker(spec tfv1.WorkloadProfileSpec) map[string]string {
	if scaling := spec.AutoScalingConfig.AutoSetResources; scaling != nil && scaling.Enable {
		return map[string]string{api.AnnotationAutoscale: "true", api.AnnotationAutoscaleTarget: scaling.TargetResource}
	}
	return nil
}
