// Package claims prepares and unprepares claims on the node.
//
// A claim is in the checkpoint before any of its files exist, and leaves it
// after the last is gone. Whatever a crash interrupts, repeating the call or
// restarting the plugin finishes it.
package claims

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/kubeletplugin/internal/booking"
	"tensor-fusion.ai/dra/kubeletplugin/internal/cdispec"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/layout"
	"tensor-fusion.ai/dra/kubeletplugin/internal/shares"
)

// Preparer owns the node's prepared claims and their files.
type Preparer struct {
	// Refuse, if set before any other use, says why a claim that is new to the node
	// cannot have a grant now, or returns nil.
	Refuse func(deviceclasses.Grant) error

	node       layout.Node
	clock      clock.PassiveClock
	checkpoint checkpoint.Store
	specs      cdispec.Dir
	shares     shares.Dir
	equipment  []Equipment
	// snapshot is what Shares returns.
	snapshot atomic.Pointer[[]checkpoint.Share]

	// turn admits one call that adds, removes or equips claims. It is taken
	// before mu, which the call lets go of while it waits for equipment.
	turn sync.Mutex

	mu       sync.Mutex
	offer    deviceclasses.Offer
	hardware driver.Inventory
	policy   booking.Policy
	prepared map[types.UID]checkpoint.Claim
	// unaccounted are claims that left files but no readable checkpoint, with
	// the reason. Their containers may be running, so their files stay until
	// the API server says otherwise.
	unaccounted map[types.UID]error
}

// Open loads the checkpoint. Nothing can be prepared until SetOffer is called.
func Open(node layout.Node, clock clock.PassiveClock, equipment ...Equipment) (*Preparer, error) {
	p := &Preparer{node: node, clock: clock, equipment: equipment}
	var err error
	if p.checkpoint, err = checkpoint.Open(node.CheckpointDir()); err != nil {
		return nil, fmt.Errorf("open the checkpoint: %w", err)
	}
	if p.specs, err = cdispec.Open(node.CDIDir); err != nil {
		return nil, fmt.Errorf("open the CDI directory: %w", err)
	}
	if p.shares, err = shares.Open(node.SharesDir()); err != nil {
		return nil, fmt.Errorf("open the shares directory: %w", err)
	}
	if p.prepared, p.unaccounted, err = p.checkpoint.Load(); err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}

	withSpecs, specsErr := p.specs.Claims()
	withShares, sharesErr := p.shares.Claims()
	withEquipment, equipmentErr := p.equippedClaims()
	for _, uid := range slices.Concat(withSpecs, withShares, withEquipment) {
		if _, known := p.prepared[uid]; !known && p.unaccounted[uid] == nil {
			p.unaccounted[uid] = errors.New("it is missing")
		}
	}
	p.takeSnapshot()
	return p, errors.Join(specsErr, sharesErr, equipmentErr)
}

// takeTurn takes both locks, and returns how to release them.
func (p *Preparer) takeTurn() (release func()) {
	p.turn.Lock()
	p.mu.Lock()
	return func() {
		p.mu.Unlock()
		p.turn.Unlock()
	}
}

// Settle returns once the prepare or unprepare that is under way, if any, has.
func (p *Preparer) Settle() { p.takeTurn()() }

// SetOffer says which devices claims may have, and brings the files of the
// prepared claims in line: a reboot removes them, and a driver upgrade moves
// the libraries that they name.
func (p *Preparer) SetOffer(ctx context.Context, offer deviceclasses.Offer, hardware driver.Inventory, policy booking.Policy) error {
	defer p.takeTurn()()
	p.offer, p.hardware, p.policy = offer, hardware, policy
	err := p.writeShares()
	for _, claim := range p.claims() {
		if specErr := p.writeSpec(ctx, claim); specErr != nil {
			err = errors.Join(err, fmt.Errorf("claim %s: %w", claim, specErr))
		}
	}
	return err
}

// Prepared returns the prepared claims, in no order.
func (p *Preparer) Prepared() []checkpoint.Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.claims()
}

func (p *Preparer) claims() []checkpoint.Claim {
	return slices.Collect(maps.Values(p.prepared))
}

// Shares returns the shares of the prepared claims, by name. It never waits for
// a prepare, and the result is not to be modified.
func (p *Preparer) Shares() []checkpoint.Share { return *p.snapshot.Load() }

// Holdings returns where a limited share's memory is, by its ledger.
func (p *Preparer) Holdings(share string) shares.Holdings { return p.shares.Use(share).Holdings }

func (p *Preparer) takeSnapshot() {
	var all []checkpoint.Share
	for _, uid := range slices.Sorted(maps.Keys(p.prepared)) {
		all = append(all, p.prepared[uid].Shares()...)
	}
	p.snapshot.Store(&all)
}

// Prepare makes an allocated claim's devices ready for containers.
func (p *Preparer) Prepare(ctx context.Context, claim *resourceapi.ResourceClaim) (checkpoint.Claim, error) {
	defer p.takeTurn()()
	return p.prepare(ctx, claim, false)
}

// PrepareOversold is Prepare for a claim that may exceed its GPUs' compute.
func (p *Preparer) PrepareOversold(ctx context.Context, claim *resourceapi.ResourceClaim) (checkpoint.Claim, error) {
	defer p.takeTurn()()
	return p.prepare(ctx, claim, true)
}

func (p *Preparer) prepare(ctx context.Context, claim *resourceapi.ResourceClaim, oversold bool) (checkpoint.Claim, error) {
	grants, err := p.offer.Grants(claim.Status.Allocation.Devices)
	if err != nil {
		return checkpoint.Claim{}, err
	}
	if known, found := p.prepared[claim.UID]; found {
		if slices.EqualFunc(known.Grants, grants, sameAllocation) {
			if known.Waiting {
				return p.book(ctx, known, false)
			}
			return known, p.writeFiles(ctx, known)
		}
		// The claim was freed and allocated anew, and the unprepare never came.
		if err := p.unprepare(ctx, claim.UID); err != nil {
			return checkpoint.Claim{}, err
		}
	}

	record := checkpoint.Claim{UID: claim.UID, Namespace: claim.Namespace, Name: claim.Name, PreparedAt: p.clock.Now(), Grants: grants}
	_, mayBeRunning := p.unaccounted[claim.UID]
	if err := p.refusal(grants); err != nil && !mayBeRunning {
		return checkpoint.Claim{}, err
	}
	err = booking.Admit(record, p.claims())
	if excused := mayBeRunning || oversold && errors.As(err, new(booking.ComputeError)); err != nil && !excused {
		return checkpoint.Claim{}, fmt.Errorf("the claim would overbook the GPU, and waits for others to end: %w", err)
	}
	return p.book(ctx, record, mayBeRunning)
}

func (p *Preparer) refusal(grants []deviceclasses.Grant) error {
	for i := 0; i < len(grants) && p.Refuse != nil; i++ {
		if err := p.Refuse(grants[i]); err != nil {
			return err
		}
	}
	return nil
}

// book stores a claim and writes its files. One that has no room yet is refused
// but stays booked, or running borrowers would take whatever is freed before the
// kubelet tries again.
func (p *Preparer) book(ctx context.Context, record checkpoint.Claim, mayBeRunning bool) (checkpoint.Claim, error) {
	others := slices.DeleteFunc(p.claims(), func(other checkpoint.Claim) bool { return other.UID == record.UID })
	all := append(slices.Clone(others), record)
	// The room is certain only once the borrowers' ceilings are out of it.
	uses, err := p.reclaim(all)
	if err != nil {
		return checkpoint.Claim{}, err
	}
	shortage := p.policy.CheckRoom(record, others, uses)
	record.Waiting = shortage != nil && !mayBeRunning
	if err := p.checkpoint.Save(record); err != nil {
		return checkpoint.Claim{}, fmt.Errorf("write the checkpoint: %w", err)
	}
	p.prepared[record.UID] = record
	delete(p.unaccounted, record.UID)
	p.takeSnapshot()
	// If this fails the claim stays booked: the kubelet retries or unprepares.
	if err := p.lend(all, uses); err != nil {
		return record, err
	}
	if err := p.writeSpec(ctx, record); err != nil || !record.Waiting {
		return record, err
	}
	return checkpoint.Claim{}, shortage
}

func sameAllocation(a, b deviceclasses.Grant) bool {
	return a.Request == b.Request && a.Device == b.Device && a.ShareID == b.ShareID
}

// Unprepare removes all trace of a claim, if there is any.
func (p *Preparer) Unprepare(ctx context.Context, uid types.UID) error {
	defer p.takeTurn()()
	return p.unprepare(ctx, uid)
}

func (p *Preparer) unprepare(ctx context.Context, uid types.UID) error {
	if err := errors.Join(p.specs.Remove(uid), p.withdraw(ctx, uid), p.shares.Remove(uid)); err != nil {
		return err
	}
	if err := p.checkpoint.Delete(uid); err != nil {
		return fmt.Errorf("write the checkpoint: %w", err)
	}
	delete(p.prepared, uid)
	delete(p.unaccounted, uid)
	p.takeSnapshot()
	return p.writeShares()
}

func (p *Preparer) writeFiles(ctx context.Context, claim checkpoint.Claim) error {
	if err := p.writeShares(); err != nil {
		return err
	}
	return p.writeSpec(ctx, claim)
}

func (p *Preparer) writeSpec(ctx context.Context, claim checkpoint.Claim) error {
	equipment, err := p.provide(ctx, claim)
	if err != nil {
		// A spec from before a reboot may name what is now another claim's.
		return errors.Join(err, p.specs.Remove(claim.UID))
	}
	spec, err := cdispec.Build(claim, equipment, p.hardware, p.node)
	if err != nil {
		return err
	}
	if err := p.specs.Write(claim.UID, spec); err != nil {
		return fmt.Errorf("write the CDI spec: %w", err)
	}
	return nil
}
