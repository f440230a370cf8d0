package fleetrig

import (
	"context"
	"errors"
	"io"

	"k8s.io/client-go/rest"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

// StartBare is Start for a suite that installs the chart itself.
func StartBare(ctx context.Context, log io.Writer) (*Rig, error) {
	server, err := apiserver.Start(ctx)
	if err != nil {
		return nil, err
	}
	r := &Rig{Server: server, log: log, stops: []func() error{server.Stop}}
	if r.Client, err = r.As(rest.ImpersonationConfig{}, rest.NoWarnings{}); err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}
