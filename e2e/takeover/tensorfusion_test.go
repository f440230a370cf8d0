package takeover_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

const (
	theirNamespace = "tensorfusion"
	theirRelease   = "tensor-fusion-sys"
	theirWebhook   = theirRelease + "-mutating-webhook"
	theirScheduler = "tensor-fusion-scheduler"
	theirFinalizer = prefix + "finalizer"
	indexResource  = prefix + "index_0"
)

// tensorFusion writes what TensorFusion 2.17 does.
type tensorFusion struct {
	// Client has its operator's service account.
	client.Client
	server  *httptest.Server
	cluster *tfv1.TensorFusionCluster
	pool    *tfv1.GPUPool
	// made are the custom resources that it has made.
	made []client.Object

	mu       sync.Mutex
	admitted []string
}

func installTensorFusion(ctx context.Context) *tensorFusion {
	t := &tensorFusion{}
	t.server = httptest.NewTLSServer(&admission.Webhook{Handler: t})
	DeferCleanup(t.server.Close)
	Expect(rig.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: theirNamespace}})).To(Succeed())

	// Its CRDs belong to no release. These keep every field, so that ours must.
	var definitions []string
	for scope, kinds := range map[string]string{
		"Cluster":    "GPU GPUNode GPUNodeClaim GPUNodeClass GPUPool ProviderConfig SchedulingConfigTemplate TensorFusionCluster",
		"Namespaced": "GPUResourceQuota TensorFusionConnection TensorFusionWorkload WorkloadProfile",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			definitions = append(definitions, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.tensor-fusion.ai},
  spec: {group: tensor-fusion.ai, scope: %[3]s, names: {kind: %[2]s, plural: %[1]s}, versions: [{name: v1, served: true, storage: true,
  subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
				strings.Replace(strings.ToLower(kind)+"s", "sss", "sses", 1), kind, scope))
		}
	}
	must(rig.Kubectl(ctx, []byte("---\n"+strings.Join(definitions, "\n---\n")), "create", "--filename=-"))
	must(rig.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout=2m", "customresourcedefinitions", "--all"))
	t.release(ctx)

	t.Client = must(rig.As(rest.ImpersonationConfig{UserName: "system:serviceaccount:" + theirNamespace + ":" + theirRelease}, rest.NoWarnings{}))
	Eventually(get[tfv1.TensorFusionCluster](ctx, "", "tensor-fusion")).ShouldNot(BeNil())
	t.cluster = must(get[tfv1.TensorFusionCluster](ctx, "", "tensor-fusion")())
	t.pool = &tfv1.GPUPool{ObjectMeta: metav1.ObjectMeta{
		Name: fleetrig.DefaultPool, Finalizers: []string{theirFinalizer},
		Labels: map[string]string{prefix + "managed-by": t.cluster.Name}, Annotations: map[string]string{api.AnnotationDefaultPool: "true"},
	}, Spec: t.cluster.Spec.GPUPools[0].SpecTemplate}
	t.made = append(t.made, t.cluster)
	t.create(ctx, t.cluster, t.pool, func() { t.pool.Status.Phase = tfv1.PhaseRunning })
	return t
}

func (t *tensorFusion) release(ctx context.Context) {
	GinkgoHelper()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: t.server.Certificate().Raw})
	helm(ctx, "upgrade", "--install", theirRelease, "testdata/tensorfusion", "--namespace", theirNamespace,
		"--set", "url="+t.server.URL, "--set", "caBundle="+base64.StdEncoding.EncodeToString(authority))
}

// create stores an object under its controller, which may be nil, and then its status.
func (t *tensorFusion) create(ctx context.Context, controller, object client.Object, setStatus func()) {
	GinkgoHelper()
	if controller != nil {
		Expect(controllerutil.SetControllerReference(controller, object, t.Scheme())).To(Succeed())
	}
	Eventually(func() error { return t.Create(ctx, object) }).Should(Succeed()) // its binding takes a moment
	setStatus()
	Expect(t.Status().Update(ctx, object)).To(Succeed())
	t.made = append(t.made, object)
}

// Handle is its pod webhook, for a local GPU.
func (t *tensorFusion) Handle(_ context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admitted = append(t.admitted, pod.Name)
	pod.Labels[api.LabelComponent], pod.Labels[prefix+"pod-template-hash"], pod.Labels[api.LabelGPUPool] = "worker", "f00d", fleetrig.DefaultPool
	pod.Spec.SchedulerName = theirScheduler
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{indexResource: resource.MustParse("1")}
	mutated, err := json.Marshal(pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
}

// saw returns the names of the pods that its webhook was called for.
func (t *tensorFusion) saw() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]string(nil), t.admitted...)
}

// buy makes the objects of a machine that it has bought, and returns the claim.
func (t *tensorFusion) buy(ctx context.Context, n *node) *tfv1.GPUNodeClaim {
	claim := &tfv1.GPUNodeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: n.name + "-claim", Finalizers: []string{theirFinalizer}, Labels: map[string]string{prefix + "managed-by": t.pool.Name},
	}, Spec: tfv1.GPUNodeClaimSpec{NodeName: n.name, InstanceType: "g6.12xlarge"}}
	t.create(ctx, t.pool, claim, func() { claim.Status.Phase, claim.Status.InstanceID = tfv1.PhaseBound, "i-"+n.name })
	gpuNode := &tfv1.GPUNode{ObjectMeta: metav1.ObjectMeta{Name: n.name, Finalizers: []string{theirFinalizer}, Labels: map[string]string{
		prefix + "managed-by": t.pool.Name, prefix + "pool-" + t.pool.Name: "true", prefix + "node-provisioner": claim.Name, prefix + "hardware-vendor": "NVIDIA",
	}}, Spec: tfv1.GPUNodeSpec{ManageMode: "Provisioned"}}
	t.create(ctx, t.pool, gpuNode, func() { gpuNode.Status.Phase, gpuNode.Status.TotalGPUs = tfv1.PhaseRunning, 2 })
	for _, uuid := range n.gpus {
		gpu := &tfv1.GPU{ObjectMeta: metav1.ObjectMeta{Name: uuid, Labels: map[string]string{prefix + "managed-by": n.name, api.LabelGPUPool: t.pool.Name}}}
		t.create(ctx, gpuNode, gpu, func() {
			gpu.Status = tfv1.GPUStatus{
				Phase: tfv1.PhaseRunning, UUID: uuid, GPUModel: "NVIDIA L4", UsedBy: tfv1.UsedByTensorFusion, Message: "managed",
				NodeSelector: map[string]string{corev1.LabelHostname: n.name},
			}
		})
	}
	return claim
}

// serve makes the workload and the connection of a remote client.
func (t *tensorFusion) serve(ctx context.Context, remote *corev1.Pod) (*tfv1.TensorFusionWorkload, *tfv1.TensorFusionConnection) {
	meta := metav1.ObjectMeta{Namespace: remote.Namespace, Name: remote.Name, Finalizers: []string{theirFinalizer}}
	workload := &tfv1.TensorFusionWorkload{ObjectMeta: *meta.DeepCopy(), Spec: tfv1.WorkloadProfileSpec{PoolName: t.pool.Name, Replicas: new(int32(1))}}
	workload.Annotations = map[string]string{prefix + "workload-mode": "dynamic"}
	t.create(ctx, remote, workload, func() { workload.Status.Phase, workload.Status.WorkerCount = tfv1.PhaseRunning, 1 })
	connection := &tfv1.TensorFusionConnection{ObjectMeta: meta, Spec: tfv1.TensorFusionConnectionSpec{WorkloadName: workload.Name, ClientPod: remote.Name}}
	Expect(controllerutil.SetOwnerReference(remote, connection, t.Scheme())).To(Succeed())
	t.create(ctx, nil, connection, func() {
		connection.Status = tfv1.TensorFusionConnectionStatus{Phase: tfv1.PhaseRunning, WorkerName: "worker", ConnectionURL: "native+192.0.2.1+8000+worker-1"}
	})
	return workload, connection
}

// submit creates a pod, and returns it once its webhook has had it.
func (t *tensorFusion) submit(ctx context.Context, namespace, name string) *corev1.Pod {
	GinkgoHelper()
	Eventually(func() (string, error) {
		pod := gpuPod(namespace, name)
		err := rig.Client.Create(ctx, pod, client.DryRunAll)
		return pod.Spec.SchedulerName, err
	}).Should(Equal(theirScheduler))
	pod := gpuPod(namespace, name)
	Expect(rig.Client.Create(ctx, pod)).To(Succeed())
	return pod
}

func (t *tensorFusion) bind(ctx context.Context, pod *corev1.Pod, n *node, options ...client.SubResourceCreateOption) error {
	return t.SubResource("binding").Create(ctx, pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: n.name},
	}, options...)
}

// schedule binds a pod, and books a GPU for it.
func (t *tensorFusion) schedule(ctx context.Context, pod *corev1.Pod, n *node, uuid string) {
	GinkgoHelper()
	Eventually(func() error { return t.bind(ctx, pod, n) }).Should(Succeed())
	before := pod.DeepCopy()
	pod.Annotations[api.AnnotationGPUIDs], pod.Finalizers = uuid, []string{theirFinalizer}
	Expect(t.Patch(ctx, pod, client.MergeFrom(before))).To(Succeed())
	gpu := must(get[tfv1.GPU](ctx, "", uuid)())
	booked := gpu.DeepCopy()
	booked.Status.RunningApps = []tfv1.RunningApp{{
		Name: pod.Name, Namespace: pod.Namespace, Count: 1, Pods: []tfv1.GPUPod{{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID}},
	}}
	Expect(t.Status().Patch(ctx, booked, client.MergeFrom(gpu))).To(Succeed())
}
