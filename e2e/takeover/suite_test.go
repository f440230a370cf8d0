// Package takeover_test moves a cluster from TensorFusion to the product and back. Helm, the
// API server, the scheduler, the garbage collector, the operator and the kubelet plugins are
// real. TensorFusion is not: the specs play its part, under its service account.
package takeover_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

const (
	asPlugin = "RUN_KUBELET_PLUGIN"
	prefix   = api.Domain + "/"
)

var (
	rig        *fleetrig.Rig
	operator   *operatorrig.Operator
	kubeconfig string
	built      string
)

func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) == "" {
		operatorrig.Main(m)
	}
	pluginrig.BePlugin()
}

func TestTakeover(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "Takeover")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	built = GinkgoT().TempDir()
	Expect(standin.Build(ctx, built)).To(Succeed())
	rig = must(fleetrig.StartBare(ctx, GinkgoWriter))
	DeferCleanup(rig.Stop)
	kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, must(rig.AddAdmin("helm")), 0o600)).To(Succeed())
})

func helm(ctx context.Context, args ...string) {
	GinkgoHelper()
	Expect(tryHelm(ctx, args...)).To(Succeed())
}

func tryHelm(ctx context.Context, args ...string) error {
	command := exec.CommandContext(ctx, "helm", args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Dir(kubeconfig))
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// upgrade returns Helm's arguments for the chart, and then more.
func upgrade(takingOver bool, more ...string) []string {
	return append([]string{
		"upgrade", "--install", "tensor-fusion", filepath.Join(apiserver.Checkout(), "chart"), "--namespace", apiserver.Namespace,
		"--take-ownership", "--force-conflicts", "--set", fmt.Sprint("takeover.enabled=", takingOver), "--set", "takeover.namespace=" + theirNamespace,
		"--set", "kubeletPlugin.runDir=/var/run/tensor-fusion-dra", "--set", "cluster.enabled=false",
	}, more...)
}

// release installs or upgrades the chart as docs/migration.md says, and restarts the operator.
func release(ctx context.Context, takingOver bool) {
	GinkgoHelper()
	stopOperator()
	helm(ctx, upgrade(takingOver)...)
	operator = must(operatorrig.Start(ctx, rig.Server, GinkgoWriter))
}

func stopOperator() {
	GinkgoHelper()
	if operator != nil {
		Expect(operator.Stop()).To(Succeed())
		operator = nil
	}
}

// node has two L4s, whose UUIDs are in lower case here, as TensorFusion has them.
type node struct {
	name   string
	gpus   []string
	plugin *pluginrig.Node
}

func newNode(name string) *node {
	n := &node{name: name}
	for _, gpu := range standin.GPUs(name, standin.L4, standin.L4) {
		n.gpus = append(n.gpus, strings.ToLower(gpu.UUID))
	}
	return n
}

// join registers the node, with the resource that TensorFusion's hypervisor advertises.
func (n *node) join(ctx context.Context) {
	GinkgoHelper()
	n.plugin = must(pluginrig.New(ctx, rig.Server, n.name, os.Args[0]))
	n.plugin.Log = GinkgoWriter
	Expect(standin.Driver{Built: built, GPUs: standin.GPUs(n.name, standin.L4, standin.L4)}.Install(n.plugin.Host)).To(Succeed())
	edit(ctx, "", n.name, func(object *corev1.Node) {
		object.Labels, object.Spec.Taints = map[string]string{corev1.LabelHostname: n.name, "nvidia.com/gpu.present": "true"}, nil
	})
	object := must(get[corev1.Node](ctx, "", n.name)())
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("512Gi"),
		corev1.ResourcePods: resource.MustParse("110"), indexResource: resource.MustParse("36"),
	}
	object.Status = corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	Expect(rig.Client.Status().Update(ctx, object)).To(Succeed())
}

// restart runs the plugin in the mode that the chart's DaemonSet has.
func (n *node) restart(ctx context.Context) {
	GinkgoHelper()
	n.plugin.Kill()
	args := must(get[appsv1.DaemonSet](ctx, apiserver.Namespace, "tensor-fusion-kubelet-plugin")()).Spec.Template.Spec.Containers[0].Args
	n.plugin.Flags = slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--takeover") })
	Expect(n.plugin.Start(ctx, asPlugin+"=1")).To(Succeed())
}

// offered returns a function that lists the GPUs which take new claims.
func (n *node) offered(ctx context.Context) func() ([]string, error) {
	return func() ([]string, error) {
		var list resourceapi.ResourceSliceList
		err := rig.Client.List(ctx, &list, client.MatchingFields{resourceapi.ResourceSliceSelectorNodeName: n.name})
		uuids := sets.New[string]()
		for _, slice := range list.Items {
			for _, device := range slice.Spec.Devices {
				if listing := deviceclasses.ReadDevice(device); !listing.Tainted {
					uuids.Insert(strings.ToLower(listing.UUID))
				}
			}
		}
		return sets.List(uuids), err
	}
}

func (n *node) events(ctx context.Context) func() ([]corev1.Event, error) {
	return func() ([]corev1.Event, error) {
		var list corev1.EventList
		err := rig.Client.List(ctx, &list, client.MatchingFields{"involvedObject.name": n.name})
		return list.Items, err
	}
}

// move labels a node or a namespace as the product's, or takes the label off.
func move[T any, P object[T]](ctx context.Context, name string, moved bool) {
	GinkgoHelper()
	edit(ctx, "", name, func(object P) {
		if delete(object.GetLabels(), api.LabelDriver); moved {
			object.GetLabels()[api.LabelDriver] = api.DriverDRA
		}
	})
}

// gpuPod is a manifest that either system serves. It needs most of an L4.
func gpuPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Labels: map[string]string{api.LabelEnabled: "true"}, Annotations: map[string]string{api.AnnotationVRAMRequest: "16Gi"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

type object[T any] interface {
	*T
	client.Object
}

// get returns a function that fetches an object, for Eventually.
func get[T any, P object[T]](ctx context.Context, namespace, name string) func() (P, error) {
	return func() (P, error) {
		result := P(new(T))
		return result, rig.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, result)
	}
}

func edit[T any, P object[T]](ctx context.Context, namespace, name string, change func(P)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := must(get[T, P](ctx, namespace, name)())
		change(current)
		return rig.Client.Update(ctx, current)
	})).To(Succeed())
}

// fresh returns a function that fetches an object again, for Eventually.
func fresh[P client.Object](ctx context.Context, object P) func() (P, error) {
	return func() (P, error) {
		result := reflect.New(reflect.TypeOf(object).Elem()).Interface().(P)
		return result, rig.Client.Get(ctx, client.ObjectKeyFromObject(object), result)
	}
}

// refetch is the same, for its error alone.
func refetch(ctx context.Context, object client.Object) func() error {
	return func() error {
		return rig.Client.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
	}
}
