package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
)

// GPUPool is a set of GPU nodes with common settings. A node belongs to one pool.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=tensor-fusion
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Default",type=string,JSONPath=`.metadata.annotations.tensor-fusion\.ai/is-default-pool`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.totalNodes`
// +kubebuilder:printcolumn:name="GPUs",type=integer,JSONPath=`.status.totalGPUs`
// +kubebuilder:printcolumn:name="TFLOPS",type=string,JSONPath=`.status.totalTFlops`
// +kubebuilder:printcolumn:name="VRAM",type=string,JSONPath=`.status.totalVRAM`
// +kubebuilder:printcolumn:name="Free TFLOPS",type=string,JSONPath=`.status.availableTFlops`
// +kubebuilder:printcolumn:name="Free VRAM",type=string,JSONPath=`.status.availableVRAM`
// +kubebuilder:printcolumn:name="Virtual TFLOPS",type=string,JSONPath=`.status.virtualTFlops`,priority=1
// +kubebuilder:printcolumn:name="Workloads",type=integer,JSONPath=`.status.runningAppsCnt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GPUPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GPUPoolSpec   `json:"spec,omitzero"`
	Status GPUPoolStatus `json:"status,omitzero"`
}

// GPUPoolList is a list of GPUPool objects.
//
// +kubebuilder:object:root=true
type GPUPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []GPUPool `json:"items"`
}

// GPUPoolSpec says which nodes a pool has and how their GPUs are offered.
type GPUPoolSpec struct {
	// DefaultUsingLocalGPU is whether pods that do not say run on their GPU's node. Unset means
	// true.
	DefaultUsingLocalGPU *bool `json:"defaultUsingLocalGPU,omitempty"`
	// CapacityConfig bounds the pool's size and sets its oversubscription.
	CapacityConfig *CapacityConfig `json:"capacityConfig,omitempty"`
	// NodeManagerConfig chooses and maintains the pool's nodes.
	NodeManagerConfig *NodeManagerConfig `json:"nodeManagerConfig,omitempty"`
	// QoSConfig sets the default QoS level and the levels' prices.
	QoSConfig *QoSConfig `json:"qosConfig,omitempty"`
	// ComponentConfig customizes TensorFusion's own pods.
	ComponentConfig *ComponentConfig `json:"componentConfig,omitempty"`
	// SchedulingConfigTemplate names the pool's SchedulingConfigTemplate.
	SchedulingConfigTemplate string `json:"schedulingConfigTemplate,omitempty"`
}

// CapacityConfig bounds a pool's size and sets its oversubscription.
type CapacityConfig struct {
	// MinResources is the least capacity to keep.
	MinResources *PoolResources `json:"minResources,omitempty"`
	// MaxResources is the capacity at which provisioning stops. Zero sets no bound.
	MaxResources *PoolResources `json:"maxResources,omitempty"`
	// WarmResources is the capacity to keep free.
	WarmResources *PoolResources `json:"warmResources,omitempty"`
	// Oversubscription offers more than the cards have. Without it, nothing is oversold.
	Oversubscription *Oversubscription `json:"oversubscription,omitempty"`
	// SlotsPerGPU is into how many equal slots a GPU is cut for fractions, on a cluster that cannot
	// share a device. Unset means 8.
	// +kubebuilder:validation:XValidation:rule="self >= 2 && self <= 32",message="must be from 2 to 32"
	SlotsPerGPU int32 `json:"slotsPerGPU,omitempty"`
}

// PoolResources is an amount of a whole pool.
type PoolResources struct {
	// TFLOPS is dense FP16 compute.
	TFLOPS *resource.Quantity `json:"tflops,omitempty"`
	// VRAM is device memory.
	VRAM *resource.Quantity `json:"vram,omitempty"`
	// CPU is the nodes' processors.
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is the nodes' own memory.
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// Oversubscription offers more than the cards have.
type Oversubscription struct {
	// TFLOPSOversellRatio is the compute offered to soft claims, in percent of the card's.
	// +kubebuilder:default=500
	// +kubebuilder:validation:XValidation:rule="self >= 100 && self <= 100000",message="must be a percentage from 100 to 100000"
	TFLOPSOversellRatio *int32 `json:"tflopsOversellRatio,omitempty"`
	// VRAMExpandToHostMem is the percentage of a node's memory that may back VRAM.
	// +kubebuilder:default=50
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="must be a percentage from 0 to 100"
	VRAMExpandToHostMem *int32 `json:"vramExpandToHostMem,omitempty"`
	// VRAMExpandToHostDisk is the percentage of a node's disk that may back VRAM.
	// +kubebuilder:default=70
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="must be a percentage from 0 to 100"
	VRAMExpandToHostDisk *int32 `json:"vramExpandToHostDisk,omitempty"`
}

// QoSConfig sets a pool's default QoS level and the levels' prices.
type QoSConfig struct {
	// DefaultQoS is the level of pods that neither name nor imply one.
	// +kubebuilder:validation:Enum=low;medium;high;critical
	DefaultQoS api.QoS `json:"defaultQoS,omitempty"`
	// Definitions describe the levels.
	Definitions []QoSDefinition `json:"definitions,omitempty"`
	// Pricing prices the levels.
	// +kubebuilder:validation:MaxItems=64
	Pricing []QoSPricing `json:"pricing,omitempty"`
	// EvictionProtectionPriceRatio multiplies a pod's price while it is protected from eviction.
	// +kubebuilder:default="1.2"
	EvictionProtectionPriceRatio Decimal `json:"evictionProtectionPriceRatio,omitempty"`
}

// QoSDefinition describes a QoS level.
type QoSDefinition struct {
	// Name is the level.
	// +kubebuilder:validation:Enum=low;medium;high;critical
	Name api.QoS `json:"name,omitempty"`
	// Description says what the level is for.
	Description string `json:"description,omitempty"`
	// Priority ranks the level, highest first.
	Priority int64 `json:"priority,omitempty"`
}

// QoSPricing prices a QoS level.
type QoSPricing struct {
	// QoS is the level.
	// +kubebuilder:validation:Enum=low;medium;high;critical
	QoS api.QoS `json:"qos,omitempty"`
	// Requests are the prices of what is reserved.
	Requests Prices `json:"requests,omitzero"`
	// LimitsOverRequests is the share of those prices charged between request and limit.
	// +kubebuilder:default="1"
	LimitsOverRequests Decimal `json:"limitsOverRequests,omitempty"`
}

// Prices are hourly.
type Prices struct {
	// PerFP16TFLOPSPerHour is the price of one TFLOPS.
	// +kubebuilder:default="$0.0069228"
	PerFP16TFLOPSPerHour string `json:"perFP16TFlopsPerHour,omitempty"`
	// PerGBOfVRAMPerHour is the price of one GiB of VRAM.
	// +kubebuilder:default="$0.01548"
	PerGBOfVRAMPerHour string `json:"perGBOfVRAMPerHour,omitempty"`
}

// GPUPoolStatus sums up a pool's nodes.
type GPUPoolStatus struct {
	// Phase sums up the state.
	// +kubebuilder:default=Pending
	// +kubebuilder:validation:Enum=Pending;Running;Updating;Destroying;Unknown
	Phase Phase `json:"phase,omitempty"`
	// Conditions explain the state.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Cluster names the TensorFusionCluster that owns the pool.
	Cluster string `json:"cluster,omitempty"`
	// TotalNodes counts the pool's nodes.
	TotalNodes int32 `json:"totalNodes"`
	// ReadyNodes counts the nodes that are running.
	ReadyNodes int32 `json:"readyNodes"`
	// NotReadyNodes counts the other nodes.
	NotReadyNodes int32 `json:"notReadyNodes"`
	// TotalGPUs counts the nodes' GPUs.
	TotalGPUs int32 `json:"totalGPUs"`

	Totals `json:",inline"`

	// RunningAppsCnt counts the workloads that hold GPUs.
	RunningAppsCnt int32 `json:"runningAppsCnt"`
	// ComponentStatus follows the rollout of TensorFusion's own pods.
	ComponentStatus ComponentStatus `json:"componentStatus,omitzero"`
	// ProvisioningPhase follows the ordering of nodes.
	// +kubebuilder:default=None
	// +kubebuilder:validation:Enum=None;Initializing;Provisioning;Completed
	ProvisioningPhase string `json:"provisioningPhase,omitempty"`
	// BudgetExceeded lists the periods whose budget is spent.
	// +kubebuilder:default=""
	BudgetExceeded string `json:"budgetExceeded,omitempty"`
	// SavedCostsPerMonth estimates what sharing saves.
	SavedCostsPerMonth string `json:"savedCostsPerMonth,omitempty"`
	// PotentialSavingsPerMonth estimates what more it could save.
	PotentialSavingsPerMonth string `json:"potentialSavingsPerMonth,omitempty"`
	// LastCompactionTime is when idle nodes were last looked for.
	LastCompactionTime *metav1.Time `json:"lastCompactionTime,omitempty"`
	// LastDefragTime is when the pool was last defragmented.
	LastDefragTime *metav1.Time `json:"lastDefragTime,omitempty"`
	// Defrag describes the last run of defragmentation, real or dry.
	Defrag *DefragStatus `json:"defrag,omitempty"`
}
