// Package annotations works out what a pod asks for, from TensorFusion's
// annotations, the objects that they name and the pod's own resources.
package annotations

import (
	"cmp"
	"errors"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Catalog is the part of the cluster that a pod's annotations depend on. It
// returns nil for an object that does not exist.
type Catalog interface {
	Cluster() deviceclasses.Cluster
	Vendors() (vendors.Known, error)
	Profile(namespace, name string) (*tfv1.WorkloadProfile, error)
	// Pool returns the default pool for an empty name.
	Pool(name string) (*tfv1.GPUPool, error)
	Quota(namespace string) (*tfv1.GPUResourceQuota, error)
	Devices() []deviceclasses.Listing
}

// Intent is what a pod asks for.
type Intent struct {
	Demand deviceclasses.Demand
	Access Access
	// Replicas, if set, is how many remote workers the workload's pods share.
	Replicas *int32
	// Requests names, for each injected container, the claim's requests that it
	// gets. One that gets none is listed too.
	Requests map[string][]string
	// NativeResources are the names of the containers' resources that the claim replaces.
	NativeResources []corev1.ResourceName
	// EnabledReplicas, if set, is how many of the workload's pods to translate.
	EnabledReplicas *int32
	// Gang is nil for a pod in none.
	Gang *Gang
	// Resolved are the annotations to write back. Resolving the pod again with
	// them gives the same demand.
	Resolved map[string]string
}

// sources are the objects that fill in what annotations leave out. An absent one is zero.
type sources struct {
	catalog Catalog
	vendors vendors.Known
	profile tfv1.WorkloadProfileSpec
	pool    tfv1.GPUPool
	quota   tfv1.SingleQuota
}

// Resolve reads a pod. The intent holds only if the review has no errors; the
// error is for a catalog that could not answer.
func Resolve(pod *corev1.Pod, catalog Catalog) (Intent, deviceclasses.Review, error) {
	return ResolveInGroup(pod, nil, catalog)
}

// ResolveInGroup is Resolve for a client or a worker of a workload with replicas, whose
// spec takes the place of a profile. The workload may be nil.
func ResolveInGroup(pod *corev1.Pod, group *tfv1.TensorFusionWorkload, catalog Catalog) (Intent, deviceclasses.Review, error) {
	r := &reader{values: pod.Annotations}
	if r.checkKeys(); r.failed() {
		return Intent{}, r.review, nil
	}
	from, err := r.sources(pod.Namespace, group, catalog)
	if err != nil || r.failed() {
		return Intent{}, r.review, err
	}

	native := r.nativeRequests(pod, from.vendors)
	filter, model := r.filter(from, native)
	implied := r.imply(from, native, filter)
	dedicated := r.isTrue(api.AnnotationDedicatedGPU)
	access := r.access(from)
	mode := r.mode(from, native, filter.Vendor, dedicated, access)
	if access != Direct {
		filter.Vendor = cmp.Or(filter.Vendor, vendors.NVIDIA) // a worker and its clients speak one vendor's API
	}
	var workerTemplate string
	if !r.failed() {
		workerTemplate = r.workerTemplate(from, access, filter.Vendor)
	}
	var template, templateGiven string
	if mode == api.IsolationPartitioned {
		template, templateGiven = r.template(from, native, filter)
	}
	share := r.share(from, mode, native, template != "")
	if dedicated && mode != api.IsolationPartitioned {
		share = r.dedicated(catalog, filter)
	}
	count, dealing := r.deal(pod, from, native, filter)
	if access != Direct && dealing.groups != nil {
		r.warn(api.AnnotationContainerGPUCount, "a worker shows all of the pod's GPUs to each container that has any")
		dealing = dealing.undivided(count)
	}
	r.checkPending()
	r.reviewAutoscaling(from, mode, dedicated, share)
	if _, valid := r.duration(api.AnnotationEvictionProtection); !valid {
		r.warn(api.AnnotationEvictionProtection, "ignoring %.40q, which is not %s", r.text(api.AnnotationEvictionProtection), durationForm)
	}

	demand := deviceclasses.Demand{Isolation: mode, Count: count, Groups: dealing.groups, Filter: filter, Template: template, QoS: r.qos(from, share), Topology: r.topology()}
	share.applyTo(&demand)
	if mode == api.IsolationPartitioned && !r.failed() {
		r.reviewPartition(demand, catalog)
	}
	intent := Intent{
		Demand:          demand,
		Access:          access,
		Requests:        dealing.requests(demand),
		NativeResources: slices.Concat(native.names, native.amountNames),
		EnabledReplicas: r.number(api.AnnotationEnabledReplicas, 0, math.MaxInt32),
		Resolved:        r.resolved(demand, share, model, dealing),
		Gang:            r.gang(from.profile),
	}
	if intent.EnabledReplicas != nil && native.dialect == OwnAmounts {
		r.refuse(field.Forbidden(path(api.AnnotationEnabledReplicas),
			"the pods beyond it would keep their containers' amounts, which no node has; give those as annotations"))
	}
	for key, value := range implied {
		intent.Resolved[key] = cmp.Or(intent.Resolved[key], value)
	}
	if templateGiven != "" {
		intent.Resolved[api.AnnotationPartitionID] = templateGiven
	}
	if access == Remote {
		intent.Replicas, intent.Resolved[api.AnnotationIsLocalGPU] = from.profile.Replicas, "false"
		if group != nil {
			intent.Gang = nil // the workers are one, whoever uses them
		} else if workerTemplate != "" {
			intent.Resolved[api.AnnotationWorkerPodTemplate] = workerTemplate
		}
	}
	if gang := intent.Gang; gang != nil {
		gang.Size, gang.Remote = *cmp.Or(intent.EnabledReplicas, &gang.Size), access == Remote
		gang.writeBack(r, intent.Resolved)
	}
	return intent, r.review, nil
}

func (r *reader) sources(namespace string, group *tfv1.TensorFusionWorkload, catalog Catalog) (sources, error) {
	from := sources{catalog: catalog}
	if group != nil {
		from.profile = group.Spec
		from.profile.IsLocalGPU = new(false)
	} else if name := r.text(api.AnnotationWorkloadProfile); name != "" {
		profile, err := catalog.Profile(namespace, name)
		switch {
		case err != nil:
			return from, err
		case profile != nil:
			from.profile = profile.Spec
		case !r.has(api.AnnotationServes): // a remote worker has what was written back on its client
			r.invalid(api.AnnotationWorkloadProfile, "there is no WorkloadProfile of that name in namespace "+namespace)
		}
	}

	poolName := cmp.Or(r.text(api.AnnotationGPUPool), from.profile.PoolName)
	pool, poolErr := catalog.Pool(poolName)
	if pool != nil {
		from.pool = *pool
	} else if poolName != "" {
		r.refuse(field.Invalid(path(api.AnnotationGPUPool), poolName, "there is no GPUPool of that name; `kubectl get gpupools` lists them"))
	}
	quota, quotaErr := catalog.Quota(namespace)
	if quota != nil {
		from.quota = quota.Spec.Single
	}
	var vendorsErr error
	from.vendors, vendorsErr = catalog.Vendors()
	return from, errors.Join(poolErr, quotaErr, vendorsErr)
}

func (r *reader) qos(from sources, share share) api.QoS {
	var guaranteed, ofPool api.QoS
	if share.guaranteed() {
		guaranteed = api.QoSHigh
	}
	if config := from.pool.Spec.QoSConfig; config != nil {
		ofPool = config.DefaultQoS
	}
	return cmp.Or(oneOf(r, api.AnnotationQoS, api.QoSLevels()), from.profile.QoS, guaranteed, ofPool, api.QoSMedium)
}
