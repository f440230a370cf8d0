// Package v1alpha1 holds GPUConfig, the opaque device configuration of the
// driver in a ResourceClaim or DeviceClass.
//
// +kubebuilder:object:generate=true
package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
)

// The type of a GPUConfig.
const (
	APIVersion    = api.DriverName + "/v1alpha1"
	GPUConfigKind = "GPUConfig"
)

// GPUConfig tunes the GPUs of a claim. Without one, VRAM is capped at the
// request and compute may burst. Where several apply to a request, later ones
// win field by field, and a claim's win over its class's.
//
// +kubebuilder:object:root=true
type GPUConfig struct {
	metav1.TypeMeta `json:",inline"`

	// QoS ranks the claim among its neighbours.
	QoS api.QoS `json:"qos,omitempty"`
	// Requests say how much of its slots a request reserves, on a cluster that has slots.
	// They hold if they round up to just those. Other devices take capacity requests.
	Requests Requests `json:"requests,omitzero"`
	// Limits cap the use of each GPU.
	Limits Limits `json:"limits,omitzero"`
}

// Requests are amounts of one GPU. One that is left out is all that the slots have.
type Requests struct {
	TFLOPS *resource.Quantity `json:"tflops,omitempty"`
	VRAM   *resource.Quantity `json:"vram,omitempty"`
}

// Limits cap what a claim may use of one GPU.
type Limits struct {
	// TFLOPS caps compute. It excludes ComputePercent.
	TFLOPS *resource.Quantity `json:"tflops,omitempty"`
	// ComputePercent caps compute as a share of the card, above 0 and up to 100.
	ComputePercent *resource.Quantity `json:"computePercent,omitempty"`
	// VRAM caps device memory. What lies above the request is lent from memory
	// that no claim has reserved.
	VRAM *resource.Quantity `json:"vram,omitempty"`
}
