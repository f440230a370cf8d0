//go:build e2e

package specs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/e2e/internal/standin"
)

const customResources = `
{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {name: quota}, spec: {total: {requests: {tflops: "9000", vram: 400Gi}}}}
---
{apiVersion: tensor-fusion.ai/v1, kind: WorkloadProfile, metadata: {name: small}, spec: {resources: {requests: {vram: 4Gi}}}}
`

// stored returns the identity and the spec of every claim and custom resource, by kind and name.
func stored(ctx context.Context) map[string]string {
	GinkgoHelper()
	var list struct {
		Items []struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
			Status   struct{ Allocation json.RawMessage }
		}
	}
	kinds := strings.Fields(must(kubectl(ctx, "", "api-resources", "--api-group=tensor-fusion.ai", "--output=name")))
	Expect(json.Unmarshal([]byte(must(kubectl(ctx, "", "get", "resourceclaims,"+strings.Join(kinds, ","), "-A", "-o", "json"))), &list)).To(Succeed())
	objects := map[string]string{}
	for _, item := range list.Items {
		content := string(item.Metadata.UID) + string(item.Status.Allocation)
		// The operator and the chart may give their own objects new settings.
		if slices.Contains([]string{"ResourceClaim", "GPUResourceQuota", "WorkloadProfile"}, item.Kind) {
			content += string(item.Spec)
		}
		objects[item.Kind+"/"+item.Metadata.Name] = content
	}
	return objects
}

// containers returns the ID of each pod's running container.
func containers(ctx context.Context) map[string]string {
	ids := map[string]string{}
	for _, pod := range pods(ctx, "") {
		for _, status := range pod.Status.ContainerStatuses {
			ids[pod.Name] = status.ContainerID
		}
	}
	return ids
}

// expectChartsDefinitions checks that the cluster serves the working tree's schemas.
func expectChartsDefinitions(ctx context.Context) {
	GinkgoHelper()
	files := must(filepath.Glob("../../chart/templates/crds/*.yaml"))
	Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		var want, got apiextensionsv1.CustomResourceDefinition
		Expect(yaml.Unmarshal(must(os.ReadFile(file)), &want)).To(Succeed())
		Expect(yaml.Unmarshal([]byte(must(kubectl(ctx, "", "get", "crd", want.Name, "-o", "json"))), &got)).To(Succeed())
		Expect(got.Spec.Versions).To(BeComparableTo(want.Spec.Versions), want.Name)
	}
}

// `make test-upgrade` starts the cluster with an earlier commit's chart and image.
var _ = Describe("An upgrade from an earlier release", Label("upgrade"), func() {
	It("disturbs no pod, loses nothing, and can be uninstalled", func(ctx SpecContext) {
		product := os.Getenv("PRODUCT")
		if product == "" {
			Skip("only `make test-upgrade` sets it up")
		}
		SetDefaultEventuallyTimeout(5 * time.Minute)
		awaitWebhook(ctx)
		must(kubectl(ctx, customResources, "apply", "-f", "-"))

		By("running pods of each mode, annotated and with claims of their own")
		// Each pod has 4Gi, or a partition of 10gb, and holds 2Gi of that.
		holder := func(name string) podBuilder { return newPod(name).running("gpu-probe", "alloc", "2Gi", "86400") }
		createOwn := func(name, mode, vram, selector string) {
			gpu := request("gpu", mode, vram)
			gpu.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
				Expression: `cel.bind(gpu, device.attributes["gpu.tensor-fusion.ai"], ` + selector + `)`,
			}}}
			if mode == "hard" {
				gpu.Exactly.Capacity.Requests["tflops"] = resource.MustParse("100")
			}
			createTemplate(ctx, name, gpu)
			holder(name).claiming(name).create(ctx)
		}
		holder("soft").annotated("workload-profile", "small", "compute-percent-limit", "25", "gpu-indices", "0").on("gpu-2").create(ctx)
		holder("hard").annotated("isolation", "hard", "vram-request", "4Gi", "compute-percent-request", "25", "gpu-indices", "0").on("gpu-1").create(ctx)
		holder("partition").annotated("isolation", "partitioned", "partition-id", "1g.10gb", "gpu-indices", "1").on("gpu-1").create(ctx)
		createOwn("own-soft", "soft", "4Gi", `gpu.model == "L4" && gpu.index == 0`)
		createOwn("own-hard", "hard", "4Gi", `gpu.model == "H100_SXM" && gpu.index == 0`)
		createOwn("own-partition", "partitioned", "", `gpu.template == "1g.10gb" && gpu.index == 1`)
		holder("remote").annotated("is-local-gpu", "false", "vram-request", "4Gi", "gpu-model", "L4").on("cpu-1").create(ctx)
		holders := []string{"soft", "hard", "partition", "own-soft", "own-hard", "own-partition", "remote"}
		for _, name := range holders {
			awaitHolding(ctx, name)
		}
		newPod("waiting").annotated("isolation", "shared", "gpu-indices", "0").on("gpu-1").create(ctx)
		Eventually(eventsOf).WithContext(ctx).WithArguments("waiting").Should(ContainElement(HavePrefix("WaitingForGPU")))
		cards := func() (states []standin.State) {
			for _, gpu := range local.Node("gpu-1").GPUs() {
				states = append(states, must(local.Node("gpu-1").Cards().State(gpu.UUID)))
			}
			return states
		}
		objectsBefore, containersBefore, cardsBefore := stored(ctx), containers(ctx), cards()
		Expect(cardsBefore).To(HaveExactElements(HaveField("ComputeMode", standin.ExclusiveProcess), HaveField("Partitions", HaveLen(2))))

		By("upgrading as the manual says")
		Expect(local.LoadProduct(ctx, product, "next")).To(Succeed())
		must(helm(ctx, "upgrade", "tensor-fusion", "../../chart", "--wait", "--timeout=10m", "--values", currentValues(ctx), "--set=image.tag=next"))
		for _, component := range []string{"operator", "kubelet-plugin"} {
			Eventually(systemPods).WithContext(ctx).WithArguments(component, "").Should(
				HaveEach(And(beRunning, HaveField("Spec.Containers", HaveEach(HaveField("Image", HaveSuffix(":next")))))))
		}
		expectChartsDefinitions(ctx)

		By("starting a pod beside the old ones on each card, which shows that the new programs are at work")
		awaitWebhook(ctx)
		holder("new-soft").annotated("workload-profile", "small", "gpu-indices", "0").on("gpu-2").create(ctx)
		holder("new-hard").annotated("isolation", "hard", "vram-request", "4Gi", "compute-percent-request", "25", "gpu-indices", "0").on("gpu-1").create(ctx)
		holder("new-partition").annotated("isolation", "partitioned", "partition-id", "1g.10gb", "gpu-indices", "1").on("gpu-1").create(ctx)
		for _, name := range []string{"new-soft", "new-hard", "new-partition"} {
			awaitHolding(ctx, name)
			deletePod(ctx, name)
		}
		Eventually(containers).WithContext(ctx).Should(Equal(containersBefore))
		Expect(cards()).To(Equal(cardsBefore), "the same partitions, by their serial numbers")

		By("checking that the limits hold, and count what was allocated before")
		for _, name := range holders {
			tooMuch := "2Gi"
			if strings.HasSuffix(name, "partition") {
				tooMuch = "8Gi"
			}
			Expect(in(name).alloc(ctx, tooMuch)).To(Equal(2), name)
			Eventually(in(name).alloc).WithContext(ctx).WithArguments("256Mi").Should(BeZero(), name)
		}
		for _, name := range []string{"soft", "hard"} {
			// A busy machine can only lower it.
			Expect(in(name).burn(ctx)).To(And(BeNumerically(">", 0), BeNumerically("<", 31)), name)
		}
		expectUndisturbed(ctx, slices.Collect(maps.Keys(containersBefore))...)
		objectsAfter := stored(ctx)
		for name, content := range objectsBefore {
			Expect(objectsAfter).To(HaveKeyWithValue(name, content))
		}
		AddReportEntry("kept", fmt.Sprintf("%d containers, %d claims and custom resources", len(containersBefore), len(objectsBefore)))

		By("ending the old pods, which lets the waiting one run")
		Expect(getPod(ctx, "waiting")).To(HaveField("Spec.SchedulingGates", Not(BeEmpty())))
		for _, name := range holders {
			deletePod(ctx, name)
		}
		awaitRunning(ctx, "waiting")
		Eventually(pods).WithContext(ctx).WithArguments("").Should(HaveLen(1))
		Eventually(cards).Should(HaveEach(BeZero()))

		By("uninstalling while that one ends and others wait")
		createWaitingPods(ctx)
		deletePod(ctx, "waiting")
		must(helm(ctx, "uninstall", "tensor-fusion"))
		expectNoneStranded(ctx)
		Expect(stored(ctx)).To(HaveKeyWithValue("GPUResourceQuota/quota", objectsBefore["GPUResourceQuota/quota"]))
	})
})
