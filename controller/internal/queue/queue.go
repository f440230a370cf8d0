// Package queue holds gated pods until the fleet has a place for them. One
// goroutine feeds the roster from the caches and plays rounds over it; others
// make the writes.
package queue

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/dispatch"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

const (
	// tick is the longest time between rounds, for what time alone changes.
	tick = 500 * time.Millisecond
	// leastRest gathers changes between rounds. After a long round the rest is
	// restFactor times as long, which leaves the webhook its share of the CPU.
	leastRest  = 10 * time.Millisecond
	restFactor = 3
	// mostReleases bounds the decisions that wait for a writer, and so how many
	// pods one of a higher priority can find ahead of it.
	mostReleases = 128
	// leastReleases is how many must be free for a round, which costs as much for one.
	leastReleases = 32
)

// Queue is a manager.Runnable for the leader. Another can take over at any point.
type Queue struct {
	Cache  cache.Cache
	DRA    *dracache.Cache
	Writer *dispatch.Writer
	Tariff asks.Tariff
	// PreemptClusterWide lets a pod evict those of other namespaces.
	PreemptClusterWide bool
	// Awaits names the booker whose first bookings a new leader waits a moment for.
	Awaits string
	// ReportUsage is told what each namespace with a quota uses.
	ReportUsage func(map[string]quota.Charge)

	desk     desk
	feed     *feed
	roster   *roster.Roster
	settings rounds.Settings
	writes   *writes
	teller   *teller
	// resized says when each gang's size was last asked for, and reported when usage was.
	resized  map[string]time.Time
	reformed reformed
	reported time.Time
}

// Start implements manager.Runnable.
func (q *Queue) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("queue"))
	if err := q.run(ctx); ctx.Err() == nil {
		return fmt.Errorf("run the queue: %w", err)
	}
	return nil
}

func (q *Queue) run(ctx context.Context) error {
	if err := q.catchUp(ctx); err != nil {
		return err
	}
	if err := q.feed.follow(ctx); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	q.roster, q.resized = roster.New(q.DRA.Classes(), q.Tariff), map[string]time.Time{}
	q.writes, q.teller = newWrites(&running, q.feed), newTeller()
	planner, began := rounds.NewPlanner(q.roster), time.Now()
	for {
		start, heard := time.Now(), q.desk.heard()
		bookings, requests := q.desk.open()
		q.writes.settle()
		if err := q.refresh(ctx); err != nil {
			return err
		}
		q.settings.Releases, q.settings.Bookings = mostReleases-q.writes.pending, bookings
		if q.settings.Releases >= leastReleases {
			if q.holdsBack(start.Sub(began), heard) {
				q.settings.Releases = 0
			}
			plan := planner.Play(q.settings, start)
			q.carryOut(ctx, plan, start)
			q.desk.answer(requests, plan.Waits, func() rounds.Snapshot { return planner.Snapshot(q.settings, plan.Waits) })
		}
		q.report(start)

		time.Sleep(min(max(leastRest, restFactor*time.Since(start)), tick))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-q.feed.changed:
		case <-time.After(tick):
		}
	}
}

func (q *Queue) refresh(ctx context.Context) (err error) {
	changes := q.feed.take()
	if changes.settings {
		if q.settings, err = q.readSettings(ctx); err != nil {
			return err
		}
	}
	q.feed.apply(changes, q.roster)
	return nil
}

func (q *Queue) report(now time.Time) {
	if now.Sub(q.reported) < tick {
		return
	}
	usage := make(map[string]quota.Charge, len(q.settings.Quotas))
	for namespace := range q.settings.Quotas {
		usage[namespace] = q.roster.Usage(namespace)
	}
	q.reported = now
	q.ReportUsage(usage)
}
