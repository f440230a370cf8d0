package annotations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tensor-fusion.ai/dra/deviceclasses"
)

// summary writes a demand as "count mode qos request..limit" and then its filter.
func summary(d deviceclasses.Demand) string {
	side := func(a deviceclasses.Amounts, milliPercent int64) string {
		if milliPercent > 0 {
			return fmt.Sprintf("%s%%/%s", thousandths(milliPercent), a.VRAM())
		}
		return fmt.Sprintf("%s/%s", a.TFLOPS(), a.VRAM())
	}
	text := fmt.Sprintf("%d %s %s %s..%s", d.Count, d.Isolation, d.QoS, side(d.Requests, d.RequestMilliPercent), side(d.Limits, d.LimitMilliPercent))
	if d.RequestVRAMMilliPercent > 0 {
		text += " " + thousandths(d.RequestVRAMMilliPercent) + "% of VRAM"
	}
	if filter := fmt.Sprintf("{%s %s %v %v}", d.Filter.Pool, d.Filter.Vendor, d.Filter.Models, d.Filter.Indices); filter != "{main  [] []}" {
		text += " " + filter
	}
	for _, term := range d.Filter.Cards.Terms() {
		text += ", " + term
	}
	return strings.TrimSpace(text + " " + d.Template)
}

func TestDemand(t *testing.T) {
	const profile = "resources: {requests: {tflops: 10, vram: 2Gi}, limits: {tflops: 20, vram: 4Gi}}"
	for name, tc := range map[string]struct {
		annotations string
		world       world
		containers  []string
		want        string
	}{
		"requests alone":              {annotations: "tflops-request=10; vram-request=4Gi; gpu-count=", want: "1 soft medium 10/4Gi..0/0"},
		"as people type":              {annotations: "compute-percent-request=30%; vram-request= 4096Mi ; isolation=Soft; vendor=nvidia; gpu-indices=1, 0; qos=LOW; is-local-gpu=True", want: "2 soft low 30%/4Gi..0/0 {main NVIDIA [] [0 1]}"},
		"limits alone are guaranteed": {annotations: "tflops-limit=0.5; vram-limit=4Gi", want: "1 soft high 500m/4Gi..500m/4Gi"},
		"a request above its limit":   {annotations: "vram-request=8Gi; vram-limit=4Gi", want: "1 soft medium 0/4Gi..0/4Gi"},
		"an explicit zero stands":     {annotations: "tflops-request=0; tflops-limit=10; vram-limit=1Gi", want: "1 soft medium 0/1Gi..10/1Gi"},
		"TFLOPS beat a percentage":    {annotations: "tflops-request=10; compute-percent-request=50", want: "1 soft medium 10/0..0/0"},
		"a TFLOPS limit cancels one":  {annotations: "tflops-limit=10; compute-percent-request=50", want: "1 soft medium 10/0..10/0"},
		"a percent limit":             {annotations: "compute-percent-limit=12.5", want: "1 soft medium 12.5%/0..12.5%/0"},
		"whole cards have no limits":  {annotations: "isolation=shared; gpu-count=2; vram-limit=4Gi", want: "2 shared medium 0/4Gi..0/0"},
		"indices beat the count":      {annotations: "isolation=shared; gpu-count=4; gpu-indices=2,2", want: "1 shared medium 0/0..0/0 {main  [] [2]}"},
		"a dedicated card":            {annotations: "dedicated-gpu=true; gpu-model=nvidia l4; vram-request=1Gi", want: "1 shared high 121/22Gi..0/0 {main  [nvidia l4] []}"},
		"an alias":                    {annotations: "isolation=shared; gpu-model=T4; gpupool=other", want: "1 shared medium 0/0..0/0 {other  [t4 tesla t4] []}"},
		"a ProviderConfig's vendor":   {annotations: "isolation=shared; vendor=ACME", want: "1 shared medium 0/0..0/0 {main Acme [] []}"},

		"hard reserves its limit":   {annotations: "isolation=hard; tflops-request=5; tflops-limit=9; vram-limit=1Gi", want: "1 hard medium 9/1Gi..9/1Gi"},
		"or its request":            {annotations: "isolation=hard; compute-percent-request=25; vram-request=1Gi", want: "1 hard medium 25%/1Gi..0/0"},
		"or all the compute":        {annotations: "isolation=hard; vram-request=1Gi", want: "1 hard medium 100%/1Gi..0/0"},
		"a partition by its size":   {annotations: "isolation=partitioned; compute-percent-limit=10; vram-request=1Gi", want: "1 partitioned medium 10%/1Gi..0/0"},
		"a template beats the size": {annotations: "isolation=partitioned; partition-id=MIG 1G_10gb; vram-request=10Gi", want: "1 partitioned medium 0/0..0/0 1g-10gb"},
		"a ProviderConfig's id":     {annotations: "isolation=partitioned; partition-id=Media_Slice", want: "1 partitioned medium 0/0..0/0 1g-10gb+me"},
		"a profile's template": {
			annotations: "workload-profile=p", world: world{profile: "isolation: partitioned, partitionTemplateId: 1g.10gb"}, want: "1 partitioned medium 0/0..0/0 1g-10gb",
		},
		"a MIG resource": {annotations: "isolation=shared", containers: []string{"a nvidia.com/mig-1g.10gb=2"}, want: "2 partitioned medium 0/0..0/0 {main NVIDIA [] []} 1g-10gb"},

		"the pool's QoS": {annotations: "vram-request=1Gi", world: world{pool: "qosConfig: {defaultQoS: low}"}, want: "1 soft low 0/1Gi..0/0"},
		"a profile's fields hold": {
			annotations: "workload-profile=p", world: world{profile: "poolName: other, isolation: shared, gpuIndices: [3], qos: critical, vendor: PPU, gpuModel: X"},
			want: "1 shared critical 0/0..0/0 {other PPU [x] [3]}",
		},
		"annotations beat the profile": {
			annotations: "workload-profile=p; vram-limit=8Gi; gpu-count=3; qos=low; gpupool=main; is-local-gpu=true",
			world:       world{profile: profile + ", gpuCount: 2, qos: high, poolName: other, isLocalGPU: false"}, want: "3 soft low 10/2Gi..20/8Gi",
		},
		"the profile beats the quota": {
			annotations: "workload-profile=p", world: world{profile: "resources: {requests: {tflops: 0, vram: 2Gi}}", quota: "defaultRequests: {tflops: 5, vram: 1Gi}, defaultLimits: {vram: 3Gi}"},
			want: "1 soft medium 5/2Gi..0/3Gi",
		},
		"the quota beats copying the limit": {annotations: "vram-limit=4Gi", world: world{quota: "defaultRequests: {vram: 1Gi}"}, want: "1 soft medium 0/1Gi..0/4Gi"},
		"a percentage in place of the quota's TFLOPS": {
			annotations: "compute-percent-request=10; tflops-request=0", world: world{quota: "defaultRequests: {tflops: 5}"}, want: "1 soft medium 10%/0..0/0",
		},

		"a native resource is all the compute": {containers: []string{"a nvidia.com/gpu=2"}, want: "2 soft medium 100%/0..100%/0 {main NVIDIA [] []}"},
		"unless TFLOPS are given":              {annotations: "tflops-request=5", containers: []string{"a huawei.com/npu=1"}, want: "1 soft medium 5/0..0/0 {main Ascend [] []}"},
		"or it is shared":                      {annotations: "isolation=shared", containers: []string{"a acme.example/card=1"}, want: "1 shared medium 0/0..0/0 {main Acme [] []}"},
		"an annotated count wins":              {annotations: "isolation=shared; gpu-count=1", containers: []string{"a aliyun.com/ppu=4"}, want: "1 shared medium 0/0..0/0 {main PPU [] []}"},
		"cpu is never a GPU":                   {annotations: "isolation=shared", containers: []string{"a cpu=4"}, want: "1 shared medium 0/0..0/0"},
	} {
		t.Run(name, func(t *testing.T) {
			intent, review := resolve(t, podWith(tc.annotations, tc.containers...), tc.world)
			if got := summary(intent.Demand); got != tc.want || len(review.Errors) > 0 {
				t.Errorf("got  %s %v\nwant %s", got, review.Errors, tc.want)
			}
		})
	}
}

func TestContainers(t *testing.T) {
	for name, tc := range map[string]struct {
		annotations string
		containers  []string
		want        string
	}{
		"the only container":       {"", []string{"init:i", "a"}, "1 [] map[a:[gpu]]"},
		"beside a mesh's sidecars": {"", []string{"sidecar:linkerd-proxy", "istio-proxy", "a"}, "1 [] map[a:[gpu]]"},
		"named ones share all":     {"inject-container=b, i,; gpu-count=2", []string{"init:i", "a", "b"}, "2 [] map[b:[gpu] i:[gpu]]"},
		"dealt out by name":        {`gpu-count=3; container-gpu-count={"b": "2", "a": 1}`, []string{"b", "a"}, "3 [1 2] map[a:[gpu-0] b:[gpu-1]]"},
		"an undealt one gets all":  {`gpu-count=2; container-gpu-count={"a": 1}; inject-container=a,b`, []string{"a", "b"}, "2 [1 1] map[a:[gpu-0] b:[gpu-0 gpu-1]]"},
		"too few to go round":      {`container-gpu-count={"a": 1, "b": 1}`, []string{"a", "b"}, "1 [] map[a:[gpu] b:[]]"},
		"only an init container":   {"", []string{"init:i nvidia.com/gpu=1", "a"}, "1 [] map[i:[gpu]]"},
		"an unnamed one that asks": {"inject-container=a; gpu-count=1", []string{"a", "b nvidia.com/gpu=1", "c"}, "1 [] map[a:[gpu] b:[gpu]]"},
		"an init container reuses": {"", []string{"init:z nvidia.com/gpu=2", "a nvidia.com/gpu=1", "b nvidia.com/gpu=1"}, "2 [1 1] map[a:[gpu-0] b:[gpu-1] z:[gpu-0 gpu-1]]"},
		"a sidecar needs its own":  {"", []string{"sidecar:s nvidia.com/gpu=1", "a nvidia.com/gpu=1"}, "2 [1 1] map[a:[gpu-0] s:[gpu-1]]"},
	} {
		t.Run(name, func(t *testing.T) {
			intent, review := resolve(t, podWith("vram-request=1Gi; "+tc.annotations, tc.containers...), world{})
			if got := fmt.Sprint(intent.Demand.Count, intent.Demand.Groups, intent.Requests); got != tc.want || len(review.Errors) > 0 {
				t.Errorf("got  %s %v\nwant %s", got, review.Errors, tc.want)
			}
		})
	}
}

func TestWarnings(t *testing.T) {
	for annotations, want := range map[string][]string{
		"is-local-gpu=true; gpu-ids=x":                     nil,
		"vram-limt=8Gi":                                    {"vram-limt: unknown annotation; the nearest is tensor-fusion.ai/vram-limit"},
		"client-profile=x":                                 {"client-profile: retired, and ignored; the nearest annotation is tensor-fusion.ai/workload-profile"},
		"gang-enabled=true":                                nil,
		"is-local-gpu=maybe":                               {`is-local-gpu: ignoring "maybe", which is neither true nor false`},
		"dedicated-gpu=yes":                                {`dedicated-gpu: ignoring "yes", which is neither true nor false`},
		"partition-id=1g.10gb":                             {"partition-id: has no effect without isolation partitioned"},
		"tflops-limit=5":                                   nil,
		"isolation=hard; tflops-request=5":                 nil,
		"isolation=hard; tflops-request=5; tflops-limit=9": {"tflops-request: a hard share reserves all the compute that it may use: its limit, or without any amount the whole card's"},
		"isolation=partitioned":                            nil,
		"isolation=partitioned; partition-id=9g.1gb":       {"partition-id: no GPU that the pod may use offers this template now, so it will wait; they offer 1g.10gb, 1g.10gb+me"},
		"isolation=partitioned; tflops-request=500":        {"isolation: no partition is as large as the pod's requests, so it will wait; its GPUs offer 1g.10gb, 1g.10gb+me"},
		"isolation=partitioned; gpu-model=L4":              {"isolation: no GPU that the pod may use offers partitions now, so it will wait"},
		"vram-limit=8Gi":                                   {"vram-request: VRAM above the request (4Gi) comes only from memory that no claim has reserved, and cannot be taken back for a later claim"},
		"eviction-protection=1d12h":                        nil,
		"eviction-protection=1day":                         {`eviction-protection: ignoring "1day", which is not a duration such as 90s, 10m, 2h or 1d`},
		`container-gpu-count={"main":2}`: {
			"container-gpu-count: it deals out 2 GPUs but the pod has 1, so the last containers get fewer; raise tensor-fusion.ai/gpu-count",
		},
	} {
		_, review := resolve(t, podWith("vram-request=4Gi; "+annotations), world{})
		var got []string
		for _, warning := range review.Warnings {
			got = append(got, strings.TrimPrefix(warning, prefix))
		}
		if diff := cmp.Diff(want, got); diff != "" || len(review.Errors) > 0 {
			t.Errorf("%s: %v %s", annotations, review.Errors, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	var many strings.Builder
	for i := range 101 {
		fmt.Fprintf(&many, "key-%d=x; ", i)
	}
	for _, tc := range []struct {
		annotations, want string
		world             world
		containers        []string
	}{
		{annotations: "vram-request=4GB", want: `vram-request]: Invalid value: "4GB": must be an amount of memory from 1Mi to 1Pi, such as 4Gi or 512Mi; did you mean 4Gi or 4G?`},
		{annotations: "vram-request=", want: "vram-request]: Required value: ask for an amount such as 4Gi, or set tensor-fusion.ai/tflops-request, or take a whole GPU with tensor-fusion.ai/isolation: shared"},
		{annotations: "tflops-limit=NaN", want: `tflops-limit]: Invalid value: "NaN": must be a number of TFLOPS from 0 to 1M, such as 100 or 500m`},
		{annotations: "compute-percent-limit=101", want: `compute-percent-limit]: Invalid value: "101": must be a percentage from 0 to 100, such as 25`},
		{annotations: "gpu-count=33", want: `gpu-count]: Invalid value: "33": must be a whole number from 1 to 32`},
		{annotations: "gpu-indices=0,-1", want: `gpu-indices]: Invalid value: "0,-1": must be whole numbers from 0 to 1023, separated by commas, such as 0,2`},
		{annotations: "isolation=firm", want: `isolation]: Unsupported value: "firm": supported values: "shared", "soft", "hard", "partitioned"`},
		{annotations: "qos=gold", want: `qos]: Unsupported value: "gold": supported values: "low", "medium", "high", "critical"`},
		{annotations: "vendor=nvdia", want: `vendor]: Unsupported value: "nvdia": supported values: "NVIDIA", "Ascend", "PPU", "MooreThreads", "AMD", "Hygon", "MetaX", "Acme"`},
		{annotations: "gpupool=none", want: "gpupool]: Invalid value: \"none\": there is no GPUPool of that name; `kubectl get gpupools` lists them"},
		{annotations: "workload-profile=none", want: `workload-profile]: Invalid value: "none": there is no WorkloadProfile of that name in namespace `},
		{annotations: "dedicated-gpu=true", want: "gpu-model]: Required value: tensor-fusion.ai/dedicated-gpu needs a model; for any whole GPU, use tensor-fusion.ai/isolation: shared"},
		{annotations: "dedicated-gpu=true; gpu-model=T4", want: `gpu-model]: Invalid value: "T4": tensor-fusion.ai/dedicated-gpu needs a model that the cluster has; it has ["H100_SXM" "L4"]`},
		{annotations: "gang-enabled=true; gang-min-members=1", want: `gang-min-members]: Invalid value: "1": must be at least 2, or 0 for the whole gang`},
		{annotations: "gang-enabled=true; gang-timeout=soon", want: `gang-timeout]: Invalid value: "soon": must be a duration such as 90s, 10m, 2h or 1d, or 0 for no limit`},
		{annotations: "autoscale-target=cpu", want: `autoscale-target]: Unsupported value: "cpu": supported values: "compute", "vram", "all"`},
		{annotations: "gpu-topology-max-tier=4", want: `gpu-topology-max-tier]: Invalid value: "4": must be a whole number from 0 to 3`},
		{annotations: "gpu-indices=" + strings.Repeat("0,", 3000), want: "gpu-indices]: Too long: may not be more than 4096 bytes"},
		{annotations: many.String(), want: "*]: Too many: 102: must have at most 100 items"},
		{
			annotations: "compute-percent-request=10", world: world{quota: "defaultRequests: {tflops: 5}"},
			want: `compute-percent-request]: Forbidden: a percentage cannot be combined with the 5 TFLOPS of the WorkloadProfile or GPUResourceQuota; ask in TFLOPS, or set tensor-fusion.ai/tflops-request to "0"`,
		},
		{
			annotations: "workload-profile=p", world: world{profile: "resources: {limits: {vram: 16}}"},
			want: `vram-limit]: Invalid value: "16": this value, from the WorkloadProfile, must be an amount of memory from 1Mi to 1Pi, such as 4Gi or 512Mi; did you mean 16Gi?`,
		},

		{annotations: "inject-container=a,c", containers: []string{"a", "b"}, want: `inject-container]: Unsupported value: "c": supported values: "a", "b"`},
		{containers: []string{"a", "b"}, want: "inject-container]: Required value: name the containers that get the GPU, separated by commas, from: a, b"},
		{annotations: `container-gpu-count={"x":1}`, want: `container-gpu-count]: Unsupported value: "x": supported values: "main"`},
		{annotations: `container-gpu-count=main=1`, want: `container-gpu-count]: Invalid value: "main=1": must be JSON that gives containers from 0 to 32 GPUs each, such as {"a": 1, "b": 2}`},
		{containers: []string{"a nvidia.com/gpu=1", "b aliyun.com/ppu=1"}, want: "ppu]: Forbidden: a pod's GPUs must be of one kind, and it also asks for nvidia.com/gpu"},
		{annotations: "vendor=PPU", containers: []string{"a nvidia.com/gpu=1"}, want: `vendor]: Invalid value: "PPU": the pod asks for nvidia.com/gpu, which is NVIDIA's`},
		{containers: []string{"a nvidia.com/gpu=500m"}, want: `gpu]: Invalid value: "500m": must be a whole number up to 32; ask for a fraction with tensor-fusion.ai/vram-request`},

		{annotations: "isolation=hard; vendor=Ascend", want: `isolation]: Invalid value: "hard": Ascend GPUs do not support isolation hard; use shared or soft or partitioned`},
		{annotations: "vendor=AMD", want: `isolation]: Invalid value: "soft": AMD GPUs do not support isolation soft; use shared`},
		{annotations: "isolation=partitioned; is-local-gpu=false", want: `isolation]: Invalid value: "partitioned": no GPUs support isolation partitioned in remote mode; use shared or soft or hard`},
		{annotations: "vendor=PPU; is-local-gpu=false", want: `isolation]: Invalid value: "soft": PPU GPUs cannot be used remotely; use a local one, with shared or soft or partitioned`},
		{annotations: "isolation=partitioned; vram-request=", want: "partition-id]: Required value: name a template such as 1g.10gb, or set tensor-fusion.ai/vram-request or tensor-fusion.ai/tflops-request for the best fit"},
		{annotations: "isolation=partitioned; partition-id=mig-", want: `partition-id]: Invalid value: "mig-": must be a template's id or name, such as 1g.10gb`},
		{annotations: "vendor=Ascend; sidecar-worker=true", want: "sidecar-worker]: Forbidden: there is no sidecar worker for Ascend GPUs; leave it out"},
		{annotations: "vendor=Ascend; isolation=shared; is-local-gpu=false", want: "which its ProviderConfig must name in images.remoteClient and images.remoteWorker"},
		{annotations: "is-local-gpu=false; worker-pod-template=spec: {hostPID: true}", want: "the rest is for the GPUPool's componentConfig"},
		{annotations: "worker-pod-template=spec: {}", want: "worker-pod-template]: Forbidden: a local GPU has no worker pod; leave it out"},
		{annotations: "partition-id=3g.40gb", containers: []string{"a nvidia.com/mig-1g.10gb=1"}, want: `"3g.40gb": the pod asks for nvidia.com/mig-1g.10gb, which is another template`},
	} {
		_, review := resolve(t, podWith("vram-request=4Gi; "+tc.annotations, tc.containers...), tc.world)
		if len(review.Errors) != 1 || !strings.HasSuffix(review.Errors[0].Error(), tc.want) {
			t.Errorf("got  %.300v\nwant %s", review.Errors, tc.want)
		}
	}
}
