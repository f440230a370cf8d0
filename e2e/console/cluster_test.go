package console_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// shares is how many populate leaves allocated.
const shares = 22

// populate sets up the cluster that the specs look at. They leave it as it is.
func populate(ctx context.Context) {
	four := func(card deviceclasses.Card) []deviceclasses.Card {
		return slices.Repeat([]deviceclasses.Card{card}, 4)
	}
	faulty := fleetrig.NewNode("l4-b", four(fleetrig.L4)...)
	faulty.Cards[3].Fault = "xid-79"
	for _, node := range []fleetrig.Node{
		fleetrig.NewNode("h100-a", four(fleetrig.H100)...), fleetrig.NewNode("h100-b", four(fleetrig.H100)...),
		fleetrig.NewNode("h100-c", fleetrig.Partitionable(), fleetrig.Partitionable()),
		fleetrig.NewNode("l4-a", four(fleetrig.L4)...), faulty, fleetrig.NewNode("l4-c", fleetrig.L4, fleetrig.L4),
	} {
		Expect(rig.AddGPUNode(ctx, node)).To(Succeed())
	}
	for _, namespace := range []string{"research", "serving", "training", "vision"} {
		Expect(rig.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	}
	apply(ctx, `
{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {namespace: research, name: lab-budget},
 spec: {total: {requests: {tflops: "2000", vram: 160Gi}, maxWorkers: 20}}}
---
{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {namespace: vision, name: camera-budget},
 spec: {total: {requests: {vram: 48Gi}, maxWorkers: 4}}}`)

	for _, w := range []struct {
		namespace, name, node, mode, tflops, vram string
		pods                                      int
	}{
		{"training", "pretrain", "h100-b", "shared", "", "", 3},
		{"serving", "chat", "h100-a", "soft", "450", "48Gi", 3},
		{"research", "notebook", "h100-a", "soft", "200", "14Gi", 4},
		{"serving", "rerank", "h100-c", "partitioned", "200", "20Gi", 2},
		{"vision", "detect", "l4-a", "hard", "60", "12Gi", 4},
		{"serving", "embed", "l4-b", "soft", "30", "10Gi", 3},
		{"research", "eval", "l4-c", "soft", "20", "9Gi", 3},
	} {
		for i := range w.pods {
			pod := gpuPod(w.namespace, fmt.Sprint(w.name, "-", i), w.mode, w.tflops, w.vram)
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: w.node}
			Eventually(func() error { return rig.Client.Create(ctx, pod) }).Should(Succeed())
		}
		Eventually(func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := rig.Client.List(ctx, &pods, client.InNamespace(w.namespace))
			return pods.Items, err
		}).Should(HaveEach(HaveField("Spec.NodeName", Not(BeEmpty()))))
	}
	large := gpuPod("research", "finetune", "soft", "100", "70Gi")
	large.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "l4-c"}
	Expect(rig.Client.Create(ctx, large)).To(Succeed())
	Expect(rig.Client.Create(ctx, gpuPod("vision", "detect-4", "hard", "60", "12Gi"))).To(Succeed())
}

func gpuPod(namespace, name, mode, tflops, vram string) *corev1.Pod {
	annotations := map[string]string{api.AnnotationIsolation: mode, api.AnnotationQoS: "medium"}
	if tflops != "" {
		annotations[api.Domain+"/tflops-request"], annotations[api.Domain+"/vram-request"] = tflops, vram
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{api.LabelEnabled: "true"}, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}
}

func apply(ctx context.Context, manifests string) {
	GinkgoHelper()
	must(rig.Kubectl(ctx, []byte("# YAML\n"+manifests), "apply", "-f", "-"))
}
