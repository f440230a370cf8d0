// Package placement chooses a node and its GPUs for a pod, and says why there is none.
package placement

import (
	"iter"
	"slices"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	// mostRefusals is on how many likely nodes the scheduler's allocator may
	// refuse a pod's own claims before the pod is left to the scheduler.
	mostRefusals = 16
	// mostCompared is how many nodes with room are compared for GPUs nearer to each other.
	mostCompared = 64
)

// Want is all that a pod needs of one node.
type Want struct {
	// Asks are its claims that have no place yet. Judge reads them.
	Asks  []*asks.Ask
	Judge *asks.Judge
	// Node, if set, is where its other claims already are.
	Node  string
	Host  fleet.Resources
	Rules Rules
	// Displacing, if set, is its priority. The scheduler takes CPU and memory
	// from pods below it, if it must.
	Displacing *int32
	Mode       tfv1.PlacementMode
	// Devices, unless empty, are the only ones for a claim that is still to be made.
	Devices []string
	// OnCard leaves out the VRAM that a node's memory backs.
	OnCard bool
}

// Place is where a pod fits.
type Place struct {
	// Node is empty if the fleet cannot tell, and leaves the pod to the scheduler.
	Node string
	// Shares are for each of the asks.
	Shares [][]fleet.Share
}

// Find returns the best place for a pod.
func Find(f *fleet.Fleet, want Want) (Place, bool) {
	if slices.ContainsFunc(want.Asks, func(ask *asks.Ask) bool { return ask.Opaque }) {
		return Place{}, true
	}
	displacing := want.Displacing
	want.Displacing = nil
	if f.Overflows() {
		preferring := want
		preferring.OnCard = true
		if place, found, _ := preferring.search(f); found {
			return place, true
		}
	}
	place, found, crowded := want.search(f)
	if !found && crowded && displacing != nil {
		want.Displacing = displacing
		place, found, _ = want.search(f)
	}
	return place, found
}

// search also reports whether some node was short of CPU or memory.
func (w *Want) search(f *fleet.Fleet) (place Place, found, crowded bool) {
	var best fit
	var bestDislike int64
	refusals, compared, bestUsed := 0, 0, 0
	floor := asks.Floor(w.Asks)
	floor.OnCard = w.OnCard
	for node := range w.Candidates(f, floor) {
		dislike := w.Rules.dislike(node.Object)
		// A node that is as full may have the room without a card changing its form.
		sooner := best.latent && node.Used() == bestUsed
		nearEnough := best.tier == deviceclasses.TierNVLink && !sooner || compared >= mostCompared
		if best.fits && nearEnough && bestDislike == 0 {
			break
		}
		if best.fits && (dislike > bestDislike || dislike == bestDislike && nearEnough) {
			continue
		}
		if _, lacks := node.Lacks(w.Host, w.Displacing); lacks {
			crowded = true
			continue
		}
		switch fit := w.fitGPUs(node); {
		case fit.fits:
			fit.latent = node.AnyLatent(fit.shares...)
			if compared++; !best.fits || dislike < bestDislike || fit.tier < best.tier || sooner && !fit.latent && fit.tier == best.tier {
				place, best, bestDislike, bestUsed = Place{Node: node.Name, Shares: fit.shares}, fit, dislike, node.Used()
			}
		case fit.refused:
			if refusals++; fit.unknown || refusals == mostRefusals {
				return place, true, crowded
			}
		}
	}
	return place, best.fits, crowded
}

// Candidates returns the nodes that the pod's rules allow, in the order of its mode.
func (w *Want) Candidates(f *fleet.Fleet, floor fleet.Floor) iter.Seq[*fleet.Node] {
	return func(yield func(*fleet.Node) bool) {
		for node := range w.nodes(f, floor) {
			if w.Rules.forbids(node.Object) == "" && !yield(node) {
				return
			}
		}
	}
}

func (w *Want) nodes(f *fleet.Fleet, floor fleet.Floor) iter.Seq[*fleet.Node] {
	switch pinned := f.Node(w.Node); {
	case pinned != nil:
		return slices.Values([]*fleet.Node{pinned})
	case w.Node != "":
		return slices.Values([]*fleet.Node{})
	case w.Mode == tfv1.PlacementLowLoadFirst:
		return f.Walk(fleet.LeastUsed, floor)
	}
	return f.Walk(fleet.MostUsed, floor)
}

// On returns the pod's place on one of its Candidates, or on such a node with some holders gone.
func (w *Want) On(node *fleet.Node) (Place, bool) {
	if _, lacks := node.Lacks(w.Host, w.Displacing); lacks {
		return Place{}, false
	}
	fit := w.fitGPUs(node)
	return Place{Node: node.Name, Shares: fit.shares}, fit.fits
}
