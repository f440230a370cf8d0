// Package fields says which fields of the custom resources this release acts
// on. The webhook's warnings and docs/kinds.md both come from it.
//
// A path joins field names with dots, and "[]" steps into a list's items.
package fields

import (
	"slices"
	"strings"
)

var pool = []string{
	"defaultUsingLocalGPU",
	"schedulingConfigTemplate",
	"capacityConfig.oversubscription", "capacityConfig.slotsPerGPU",
	"capacityConfig.minResources.tflops", "capacityConfig.minResources.vram",
	"capacityConfig.warmResources.tflops", "capacityConfig.warmResources.vram",
	"capacityConfig.maxResources.tflops", "capacityConfig.maxResources.vram",
	"nodeManagerConfig.provisioningMode",
	"nodeManagerConfig.nodeGroups",
	"nodeManagerConfig.nodeProvisioner.nodeClass",
	"nodeManagerConfig.nodeProvisioner.karpenterNodeClassRef",
	"nodeManagerConfig.nodeProvisioner.gpuRequirements",
	"nodeManagerConfig.nodeProvisioner.instanceTypes",
	"nodeManagerConfig.nodeProvisioner.gpuTaints",
	"nodeManagerConfig.nodeProvisioner.gpuNodeLabels",
	"nodeManagerConfig.nodeProvisioner.gpuNodeAnnotations",
	"nodeManagerConfig.nodeCompaction",
	"nodeManagerConfig.nodeSelector",
	"nodeManagerConfig.multiVendorNodeSelector",
	"nodeManagerConfig.defaultVendor",
	"nodeManagerConfig.defaultIsolationMode",
	"nodeManagerConfig.isolationModeRules",
	"qosConfig.defaultQoS",
	"qosConfig.pricing",
	"qosConfig.evictionProtectionPriceRatio",
	"componentConfig.worker",
	"componentConfig.client.image", "componentConfig.client.operatorEndpoint",
	"componentConfig.client.patchToPod", "componentConfig.client.patchToContainer",
}

var profile = []string{
	"resources", "poolName", "qos", "isLocalGPU", "sidecarWorker", "isolation", "partitionTemplateId",
	"gpuModel", "gpuCount", "gpuIndices", "vendor", "gangScheduling", "replicas", "workerPodTemplate",
}

// actedOn lists, by kind, the fields that have an effect, with all that they
// hold. Every other field of a spec is idle.
var actedOn = map[string][]string{
	"TensorFusionCluster": slices.Concat(under("spec.gpuPools[]", "name", "isDefault"), under("spec.gpuPools[].specTemplate", pool...),
		under("spec.computingVendor", "name", "type", "authType", "enable"),
		under("spec.computingVendor.params", "defaultRegion", "accessKeyPath", "secretKeyPath", "iamRole", "extraParams")),
	"GPUNodeClass": under("spec", "launchTemplate", "osImageType", "osImageSelectorTerms", "securityGroupSelectorTerms", "subnetSelectorTerms",
		"blockDeviceMappings", "instanceProfile", "metadataOptions", "tags", "userData"),
	"GPUPool": under("spec", pool...),
	"GPUNode": under("spec", "settings", "claimLimits", "forms"),
	"GPUNodeClaim": under("spec", "pool", "nodeName", "region", "zone", "instanceType", "capacityType", "nodeClassRef", "tflopsOffered", "vramOffered",
		"gpuDeviceOffered", "gpuModel", "cpuOffered", "memoryOffered", "costPerHour", "nodeLabels", "nodeAnnotations", "nodeTaints", "extraParams"),
	"GPUResourceQuota": slices.Concat(amounts("spec.total", "requests", "limits"), amounts("spec.single", "maxRequests", "maxLimits"),
		under("spec.total", "maxWorkers", "alertThresholdPercent"), under("spec.single", "defaultRequests", "defaultLimits", "maxGPUCount")),
	"SchedulingConfigTemplate": under("spec", "placement.mode", "verticalScalingRules", "hypervisor.autoFreezeAndResume.autoFreeze"),
	"ProviderConfig": slices.Concat(
		under("spec", "vendor", "images.remoteClient", "images.remoteWorker", "inUseResourceNames", "devicePluginDetection.resourceNamePrefixes"),
		under("spec.hypervisor", "ldLibraryPath", "extraEnv", "hostPathMounts", "deviceMount"),
		under("spec.hardwareMetadata[]", "model", "fullModelName", "fp16TFlops", "partitionTemplateRefs",
			"maxPartitions", "maxPlacementSlots", "maxIsolationGroups", "totalExtendedResources", "deviceMount"),
		under("spec.virtualizationTemplates[]", "id", "name", "nvmlProfileId", "memoryGigabytes", "computePercent", "maxInstances",
			"placementLimit", "placementOffset", "extendedResources", "isolationGroupSharing", "maxPartitionsPerIsolationGroup")),
	"WorkloadProfile":      append(under("spec", profile...), "spec.autoScalingConfig"),
	"TensorFusionWorkload": append(under("spec", profile...), under("spec.autoScalingConfig.autoSetResources", "enable", "targetResource")...),
}

// unreported lists, by kind, the fields of the status that the operator leaves alone.
var unreported = map[string][]string{
	"TensorFusionCluster": {
		"allocatedTFlopsPercent", "allocatedVRAMPercent", "utilizedTFlopsPercent", "utilizedVRAMPercent",
		"savedCostsPerMonth", "potentialSavingsPerMonth", "cloudVendorConfigHash", "retryCount",
	},
	"GPUPool": {
		"componentStatus", "budgetExceeded", "savedCostsPerMonth", "potentialSavingsPerMonth",
	},
	"GPUNode": {"hypervisorStatus", "loadedModels"},
	"GPU":     {"nvLink"},
}

func under(parent string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = parent + "." + name
	}
	return paths
}

// amounts leaves out the percentage of each Resource.
func amounts(parent string, names ...string) (paths []string) {
	for _, resource := range under(parent, names...) {
		paths = append(paths, under(resource, "tflops", "vram")...)
	}
	return paths
}

// ActedOn lists the outermost fields of a kind that are acted on in full.
func ActedOn(kind string) []string {
	return slices.Clone(actedOn[kind])
}

// Idle reports whether neither the field nor anything in it has an effect.
func Idle(kind, path string) bool {
	return !slices.ContainsFunc(actedOn[kind], func(acted string) bool { return holds(acted, path) || holds(path, acted) })
}

// Reported says whether the operator fills in the named field of a kind's status.
func Reported(kind, name string) bool {
	return !slices.Contains(unreported[kind], name)
}

func holds(outer, inner string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
