// Package upgrade gets the plugin out of the way while the GPU Operator replaces NVIDIA's driver.
//
// The plugin keeps the driver open for as long as a claim on its cards is
// prepared, so the driver cannot be unloaded under a pod, even an idle one.
package upgrade

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/internal/driverupgrade"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
)

const pollInterval = 200 * time.Millisecond

var (
	// ErrUnload asks for StartAfresh.
	ErrUnload = errors.New("the process holds NVIDIA's driver, which is being upgraded")

	errReplacing = errors.New("the GPU Operator is replacing NVIDIA's driver on this node")
)

// Follower decides by the stage of the node's upgrade. Until it has one to follow,
// it keeps a plugin without claims off the driver.
type Follower struct {
	// Shares returns those of the prepared claims.
	Shares func() []checkpoint.Share

	source atomic.Pointer[func() driverupgrade.Stage]
}

// Follow says where the stage comes from.
func (f *Follower) Follow(stage func() driverupgrade.Stage) { f.source.Store(&stage) }

func (f *Follower) stage() driverupgrade.Stage {
	if source := f.source.Load(); source != nil {
		return (*source)()
	}
	return driverupgrade.Replacing
}

// Closed reports whether NVIDIA's cards are to be allocated to no new claim.
func (f *Follower) Closed() bool { return f.stage() >= driverupgrade.Closed }

// Refuse stops the claims that were allocated just before the cards closed, or that tolerate their taint.
func (f *Follower) Refuse(grant deviceclasses.Grant) error {
	if grant.Vendor == "" && f.stage() == driverupgrade.Replacing {
		return errReplacing
	}
	return nil
}

// Withheld says why the driver must not be opened now, or returns nil.
func (f *Follower) Withheld() error {
	if f.stage() == driverupgrade.Replacing && !slices.ContainsFunc(f.Shares(), func(share checkpoint.Share) bool { return share.Vendor == "" }) {
		return errReplacing
	}
	return nil
}

// Run returns ErrUnload once the driver is withheld from a process that has loaded
// it. settle waits for a prepare that was not refused to show in the shares.
func (f *Follower) Run(ctx context.Context, loaded func() bool, settle func()) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		if !loaded() || f.Withheld() == nil {
			return false, nil
		}
		if settle(); f.Withheld() == nil {
			return false, nil
		}
		return false, ErrUnload
	})
}
