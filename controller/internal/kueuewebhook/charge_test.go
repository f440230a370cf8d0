package kueuewebhook

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

func TestCharge(t *testing.T) {
	const gi = 1 << 30
	soft := func(milliTFLOPS, vram int64) deviceclasses.Demand {
		return deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 2, Requests: deviceclasses.Amounts{MilliTFLOPS: milliTFLOPS, VRAMBytes: vram}}
	}
	inPercent := deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, RequestMilliPercent: 10_000, RequestVRAMMilliPercent: 50_000}
	computeInPercent := deviceclasses.Demand{Isolation: api.IsolationSoft, Count: 1, RequestMilliPercent: 10_000, Requests: deviceclasses.Amounts{VRAMBytes: gi}}
	cards := []deviceclasses.Listing{
		{Isolation: api.IsolationSoft, Size: deviceclasses.Amounts{MilliTFLOPS: 100_000, VRAMBytes: 24 * gi}},
		{Isolation: api.IsolationSoft, Size: deviceclasses.Amounts{MilliTFLOPS: 60_000, VRAMBytes: 48 * gi}},
		{Isolation: api.IsolationHard, Size: deviceclasses.Amounts{MilliTFLOPS: 900_000, VRAMBytes: 80 * gi}},
	}
	for name, tc := range map[string]struct {
		needs      []need
		published  []deviceclasses.Listing
		spec, want string
		err        error
	}{
		"all GPUs, in whole TFLOPS": {needs: []need{{demand: soft(700, gi)}}, want: "{tensor-fusion.ai/claimed-tflops: 2, tensor-fusion.ai/claimed-vram: 2Gi}"},
		"the most of a role's pods": {needs: []need{{demand: soft(0, 3*gi)}, {demand: soft(0, gi)}}, want: "{tensor-fusion.ai/claimed-vram: 6Gi}"},
		"a shared claim's part":     {needs: []need{{demand: soft(0, 2*gi), sharedClaim: true}}, want: "{tensor-fusion.ai/claimed-vram: 1Gi}"},
		"the most on any card":      {needs: []need{{demand: inPercent}}, published: cards, want: "{tensor-fusion.ai/claimed-tflops: 10, tensor-fusion.ai/claimed-vram: 24Gi}"},
		"bytes need no card":        {needs: []need{{demand: computeInPercent}}, want: "{tensor-fusion.ai/claimed-vram: 1Gi}"},
		"a percentage does":         {needs: []need{{demand: inPercent}}, err: errNoCard},
		"a sidecar adds to the count, and an init container does not": {
			needs: []need{{demand: deviceclasses.Demand{Isolation: api.IsolationShared, Count: 3}, replaces: []corev1.ResourceName{nvidiaGPU}}},
			spec: `{containers: [{resources: {limits: {nvidia.com/gpu: 2}}}],
  initContainers: [{resources: {limits: {nvidia.com/gpu: 1}}}, {restartPolicy: Always, resources: {requests: {nvidia.com/gpu: 1}}}]}`,
			want: "{tensor-fusion.ai/claimed-gpus: 3, tensor-fusion.ai/replaced-gpus: 3}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := &podSet{Count: 4}
			var want corev1.ResourceList
			if err := errors.Join(yaml.UnmarshalStrict([]byte(tc.spec), &set.Template.Spec), yaml.UnmarshalStrict([]byte(tc.want), &want)); err != nil {
				t.Fatal(err)
			}
			got, err := charge(tc.needs, set, func() []deviceclasses.Listing { return tc.published })
			if !errors.Is(err, tc.err) || !equality.Semantic.DeepEqual(got, want) {
				t.Errorf("got %v, %v; want %s, %v", got, err, tc.want, tc.err)
			}
		})
	}
}
