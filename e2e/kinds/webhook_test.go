package kinds_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
)

const idle = "no effect in this release: "

var _ = Describe("The webhook", Ordered, ContinueOnFailure, func() {
	var person, operator *user

	BeforeAll(func(ctx SpecContext) {
		operated := startServer(ctx)
		DeferCleanup(must(operatorrig.Start(ctx, operated, GinkgoWriter)).Stop)
		person, operator = newUser(operated.Config), newUser(must(operated.Login(ctx, "tensor-fusion-operator", nil)))
		Eventually(func() ([]string, error) { return person.try(ctx, object("TensorFusionWorkload", "{isLocalGPU: true}")) }).ShouldNot(BeEmpty())
	})

	DescribeTable("warns", func(ctx SpecContext, kind, spec string, want ...string) {
		Expect(person.try(ctx, object(kind, spec))).To(HaveExactElements(want))
	},
		Entry("not of fields that are acted on", "WorkloadProfile",
			`{resources: {requests: {tflops: 1, vram: 1Gi}}, poolName: a, qos: low, isLocalGPU: true, isolation: shared, gpuCount: 2, gpuIndices: [0, 1]}`),
		Entry("not of defaults, filled in or spelt out", "GPUPool",
			`{capacityConfig: {slotsPerGPU: 16, oversubscription: {tflopsOversellRatio: 200, vramExpandToHostMem: 50}}, qosConfig: {defaultQoS: low},
			  componentConfig: {hypervisor: {enableVector: false, image: ""}}, nodeManagerConfig: {nodeCompaction: {period: 5m}}}`),
		Entry("of a schedule that never comes", "GPUPool", `{nodeManagerConfig: {nodeCompaction: {defrag: {timezone: UTC, schedule: "0 3 30 2 *"}}}}`,
			`spec.nodeManagerConfig.nodeCompaction.defrag.schedule: Invalid value: "0 3 30 2 *": there is no such date; defragmentation will not run`),
		Entry("not of VRAM expansion", "GPUPool", `{capacityConfig: {oversubscription: {vramExpandToHostMem: 10, vramExpandToHostDisk: 0}}}`),
		Entry("not of freezing", "SchedulingConfigTemplate", `{hypervisor: {autoFreezeAndResume: {autoFreeze: [{qos: low, enable: true, freezeToMemTTL: 1d}]}}}`),
		Entry("not of a quota's default amounts", "GPUResourceQuota", `{total: {}, single: {defaultRequests: {vram: 1Gi}}}`),
		Entry("not of an order", "GPUNodeClaim", `{pool: a, instanceType: a, tflopsOffered: 1, vramOffered: 1Gi, gpuDeviceOffered: 1}`),
		Entry("of a claim that is no order", "GPUNodeClaim", `{tflopsOffered: 1, vramOffered: 1Gi, gpuDeviceOffered: 1}`, "spec.pool is not set, so no machine is ordered"),
		Entry("not of a node's settings", "GPUNode", `{settings: {pool: a}}`),
		Entry("of the outermost idle fields, by parent", "GPUPool",
			`{schedulingConfigTemplate: a, componentConfig: {hypervisor: {image: a}}, capacityConfig: {warmResources: {vram: 1Gi, memory: 1Gi}}}`,
			idle+"spec.capacityConfig.warmResources.memory", idle+"spec.componentConfig.hypervisor"),
		Entry("not of a quota's caps", "GPUResourceQuota", `{total: {requests: {tflops: 0}}, single: {maxGPUCount: 2}}`),
		Entry("not of a cloud account", "TensorFusionCluster", `{computingVendor: {name: a, type: aws, enable: false, params: {defaultRegion: us-east-1, extraParams: {keyPairName: a}}}}`),
		Entry("of an account's mistakes", "TensorFusionCluster",
			`{computingVendor: {type: alibaba, params: {defaultRegion: Hangzhou, configFile: /a, extraParams: {endpoint: "http://ecs.example.com", keyPair: a}}}}`,
			`spec.computingVendor.params.extraParams[endpoint]: Invalid value: "http://ecs.example.com": must use https, unless it is a loopback address; no node can be bought with this`,
			`spec.computingVendor.params.defaultRegion: "Hangzhou" is no name of a region, such as us-east-1; no node can be bought with this`,
			idle+"spec.computingVendor.params.extraParams[keyPair]", idle+"spec.computingVendor.params.configFile"),
		Entry("of a cloud that cannot be bought from", "TensorFusionCluster",
			`{computingVendor: {type: gcp}, gpuPools: [{name: a, specTemplate: {nodeManagerConfig: {provisioningMode: Provisioned, nodeProvisioner: {nodeClass: a}}}}]}`,
			"spec.computingVendor.type: Required value: Provisioned mode works with aws and alibaba; no node can be bought with this"),
		Entry("of a node class's mistakes", "GPUNodeClass", `{userData: a, subnetSelectorTerms: [{}], blockDeviceMappings: [{ebs: {volumeSize: big}}]}`,
			"spec.subnetSelectorTerms[0]: Required value: an id, a name or tags; no node can be bought with this",
			`spec.blockDeviceMappings[0].ebs.volumeSize: Invalid value: "big": must be a size up to 64Ti, such as 200Gi; no node can be bought with this`),
		Entry("once for all items of a list", "ProviderConfig",
			`{vendor: V, hardwareMetadata: [{model: a, fullModelName: a, fp16TFlops: 1.5, costPerHour: "1"}, {model: b, fullModelName: b, fp16TFlops: 2, costPerHour: "2"}]}`,
			idle+"spec.hardwareMetadata[].costPerHour"),
		Entry("of a device plugin's name", "ProviderConfig", `{vendor: V, devicePluginDetection: {resourceNamePrefixes: [a.io/gpu], usedBySystemName: a}}`,
			idle+"spec.devicePluginDetection.usedBySystemName"),
		Entry("of a writable mount, and of templates that cannot be published", "ProviderConfig",
			`{vendor: V, hypervisor: {hostPathMounts: [{name: a, hostPath: /a, mountPath: /b}]}, hardwareMetadata: [{model: a, fullModelName: a, fp16TFlops: 1, partitionTemplateRefs: [x]}]}`,
			"spec.hypervisor.hostPathMounts[0] is not readOnly, so every container with one of these cards can write to the node's /a",
			`spec.hardwareMetadata[0]: a will offer no partitions: no entry of virtualizationTemplates has the id "x"`),
		Entry("not of a partition template", "WorkloadProfile", `{isolation: partitioned, partitionTemplateId: 1g.10gb}`),
		Entry("not of autoscaling", "WorkloadProfile",
			`{autoScalingConfig: {autoSetResources: {enable: true}, cronScalingRules: [{enable: true, start: "0 8 * * *", end: "0 18 * * *"}]}}`),
		Entry("of a scaler that cannot be called, and is not switched on", "WorkloadProfile", `{autoScalingConfig: {externalScaler: {enable: true, url: scaler}}}`,
			"spec.autoScalingConfig.externalScaler.url: Invalid value: must be an http or https URL with a host, and with no user or password; pods that follow this are not autoscaled",
			"spec.autoScalingConfig: cron rules and the external scaler need autoSetResources.enable, or the annotation autoscale on the pods"),
		Entry("of a cron rule that cannot be read", "SchedulingConfigTemplate",
			`{verticalScalingRules: [{autoScaling: {cronScalingRules: [{enable: true, start: "0 0 31 2 *", end: "0 18 * * *"}]}}]}`,
			`spec.verticalScalingRules[0].autoScaling.cronScalingRules[0].start: Invalid value: "0 0 31 2 *": there is no such date; pods that follow this are not autoscaled`),
		Entry("not of a placement mode", "SchedulingConfigTemplate", `{placement: {mode: CompactFirst}}`),
		Entry("of a workload written by hand", "TensorFusionWorkload", `{isLocalGPU: true}`, idle+"the whole spec of a TensorFusionWorkload"),
		Entry("of a cluster's pools", "TensorFusionCluster",
			`{gpuPools: [{name: a, isDefault: true}, {name: b, specTemplate: {defaultUsingLocalGPU: false, componentConfig: {worker: {image: a}, nodeDiscovery: {image: a}}}}]}`,
			idle+"spec.gpuPools[].specTemplate.componentConfig.nodeDiscovery"),
		Entry("not of a pool's modes", "GPUPool",
			`{nodeManagerConfig: {defaultIsolationMode: hard, isolationModeRules: [{mode: shared}, {mode: partitioned}]}}`),
		Entry("not of a profile's workers", "WorkloadProfile", `{isLocalGPU: false, sidecarWorker: true, workerPodTemplate: {spec: {nodeSelector: {a: b}}}}`),
		Entry("not of a fixed group", "TensorFusionWorkload", `{replicas: 2, isolation: shared}`),
		Entry("of a remote workload without replicas", "TensorFusionWorkload", `{isLocalGPU: false}`,
			idle+"the whole spec of a TensorFusionWorkload", "spec.replicas is not set, so each client gets a worker as its own annotations ask"),
		Entry("of a minimum, which a maximum of zero does not bound", "GPUPool", `{capacityConfig: {minResources: {vram: 2Gi, cpu: 4}, maxResources: {vram: 0}}}`,
			idle+"spec.capacityConfig.minResources.cpu"),
	)

	DescribeTable("refuses", func(ctx SpecContext, kind, spec, message string) {
		Expect(person.try(ctx, object(kind, spec))).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("a mount rule that cannot run", "ProviderConfig",
			`{vendor: PPU, hardwareMetadata: [{model: a, fullModelName: a, fp16TFlops: 1, deviceMount: {partitionedDeviceMountRule: device.path == model}}]}`,
			`spec.hardwareMetadata[0].deviceMount.partitionedDeviceMountRule: Invalid value: "device.path == model": no such key: path`),
		Entry("a glob that is none", "ProviderConfig", `{vendor: PPU, hypervisor: {deviceMount: {sharedDevices: [/dev/a, "/dev/[a"]}}}`,
			`spec.hypervisor.deviceMount.sharedDevices[1]: Invalid value: "/dev/[a"`),
		Entry("a mount over containers' root", "ProviderConfig", `{vendor: PPU, hypervisor: {hostPathMounts: [{name: a, hostPath: /a, mountPath: /b/..}]}}`,
			"spec.hypervisor.hostPathMounts[0].mountPath"),
		Entry("remote partitions", "TensorFusionWorkload", `{replicas: 2, isolation: partitioned}`, "a partition cannot be used remotely"),
		Entry("workers with a tenant's account", "TensorFusionWorkload", `{replicas: 2, workerPodTemplate: {spec: {serviceAccountName: a}}}`,
			`spec.workerPodTemplate: Invalid value: it has the field "spec.serviceAccountName"`),
		Entry("a pool's worker template that is none", "GPUPool", `{componentConfig: {worker: {podTemplate: {template: {spec: {containers: a}}}}}}`,
			"spec.componentConfig.worker.podTemplate: Invalid value: it is not a PodTemplate"),
		Entry("a selector that cannot match", "GPUPool", `{nodeManagerConfig: {nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Equals}]}]}}}`,
			`spec.nodeManagerConfig.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].operator: Unsupported value: "Equals"`),
		Entry("a rule that cannot match", "TensorFusionCluster",
			`{gpuPools: [{name: a, specTemplate: {nodeManagerConfig: {isolationModeRules: [{mode: soft, selector: {matchExpressions: [{key: a, operator: In}]}}]}}}]}`,
			"spec.gpuPools[0].specTemplate.nodeManagerConfig.isolationModeRules[0].selector: "),
		Entry("an instance type's memory without a unit", "GPUPool", `{nodeManagerConfig: {nodeProvisioner: {instanceTypes: [{name: a, gpuMemory: 24}]}}}`,
			`spec.nodeManagerConfig.nodeProvisioner.instanceTypes[0].gpuMemory: Invalid value: "24"`),
		Entry("a minimum above the maximum", "GPUPool", `{capacityConfig: {minResources: {tflops: 1k}, maxResources: {tflops: 999.5}}}`,
			`spec.capacityConfig.minResources.tflops: Invalid value: "1k": must not be above the 999500m of maxResources`),
	)

	It("admits an object of each kind with every field", func(ctx SpecContext) {
		for kind := range namespaced {
			Expect(person.try(ctx, parse(string(must(os.ReadFile("testdata/"+kind+".yaml")))))).Error().NotTo(HaveOccurred(), kind)
		}
	})

	It("leaves the operator's writes alone, and judges others only when they change a spec", func(ctx SpecContext) {
		workload := object("TensorFusionWorkload", `{replicas: 1, isolation: partitioned}`)
		Expect(operator.Create(ctx, workload)).To(Succeed())
		Expect(operator.warnings).To(BeEmpty())

		person.warnings = nil
		Expect(person.Patch(ctx, workload, mergePatch(`{metadata: {labels: {team: vision}}}`))).To(Succeed())
		Expect(person.warnings).To(BeEmpty())
		Expect(person.Patch(ctx, workload, mergePatch(`{spec: {replicas: 2}}`))).To(MatchError(ContainSubstring("cannot be used remotely")))
	})
})

func mergePatch(text string) client.Patch {
	return client.RawPatch(types.MergePatchType, must(yaml.YAMLToJSON([]byte(text))))
}
