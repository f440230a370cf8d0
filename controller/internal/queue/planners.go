package queue

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// desk is where planners on other goroutines meet the queue's.
type desk struct {
	mu       sync.Mutex
	requests []chan<- rounds.Snapshot
	bookings map[string][]rounds.Booking
	// booked is all of them together, and is replaced rather than changed.
	booked  []rounds.Booking
	remarks map[types.UID]string
	// waits are those of the round that ended at played.
	waits  []rounds.Wait
	played time.Time
}

// Snapshot returns a private copy of what the queue knows after its next round.
// On a replica that does not lead, it waits until the context ends.
func (q *Queue) Snapshot(ctx context.Context) (rounds.Snapshot, error) {
	reply := make(chan rounds.Snapshot, 1)
	q.desk.mu.Lock()
	q.desk.requests = append(q.desk.requests, reply)
	q.desk.mu.Unlock()
	q.feed.wake()
	select {
	case snapshot := <-reply:
		return snapshot, nil
	case <-ctx.Done():
		return rounds.Snapshot{}, ctx.Err()
	}
}

// Book replaces a booker's bookings. They are in memory only. A Snapshot that is
// asked for afterwards is of a round that had them.
func (q *Queue) Book(booker string, bookings []rounds.Booking) {
	bookings = slices.Clone(bookings)
	for i := range bookings {
		bookings[i].Booker = booker
	}
	d := &q.desk
	d.mu.Lock()
	if d.bookings == nil {
		d.bookings = map[string][]rounds.Booking{}
	}
	d.bookings[booker], d.booked = bookings, nil
	for _, name := range slices.Sorted(maps.Keys(d.bookings)) {
		d.booked = append(d.booked, d.bookings[name]...)
	}
	d.mu.Unlock()
	q.feed.wake()
}

// Remark replaces the sentences that follow pods' reasons for waiting.
func (q *Queue) Remark(remarks map[types.UID]string) {
	q.desk.mu.Lock()
	defer q.desk.mu.Unlock()
	q.desk.remarks = maps.Clone(remarks)
}

// Waiting returns how many pods waited in the last round.
func (q *Queue) Waiting() int {
	q.desk.mu.Lock()
	defer q.desk.mu.Unlock()
	return len(q.desk.waits)
}

// LastRound returns when the last round ended, or the zero time, and its waits of pods that exist.
func (q *Queue) LastRound() (time.Time, []rounds.Wait) {
	q.desk.mu.Lock()
	defer q.desk.mu.Unlock()
	return q.desk.played, ofRealPods(q.desk.waits)
}

func ofRealPods(waits []rounds.Wait) []rounds.Wait {
	return slices.DeleteFunc(slices.Clone(waits), func(wait rounds.Wait) bool { return gangs.StandsIn(wait.Pod) })
}

// heard returns the bookers that have called Book, if only with nothing.
func (d *desk) heard() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.bookings))
}

// open returns the bookings for a round, and how many requests that round can answer.
// Later ones may follow changes that it does not see.
func (d *desk) open() (bookings []rounds.Booking, requests int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.booked, len(d.requests)
}

// answer ends a round that open began.
func (d *desk) answer(requests int, waits []rounds.Wait, snapshot func() rounds.Snapshot) {
	d.mu.Lock()
	due := d.requests[:requests]
	d.requests, d.waits, d.played = d.requests[requests:], waits, time.Now()
	d.mu.Unlock()
	for _, reply := range due {
		reply <- snapshot()
	}
}

func (d *desk) remarked(waits []rounds.Wait) []rounds.Wait {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.remarks) == 0 {
		return waits
	}
	waits = slices.Clone(waits)
	for i, wait := range waits {
		if remark := d.remarks[wait.Pod.UID]; remark != "" {
			waits[i].Message += ". " + remark
		}
	}
	return waits
}
