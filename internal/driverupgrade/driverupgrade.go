// Package driverupgrade reads from a Node how far NVIDIA's GPU Operator is with an
// upgrade of its driver.
//
// Two of its programs leave marks. The upgrade controller moves a label through
// its states, and cordons the node. The driver manager, an init container of
// every new driver pod, pauses the labels that deploy the GPU Operator's other
// pods, and unloads the driver. Where the controller is off, it also cordons.
package driverupgrade

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
)

const (
	stateLabel = "nvidia.com/gpu-driver-upgrade-state"
	// controlledAnnotation is "true" where the driver manager leaves evictions to the controller.
	controlledAnnotation = "nvidia.com/gpu-driver-upgrade-enabled"
	deployPrefix         = "nvidia.com/gpu.deploy."
	validatorLabel       = deployPrefix + "operator-validator"
	// pausedValue replaces "true", and is appended to other values. The MIG manager pauses with another.
	pausedValue = "paused-for-driver-upgrade"
)

// The controller's states that bear on claims, in their order.
const (
	stateCordon          = "cordon-required"
	stateWaitForJobs     = "wait-for-jobs-required"
	stateMaintenance     = "node-maintenance-required"
	statePodDeletion     = "pod-deletion-required"
	stateDrain           = "drain-required"
	statePostMaintenance = "post-maintenance-required"
	statePodRestart      = "pod-restart-required"
	stateValidation      = "validation-required"
	stateFailed          = "upgrade-failed"
)

// Stage is what an upgrade means for a node's NVIDIA cards. Each includes those before it.
type Stage int

const (
	// None is no upgrade, or one that has not reached the node.
	None Stage = iota
	// Closed cards are allocated to no new claim.
	Closed
	// Replacing is when the driver may go at any moment. No new claim is prepared,
	// and the driver is let go of after the last.
	Replacing
)

// StageOf returns a node's stage.
func StageOf(node *corev1.Node) Stage {
	if Marked(node) || UnderWay(node) {
		return Replacing
	}
	switch node.Labels[stateLabel] {
	case stateCordon, stateWaitForJobs, stateMaintenance, stateValidation:
		return Closed
	case stateFailed:
		// The label stays until an upgrade succeeds, so an uncordon is how to give one up.
		if node.Spec.Unschedulable {
			return Closed
		}
	}
	return None
}

// Marked reports whether our operator is clearing the node.
func Marked(node *corev1.Node) bool {
	_, found := node.Annotations[api.AnnotationDriverUpgrade]
	return found
}

// Evicting reports whether the GPU Operator is at the step of removing GPU pods, given
// the node's version before this one. It does not know ours for such, and so moves on within moments.
func Evicting(before, node *corev1.Node) bool {
	state := node.Labels[stateLabel]
	// An earlier cordon may be anyone's, and the driver manager also pauses when it keeps the driver.
	return state == statePodDeletion || state == stateDrain || !before.Spec.Unschedulable && pausedAndCordoned(node)
}

// UnderWay reports whether the GPU Operator is at that step, or replacing the driver's
// pod. The latter also happens without the former, when the driver itself stays.
func UnderWay(node *corev1.Node) bool {
	state := node.Labels[stateLabel]
	return Evicting(node, node) || paused(node) || state == statePostMaintenance || state == statePodRestart
}

// Restarted reports whether the driver's pod has been replaced, or may have been, by one that is to get a clear node.
func Restarted(node *corev1.Node) bool {
	state := node.Labels[stateLabel]
	return state == statePodRestart || state == stateFailed || pausedAndCordoned(node)
}

// pausedAndCordoned is how a driver manager that works alone leaves a node while it evicts.
func pausedAndCordoned(node *corev1.Node) bool {
	return paused(node) && node.Spec.Unschedulable && node.Annotations[controlledAnnotation] != "true"
}

func paused(node *corev1.Node) bool {
	// The driver manager pauses all in one write. Whoever mends a node by hand may miss those of pods that it does not run.
	if node.Labels[validatorLabel] == "true" {
		return false
	}
	for key, value := range node.Labels {
		if strings.HasPrefix(key, deployPrefix) && strings.Contains(value, pausedValue) {
			return true
		}
	}
	return false
}
