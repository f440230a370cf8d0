package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/internal/driverupgrade"
)

const (
	oldestNVIDIADriver = 530
	nvidiaDRADriver    = "gpu.nvidia.com"
)

func (e *exam) plugin(ctx context.Context) ([]Finding, error) {
	var set appsv1.DaemonSet
	err := e.Get(ctx, client.ObjectKey{Namespace: e.system, Name: kube.Plugin}, &set)
	if apierrors.IsNotFound(err) {
		return e.notInstalled("DaemonSet " + kube.Plugin + " in namespace " + e.system), nil
	} else if err := errors.Join(err, e.pluginsErr); err != nil {
		return nil, err
	}
	switch wanted := int(set.Status.DesiredNumberScheduled); {
	case wanted == 0 && len(e.plugins) == 0:
		return []Finding{fail("It runs on no node", fmt.Sprintf("Give the GPU nodes the labels %s, or change the chart's initialGpuNodeLabelSelector.",
			labels.Set(set.Spec.Template.Spec.NodeSelector)))}, nil
	case len(e.plugins) < wanted:
		return []Finding{fail(fmt.Sprintf("Only %d of its %d pods exist", len(e.plugins), wanted), fmt.Sprintf(
			"It is privileged: kubectl label namespace %s pod-security.kubernetes.io/enforce=privileged. Other causes: kubectl describe daemonset %s --namespace %[1]s", e.system, kube.Plugin))}, nil
	}
	var causes byCause
	for i := range e.plugins {
		if pod := &e.plugins[i]; !kube.Ready(pod) {
			causes.add(cmp.Or(pod.Spec.NodeName, pod.Name), fail("it is not ready", e.lookAt(kube.Plugin)))
		}
	}
	return orOK(causes.all(), "It is ready on %s", text.Count(len(e.plugins), "node")), nil
}

func (e *exam) kubelets(context.Context) ([]Finding, error) {
	if e.gpuNodesErr != nil {
		return nil, e.gpuNodesErr
	}
	var causes byCause
	for i := range e.gpuNodes {
		node := &e.gpuNodes[i]
		if v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil && v.LessThan(oldestKubernetes) {
			causes.add(node.Name, fail("kubelet "+v.String()+" is too old", "Upgrade it to "+oldestKubernetes.String()+" or later."))
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			causes.add(node.Name, fail("the node is not ready", "See why: kubectl describe node NODE"))
		}
	}
	return orOK(causes.all(), "Ready on %s with GPUs", text.Count(len(e.gpuNodes), "node")), nil
}

const enableCDI = `Set enable_cdi = true under [plugins."io.containerd.grpc.v1.cri"] in containerd's config.toml and restart it, or upgrade to containerd 2.`

// cdi goes by the runtimes' versions and by the containers that have failed, since no API shows a runtime's settings.
func (e *exam) cdi(ctx context.Context) ([]Finding, error) {
	if e.gpuNodesErr != nil {
		return nil, e.gpuNodesErr
	}
	var causes byCause
	for i := range e.gpuNodes {
		if finding, doubtful := judgeRuntime(e.gpuNodes[i].Status.NodeInfo.ContainerRuntimeVersion); doubtful {
			causes.add(e.gpuNodes[i].Name, finding)
		}
	}
	failures, err := e.Warnings(ctx, "", fields.Set{"involvedObject.kind": "Pod", "reason": "Failed"})
	for i := range failures {
		if event := &failures[i]; strings.Contains(event.Message, "unresolvable CDI devices") && strings.Contains(event.Message, api.DriverName) {
			causes.add(cmp.Or(event.Source.Host, event.ReportingInstance), fail("the runtime has not found a claim's CDI spec",
				"Set the chart's kubeletPlugin.cdiDir to a directory that the runtime reads (containerd's cdi_spec_dirs)."))
		}
	}
	if err != nil {
		return causes.all(), err
	}
	return orOK(causes.all(), "The runtimes have it on by default, and no container has failed over it"), nil
}

// judgeRuntime takes a node's, such as "containerd://2.1.4".
func judgeRuntime(runtime string) (_ Finding, doubtful bool) {
	name, release, _ := strings.Cut(runtime, "://")
	switch v, err := version.ParseGeneric(release); {
	case err != nil || name != "containerd" && name != "cri-o":
		return warn(fmt.Sprintf("the runtime %q may lack CDI, and containers would then start without their GPUs", runtime), "Use containerd 2 or CRI-O."), true
	case name == "cri-o" || v.Major() >= 2:
		return Finding{}, false
	case v.Minor() >= 7:
		return warn("containerd "+release+" has CDI off by default, and containers then start without their GPUs", enableCDI), true
	}
	return fail("containerd "+release+" has no CDI", "Upgrade to containerd 2."), true
}

func (e *exam) drivers(ctx context.Context) ([]Finding, error) {
	if err := errors.Join(e.gpuNodesErr, e.slicesErr); err != nil {
		return nil, err
	}
	var causes byCause
	providers, releases, cards := e.providers(ctx), sets.New[string](), sets.New[string]()
	for i := range e.gpuNodes {
		node := &e.gpuNodes[i]
		if driverupgrade.UnderWay(node) {
			causes.add(node.Name, warn("the GPU Operator is replacing the driver", "Wait: the GPUs come back with the new one."))
		} else if len(e.DRA.SlicesOn(node.Name)) == 0 && rivalOf(node, providers) == "" {
			causes.add(node.Name, fail(cmp.Or(e.reported(node.Name, "GPUDriverUnavailable", "AcceleratorLibraryUnavailable", "GPUUnusable", "GPUUnhealthy"), "no GPU is published"),
				"Install the driver, and see that nvidia-smi works on the node. If it is in an unusual place, add that to the chart's driver.roots."))
		}
		for device, card := range deviceclasses.ReadSlices(e.DRA.SlicesOn(node.Name)) {
			cards.Insert(node.Name + "/" + card.UUID)
			release := ptr.Deref(device.Attributes[api.AttributeDriverVersion].VersionValue, "")
			releases.Insert(card.Vendor + " " + release)
			if v, err := version.ParseGeneric(release); err == nil && card.Vendor == vendors.NVIDIA && v.Major() < oldestNVIDIADriver {
				causes.add(node.Name, fail("NVIDIA's driver "+release+" is too old", fmt.Sprintf("Upgrade it to release %d or later.", oldestNVIDIADriver)))
			}
			if card.Fault != "" {
				causes.add(node.Name, warn(fmt.Sprintf("GPU %d has the fault %s, and takes no new claims", card.Index, card.Fault),
					"See the node's events: kubectl describe node NODE. If the fault stays, drain the node and reset the GPU, or reboot."))
			}
		}
	}
	return orOK(causes.all(), "%s, with %s", text.Count(len(cards), "GPU"), text.Some(sets.List(releases))), nil
}

// providers name further resources of device plugins. The usual ones are known without them.
func (e *exam) providers(ctx context.Context) []tfv1.ProviderConfig {
	var list tfv1.ProviderConfigList
	_ = e.List(ctx, &list)
	return list.Items
}

func rivalOf(node *corev1.Node, providers vendors.Known) corev1.ResourceName {
	for _, vendor := range providers.Names() {
		if name, found := deviceclasses.RivalResourceOf(node, vendor, providers); found {
			return name
		}
	}
	return ""
}

func (e *exam) rivals(ctx context.Context) ([]Finding, error) {
	if e.gpuNodesErr != nil {
		return nil, e.gpuNodesErr
	}
	theirs, err := e.Slices(ctx, nvidiaDRADriver)
	twice := sets.New[string]()
	for _, slice := range theirs {
		twice.Insert(ptr.Deref(slice.Spec.NodeName, ""))
	}
	var causes byCause
	providers := e.providers(ctx)
	for i := range e.gpuNodes {
		node := &e.gpuNodes[i]
		if name := rivalOf(node, providers); name != "" {
			causes.add(node.Name, warn("a device plugin advertises "+string(name)+", so those GPUs are left to it",
				"To hand them over, drain the pods that use it and stop it on the node (with the GPU Operator: kubectl label node NODE --overwrite "+
					"nvidia.com/gpu.deploy.device-plugin=false). They are offered about six minutes later."))
		}
		if twice.Has(node.Name) {
			causes.add(node.Name, fail("NVIDIA's DRA driver publishes GPUs too, so one can be handed out twice", "Run only one of the two drivers on a node."))
		}
	}
	if err != nil {
		return causes.all(), err
	}
	return orOK(causes.all(), "No other plugin or DRA driver offers these GPUs"), nil
}
