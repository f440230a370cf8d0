package deviceclasses

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"tensor-fusion.ai/dra/api"
)

func TestSlicesKeepToTheAPILimits(t *testing.T) {
	var sizes []string
	for _, slice := range offerOf(9).Slices() {
		sizes = append(sizes, fmt.Sprintf("%d sets, %d devices", len(slice.CounterSets), len(slice.Devices)))
		for _, device := range slice.Devices {
			if problems := validation.IsDNS1123Label(device.Name); len(problems) > 0 {
				t.Errorf("%s: %v", device.Name, problems)
			}
		}
	}
	want := []string{"8 sets, 0 devices", "1 sets, 0 devices", "0 sets, 64 devices", "0 sets, 64 devices", "0 sets, 61 devices"}
	if diff := cmp.Diff(want, sizes); diff != "" {
		t.Error(diff)
	}
}

func TestOldClusterGetsOnePlainDevicePerCard(t *testing.T) {
	offer := offerOf(1)
	offer.Cluster = oldCluster
	want := []Slice{{Devices: []resourceapi.Device{{
		Name: "gpu-00000000-0000-4000-8000-00000000abcd-shared",
		Attributes: map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
			"isolation": text("shared"), "vendor": text("NVIDIA"), "model": text("H100_SXM"), "productName": text("NVIDIA H100 80GB HBM3"),
			"uuid": text("GPU-00000000-0000-4000-8000-00000000abcd"), "index": number(0), "pool": text(""), "numaNode": number(-1),
			"driverVersion": {VersionValue: new("580.95.5")}, "template": text(""), "placement": number(-1), "nvlinkGroup": number(0),
			"resource.kubernetes.io/pciBusID": text("0000:00:00.0"),
		},
		Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
			"tflops": {Value: capacities("n", "989")["n"]}, "vram": {Value: capacities("n", "81079Mi")["n"]},
		},
	}}}}
	if diff := cmp.Diff(want, offer.Slices()); diff != "" {
		t.Error(diff)
	}
}

func TestAWithheldDeviceCanStillBeGranted(t *testing.T) {
	held := allocated(api.IsolationShared)
	for name, tc := range map[string]struct {
		cluster  Cluster
		retiring sets.Set[string]
		want     []string
	}{
		"retiring, with only its card's counters": {Cluster{}, sets.New(held.Device), []string{h100(0).name(), held.Device + " tainted=true"}},
		"removed":              {Cluster{}, nil, nil},
		"with whole GPUs only": {oldCluster, sets.New(held.Device), nil},
	} {
		offer := offerOf(2)
		offer.Modes, offer.Cluster, offer.Retiring = nil, tc.cluster, tc.retiring
		var got []string
		for _, slice := range offer.Slices() {
			for _, set := range slice.CounterSets {
				got = append(got, set.Name)
			}
			for _, device := range slice.Devices {
				got = append(got, fmt.Sprintf("%s tainted=%t", device.Name, ReadDevice(device).Tainted))
			}
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if grants, err := offer.Grants(resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{held}}); len(grants) != 1 {
			t.Errorf("%s: got %v, %v", name, grants, err)
		}
	}
}

func TestOddHardwareNamesStayPublishable(t *testing.T) {
	offer := offerOf(1)
	offer.Cards[0].UUID, offer.Cards[0].ProductName, offer.Cards[0].DriverVersion = "Card_0:1", strings.Repeat("x", 90), "535.98"
	device := offer.Slices()[1].Devices[0]
	got := []string{device.Name, *device.Attributes[api.AttributeProductName].StringValue, *device.Attributes[api.AttributeDriverVersion].VersionValue}
	if diff := cmp.Diff([]string{"gpu-56317e3781abdef0-shared", strings.Repeat("x", 64), "535.98.0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestModesByVersion(t *testing.T) {
	old, all := []api.Isolation{api.IsolationShared, api.IsolationSoft, api.IsolationHard}, api.Isolations()
	for version, want := range map[string][]api.Isolation{
		"v1.33.4+k3s1": old, "v1.34.3-eks-2a1": old, "v1.36.2": old,
		"v1.36.3": all, "v1.36.3-gke.100": all, "v1.37.0": all,
	} {
		cluster, err := ClusterAt(version)
		if diff := cmp.Diff(want, cluster.Modes()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", version, err, diff)
		}
	}
}
