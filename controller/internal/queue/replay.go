package queue

import (
	"context"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// Replay is the first round of a new leader, played outside the operator. It writes
// nothing, and lacks the bookings, which only the real leader has.
type Replay struct {
	// Reader gives the settings and the volumes.
	Reader             client.Reader
	DRA                *dracache.Cache
	Nodes              []corev1.Node
	Pods               []corev1.Pod
	Tariff             asks.Tariff
	PreemptClusterWide bool
}

// unwatched is a cache of which only reads are asked.
type unwatched struct {
	client.Reader
	cache.Informers
}

// Play returns what the round decides, and what the queue would know after it.
func (r Replay) Play(ctx context.Context, now time.Time) (rounds.Plan, rounds.Snapshot, error) {
	q := Queue{Cache: unwatched{Reader: r.Reader}, DRA: r.DRA, PreemptClusterWide: r.PreemptClusterWide}
	settings, err := q.readSettings(ctx)
	if err != nil {
		return rounds.Plan{}, rounds.Snapshot{}, err
	}
	known := roster.New(r.DRA.Classes(), r.Tariff)
	for i := range r.Nodes {
		known.Fleet.SetNode(r.Nodes[i].Name, &r.Nodes[i])
	}
	for _, node := range r.DRA.Nodes() {
		known.SetSlices(node, r.DRA.SlicesOn(node))
	}
	for _, claim := range r.DRA.AllClaims() {
		known.SetClaim(claim.Namespace, claim.Name, claim)
	}
	for i := range r.Pods {
		known.SetPod(r.Pods[i].Namespace, r.Pods[i].Name, &r.Pods[i])
	}
	settings.Releases = math.MaxInt
	planner := rounds.NewPlanner(known)
	plan := planner.Play(settings, now)
	return plan, planner.Snapshot(settings, plan.Waits), nil
}
