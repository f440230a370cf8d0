package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// releaseLink is where the control plane finds its programs.
func (c *Cluster) releaseLink() string { return filepath.Join(c.machine(controlPlane).Dir, "release") }

// UpgradeControlPlane restarts the control plane with the Kubernetes among the tools. The kubelets stay as they are.
func (c *Cluster) UpgradeControlPlane(ctx context.Context) error {
	m := c.machine(controlPlane)
	err := errors.Join(m.Kill("scheduler"), m.Kill("controller-manager"), m.Kill("apiserver"),
		os.Remove(c.releaseLink()), os.Symlink(c.Tools, c.releaseLink()), m.Start("apiserver"))
	if err != nil {
		return err
	}
	if err := c.await(ctx, c.baseChecks()); err != nil {
		return err
	}
	return c.startDeferred(controlPlane)
}
