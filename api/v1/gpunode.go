package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
)

// GPUNode shows a node's GPUs and carries its pool's settings to it. The operator makes one
// for each node of a pool, named as the node.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=tensor-fusion
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.settings.pool`
// +kubebuilder:printcolumn:name="GPUs",type=integer,JSONPath=`.status.totalGPUs`
// +kubebuilder:printcolumn:name="TFLOPS",type=string,JSONPath=`.status.totalTFlops`
// +kubebuilder:printcolumn:name="VRAM",type=string,JSONPath=`.status.totalVRAM`
// +kubebuilder:printcolumn:name="Free TFLOPS",type=string,JSONPath=`.status.availableTFlops`
// +kubebuilder:printcolumn:name="Free VRAM",type=string,JSONPath=`.status.availableVRAM`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.totalGPUPods`
// +kubebuilder:printcolumn:name="Virtual TFLOPS",type=string,JSONPath=`.status.virtualTFlops`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GPUNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GPUNodeSpec   `json:"spec,omitzero"`
	Status GPUNodeStatus `json:"status,omitzero"`
}

// GPUNodeList is a list of GPUNode objects.
//
// +kubebuilder:object:root=true
type GPUNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []GPUNode `json:"items"`
}

// GPUNodeSpec says how a node's GPUs are offered.
type GPUNodeSpec struct {
	// Settings are written by the operator and read by the node's plugin. Without them the node
	// has no pool, oversells nothing and has the Dynamic policy.
	Settings *NodeSettings `json:"settings,omitempty"`
	// ClaimLimits are the limits of soft claims that were changed after allocation. The operator
	// writes them and the node's plugin enforces them.
	// +listType=map
	// +listMapKey=uid
	ClaimLimits []ClaimLimits `json:"claimLimits,omitempty"`
	// Forms say whether each GPU is offered whole or as slots, on a cluster that cannot share a
	// device. The queue writes them, and a GPU follows once it is empty. One without an entry is whole.
	Forms GPUForms `json:"forms,omitempty"`
	// ManageMode is how the node joined its pool.
	// +kubebuilder:default=AutoSelect
	// +kubebuilder:validation:Enum=Manual;AutoSelect;Provisioned
	ManageMode string `json:"manageMode,omitempty"`
	// CostPerHour is the node's price.
	CostPerHour string `json:"costPerHour,omitempty"`
	// GPUCardIndices picks the cards to offer. Empty means all.
	// +kubebuilder:validation:items:Minimum=0
	GPUCardIndices []int32 `json:"gpuCardIndices,omitempty"`
	// CloudVendorParam records how the node was ordered.
	CloudVendorParam string `json:"cloudVendorParam,omitempty"`
}

// GPUForms has at most one entry for each GPU.
// +listType=map
// +listMapKey=uuid
type GPUForms []GPUForm

// Of returns the mode that is asked of a GPU, and whether it has an entry.
func (f GPUForms) Of(uuid string) (mode api.Isolation, listed bool) {
	for _, form := range f {
		if form.UUID == uuid {
			return form.Isolation, true
		}
	}
	return api.IsolationShared, false
}

// GPUForm is how one GPU is to be offered.
type GPUForm struct {
	// UUID is the GPU's.
	// +required
	UUID string `json:"uuid"`
	// Isolation is shared for the whole card, or else the mode of its slots.
	// +required
	// +kubebuilder:validation:Enum=shared;soft;hard
	Isolation api.Isolation `json:"isolation"`
}

// NodeSettings are what a pool asks of one node.
type NodeSettings struct {
	// Pool is the devices' pool attribute.
	// +kubebuilder:validation:MaxLength=253
	Pool string `json:"pool,omitempty"`
	// TFLOPSOversellRatio is the compute offered on soft devices, in percent of the card's. Unset
	// means 100.
	// +kubebuilder:validation:XValidation:rule="self >= 100 && self <= 100000",message="must be a percentage from 100 to 100000"
	TFLOPSOversellRatio int32 `json:"tflopsOversellRatio,omitempty"`
	// SlotsPerGPU is into how many equal slots a GPU is cut for fractions, on a cluster that cannot
	// share a device. Unset means 8.
	// +kubebuilder:validation:XValidation:rule="self >= 2 && self <= 32",message="must be from 2 to 32"
	SlotsPerGPU int32 `json:"slotsPerGPU,omitempty"`
	// IsolationPolicy is how the GPUs get their isolation mode. Unset means Dynamic.
	IsolationPolicy IsolationPolicy `json:"isolationPolicy,omitempty"`
	// IsolationMode is the node's one mode beside shared, under the Static policy.
	// +kubebuilder:validation:Enum=shared;soft;hard;partitioned
	IsolationMode api.Isolation `json:"isolationMode,omitempty"`
	// VRAMExpandToHostMem is the percentage of the node's memory that may back VRAM.
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="must be a percentage from 0 to 100"
	VRAMExpandToHostMem int32 `json:"vramExpandToHostMem,omitempty"`
	// VRAMExpandToHostDisk is the percentage of the node's disk that may back VRAM.
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="must be a percentage from 0 to 100"
	VRAMExpandToHostDisk int32 `json:"vramExpandToHostDisk,omitempty"`
	// AutoFreeze lists the QoS levels whose idle claims are frozen.
	AutoFreeze *FreezeRules `json:"autoFreeze,omitempty"`
}

// FreezeRules has at most one rule for each QoS level. NodeSettings holds it by pointer to stay
// comparable, so == tells apart equal rules in different lists.
// +listType=map
// +listMapKey=qos
// +kubebuilder:validation:MaxItems=4
type FreezeRules []FreezeRule

// All returns the rules, of which a nil pointer has none.
func (r *FreezeRules) All() []FreezeRule {
	if r == nil {
		return nil
	}
	return *r
}

// FreezeRule says when the idle claims of a QoS level leave the GPU.
type FreezeRule struct {
	// QoS is the level.
	// +required
	// +kubebuilder:validation:Enum=low;medium;high;critical
	QoS api.QoS `json:"qos"`
	// FreezeToMemTTL is the idle time before VRAM moves to the node's memory. Unset means never.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smh]))+)$') && duration(self) >= duration('0s')",message="must be a duration in h, m or s, such as 30s, 5m or 1h30m"
	FreezeToMemTTL metav1.Duration `json:"freezeToMemTTL,omitzero"`
	// FreezeToDiskTTL is the idle time before it moves to disk. Unset means never.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smh]))+)$') && duration(self) >= duration('0s')",message="must be a duration in h, m or s, such as 30s, 5m or 1h30m"
	FreezeToDiskTTL metav1.Duration `json:"freezeToDiskTTL,omitzero"`
}

// ClaimLimits replace a claim's own limits on each of its soft GPUs. An absent one keeps the
// claim's own.
type ClaimLimits struct {
	// UID identifies the ResourceClaim.
	// +required
	UID types.UID `json:"uid"`
	// Claim is its namespace/name.
	Claim string `json:"claim,omitempty"`
	// TFLOPS caps compute.
	TFLOPS *resource.Quantity `json:"tflops,omitempty"`
	// ComputePercent caps compute as a share of the card, unless TFLOPS is set.
	ComputePercent *resource.Quantity `json:"computePercent,omitempty"`
	// VRAM caps device memory.
	VRAM *resource.Quantity `json:"vram,omitempty"`
}

// IsolationPolicy is how a GPU gets its isolation mode.
//
// +kubebuilder:validation:Enum=Static;Dynamic
type IsolationPolicy string

// The isolation policies: the mode is fixed for the node, or set by a GPU's first claim until
// the GPU is idle again.
const (
	IsolationPolicyStatic  IsolationPolicy = "Static"
	IsolationPolicyDynamic IsolationPolicy = "Dynamic"
)

// GPUNodeStatus sums up a node's GPUs.
type GPUNodeStatus struct {
	// Phase sums up the state.
	// +kubebuilder:default=Pending
	// +kubebuilder:validation:Enum=Pending;Provisioning;Migrating;Running;Succeeded;Failed;Unknown;Destroying
	Phase Phase `json:"phase,omitempty"`
	// Conditions explain the state.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	Totals `json:",inline"`

	// TotalGPUs counts the node's GPUs.
	TotalGPUs int32 `json:"totalGPUs"`
	// ManagedGPUs counts the GPUs on offer.
	ManagedGPUs int32 `json:"managedGPUs"`
	// ManagedGPUDeviceIDs identifies the GPUs on offer.
	ManagedGPUDeviceIDs []string `json:"managedGPUDeviceIDs,omitempty"`
	// TotalGPUPods counts the pods that hold GPUs.
	TotalGPUPods int32 `json:"totalGPUPods"`
	// AllocatedPods lists those pods by the name of the GPU.
	AllocatedPods map[string][]GPUPod `json:"allocatedPods,omitempty"`
	// NodeInfo describes the machine.
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
	// HypervisorStatus describes TensorFusion's node agent.
	HypervisorStatus HypervisorStatus `json:"hypervisorStatus,omitzero"`
	// LoadedModels names the models that the node has loaded.
	LoadedModels []string `json:"loadedModels,omitempty"`
}

// NodeInfo describes a machine.
type NodeInfo struct {
	// RAMSize is its memory.
	RAMSize *resource.Quantity `json:"ramSize,omitempty"`
	// DataDiskSize is its disk.
	DataDiskSize *resource.Quantity `json:"dataDiskSize,omitempty"`
}

// HypervisorStatus describes TensorFusion's node agent.
type HypervisorStatus struct {
	// HypervisorState is the agent's state.
	HypervisorState string `json:"hypervisorState,omitempty"`
	// HypervisorVersion is the agent's version.
	HypervisorVersion string `json:"hypervisorVersion,omitempty"`
	// LastHeartbeatTime is when the agent last reported.
	LastHeartbeatTime *metav1.Time `json:"lastHeartbeatTime,omitempty"`
}
