//go:build e2e

package specs_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

var _ = Describe("Amounts as container resources", func() {
	It("are enforced, in our words and in HAMi's, with no label", func(ctx SpecContext) {
		for name, limits := range map[string]string{
			"mebibytes": "{nvidia.com/gpu: 1, nvidia.com/gpumem: 3000, nvidia.com/gpucores: 30}",
			"percent":   "{nvidia.com/gpumem-percentage: 25}",
		} {
			newPod(name).on("gpu-2").with(func(c *corev1.Container) {
				Expect(yaml.UnmarshalStrict([]byte(limits), &c.Resources.Limits)).To(Succeed())
			}).container("sidecar").create(ctx)
		}
		applyExample(ctx, "resources")
		awaitRunning(ctx, "mebibytes", "percent", "by-resources")

		for pod, mebibytes := range map[string]int64{"mebibytes": 3000, "percent": 22564 / 4, "by-resources": 4096} {
			Expect(in(pod).gpu(ctx).TotalBytes).To(Equal(mebibytes<<20), pod)
			Expect(in(pod).alloc(ctx, "2Gi")).To(Equal(0), pod)
			Expect(in(pod).alloc(ctx, "6Gi")).To(Equal(2), pod)
		}
		Expect(shell{"mebibytes", "sidecar"}.run(ctx, "ls", "/dev")).NotTo(ContainSubstring("nvidia"))
	})
})
