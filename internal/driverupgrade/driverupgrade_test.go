package driverupgrade_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/internal/driverupgrade"
)

func TestReadsTheGPUOperatorsMarks(t *testing.T) {
	const paused = "paused-for-driver-upgrade"
	for name, c := range map[string]struct {
		state, deploy, controlled string
		cordoned                  bool
		stage                     driverupgrade.Stage
		evicting                  bool
	}{
		"a plain cordon":                {deploy: "true", cordoned: true},
		"waiting for its turn":          {state: "upgrade-required"},
		"waiting for jobs":              {state: "wait-for-jobs-required", cordoned: true, stage: driverupgrade.Closed},
		"deleting pods":                 {state: "pod-deletion-required", cordoned: true, stage: driverupgrade.Replacing, evicting: true},
		"draining":                      {state: "drain-required", cordoned: true, stage: driverupgrade.Replacing, evicting: true},
		"restarting the driver's pod":   {state: "pod-restart-required", deploy: paused, controlled: "true", cordoned: true, stage: driverupgrade.Replacing},
		"validating":                    {state: "validation-required", cordoned: true, stage: driverupgrade.Closed},
		"done, but cordoned before":     {state: "upgrade-done", cordoned: true},
		"failed":                        {state: "upgrade-failed", cordoned: true, stage: driverupgrade.Closed},
		"failed and given up":           {state: "upgrade-failed"},
		"the manager, keeping a driver": {deploy: paused, stage: driverupgrade.Replacing},
		"the manager, evicting":         {deploy: "custom_" + paused, cordoned: true, stage: driverupgrade.Replacing, evicting: true},
		"a change of MIG layout":        {deploy: "paused-for-mig-change", cordoned: true},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: c.cordoned}, ObjectMeta: metav1.ObjectMeta{
				Labels:      map[string]string{"nvidia.com/gpu-driver-upgrade-state": c.state, "nvidia.com/gpu.deploy.operator-validator": c.deploy},
				Annotations: map[string]string{"nvidia.com/gpu-driver-upgrade-enabled": c.controlled},
			}}
			g := NewWithT(t)
			g.Expect(driverupgrade.StageOf(node)).To(Equal(c.stage))
			g.Expect(driverupgrade.Evicting(&corev1.Node{}, node)).To(Equal(c.evicting))
		})
	}
}

func TestALabelThatWasLeftPausedIsNoUpgrade(t *testing.T) {
	for validator, stage := range map[string]driverupgrade.Stage{"true": driverupgrade.None, "false": driverupgrade.Replacing} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
			"nvidia.com/gpu.deploy.operator-validator": validator, "nvidia.com/gpu.deploy.device-plugin": "paused-for-driver-upgrade",
		}}}
		NewWithT(t).Expect(driverupgrade.StageOf(node)).To(Equal(stage), "with the validator's label at %s", validator)
	}
}
