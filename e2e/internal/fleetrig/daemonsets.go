package fleetrig

import (
	"context"
	"io"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

// StartDaemonSets makes a Rig of a running server, with the controllers that create a
// DaemonSet's pods and count them against quotas. Stopping the Rig stops the server.
func StartDaemonSets(ctx context.Context, server *apiserver.Server, log io.Writer) (*Rig, error) {
	r := &Rig{Server: server, log: log, stops: []func() error{server.Stop}}
	return r, r.run(ctx, "kube-controller-manager", "--controllers=daemonset-controller,resourcequota-controller")
}
