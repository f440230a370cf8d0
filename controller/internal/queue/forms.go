package queue

import (
	"context"
	"maps"
	"time"

	"tensor-fusion.ai/dra/controller/internal/dispatch"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// reforming is the least time between two writes of a node's forms. Rounds ask until the cache shows one.
const reforming = time.Second

// reformed holds when each node's forms were last written.
type reformed map[string]time.Time

func (q *Queue) setForms(ctx context.Context, forms map[rounds.Card]rounds.Form, now time.Time) {
	if len(forms) == 0 {
		return
	}
	if q.reformed == nil {
		q.reformed = reformed{}
	}
	maps.DeleteFunc(q.reformed, func(_ string, at time.Time) bool { return now.Sub(at) >= reforming })
	for node, modes := range q.Writer.Unwritten(ctx, forms) {
		if q.reformed[node].IsZero() {
			q.reformed[node] = now
			q.writes.start(func() (dispatch.Receipt, error) { return dispatch.Receipt{}, q.Writer.SetForms(ctx, node, modes) }, logged(ctx, "Cannot change the form of a GPU"))
		}
	}
}
