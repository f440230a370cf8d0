package annotations

import (
	"fmt"
	"strings"
	"testing"
)

// spelt writes out the resources' names: "tf/" is ours and "nv/" is NVIDIA's.
func spelt(texts ...string) []string {
	for i, text := range texts {
		texts[i] = strings.NewReplacer("tf/", prefix, "nv/", "nvidia.com/").Replace(text)
	}
	return texts
}

func TestAmountsAsResources(t *testing.T) {
	const nvidia = " {main NVIDIA [] []}"
	const inTFLOPS = "defaultRequests: {tflops: 5, vram: 1Gi}, defaultLimits: {tflops: 50, vram: 2Gi}"
	for name, tc := range map[string]struct {
		annotations, containers string
		world                   world
		want, warning           string
	}{
		"beside a count":             {containers: "a nv/gpu=2 tf/tflops=10 tf/vram=4Gi", want: "2 soft high 10/4Gi..10/4Gi" + nvidia},
		"without one":                {containers: "a tf/vram=4Gi, b", want: "1 soft medium 0/4Gi..0/4Gi"},
		"VRAM reserves no compute":   {containers: "a nv/gpu=1 tf/vram=4Gi", want: "1 soft medium 0/4Gi..0/4Gi" + nvidia},
		"beside another vendor's":    {containers: "a huawei.com/npu=1 tf/vram=4Gi", want: "1 soft medium 0/4Gi..0/4Gi {main Ascend [] []}"},
		"percentages":                {containers: "a tf/compute-percent=25 tf/vram-percent=50", want: "1 soft medium 25%/0..25%/0 50% of VRAM"},
		"a request below its limit":  {containers: "a tf/tflops=500m..20 tf/vram=1Gi", want: "1 soft medium 500m/1Gi..20/1Gi"},
		"requests alone":             {containers: "a nv/gpu=2.. tf/tflops=5.. tf/vram=1Gi..", want: "2 soft medium 5/1Gi..0/0" + nvidia},
		"an annotation's limit":      {annotations: "tflops-limit=90", containers: "a tf/tflops=10 tf/vram=4Gi", want: "1 soft medium 10/4Gi..90/4Gi"},
		"an annotation's request":    {annotations: "vram-request=1Gi", containers: "a tf/vram=4Gi", want: "1 soft medium 0/1Gi..0/0", warning: "tf/vram: ignored, because the annotation tf/vram-request is set"},
		"an annotation's mode":       {annotations: "isolation=partitioned", containers: "a tf/vram-percent=10", want: "1 partitioned medium 0/0..0/0 10% of VRAM"},
		"they beat a quota's":        {world: world{quota: inTFLOPS}, containers: "a tf/vram=4Gi", want: "1 soft medium 5/4Gi..50/4Gi"},
		"even in percent":            {world: world{quota: inTFLOPS}, containers: "a tf/compute-percent=10..20 tf/vram-percent=5", want: "1 soft medium 10%/0..20%/0 5% of VRAM"},
		"or its limit alone":         {world: world{quota: "defaultLimits: {tflops: 50}"}, containers: "a nv/gpucores=10 nv/gpumem=1024", want: "1 soft medium 10%/1Gi..10%/1Gi" + nvidia},
		"a zero limit alone cancels": {annotations: "workload-profile=p; tflops-limit=0; compute-percent-request=15", world: world{profile: "resources: {limits: {compute: 50}}"}, containers: "a tf/vram=1Gi", want: "1 soft medium 50%/1Gi..50%/1Gi", warning: "ignored"},
		"and so do two zeros":        {annotations: "tflops-request=0; tflops-limit=0; compute-percent-request=15; vram-request=1Gi", containers: "a", want: "1 soft medium 0/1Gi..0/0", warning: "ignored"},
		"bytes beat a percentage":    {containers: "a tf/vram=4Gi tf/vram-percent=5", want: "1 soft medium 0/4Gi..0/4Gi", warning: "tf/vram-percent: ignored, because tf/vram is set"},
		"ours beat HAMi's":           {containers: "a tf/vram=4Gi nv/gpumem=100 nv/gpucores=20", want: "1 soft medium 20%/4Gi..20%/4Gi" + nvidia, warning: "nv/gpumem: ignored"},
		"a count alone takes theirs": {containers: "init:i nv/gpu=1, a nv/gpu=1 tf/vram=4Gi", want: "1 soft medium 0/4Gi..0/4Gi" + nvidia},
		"a count of zero declines":   {containers: "a tf/vram=1Gi, b nv/gpu=0 tf/vram=4Gi", want: "1 soft medium 0/1Gi..0/1Gi"},
		"the largest of each":        {containers: "a tf/vram=1Gi tf/tflops=9, b tf/vram=4Gi tf/tflops=9", want: "2 soft high 9/4Gi..9/4Gi", warning: "tf/vram: the containers ask for different amounts"},
		"the annotation for percent": {annotations: "vram-percent=12.5%", containers: "a nv/gpu=1", want: "1 soft medium 0/0..0/0 12.5% of VRAM" + nvidia},
		"which bytes cancel":         {annotations: "vram-percent=10; vram-limit=1Gi", containers: "a", want: "1 soft medium 0/1Gi..0/1Gi", warning: "tf/vram-percent: ignored"},

		"HAMi: MiB and percent":         {containers: "a nv/gpu=2 nv/gpumem=3k nv/gpucores=30", want: "2 soft medium 30%/3000Mi..30%/3000Mi" + nvidia},
		"HAMi: one GPU, free compute":   {containers: "a nv/gpumem=1024", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia},
		"HAMi: memory in percent":       {containers: "a nv/gpu=1 nv/gpumem-percentage=50", want: "1 soft medium 0/0..0/0 50% of VRAM" + nvidia},
		"HAMi: MiB beat percent":        {containers: "a nv/gpumem=1024 nv/gpumem-percentage=50", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia, warning: "nv/gpumem-percentage: ignored"},
		"HAMi: no memory is all of it":  {containers: "a nv/gpucores=30", want: "1 soft medium 30%/0..30%/0 100% of VRAM" + nvidia},
		"HAMi: and so is zero":          {containers: "a nv/gpumem=0 nv/gpumem-percentage=0 nv/gpucores=0", want: "1 soft medium 0/0..0/0 100% of VRAM" + nvidia},
		"HAMi: all memory is the card":  {containers: "a nv/gpumem-percentage=100", want: "1 shared medium 0/0..0/0" + nvidia},
		"HAMi: and so is all compute":   {containers: "a nv/gpu=2 nv/gpucores=150", want: "2 shared medium 0/0..0/0" + nvidia, warning: "nv/gpucores: 150 is more than a card has"},
		"HAMi: whose memory is capped":  {containers: "a nv/gpucores=100 nv/gpumem=1024", want: "1 hard medium 100%/1Gi..100%/1Gi" + nvidia},
		"HAMi: where a card can":        {annotations: "gpupool=other", containers: "a nv/gpucores=100 nv/gpumem=1024", want: "1 shared medium 0/0..0/0 {other NVIDIA [] []}", warning: "nv/gpumem: it caps nothing"},
		"HAMi: the limit counts":        {containers: "a nv/gpumem=100..1024", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia},
		"HAMi: or else the request":     {containers: "a nv/gpumem=1024..", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia},
		"HAMi: a count alone is a card": {containers: "a nv/gpumem=1024, b nv/gpu=1", want: "2 shared medium 0/0..0/0" + nvidia, warning: "each gets the largest"},
		"HAMi: its default, with ours":  {containers: "a nv/gpu=1 nv/gpucores=100 tf/vram=1Gi", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia},
		"HAMi: or with annotations":     {annotations: "tflops-request=5; vram-request=1Gi", containers: "a nv/gpu=1 nv/gpucores=100", want: "1 soft medium 5/1Gi..0/0" + nvidia},
		"HAMi: priority":                {containers: "a nv/gpumem=1024 nv/priority=1", want: "1 soft medium 0/1Gi..0/1Gi" + nvidia, warning: "nv/priority: has no effect"},
		"HAMi: MIG":                     {annotations: "nv/vgpu-mode=mig", containers: "a nv/gpumem=8000", want: "1 partitioned medium 0/8000Mi..0/0" + nvidia},
		"HAMi: MPS":                     {annotations: "nv/vgpu-mode=mps", containers: "a nv/gpumem=1024 nv/gpucores=10", want: "1 hard medium 10%/1Gi..10%/1Gi" + nvidia},
		"HAMi: cards": {
			annotations: "nv/use-gputype=NVIDIA-Tesla T4, a100; nv/nouse-gputype=PCIE; nv/nouse-gpuuuid=GPU-1", containers: "a nv/gpumem=1024",
			want: "1 soft medium 0/1Gi..0/1Gi" + nvidia + ", product a100 or tesla t4, product not pcie, UUID not gpu-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			intent, review := resolve(t, podWith(spelt(tc.annotations)[0], spelt(strings.Split(tc.containers, ", ")...)...), tc.world)
			if got := summary(intent.Demand); got != tc.want || len(review.Errors) > 0 {
				t.Errorf("got  %s %v\nwant %s", got, review.Errors, tc.want)
			}
			if got := strings.Join(review.Warnings, "\n"); !strings.Contains(got, spelt(tc.warning)[0]) || tc.warning == "" && got != "" {
				t.Errorf("got the warnings %q, want %q", got, tc.warning)
			}
		})
	}
}

func TestNUMABind(t *testing.T) {
	intent, _ := resolve(t, podWith("nvidia.com/numa-bind=true", spelt("a nv/gpu=2 nv/gpumem=1024")...), world{})
	if got := fmt.Sprintf("%+v", intent.Demand.Topology); got != "&{MaxTier:1 NUMAOnly:true}" {
		t.Errorf("got %s", got)
	}
}

func TestRefusedAmounts(t *testing.T) {
	for _, tc := range []struct{ annotations, containers, want string }{
		{containers: "a tf/vram=4", want: `spec.containers[a].resources.limits[tf/vram]: Invalid value: "4": must be an amount of memory from 1Mi to 1Pi, such as 4Gi or 512Mi; did you mean 4Gi?`},
		{containers: "a tf/compute-percent=101..", want: `resources.requests[tf/compute-percent]: Invalid value: "101": must be a percentage from 0 to 100`},
		{containers: "a tf/vram=0", want: "Required value: ask for an amount"},
		{containers: "a nv/gpumem=4Gi", want: `[nv/gpumem]: Invalid value: "4Gi": must be a whole number of MiB with no unit, such as 4096`},
		{containers: "a nv/gpumem=-1", want: "must be a whole number of MiB"},
		{containers: "a nv/gpucores=500m", want: "must be a whole number of percent"},
		{containers: "a huawei.com/npu=1 nv/gpumem=100", want: "must be of one kind, and it also asks for huawei.com/npu"},
		{containers: "a nv/gpumem=100, b nv/gpumem-percentage=10", want: "its nv/gpumem-percentage cannot be compared with another container's nv/gpumem"},
		{annotations: "enabled-replicas=1", containers: "a tf/vram=1Gi", want: "the pods beyond it would keep their containers' amounts"},
		{annotations: "vendor=PPU", containers: "a nv/gpumem=100", want: "the pod asks for nv/gpumem, which is NVIDIA's"},
		{annotations: "nv/vgpu-mode=vfio", containers: "a nv/gpumem=100", want: `Unsupported value: "vfio"`},
		{annotations: "nv/use-gpuuuid=" + strings.Repeat("x,", 33), containers: "a nv/gpumem=100", want: "must list at most 32 names"},
	} {
		_, review := resolve(t, podWith(spelt(tc.annotations)[0], spelt(strings.Split(tc.containers, ", ")...)...), world{})
		if len(review.Errors) == 0 || !strings.Contains(review.Errors[0].Error(), spelt(tc.want)[0]) {
			t.Errorf("got  %v\nwant %s", review.Errors, tc.want)
		}
	}
}
