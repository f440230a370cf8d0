package chart_test

import (
	"context"
	"maps"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

type labels = map[string]string

// machine is a node as a platform registers it. Only one whose name begins with "gpu" is ours.
func machine(name string, given labels, taints ...corev1.Taint) *corev1.Node {
	all := labels{corev1.LabelOSStable: "linux"}
	maps.Copy(all, given)
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all}, Spec: corev1.NodeSpec{Taints: taints}}
}

func noSchedule(key, value string) corev1.Taint {
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

var _ = Describe("A platform's values file", Ordered, ContinueOnFailure, func() {
	var cluster *apiserver.Server
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

	BeforeAll(func(ctx SpecContext) {
		admission := must(filepath.Abs("testdata/critical-pods-need-quota.yaml"))
		cluster = must(apiserver.StartWithFlags(ctx, map[string][]string{"admission-control-config-file": {admission}}))
		DeferCleanup(must(fleetrig.StartDaemonSets(ctx, cluster, GinkgoWriter)).Stop)
	})

	// pluginNodes are those that the DaemonSet's controller has made a pod for.
	pluginNodes := func(ctx context.Context) (names []string) {
		for _, pod := range must(cluster.Admin.CoreV1().Pods(apiserver.Namespace).List(ctx, metav1.ListOptions{})).Items {
			names = append(names, pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values...)
		}
		return names
	}

	defaultPool := func(ctx context.Context) *nodeaffinity.NodeSelector {
		var object tfv1.TensorFusionCluster
		defaults := must(cluster.Admin.CoreV1().ConfigMaps(apiserver.Namespace).Get(ctx, "tensor-fusion-defaults", metav1.GetOptions{}))
		Expect(yaml.Unmarshal([]byte(defaults.Data["TensorFusionCluster"]), &object)).To(Succeed())
		return must(nodeaffinity.NewNodeSelector(object.Spec.GPUPools[0].SpecTemplate.NodeManagerConfig.NodeSelector))
	}

	DescribeTable("installs, and gives the plugin and the default pool the GPU nodes alone", func(ctx SpecContext, platform string, port int, machines ...*corev1.Node) {
		nodes := cluster.Admin.CoreV1().Nodes()
		Expect(nodes.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
		Expect(cluster.Install(ctx, "--values", filepath.Join(apiserver.Checkout(), "chart", "values-"+platform+".yaml"))).To(Succeed())
		Expect(cluster.Admin.CoreV1().Pods(apiserver.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
		var ours []string
		for _, node := range machines {
			isOurs := node.Name[:3] == "gpu"
			node.Name += "-" + platform
			if isOurs {
				ours = append(ours, node.Name)
			}
			Expect(defaultPool(ctx).Match(must(nodes.Create(ctx, node, metav1.CreateOptions{})))).To(Equal(isOurs), node.Name)
		}
		Eventually(pluginNodes, time.Minute, "200ms").WithContext(ctx).MustPassRepeatedly(5).Should(ConsistOf(ours))

		operator := must(cluster.Admin.AppsV1().Deployments(apiserver.Namespace).Get(ctx, "tensor-fusion-operator", metav1.GetOptions{})).Spec.Template.Spec
		Expect(operator.Containers[0].Ports).To(ContainElement(HaveField("ContainerPort", BeEquivalentTo(port))))
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "operator"}, Spec: operator}
		Expect(errorOf(cluster.Admin.CoreV1().Pods(apiserver.Namespace).Create(ctx, pod, dryRun))).To(Succeed())
		Expect(errorOf(cluster.Admin.CoreV1().Pods("default").Create(ctx, pod, dryRun))).To(MatchError(ContainSubstring("insufficient quota to match these scopes")))

		webhooks := must(cluster.Admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "tensor-fusion-webhook", metav1.GetOptions{}))
		Expect(metav1.HasAnnotation(webhooks.ObjectMeta, "admissions.enforcer/disabled")).To(Equal(platform == "aks"))
	},
		Entry("GKE", "gke", 10250,
			machine("gpu", labels{"cloud.google.com/gke-accelerator": "nvidia-l4", "gke-no-default-nvidia-gpu-device-plugin": "true"},
				noSchedule("nvidia.com/gpu", "present"), noSchedule("cloud.google.com/compute-class", "inference")),
			machine("device-plugin", labels{"cloud.google.com/gke-accelerator": "nvidia-l4"}, noSchedule("nvidia.com/gpu", "present")),
			machine("cpu", labels{"cloud.google.com/gke-nodepool": "default-pool"})),
		Entry("EKS", "eks", 10250,
			machine("gpu", labels{"eks.amazonaws.com/nodegroup": "gpu", "nvidia.com/gpu.present": "true"}, noSchedule("nvidia.com/gpu", "true")),
			machine("cpu", labels{"eks.amazonaws.com/nodegroup": "general"})),
		Entry("AKS", "aks", 9443,
			machine("gpu", labels{"kubernetes.azure.com/accelerator": "nvidia"}, noSchedule("sku", "gpu"), noSchedule("kubernetes.azure.com/scalesetpriority", "spot")),
			machine("cpu", labels{"kubernetes.azure.com/mode": "system"})),
		Entry("K3s", "k3s", 9443,
			machine("gpu", labels{"node.kubernetes.io/instance-type": "k3s", "nvidia.com/gpu.present": "true"}),
			machine("cpu", labels{"node.kubernetes.io/instance-type": "k3s"})),
		Entry("the GPU Operator", "gpu-operator", 9443,
			machine("gpu", labels{"nvidia.com/gpu.present": "true", "nvidia.com/gpu.deploy.driver": "true"}, noSchedule("nvidia.com/gpu", "")),
			machine("gpu-upgrading", labels{"nvidia.com/gpu.present": "true", "nvidia.com/gpu.deploy.operator-validator": "paused-for-driver-upgrade"},
				noSchedule(corev1.TaintNodeUnschedulable, "")),
			machine("cpu", labels{"nvidia.com/gpu.present": "false"})),
	)
})
