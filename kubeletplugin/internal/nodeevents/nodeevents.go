// Package nodeevents tells a node's administrator what needs their attention,
// as events on the Node and in the log.
package nodeevents

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
)

// Recorder has a method for each event.
type Recorder struct {
	recorder record.EventRecorder
	logger   klog.Logger
	node     *corev1.ObjectReference
}

// New returns a Recorder for one node.
func New(recorder record.EventRecorder, logger klog.Logger, node string) Recorder {
	// The kubelet also gives the name as the UID, and kubectl describe looks for that.
	return Recorder{recorder, logger, &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)}}
}

// DriverUnavailable reports that no GPU can be offered until the driver works.
func (r Recorder) DriverUnavailable(cause error) {
	r.warn("GPUDriverUnavailable", fmt.Sprintf("Waiting for a GPU driver: %v", cause))
}

// GPUUnusable reports a card that is not offered.
func (r Recorder) GPUUnusable(cause error) {
	r.warn("GPUUnusable", fmt.Sprintf("Not offering %v", cause))
}

// GPUUnhealthy reports a fault of a card.
func (r Recorder) GPUUnhealthy(uuid, detail string) {
	r.warn("GPUUnhealthy", fmt.Sprintf("%s takes no new claims until it recovers: %s", uuid, detail))
}

// GPURecovered reports the end of a GPUUnhealthy.
func (r Recorder) GPURecovered(uuid, fault string) {
	r.inform("GPURecovered", fmt.Sprintf("Offering %s again: it has recovered from %s", uuid, fault))
}

// UnknownModel reports a card that the model table lacks, and how to add it.
func (r Recorder) UnknownModel(productName string, nominalTFLOPS int) {
	r.warn("UnknownGPUModel", fmt.Sprintf(
		"%q is not in the model table, so it is offered with a nominal %d TFLOPS. Add {model: ALIAS, fullModelName: %[1]q, fp16TFlops: N} "+
			"to the chart's gpuModels value, which fills ConfigMap tensor-fusion-sys-public-gpu-info", productName, nominalTFLOPS))
}

// ModelTableInvalid reports a key of the ConfigMap that cannot be read.
func (r Recorder) ModelTableInvalid(configMap, key string, cause error) {
	r.warn("GPUModelTableInvalid", fmt.Sprintf("Ignoring the change to %s in ConfigMap %s: %v", key, configMap, cause))
}

// ProviderModelInvalid reports an entry of a ProviderConfig that cannot be used.
func (r Recorder) ProviderModelInvalid(cause error) {
	r.warn("ProviderModelInvalid", fmt.Sprintf("Ignoring %v", cause))
}

// DevicePluginConflict reports that the node's GPUs have another owner, and how to change that.
func (r Recorder) DevicePluginConflict(resource corev1.ResourceName) {
	r.warn("DevicePluginConflict", fmt.Sprintf(
		"Not offering the GPUs that a device plugin advertises as %s. To hand them over, drain the pods that use it and stop that plugin "+
			"on this node (with the GPU Operator, label the node nvidia.com/gpu.deploy.device-plugin=false). They are offered about six minutes later", resource))
}

// DevicePluginGone reports the end of a DevicePluginConflict.
func (r Recorder) DevicePluginGone(resource corev1.ResourceName) {
	r.inform("DevicePluginGone", fmt.Sprintf("Offering the GPUs again: the node no longer has %s", resource))
}

// IsolationModeUnavailable reports that the node's static mode does not work.
func (r Recorder) IsolationModeUnavailable(cause error) {
	r.warn("IsolationModeUnavailable", fmt.Sprintf(
		"Offering whole GPUs only where the mode that the node's pool sets in defaultIsolationMode or isolationModeRules does not work: %v", cause))
}

// HardSharesUnavailable reports a card that is offered without that mode.
func (r Recorder) HardSharesUnavailable(uuid string, cause error) {
	r.inform("HardSharesUnavailable", fmt.Sprintf("Not offering hard shares of %s: %v", uuid, cause))
}

// WholeGPUsOnly reports why fractions are slots.
func (r Recorder) WholeGPUsOnly(reason string) {
	r.warn("WholeGPUsOnly", "Offering GPUs only whole or as equal slots: "+reason)
}

// CheckpointDamaged reports a claim whose record is being rebuilt.
func (r Recorder) CheckpointDamaged(claim types.UID, cause error) {
	r.warn("CheckpointDamaged", fmt.Sprintf(
		"The checkpoint of claim %s cannot be read (%v). Rebuilding it from the API server; running pods are not affected", claim, cause))
}

func (r Recorder) warn(reason, message string) {
	r.logger.Info("Node needs attention", "reason", reason, "message", message)
	r.recorder.Event(r.node, corev1.EventTypeWarning, reason, message)
}

func (r Recorder) inform(reason, message string) {
	r.logger.Info("Node has changed", "reason", reason, "message", message)
	r.recorder.Event(r.node, corev1.EventTypeNormal, reason, message)
}
