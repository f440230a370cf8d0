package api

import resourceapi "k8s.io/api/resource/v1"

// DriverName is the DRA driver, and the domain of its attributes and capacities.
const DriverName = "gpu.tensor-fusion.ai"

// Isolation is a way of using a GPU. Each has a DeviceClass.
type Isolation string

const (
	// IsolationShared gives one claim the whole card. The name is
	// TensorFusion's: the card is shared only among the pods of that claim.
	IsolationShared Isolation = "shared"
	// IsolationSoft gives a fraction, enforced by a library in the container.
	IsolationSoft Isolation = "soft"
	// IsolationHard gives a fraction that is never oversold, enforced outside the container.
	IsolationHard Isolation = "hard"
	// IsolationPartitioned gives a hardware partition.
	IsolationPartitioned Isolation = "partitioned"
)

// Isolations lists every isolation mode.
func Isolations() []Isolation {
	return []Isolation{IsolationShared, IsolationSoft, IsolationHard, IsolationPartitioned}
}

// DeviceClass returns the name of the mode's DeviceClass.
func (i Isolation) DeviceClass() string {
	return string(i) + "." + Domain
}

// Fractional reports whether several claims can hold shares of one device.
func (i Isolation) Fractional() bool {
	return i == IsolationSoft || i == IsolationHard
}

// QoS ranks claims that compete for a GPU's spare time.
type QoS string

// The QoS levels.
const (
	QoSLow      QoS = "low"
	QoSMedium   QoS = "medium"
	QoSHigh     QoS = "high"
	QoSCritical QoS = "critical"
)

// QoSLevels lists the QoS levels, lowest first.
func QoSLevels() []QoS {
	return []QoS{QoSLow, QoSMedium, QoSHigh, QoSCritical}
}

// Every device has all of these attributes, because a selector that reads a
// missing one fails the whole allocation.
const (
	// AttributeIsolation is the device's Isolation.
	AttributeIsolation resourceapi.QualifiedName = "isolation"
	// AttributeVendor is the card's maker, such as "NVIDIA".
	AttributeVendor resourceapi.QualifiedName = "vendor"
	// AttributeModel is the card's alias in the model table, such as "H100_SXM".
	AttributeModel resourceapi.QualifiedName = "model"
	// AttributeProductName is the card's name as its driver reports it.
	AttributeProductName resourceapi.QualifiedName = "productName"
	// AttributeUUID identifies the physical GPU, for partitions too.
	AttributeUUID resourceapi.QualifiedName = "uuid"
	// AttributeIndex is the GPU's number on its node.
	AttributeIndex resourceapi.QualifiedName = "index"
	// AttributePool is the node's GPU pool, or empty.
	AttributePool resourceapi.QualifiedName = "pool"
	// AttributeNUMANode is the NUMA node nearest to the GPU, or -1.
	AttributeNUMANode resourceapi.QualifiedName = "numaNode"
	// AttributeDriverVersion is the vendor driver's release, as a semantic version.
	AttributeDriverVersion resourceapi.QualifiedName = "driverVersion"
	// AttributeTemplate is a partition's template, or empty.
	AttributeTemplate resourceapi.QualifiedName = "template"
	// AttributePlacement is the first memory slice of a partition, or -1.
	AttributePlacement resourceapi.QualifiedName = "placement"
	// AttributeNVLinkGroup is equal for GPUs of a node that reach each other over NVLink.
	AttributeNVLinkGroup resourceapi.QualifiedName = "nvlinkGroup"
)

// Only slots have these. A slot is an equal part of a card, on a cluster that cannot share a device.
const (
	// AttributeSlots is how many slots the card has.
	AttributeSlots resourceapi.QualifiedName = "slots"
	// AttributeSlot is the slot's number, from 0.
	AttributeSlot resourceapi.QualifiedName = "slot"
	// CapacityCardTFLOPS is the compute of the whole card.
	CapacityCardTFLOPS resourceapi.QualifiedName = "cardTflops"
	// CapacityCardVRAM is the memory of the whole card.
	CapacityCardVRAM resourceapi.QualifiedName = "cardVram"
)

const (
	// CapacityTFLOPS is dense FP16 compute.
	CapacityTFLOPS resourceapi.QualifiedName = "tflops"
	// CapacityVRAM is device memory in bytes, net of what the vendor's driver keeps.
	CapacityVRAM resourceapi.QualifiedName = "vram"
	// CapacityClients bounds the number of shares of a fractional device.
	CapacityClients resourceapi.QualifiedName = "clients"
)
