package annotations

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

const gi = 1 << 30

// world is a catalog whose objects' specs are given as YAML. Its profile is
// called "p"; its pools are "main", the default, and "other".
type world struct{ profile, pool, quota string }

func parsed[T any](text string) (value T) {
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &value); err != nil {
		panic(err)
	}
	return value
}

func (world) Cluster() deviceclasses.Cluster { return deviceclasses.Cluster{} }

func (world) Vendors() (vendors.Known, error) {
	return vendors.Known{
		{Spec: tfv1.ProviderConfigSpec{Vendor: "Acme", InUseResourceNames: []string{"acme.example/card", "cpu"}}},
		{Spec: tfv1.ProviderConfigSpec{Vendor: "NVIDIA", VirtualizationTemplates: []tfv1.PartitionTemplate{{ID: "media-slice", Name: "1g.10gb+me"}}}},
	}, nil
}

func (w world) Profile(_, name string) (*tfv1.WorkloadProfile, error) {
	if name != "p" {
		return nil, nil
	}
	return &tfv1.WorkloadProfile{Spec: parsed[tfv1.WorkloadProfileSpec](w.profile)}, nil
}

func (w world) Pool(name string) (*tfv1.GPUPool, error) {
	pool := &tfv1.GPUPool{}
	switch name {
	case "", "main":
		pool.Name, pool.Spec = "main", parsed[tfv1.GPUPoolSpec](w.pool)
	case "other":
		pool.Name = name
	default:
		return nil, nil
	}
	return pool, nil
}

func (w world) Quota(string) (*tfv1.GPUResourceQuota, error) {
	return &tfv1.GPUResourceQuota{Spec: tfv1.GPUResourceQuotaSpec{Single: parsed[tfv1.SingleQuota](w.quota)}}, nil
}

func (world) Devices() (devices []deviceclasses.Listing) {
	offer := deviceclasses.Offer{Pool: "main", Modes: api.Isolations(), Cards: []deviceclasses.Card{
		{Model: "L4", MilliTFLOPS: 121_000, GPU: driver.GPU{UUID: "a", ProductName: "NVIDIA L4", VRAMBytes: 22 * gi}},
		{Model: "H100_SXM", MilliTFLOPS: 989_000, GPU: driver.GPU{UUID: "b", Vendor: "NVIDIA", VRAMBytes: 80 * gi, Partitioning: driver.Partitioning{
			MemorySlices: 8, ComputeSlices: 7, Templates: []driver.PartitionTemplate{
				{Name: "1g.10gb", VRAMBytes: 9 * gi, ComputeSlices: 1, MemorySlices: 1, Starts: []int{0}},
				{Name: "1g.10gb+me", VRAMBytes: 9 * gi, ComputeSlices: 1, MemorySlices: 1, Starts: []int{0}},
			},
		}}},
	}}
	var published []*resourceapi.ResourceSlice
	for _, slice := range offer.Slices() {
		published = append(published, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{SharedCounters: slice.CounterSets, Devices: slice.Devices}})
	}
	for _, device := range deviceclasses.ReadSlices(published) {
		devices = append(devices, device)
	}
	return devices
}

// podWith takes annotations as "key=value; key=value", and containers as
// "name", "init:name" or "sidecar:name", each with any number of " resource=limit"
// or " resource=request..limit". A key with a slash gets no prefix.
func podWith(annotations string, containers ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Annotations = map[string]string{"example.com/other": "x"}
	for pair := range strings.SplitSeq(annotations, "; ") {
		if key, value, found := strings.Cut(pair, "="); found {
			if !strings.Contains(key, "/") {
				key = prefix + key
			}
			pod.Annotations[key] = value
		}
	}
	if len(containers) == 0 {
		containers = []string{"main"}
	}
	for _, text := range containers {
		name, amounts, _ := strings.Cut(text, " ")
		kind, name, isInit := strings.Cut(name, ":")
		container := corev1.Container{Name: name}
		container.Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
		for pair := range strings.FieldsSeq(amounts) {
			key, limit, _ := strings.Cut(pair, "=")
			request, upTo, differ := strings.Cut(limit, "..")
			if differ {
				limit = upTo
			}
			if container.Resources.Requests[corev1.ResourceName(key)] = resource.MustParse(request); limit != "" {
				container.Resources.Limits[corev1.ResourceName(key)] = resource.MustParse(limit)
			}
		}
		if kind == "sidecar" {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if isInit {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		} else {
			container.Name = kind
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
	return pod
}

func resolve(t testing.TB, pod *corev1.Pod, w world) (Intent, deviceclasses.Review) {
	t.Helper()
	intent, review, err := Resolve(pod, w)
	if err != nil {
		t.Fatal(err)
	}
	if len(review.Errors) == 0 {
		checkStable(t, pod, w, intent)
	}
	return intent, review
}
