package deviceclasses

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func TestReviewClaim(t *testing.T) {
	const (
		capacity   = "d.requests[0].capacity.requests"
		parameters = "d.config[0].opaque.parameters"
		vramForm   = "must be an amount of memory from 1Mi to 1Pi, such as 4Gi or 512Mi"
	)
	soft := func(requests string) string {
		return "{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, capacity: {requests: {" + requests + "}}}}"
	}
	classes := Classes{
		{ObjectMeta: metav1.ObjectMeta{Name: "any-gpu"}, Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{attributeIs("model", "L4")}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "my-hard"}, Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{attributeIs("isolation", "hard")}}},
	}
	for name, tc := range map[string]struct {
		cluster          Cluster
		request, config  string
		errors, warnings []string
	}{
		"a plain share":          {request: soft("tflops: 100, vram: 4Gi"), config: "limits: {vram: 4Gi}"},
		"another driver's claim": {request: "{name: nic, exactly: {deviceClassName: nic.example.com, capacity: {requests: {speed: -1}}}}"},
		"every bad capacity at once": {request: soft("tflops: -1, vram: 4, clients: 0, vrm: 1Gi"), errors: []string{
			capacity + `[clients]: Invalid value: "0": must be from 1 to 128`,
			capacity + `[tflops]: Invalid value: "-1": must be a number of TFLOPS from 0 to 1M, such as 100 or 500m`,
			capacity + `[vram]: Invalid value: "4": ` + vramForm + "; did you mean 4Gi?",
			capacity + `: Unsupported value: "vrm": supported values: "tflops", "vram", "clients"`,
		}},
		"every bad config field at once": {request: soft("vram: 4Gi"), config: "qos: gold, limit: {}, limits: {vram: 4GB, computePercent: 101}", errors: []string{
			parameters + `: Forbidden: unknown field "limit": a GPUConfig has qos, limits.tflops, limits.computePercent and limits.vram, and for slots requests.tflops and requests.vram`,
			parameters + `.qos: Unsupported value: "gold": supported values: "low", "medium", "high", "critical"`,
			parameters + `.limits.vram: Invalid value: "4GB": ` + vramForm + "; did you mean 4Gi or 4G?",
			parameters + `.limits.computePercent: Invalid value: "101": must be a percentage from 0 to 100, such as 25`,
		}},
		"an admin's own class": {request: "{name: gpu, exactly: {deviceClassName: any-gpu, capacity: {requests: {vram: -1Gi}}}}", errors: []string{
			capacity + `[vram]: Invalid value: "-1Gi": ` + vramForm,
		}},
		"an admin's own class of one mode": {request: "{name: gpu, exactly: {deviceClassName: my-hard, capacity: {requests: {vram: 4Gi}}}}", warnings: []string{
			capacity + "[tflops]: not set, so the request reserves all of a card's compute",
		}},
		"a hard share's compute limit": {
			request: "{name: gpu, exactly: {deviceClassName: my-hard, capacity: {requests: {tflops: 5, vram: 4Gi}}}}", config: "limits: {tflops: 9}",
			warnings: []string{capacity + "[tflops]: a hard share has the SMs for this request, and never more, whatever its limit"},
		},
		"a partition's limits": {request: "{name: gpu, exactly: {deviceClassName: partitioned.tensor-fusion.ai}}", config: "limits: {vram: 4Gi}", warnings: []string{
			"d.requests[0]: a partition's size is its limit, so the GPUConfig's limits have no effect on it",
		}},
		"admin access to idle cards only": {request: "{name: gpu, exactly: {deviceClassName: shared.tensor-fusion.ai, adminAccess: true}}", warnings: []string{
			`d.requests[0]: the scheduler checks capacity for admin access too; to reach GPUs that shares are using, ask soft.tensor-fusion.ai for vram "0"`,
		}},
		"admin access to busy cards": {request: "{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, adminAccess: true, capacity: {requests: {vram: 0}}}}"},
		"two compute limits": {request: soft("vram: 4Gi"), config: "limits: {tflops: 1, computePercent: 1}", errors: []string{
			parameters + ".limits.computePercent: Forbidden: give either tflops or computePercent, not both",
		}},
		"a zero limit": {request: soft("vram: 4Gi"), config: "limits: {vram: 0}", errors: []string{
			parameters + `.limits.vram: Invalid value: "0": must be above 0; leave it out for the default`,
		}},
		"a limit below the request": {request: soft("vram: 4Gi"), config: "limits: {vram: 2Gi}", errors: []string{
			capacity + `[vram]: Invalid value: "4Gi": must be at most the GPUConfig's limits.vram, 2Gi`,
		}},
		"a limit above the request": {request: soft("vram: 4Gi"), config: "limits: {vram: 8Gi}", warnings: []string{
			capacity + "[vram]: VRAM above the request (4Gi) comes only from memory that no claim has reserved, and cannot be taken back for a later claim",
		}},
		"no VRAM request": {request: soft("tflops: 1"), warnings: []string{capacity + "[vram]: not set, so the request reserves all of a card's VRAM"}},
		"a compute limit": {request: soft("vram: 4Gi"), config: "limits: {tflops: 5}"},
		"a partition on an old cluster": {cluster: oldCluster, request: "{name: gpu, exactly: {deviceClassName: partitioned.tensor-fusion.ai}}", errors: []string{
			`d.requests[0].deviceClassName: Invalid value: "partitioned.tensor-fusion.ai": it is old; ask for a fraction with isolation soft or hard`,
		}},
		"a fallback makes an unavailable mode harmless": {
			cluster:  oldCluster,
			request:  "{name: gpu, firstAvailable: [{name: a, deviceClassName: partitioned.tensor-fusion.ai}, {name: b, deviceClassName: shared.tensor-fusion.ai}]}",
			warnings: []string{"d.requests[0].firstAvailable[0].deviceClassName: this alternative is never chosen: it is old; ask for a fraction with isolation soft or hard"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			claim := resourceapi.DeviceClaim{Requests: make([]resourceapi.DeviceRequest, 1)}
			if err := yaml.UnmarshalStrict([]byte(tc.request), &claim.Requests[0]); err != nil {
				t.Fatal(err)
			}
			if tc.config != "" {
				claim.Config = []resourceapi.DeviceClaimConfiguration{{DeviceConfiguration: gpuConfig(t, tc.config)}}
			}
			review := tc.cluster.ReviewClaim(claim, classes, field.NewPath("d"))
			var errs []string
			for _, err := range review.Errors {
				errs = append(errs, err.Error())
			}
			if diff := cmp.Diff(tc.errors, errs); diff != "" {
				t.Error("errors:", diff)
			}
			if diff := cmp.Diff(tc.warnings, review.Warnings); len(errs) == 0 && diff != "" {
				t.Error("warnings:", diff)
			}
		})
	}
}
