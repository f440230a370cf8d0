// Package handover is what the operator tells a node's plugin about the GPUs that are
// still TensorFusion's. It is an annotation of the GPUNode, which tenants cannot write,
// and which outlasts an update by TensorFusion as a field of ours would not.
package handover

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
)

const (
	// Annotation holds the Record.
	Annotation = api.Domain + "/handover"
	// Resource starts the names of the resources through which TensorFusion's
	// hypervisor, as a device plugin, gives containers their GPUs.
	Resource = api.Domain + "/index"

	version = 1
)

// Stage is how far a node has come.
type Stage string

const (
	// Fencing keeps TensorFusion from starting pods on the node. No GPU is offered yet.
	Fencing Stage = "Fencing"
	// Open offers the GPUs that have no Holder.
	Open Stage = "Open"
	// Returning offers none, and waits for the node's claims to end.
	Returning Stage = "Returning"
)

// Record is one node's handover. The zero value is none.
type Record struct {
	Stage   Stage     `json:"stage"`
	Since   time.Time `json:"since,omitzero"`
	Holders []Holder  `json:"holders,omitempty"`
	// Closed names the GPU objects whose usedBy the operator changed.
	Closed []string `json:"closed,omitempty"`
	// Guarded says that the GPUNode's do-not-disrupt label is the operator's.
	Guarded bool `json:"guarded,omitempty"`
}

// Holder is a pod of TensorFusion's that has not ended.
type Holder struct {
	Pod string    `json:"pod"`
	UID types.UID `json:"uid"`
	// GPUs are their UUIDs in lower case. With none, it may be using any.
	GPUs []string `json:"gpus,omitempty"`
}

type stored struct {
	Version int `json:"version"`
	Record
}

// Of returns the record of a GPUNode, which may be nil. One that cannot be read offers nothing.
func Of(gpuNode *tfv1.GPUNode) Record {
	if gpuNode == nil || gpuNode.Annotations[Annotation] == "" {
		return Record{}
	}
	var s stored
	if json.Unmarshal([]byte(gpuNode.Annotations[Annotation]), &s) != nil || s.Version != version || s.Stage == "" {
		return Record{Stage: Fencing}
	}
	return s.Record
}

// WriteTo stores the record, or removes the stored one if this is none.
func (r Record) WriteTo(gpuNode *tfv1.GPUNode) {
	if r.Stage == "" {
		delete(gpuNode.Annotations, Annotation)
		return
	}
	text, _ := json.Marshal(stored{version, r}) // it holds only what always encodes
	metav1.SetMetaDataAnnotation(&gpuNode.ObjectMeta, Annotation, string(text))
}

// Withholds reports whether a GPU must not be offered.
func (r Record) Withholds(uuid string) bool {
	return r.Stage != "" && r.Stage != Open || slices.ContainsFunc(r.Holders, func(h Holder) bool {
		return len(h.GPUs) == 0 || slices.Contains(h.GPUs, strings.ToLower(uuid))
	})
}

// PoolOf returns the pool that owns a GPUNode, as each that TensorFusion makes has one, or "".
// gpuNode may be nil.
func PoolOf(gpuNode *tfv1.GPUNode) string {
	if gpuNode != nil {
		if owner := metav1.GetControllerOfNoCopy(gpuNode); owner != nil && owner.Kind == "GPUPool" {
			return owner.Name
		}
	}
	return ""
}

// BoughtFor returns the pool for which TensorFusion bought a GPUNode's machine, or "".
// gpuNode may be nil.
func BoughtFor(gpuNode *tfv1.GPUNode) string {
	if gpuNode == nil || gpuNode.Labels[api.Domain+"/node-provisioner"] == "" {
		return ""
	}
	return gpuNode.Labels[api.Domain+"/managed-by"]
}

// Untouched reports whether a GPUNode, which may be nil, is as TensorFusion keeps it.
func Untouched(gpuNode *tfv1.GPUNode) bool {
	return PoolOf(gpuNode) != "" && gpuNode.Spec.Settings == nil
}

// HasResource reports whether there is some of a Resource among amounts.
func HasResource(amounts corev1.ResourceList) bool {
	for name, amount := range amounts {
		if strings.HasPrefix(string(name), Resource) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}
