package annotations

import (
	"errors"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/deviceclasses"
)

// checkStable holds for every pod that is accepted: its claim is one that we
// would admit, and translating it a second time changes nothing.
func checkStable(t testing.TB, pod *corev1.Pod, w world, intent Intent) {
	t.Helper()
	device := deviceclasses.Listing{Isolation: intent.Demand.Isolation, Size: deviceclasses.Amounts{MilliTFLOPS: 1}}
	demand := intent.Demand
	demand.Filter = deviceclasses.Filter{}
	spec, err := demand.ClaimSpec(w.Cluster(), []deviceclasses.Listing{device})
	if errors.Is(err, deviceclasses.ErrNoTemplateSeen) {
		err = nil // it has no partitions
	}
	if errs := w.Cluster().ReviewClaim(spec.Devices, nil, field.NewPath("claim")).Errors; err != nil || len(errs) > 0 {
		t.Fatalf("%v gives a bad claim: %v %v", pod.Annotations, err, errs)
	}

	translated := pod.DeepCopy()
	maps.Copy(translated.Annotations, intent.Resolved)
	for container := range allContainers(translated) {
		for _, name := range intent.NativeResources {
			delete(container.Resources.Limits, name)
			delete(container.Resources.Requests, name)
		}
	}
	if changed, review := PodLimits(translated.Annotations, intent.Demand); intent.Demand.Isolation.Fractional() && (changed != deviceclasses.Caps{} || len(review.Errors) > 0) {
		t.Fatalf("%v counts as an edit of its limits: %v %v", translated.Annotations, changed, review.Errors)
	}
	again, review, _ := Resolve(translated, w)
	if diff := cmp.Diff(intent.Demand, again.Demand) + cmp.Diff(intent.Requests, again.Requests); diff != "" || len(review.Errors) > 0 {
		t.Fatalf("%v, translated again as %v: %v %s", pod.Annotations, translated.Annotations, review.Errors, diff)
	}
}

var fuzzWorlds = []world{
	{},
	{profile: "resources: {requests: {tflops: 10, vram: 2Gi}, limits: {vram: 4Gi}}, gpuCount: 2, qos: low"},
	{profile: "resources: {limits: {compute: 50}}, gpuIndices: [1], gpuModel: L4", quota: "defaultRequests: {vram: 8Gi}"},
	{quota: "defaultRequests: {compute: 20}, defaultLimits: {tflops: 50, vram: 1Gi}", pool: "qosConfig: {defaultQoS: low}"},
}

var fuzzContainers = [][]string{
	{"a"}, {"a", "b", "init:c"}, {"a nvidia.com/gpu=1", "b", "init:c nvidia.com/gpu=2"}, {"a huawei.com/npu=2", "sidecar:b huawei.com/npu=1"},
	{"a nvidia.com/gpu=2 tensor-fusion.ai/tflops=10 tensor-fusion.ai/vram=4Gi", "b"}, {"a tensor-fusion.ai/compute-percent=10..20", "init:c tensor-fusion.ai/vram-percent=30"},
	{"a nvidia.com/gpumem=3000 nvidia.com/gpucores=30", "b nvidia.com/gpumem=100"}, {"a nvidia.com/gpucores=100 nvidia.com/gpumem-percentage=50"},
}

// FuzzResolve picks keys by number, so that the fuzzer spends its time on values.
func FuzzResolve(f *testing.F) {
	seeds := []string{"4Gi", "0.5", "500m", " 30% ", "0", "2", "True", "Soft", "shared", "hard", "partitioned", "nvidia", "0, 1", "a,b", `{"a":1,"c":2}`, "p", "l4", "1e-99", "-1", "10m"}
	for key := range Keys {
		for i, value := range seeds {
			f.Add(uint8(key), value, uint8(i), seeds[(i+key)%len(seeds)], uint8(2), "4Gi", uint8(i+key))
		}
	}
	f.Fuzz(func(t *testing.T, key1 uint8, value1 string, key2 uint8, value2 string, key3 uint8, value3 string, setting uint8) {
		pod := podWith("workload-profile=p", fuzzContainers[int(setting)%len(fuzzContainers)]...)
		pod.Annotations[Keys[int(key3)%len(Keys)].Name] = value3
		pod.Annotations[Keys[int(key2)%len(Keys)].Name] = value2
		pod.Annotations[Keys[int(key1)%len(Keys)].Name] = value1
		resolve(t, pod, fuzzWorlds[int(setting)/len(fuzzContainers)%len(fuzzWorlds)])
	})
}
