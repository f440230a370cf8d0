package translate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	drav1beta1 "k8s.io/dynamic-resource-allocation/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/manifest"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/policy"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Target is what is known of the cluster that the manifests are for. The zero value is a current one.
type Target struct {
	Profiles  []tfv1.WorkloadProfile
	Pools     []tfv1.GPUPool
	Quotas    []tfv1.GPUResourceQuota
	Providers []tfv1.ProviderConfig
	Templates []tfv1.SchedulingConfigTemplate
	Slices    []*resourceapi.ResourceSlice
	// Live says that those are all that the cluster has.
	Live bool
	// Cards stand in for Slices, and SlotsPerGPU is how they are cut where there are slots.
	Cards       []deviceclasses.Listing
	SlotsPerGPU int

	cluster deviceclasses.Cluster
	beta    bool
}

// SetVersion takes a release of Kubernetes. One without a patch, such as 1.36, is its first.
func (t *Target) SetVersion(release string) error {
	v, err := version.ParseGeneric(release)
	if err != nil || v.LessThan(version.MajorMinor(1, 32)) {
		return fmt.Errorf("the Kubernetes version is %q; it must be 1.32 or later, such as 1.34 or 1.36.3", release)
	}
	t.beta = v.LessThan(version.MajorMinor(1, 34))
	t.cluster, err = deviceclasses.ClusterAt(release)
	return err
}

// Learn takes in the objects among documents that annotations depend on. They come before those that it has.
func (t *Target) Learn(documents []*manifest.Document) error {
	for _, document := range documents {
		for _, object := range document.Objects() {
			if err := t.learn(object); err != nil {
				return fmt.Errorf("%s: %w", document.Origin, err)
			}
		}
	}
	return nil
}

func (t *Target) learn(object manifest.Part) error {
	kind, err := manifest.Decode[metav1.TypeMeta](object)
	if err != nil || kind.Kind == "" || kind.APIVersion == "" {
		return errNoObject
	}
	switch group, _, _ := strings.Cut(kind.APIVersion, "/"); group + " " + kind.Kind {
	case api.Domain + " WorkloadProfile":
		return prepend(&t.Profiles, object)
	case api.Domain + " GPUPool":
		return prepend(&t.Pools, object)
	case api.Domain + " GPUResourceQuota":
		return prepend(&t.Quotas, object)
	case api.Domain + " ProviderConfig":
		return prepend(&t.Providers, object)
	case api.Domain + " SchedulingConfigTemplate":
		return prepend(&t.Templates, object)
	case resourceapi.GroupName + " ResourceSlice":
		slice, err := decodeSlice(object, kind.APIVersion)
		if err == nil && slice.Spec.Driver == api.DriverName {
			t.Slices = append(t.Slices, slice)
		}
		return err
	}
	return nil
}

func prepend[T any](to *[]T, object manifest.Part) error {
	decoded, err := manifest.Decode[T](object)
	if err == nil {
		*to = slices.Insert(*to, 0, *decoded)
	}
	return err
}

func decodeSlice(object manifest.Part, apiVersion string) (*resourceapi.ResourceSlice, error) {
	if apiVersion != resourcev1beta1.SchemeGroupVersion.String() {
		return manifest.Decode[resourceapi.ResourceSlice](object)
	}
	old, err := manifest.Decode[resourcev1beta1.ResourceSlice](object)
	if err != nil {
		return nil, err
	}
	slice := &resourceapi.ResourceSlice{}
	return slice, drav1beta1.Convert_v1beta1_ResourceSlice_To_v1_ResourceSlice(old, slice, nil)
}

// offline answers the webhook's questions from a Target.
type offline struct {
	*Target
	// namespace is that of objects which name none.
	namespace string
	devices   []deviceclasses.Listing
}

func newOffline(t *Target, namespace string) offline {
	o, byNode := offline{Target: t, namespace: namespace}, map[string][]*resourceapi.ResourceSlice{}
	for _, slice := range t.Slices {
		byNode[slice.Spec.Pool.Name] = append(byNode[slice.Spec.Pool.Name], slice)
	}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		for _, device := range deviceclasses.ReadSlices(byNode[node]) {
			o.devices = append(o.devices, device)
		}
	}
	return o
}

// Cluster has slots also if the devices are in slots, whatever the version.
func (o offline) Cluster() deviceclasses.Cluster {
	if o.cluster.WholeGPUsOnly == "" && slices.ContainsFunc(o.devices, func(d deviceclasses.Listing) bool { return d.Slots > 0 && !d.Tainted }) {
		return deviceclasses.Cluster{WholeGPUsOnly: "the cluster's GPUs are published as slots"}
	}
	return o.cluster
}

func (o offline) Devices() []deviceclasses.Listing { return o.devices }
func (o offline) Vendors() (vendors.Known, error)  { return o.Providers, nil }

func (o offline) Profile(namespace, name string) (*tfv1.WorkloadProfile, error) {
	at := slices.IndexFunc(o.Profiles, func(p tfv1.WorkloadProfile) bool {
		return p.Name == name && cmp.Or(p.Namespace, o.namespace) == namespace
	})
	if at >= 0 {
		return &o.Profiles[at], nil
	} else if o.Live {
		return nil, nil
	}
	return nil, fmt.Errorf("WorkloadProfile %s of namespace %s is not among the files: give it with --using, or add --from-cluster", name, namespace)
}

// Pool takes a pod's word that the pool which it names exists.
func (o offline) Pool(name string) (*tfv1.GPUPool, error) {
	switch at := slices.IndexFunc(o.Pools, func(p tfv1.GPUPool) bool { return p.Name == name }); {
	case name == "":
		return catalog.DefaultPool(o.Pools), nil
	case at >= 0:
		return &o.Pools[at], nil
	case o.Live:
		return nil, nil
	}
	return &tfv1.GPUPool{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

func (o offline) Quota(namespace string) (*tfv1.GPUResourceQuota, error) {
	quotas := slices.Clone(o.Quotas)
	for i := range quotas {
		quotas[i].Namespace = cmp.Or(quotas[i].Namespace, o.namespace)
	}
	return catalog.QuotasInEffect(quotas)[namespace], nil
}

func (offline) Namespace(name string) (*corev1.Namespace, error) {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

// PriorityClass takes every class to exist, as the chart's do, and none to be the default.
func (offline) PriorityClass(string) (*schedulingv1.PriorityClass, error) {
	return &schedulingv1.PriorityClass{}, nil
}

func (offline) Workload(string, string) (*tfv1.TensorFusionWorkload, error) { return nil, nil }

func (offline) Autoscaling(*corev1.Pod, string) (policy.Policy, error) { return policy.Policy{}, nil }

// nothingElse is a cluster without HAMi, whose pods are therefore ours.
type nothingElse struct{ client.Reader }

func (nothingElse) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }
