package controller

import (
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/upgradedrain"
)

// driverUpgradeOptions say which pods give way to a new driver.
type driverUpgradeOptions = upgradedrain.Policy

// addDriverUpgrades adds what clears a node for the GPU Operator.
func addDriverUpgrades(mgr manager.Manager, s shared, policy driverUpgradeOptions) error {
	core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	return (&upgradedrain.Reconciler{
		Client: mgr.GetClient(), Core: core, DRA: s.dra, Events: mgr.GetEventRecorder(api.Domain + "/driver-upgrade"), Policy: policy,
	}).SetupWith(mgr)
}
