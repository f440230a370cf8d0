package inventory

import (
	"context"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	draclient "k8s.io/dynamic-resource-allocation/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

// probeCluster finds out what the control plane can do. Discovery does not show
// feature gates, but a server drops the fields of a disabled one from a dry run.
func probeCluster(ctx context.Context, client kubernetes.Interface, node string) (deviceclasses.Cluster, error) {
	version, err := client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return deviceclasses.Cluster{}, fmt.Errorf("get the API server's version: %w", err)
	}
	cluster, err := deviceclasses.ClusterAt(version.GitVersion)
	if err != nil || cluster.WholeGPUsOnly != "" {
		return cluster, err
	}

	sample := deviceclasses.Offer{Cards: []deviceclasses.Card{{}}, Modes: []api.Isolation{api.IsolationShared}}.Slices()
	device := sample[len(sample)-1].Devices[0]
	device.AllowMultipleAllocations = new(true)
	device.Taints = []resourceapi.DeviceTaint{{Key: api.DriverName + "/probe", Effect: resourceapi.DeviceTaintEffectNoSchedule}}
	stored, err := draclient.New(client).ResourceSlices().Create(ctx, &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   api.DriverName,
			NodeName: &node,
			Pool:     resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1},
			Devices:  []resourceapi.Device{device},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return deviceclasses.Cluster{}, fmt.Errorf("try out a ResourceSlice: %w", err)
	}
	// Without taints, a device could not be retired from under its counters.
	if kept := stored.Spec.Devices[0]; kept.AllowMultipleAllocations == nil || len(kept.ConsumesCounters) == 0 || len(kept.Taints) == 0 {
		cluster.WholeGPUsOnly = "partitions and overselling need the feature gates DRAConsumableCapacity, DRAPartitionableDevices and DRADeviceTaints, and one is off"
	}
	return cluster, nil
}
