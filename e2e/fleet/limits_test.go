package fleet_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

// annotate sets one of our annotations, or removes it for an empty value.
func annotate(ctx context.Context, object client.Object, key, value string) error {
	text := "null"
	if value != "" {
		text = fmt.Sprintf("%q", value)
	}
	return admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, prefix+key, text)))
}

// changedLimits returns a function that describes what node a is told of a pod's claim, as "TFLOPS percent VRAM".
func changedLimits(ctx context.Context, pod *corev1.Pod) func() string {
	uid := claimOf(ctx, pod).UID
	return func() string {
		for _, entry := range must(get[tfv1.GPUNode](ctx, "a")()).Spec.ClaimLimits {
			if entry.UID == uid {
				return fmt.Sprint(entry.TFLOPS, entry.ComputePercent, entry.VRAM)
			}
		}
		return "none"
	}
}

var _ = Describe("Changed limits", func() {
	BeforeEach(func(ctx SpecContext) { addNode(ctx, "a", h100, h100) })

	It("reach the node from a pod, outlast the operator, and go with the claim", func(ctx SpecContext) {
		pod := newPod("pod", "tflops-request", "100", "tflops-limit", "200", "vram-request", "4Gi").run(ctx)
		onNode := changedLimits(ctx, pod)
		Expect(annotate(ctx, pod, "tflops-limit", "300")).To(Succeed())
		Eventually(onNode).Should(Equal("300 <nil> <nil>"))
		Eventually(events).WithContext(ctx).Should(ContainElement("pod LimitsChanged: The limits are now 300 TFLOPS"))

		Expect(annotate(ctx, pod, "vram-limit", "4GB")).To(MatchError(mention("vram-limit", "did you mean 4Gi")))
		Expect(annotate(ctx, pod, "tflops-limit", "50")).To(MatchError(mention("must be at least the request, 100")))
		withoutOperator(ctx, func() { Expect(annotate(ctx, pod, "vram-limit", "lots")).To(Succeed()) })
		Eventually(events).WithContext(ctx).Should(ContainElement(mention("pod LimitsRefused: The limits stay as they are", `vram-limit]: Invalid value: "lots"`)))
		Eventually(get[tfv1.GPU](ctx, "a-0")).Should(HaveField("Status.RunningApps", ConsistOf(HaveField("Pods", ConsistOf(HaveField("Limits.TFLOPS.String()", "300"))))))
		Expect(onNode()).To(Equal("300 <nil> <nil>"))

		Expect(annotate(ctx, pod, "vram-limit", "8Gi")).To(Succeed())
		Expect(annotate(ctx, pod, "tflops-limit", "200")).To(Succeed())
		Eventually(onNode).Should(Equal("<nil> <nil> 8Gi"))
		remove(ctx, pod)
		Eventually(onNode).Should(Equal("none"))
	})

	It("keep no claim from being made, nor a forged record in effect", func(ctx SpecContext) {
		annotated := `metadata: {annotations: {` + prefix + `vram-limit: 4GB}}, ` + softClaim("4Gi")
		createTemplate(ctx, "old", annotated)
		Expect(warned.take()).To(ConsistOf(mention("keeps its own limits", "vram-limit", "did you mean 4Gi")))
		pod := newPod("pod").claiming("old").run(ctx)
		claim, onNode := claimOf(ctx, pod), changedLimits(ctx, pod)
		Eventually(events).WithContext(ctx).Should(ContainElement(mention("LimitsRefused", `Invalid value: "4GB"`)))

		Expect(annotate(ctx, claim, "vram-limit", "8Gi")).To(Succeed())
		Eventually(onNode).Should(Equal("<nil> <nil> 8Gi"))
		record := claimOf(ctx, pod).Annotations[api.AnnotationChangedLimits]
		for _, forged := range []string{strings.Replace(record, fmt.Sprint(8<<30), fmt.Sprint(64<<30), 1), "{", ""} {
			Expect(annotate(ctx, claim, "changed-limits", forged)).To(Succeed(), "no policy guards it without a quota")
			Eventually(get[resourceapi.ResourceClaim](ctx, claim.Name)).Should(HaveField("Annotations", HaveKeyWithValue(api.AnnotationChangedLimits, record)))
		}
		Eventually(onNode).Should(Equal("<nil> <nil> 8Gi"))
		Expect(annotate(ctx, claim, "vram-limit", "")).To(Succeed())
		Eventually(onNode).Should(Equal("none"))
	})

	It("reach it from a user's own claim, within the quota", func(ctx SpecContext) {
		setQuota(ctx, `{total: {limits: {vram: 20Gi}}, single: {maxLimits: {tflops: "500"}}}`)
		claim := create[resourceapi.ResourceClaim](ctx, "own", softClaim("4Gi"))
		pod := newPod("pod").sharing("own").run(ctx)
		onNode := changedLimits(ctx, pod)
		other := newPod("other", "vram-request", "8Gi").run(ctx)

		Expect(annotate(ctx, claim, "compute-percent-limit", "101")).To(MatchError(mention("must be a percentage")))
		Expect(annotate(ctx, claim, "changed-limits", "{}")).To(MatchError(mention("only the operator may set")))
		Expect(annotate(ctx, claim, "compute-percent-limit", "60")).To(Succeed())
		Eventually(events).WithContext(ctx).Should(ContainElement(mention("own LimitsOverQuota", "needs 600, and single.maxLimits.tflops of GPUResourceQuota quota is 500")))
		Expect(annotate(ctx, claim, "compute-percent-limit", "50")).To(Succeed())
		Eventually(onNode).Should(Equal("<nil> 50 <nil>"))

		Expect(annotate(ctx, claim, "vram-limit", "16Gi")).To(Succeed())
		Eventually(events).WithContext(ctx).Should(ContainElement(mention("own LimitsOverQuota", "would exceed total.limits.vram of GPUResourceQuota quota by 4Gi")))
		Expect(onNode()).To(Equal("<nil> 50 <nil>"))
		remove(ctx, other)
		Eventually(onNode).Should(Equal("<nil> 50 16Gi"))
		Eventually(used).WithContext(ctx).Should(Equal("requests 0 4Gi, limits 500 16Gi, 1 workers"))

		By("losing them with its allocation, so that the next is checked anew")
		remove(ctx, pod)
		Eventually(get[resourceapi.ResourceClaim](ctx, "own")).Should(HaveField("Annotations", HaveKeyWithValue(api.AnnotationChangedLimits, "")))
	})
})
