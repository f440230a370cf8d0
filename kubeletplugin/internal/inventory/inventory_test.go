package inventory

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/driver/models"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

func TestModesFor(t *testing.T) {
	static := func(mode api.Isolation) tfv1.NodeSettings {
		return tfv1.NodeSettings{IsolationPolicy: tfv1.IsolationPolicyStatic, IsolationMode: mode}
	}
	for name, tc := range map[string]struct {
		settings      tfv1.NodeSettings
		wholeGPUsOnly string
		want          string
		reported      bool
	}{
		"no settings":                {tfv1.NodeSettings{}, "", "[shared soft hard partitioned]", false},
		"dynamic ignores the mode":   {tfv1.NodeSettings{IsolationPolicy: tfv1.IsolationPolicyDynamic, IsolationMode: api.IsolationShared}, "", "[shared soft hard partitioned]", false},
		"static soft":                {static(api.IsolationSoft), "", "[shared soft]", false},
		"static shared":              {static(api.IsolationShared), "", "[shared]", false},
		"static without a mode":      {static(""), "", "[shared]", false},
		"static hard":                {static(api.IsolationHard), "", "[shared hard]", false},
		"one that the cluster lacks": {static(api.IsolationPartitioned), "it is old", "[shared]", true},
	} {
		modes, err := modesFor(tc.settings, deviceclasses.Cluster{WholeGPUsOnly: tc.wholeGPUsOnly})
		if fmt.Sprint(modes) != tc.want || (err != nil) != tc.reported {
			t.Errorf("%s: got %v, %v", name, modes, err)
		}
	}
}

func TestARivalOutlastsAKubeletRestart(t *testing.T) {
	const name = "nvidia.com/gpu"
	zero := corev1.ResourceList{name: resource.MustParse("0")}
	seen := rival{resource: name, seenAt: time.Unix(0, 0)}
	for title, tc := range map[string]struct {
		before   rival
		second   int64
		capacity corev1.ResourceList
		want     corev1.ResourceName
	}{
		"it appears":                     {rival{}, 0, corev1.ResourceList{name: resource.MustParse("2")}, name},
		"it may yet register":            {seen, 29, zero, name},
		"it has not":                     {seen, 30, zero, ""},
		"its resource was removed":       {seen, 1, nil, ""},
		"it left before we ever started": {rival{}, 0, zero, ""},
	} {
		if got := tc.before.after(time.Unix(tc.second, 0), &corev1.Node{Status: corev1.NodeStatus{Capacity: tc.capacity}}, driver.NVIDIA, nil); got.resource != tc.want {
			t.Errorf("%s: got %q, want %q", title, got.resource, tc.want)
		}
	}
}

func TestVendorsAreNumberedOneAfterAnother(t *testing.T) {
	gpu := func(vendor string, index, group int) driver.GPU {
		return driver.GPU{Vendor: vendor, Index: index, LinkGroup: group}
	}
	got := numbered([]driver.GPU{gpu("PPU", 1, 0), gpu("Ascend", 0, 0), gpu("NVIDIA", 2, 2), gpu("PPU", 0, 0), gpu("NVIDIA", 0, 0)})
	want := []driver.GPU{gpu("NVIDIA", 0, 0), gpu("NVIDIA", 2, 2), gpu("Ascend", 3, 3), gpu("PPU", 4, 4), gpu("PPU", 5, 4)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestProvidersWinOverTheTable(t *testing.T) {
	for entry, want := range map[string]float64{
		"model: Mine, fullModelName: h100 80gb hbm3":            1,
		"model: NVIDIA H100 80GB HBM3, fullModelName: Anything": 1,
		"model: H100_SXM, fullModelName: Anything":              1,
		"model: Mine, fullModelName: NVIDIA H100":               989,
	} {
		provided, err := models.Parse([]byte("- {fp16TFlops: 1, " + entry + "}"))
		var tables modelTables
		tables.update(provided, models.Builtin())
		if got, _ := tables.lookup("NVIDIA H100 80GB HBM3"); err != nil || got.FP16TFlops != want {
			t.Errorf("%s: got %g, %v; want %g", entry, got.FP16TFlops, err, want)
		}
	}
}

func TestALastingProblemIsRepeatedRarely(t *testing.T) {
	recorder := record.NewFakeRecorder(1)
	n := notices{events: nodeevents.New(recorder, klog.Logger{}, "node")}
	got := map[int64]string{}
	for second := range int64(1000) {
		var current problems
		if second >= 10 && second < 400 {
			current.rivals = sets.New[corev1.ResourceName]("nvidia.com/gpu")
		}
		n.report(time.Unix(second, 0), current)
		if len(recorder.Events) > 0 {
			var kind, reason string
			_, _ = fmt.Sscan(<-recorder.Events, &kind, &reason)
			got[second] = reason
		}
	}
	if diff := cmp.Diff(map[int64]string{10: "DevicePluginConflict", 300: "DevicePluginConflict", 400: "DevicePluginGone"}, got); diff != "" {
		t.Error(diff)
	}
}
