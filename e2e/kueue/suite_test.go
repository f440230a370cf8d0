// Package kueue_test runs Kueue with the configuration in examples/kueue beside the
// operator, on the real control plane, over nodes without kubelets.
package kueue_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/kueuerig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
)

var (
	rig *fleetrig.Rig
	// namespace is the running spec's own, and has the example's LocalQueue.
	namespace string
)

func TestMain(m *testing.M) { operatorrig.Main(m) }

func TestKueue(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "Kueue")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	rig = must(fleetrig.Start(ctx, GinkgoWriter, "--set", "kueue.enabled=true,extendedResourceName=nvidia.com/gpu"))
	DeferCleanup(rig.Stop)
	DeferCleanup(must(kueuerig.Start(ctx, rig.Server, GinkgoWriter, example("config"))).Stop)
	Expect(rig.StartScheduler(ctx, 1000)).To(Succeed())
	Expect(rig.StartControllers(ctx)).To(Succeed())
	Expect(rig.RunPods(ctx)).To(Succeed())
	DeferCleanup(must(operatorrig.Start(ctx, rig.Server, GinkgoWriter)).Stop)
	for _, node := range []fleetrig.Node{fleetrig.NewNode("small", fleetrig.L4, fleetrig.L4, fleetrig.L4), fleetrig.NewNode("big", fleetrig.Partitionable())} {
		Expect(rig.AddGPUNode(ctx, node)).To(Succeed())
		Eventually(func() (*tfv1.GPUNode, error) {
			shown := &tfv1.GPUNode{}
			return shown, rig.Client.Get(ctx, client.ObjectKey{Name: node.Node}, shown)
		}).Should(HaveField("Status.TotalGPUs", BeEquivalentTo(len(node.Cards))))
	}
})

var _ = BeforeEach(func(ctx SpecContext) {
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(rig.Client.Create(ctx, created)).To(Succeed())
	namespace = created.Name
	apply(ctx, string(example("queues")))
	DeferCleanup(func(ctx SpecContext) {
		must(rig.Kubectl(ctx, nil, "delete", "jobs,deployments,statefulsets,pods,workloads", "--all", "--wait=false", "--namespace", namespace))
		Eventually(pods).WithContext(ctx).Should(BeEmpty())
		Eventually(usage).WithContext(ctx).Should(BeEmpty())
	})
})

var _ = JustAfterEach(func(ctx SpecContext) {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Printf("%s\n", must(rig.Kubectl(ctx, nil, "get", "workloads,pods", "--output=yaml", "--namespace", namespace)))
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func example(name string) []byte {
	return must(os.ReadFile(filepath.Join(apiserver.Checkout(), "examples", "kueue", name+".yaml")))
}

func apply(ctx context.Context, manifests ...string) {
	GinkgoHelper()
	text := strings.ReplaceAll("---\n"+strings.Join(manifests, "\n---\n"), "\t", " ")
	must(rig.Kubectl(ctx, []byte(text), "apply", "--namespace", namespace, "-f", "-"))
}

func read[T any](ctx context.Context, path string) (object T) {
	GinkgoHelper()
	Expect(json.Unmarshal(must(rig.Admin.Discovery().RESTClient().Get().AbsPath("/apis/kueue.x-k8s.io/v1beta2", path).DoRaw(ctx)), &object)).To(Succeed())
	return object
}

// usage returns all that Kueue has charged the example's ClusterQueue, as in "nvidia.com/gpu=1 tensor-fusion.ai/vram=8Gi".
func usage(ctx context.Context) string {
	type amount struct {
		Name  string
		Total resource.Quantity
	}
	type flavor struct{ Resources []amount }
	type queue struct {
		Status struct{ FlavorsUsage []flavor }
	}
	var charged []string
	for _, f := range read[queue](ctx, "clusterqueues/gpus").Status.FlavorsUsage {
		for _, a := range f.Resources {
			if !a.Total.IsZero() {
				charged = append(charged, fmt.Sprint(a.Name, "=", resource.NewQuantity(a.Total.Value(), resource.BinarySI)))
			}
		}
	}
	slices.Sort(charged)
	return strings.Join(charged, " ")
}

// waiting returns what Kueue says of each Workload that has no quota.
func waiting(ctx context.Context) (reasons []string) {
	type workload struct {
		Status struct{ Conditions []metav1.Condition }
	}
	for _, w := range read[struct{ Items []workload }](ctx, "namespaces/"+namespace+"/workloads").Items {
		if reserved := meta.FindStatusCondition(w.Status.Conditions, "QuotaReserved"); reserved != nil && reserved.Status == metav1.ConditionFalse {
			reasons = append(reasons, reserved.Message)
		}
	}
	return reasons
}

func pods(ctx context.Context) []corev1.Pod {
	var list corev1.PodList
	Expect(rig.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	return list.Items
}

func running(ctx context.Context) []corev1.Pod {
	return slices.DeleteFunc(pods(ctx), func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
}
