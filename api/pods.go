package api

// Domain prefixes every label, annotation and gate of the product.
const Domain = "tensor-fusion.ai"

// Labels that users put on a pod.
const (
	// LabelEnabled opts a pod in with "true", and out of auto-migration with "false".
	LabelEnabled = Domain + "/enabled"
	// LabelHostPort set to "auto" gives the port that LabelPortName names a host
	// port that is unique in the cluster.
	LabelHostPort = Domain + "/host-port"
	LabelPortName = Domain + "/port-name"
)

// Annotations that users put on a pod. docs/annotations.md describes each.
const (
	AnnotationTFLOPSRequest         = Domain + "/tflops-request"
	AnnotationTFLOPSLimit           = Domain + "/tflops-limit"
	AnnotationVRAMRequest           = Domain + "/vram-request"
	AnnotationVRAMLimit             = Domain + "/vram-limit"
	AnnotationVRAMPercent           = Domain + "/vram-percent"
	AnnotationComputePercentRequest = Domain + "/compute-percent-request"
	AnnotationComputePercentLimit   = Domain + "/compute-percent-limit"
	AnnotationGPUCount              = Domain + "/gpu-count"
	AnnotationGPUIndices            = Domain + "/gpu-indices"
	AnnotationContainerGPUCount     = Domain + "/container-gpu-count"
	AnnotationInjectContainer       = Domain + "/inject-container"
	AnnotationGPUPool               = Domain + "/gpupool"
	AnnotationWorkloadProfile       = Domain + "/workload-profile"
	AnnotationGPUModel              = Domain + "/gpu-model"
	AnnotationVendor                = Domain + "/vendor"
	AnnotationDedicatedGPU          = Domain + "/dedicated-gpu"
	AnnotationIsolation             = Domain + "/isolation"
	AnnotationPartitionID           = Domain + "/partition-id"
	AnnotationIsLocalGPU            = Domain + "/is-local-gpu"
	AnnotationSidecarWorker         = Domain + "/sidecar-worker"
	AnnotationWorkerPodTemplate     = Domain + "/worker-pod-template"
	AnnotationQoS                   = Domain + "/qos"
	AnnotationEvictionProtection    = Domain + "/eviction-protection"
	AnnotationEnabledReplicas       = Domain + "/enabled-replicas"
	AnnotationGangEnabled           = Domain + "/gang-enabled"
	AnnotationGangMinMembers        = Domain + "/gang-min-members"
	AnnotationGangTimeout           = Domain + "/gang-timeout"
	AnnotationGangSharedClaim       = Domain + "/gang-shared-claim"
	AnnotationAutoscale             = Domain + "/autoscale"
	AnnotationAutoscaleTarget       = Domain + "/autoscale-target"
	AnnotationRequireGPUTopology    = Domain + "/require-gpu-topology"
	AnnotationGPUTopologyMaxTier    = Domain + "/gpu-topology-max-tier"
	AnnotationGPUTopologySource     = Domain + "/gpu-topology-source"
	AnnotationDisableFeatures       = Domain + "/disable-features"
)

// What the operator writes on a translated pod, for users to read.
const (
	// LabelComponent is "worker", or "client" on a pod whose GPU is remote.
	LabelComponent = Domain + "/component"
	// LabelWorkload names the pod's TensorFusionWorkload.
	LabelWorkload = Domain + "/workload"
	// LabelGPUPool names the pod's GPUPool.
	LabelGPUPool = Domain + "/gpupool"
	// AnnotationGPUIDs lists the pod's GPU objects, separated by commas.
	AnnotationGPUIDs = Domain + "/gpu-ids"
	// AnnotationContainerGPUs maps each container to its GPU objects, as JSON.
	AnnotationContainerGPUs = Domain + "/container-gpus"
	// AnnotationEffectiveHardSMPercent is the share of its GPU's SMs that a hard pod has.
	AnnotationEffectiveHardSMPercent = Domain + "/effective-hard-sm-percent"
	// AnnotationPortNumber is the host port that LabelHostPort gave.
	AnnotationPortNumber = Domain + "/port-number"
	// AnnotationComputeSource says that the pod's percentages of compute were its containers' resources.
	AnnotationComputeSource = Domain + "/compute-source"
	// AnnotationWarnings holds the warnings of admission, a line each.
	AnnotationWarnings = Domain + "/warnings"
	// AnnotationGangGroupKey names the pod's gang as namespace/workload.
	AnnotationGangGroupKey = Domain + "/gang-group-key"
	// AnnotationGangDesiredMembers is the gang's size.
	AnnotationGangDesiredMembers = Domain + "/gang-desired-members"
	// AnnotationGangRequiredMembers is how many of them must start together.
	AnnotationGangRequiredMembers = Domain + "/gang-required-members"
	// AnnotationGangDeadline is on a released member until the gang's quorum has
	// nodes. It is the time, in RFC 3339, after which the gang is rolled back.
	AnnotationGangDeadline = Domain + "/gang-deadline"
)

// What the webhook adds to a pod. Only the operator may change them afterwards.
const (
	// AnnotationDemand records what the pod's annotations resolved to, as versioned JSON.
	AnnotationDemand = Domain + "/demand"
	// SchedulingGate holds a pod until the queue releases it.
	SchedulingGate = Domain + "/queue"
	// PodClaimName names the generated claim in spec.resourceClaims.
	PodClaimName = "tensor-fusion-gpu"
)

// AnnotationDefaultPool is "true" on the GPUPool of pods that name none.
const AnnotationDefaultPool = Domain + "/is-default-pool"

// What the operator writes to enforce a GPUResourceQuota. Nobody else may.
const (
	// LabelHasQuota is "true" on a namespace that has one.
	LabelHasQuota = Domain + "/has-quota"
	// AnnotationAdmitted is on each ResourceClaim that the queue has counted. In
	// a namespace with a quota, no other claim can be allocated a GPU. Its value
	// is "percent" if the claim was made for a percent request, or else "true".
	// The queue empties it on a claim that has no allocation and that no pod awaits.
	AnnotationAdmitted = Domain + "/admitted"
	// AnnotationChangedLimits is on a ResourceClaim whose limits were changed after
	// its allocation. It records those that the queue has counted, as versioned JSON.
	AnnotationChangedLimits = Domain + "/changed-limits"
)
