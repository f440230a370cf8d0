package api

// Resources with which a container asks for a fraction of each of its GPUs.
// docs/resources.md describes them. No name contains "gpu": Kubeflow Trainer
// takes any that does for the number of GPUs.
const (
	ResourceTFLOPS         = Domain + "/tflops"
	ResourceComputePercent = Domain + "/compute-percent"
	ResourceVRAM           = Domain + "/vram"
	ResourceVRAMPercent    = Domain + "/vram-percent"
)

// Resources that the operator states in the overhead of a Kueue Workload's pods.
// Each is for all of one pod's GPUs. docs/kueue.md describes them.
const (
	// ResourceClaimedGPUs counts whole cards.
	ResourceClaimedGPUs = Domain + "/claimed-gpus"
	// ResourceClaimedVRAM and ResourceClaimedTFLOPS are what fractions and partitions reserve.
	ResourceClaimedVRAM   = Domain + "/claimed-vram"
	ResourceClaimedTFLOPS = Domain + "/claimed-tflops"
	// ResourceReplacedGPUs is how much nvidia.com/gpu the pod gives up for its claim.
	ResourceReplacedGPUs = Domain + "/replaced-gpus"
)
