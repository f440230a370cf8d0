package upgradedrain

import (
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/internal/driverupgrade"
)

// managerContainer is the init container of the GPU Operator's driver pods.
const managerContainer = "k8s-driver-manager"

// due reports whether a node is to be clear of our pods. begun says that the GPU
// Operator has been at its step of evicting, and pods are all of the node's.
func due(node *corev1.Node, begun bool, pods []corev1.Pod) bool {
	pending, failed := managerState(pods)
	if begun {
		// A driver manager that cannot unload the driver takes back its pause and its
		// cordon until it is run again. Evicted pods would return in between, for ever.
		return driverupgrade.UnderWay(node) || pending
	}
	// No operator may have been running at that step, or an earlier cordon may have hidden it.
	return driverupgrade.Restarted(node) && failed
}

// managerState reports whether a driver manager has yet to succeed, and whether it has failed meanwhile.
func managerState(pods []corev1.Pod) (pending, failed bool) {
	for i := range pods {
		pod := &pods[i]
		if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || owner.Kind != "DaemonSet" || !podcache.Live(pod) {
			continue
		}
		for _, status := range pod.Status.InitContainerStatuses {
			ended := status.State.Terminated
			if status.Name == managerContainer && (ended == nil || ended.ExitCode != 0) {
				pending, failed = true, failed || ended != nil || status.LastTerminationState.Terminated != nil
			}
		}
	}
	return pending, failed
}

var nvidiaDevice = regexp.MustCompile(`^gpu-[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-`)

// holders returns the pods that the claims on a node's NVIDIA cards are reserved
// for. A device that is no longer published goes by the UUID in its name.
func holders(claims []*resourceapi.ResourceClaim, published []resourceapi.Device) sets.Set[types.UID] {
	vendors := map[string]string{}
	for _, device := range published {
		vendors[device.Name] = deviceclasses.ReadDevice(device).Vendor
	}
	ofNVIDIA := func(result resourceapi.DeviceRequestAllocationResult) bool {
		vendor, listed := vendors[result.Device]
		return result.Driver == api.DriverName && (vendor == driver.NVIDIA || !listed && nvidiaDevice.MatchString(result.Device))
	}
	pods := sets.New[types.UID]()
	for _, claim := range claims {
		if slices.ContainsFunc(claim.Status.Allocation.Devices.Results, ofNVIDIA) {
			for _, consumer := range claim.Status.ReservedFor {
				pods.Insert(consumer.UID)
			}
		}
	}
	return pods
}

// inTheWay returns the holders that have to be told to go, from a node whose clearing began at a time.
func inTheWay(pods []corev1.Pod, holding sets.Set[types.UID], began time.Time) []*corev1.Pod {
	var found []*corev1.Pod
	for i := range pods {
		pod := &pods[i]
		// The plugin keeps a latecomer from starting, and its replacement would come here too.
		waits := !pod.CreationTimestamp.Time.Before(began) && !started(pod)
		if holding.Has(pod.UID) && podcache.Live(pod) && !waits {
			found = append(found, pod)
		}
	}
	return found
}

// started reports whether the kubelet is past preparing a pod's claims.
func started(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodPending || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	})
}
