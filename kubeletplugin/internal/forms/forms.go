// Package forms decides when a card may change between being whole, being slots
// and having counters.
//
// Slots and the whole card know nothing of each other, so the scheduler must never
// see both, nor one while it has allocated the other. A card is therefore closed
// first, and changes only after the API server has shown it closed and then, a
// little later, without a claim.
package forms

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	// settleTime lets the scheduler see that a card is closed, and store an allocation that it chose just before.
	settleTime = 5 * time.Second
	// longestPause bounds the pauses between lists of claims, which double.
	longestPause = time.Minute
)

// Server answers from the API server, never from a cache.
type Server interface {
	Published(ctx context.Context) (devices []deviceclasses.Listing, complete bool, err error)
	// Reserved returns the node's devices that are allocated without admin access. It is costly.
	Reserved(ctx context.Context) (sets.Set[string], error)
}

// Card is what is known of one at present.
type Card struct {
	UUID   string
	Wanted deviceclasses.Slotting
	// Prepared is the form that prepared claims have it in, or nil.
	Prepared *deviceclasses.Slotting
	// Stranded says that those have a share or a partition, which the cluster no longer counts.
	// That is so while an upgrade leaves API servers of both versions, or after it is rolled back.
	Stranded bool
	// History says that it may have been slots before.
	History bool
}

// State is how a card is to be published.
type State struct {
	Slotting deviceclasses.Slotting
	Closed   bool
}

// Tracker remembers the form in which each card may be allocated.
type Tracker struct {
	server Server
	cards  map[string]*card
}

type card struct {
	State
	// unsure says that neither slices nor prepared claims told its form.
	unsure bool
	// shown says that the server has shown it closed. The next question is due after pause.
	shown bool
	due   time.Time
	pause time.Duration
}

// Resume takes up from the slices that an earlier plugin left, if any.
func Resume(ctx context.Context, server Server) (*Tracker, error) {
	devices, _, err := server.Published(ctx)
	if err != nil {
		return nil, err
	}
	t := &Tracker{server: server, cards: map[string]*card{}}
	for _, device := range devices {
		// A card may have been closed while its form was in doubt.
		t.cards[device.UUID] = &card{State: State{Slotting: deviceclasses.SlottingOf(device.Name)}, unsure: device.Latent}
	}
	return t, nil
}

// States returns each card's state, by UUID. A card in use keeps its form, and stays
// open unless drain is set. A question that fails changes no form.
func (t *Tracker) States(ctx context.Context, now time.Time, cards []Card, drain bool) map[string]State {
	var due []Card
	for _, c := range cards {
		if t.follow(now, c, drain) {
			due = append(due, c)
		}
	}
	if err := t.confirm(ctx, now, due); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot tell whether GPUs are free to change their form")
	}
	states := make(map[string]State, len(cards))
	for _, c := range cards {
		states[c.UUID] = t.cards[c.UUID].State
	}
	return states
}

// follow opens or closes a card, and reports whether a question about it is due.
func (t *Tracker) follow(now time.Time, c Card, drain bool) bool {
	known := t.cards[c.UUID]
	if known == nil {
		// A starting kubelet deletes the slices, and a claim may be allocated that is not prepared yet.
		known = &card{State: State{Slotting: c.Wanted}, unsure: c.History}
		t.cards[c.UUID] = known
	}
	switch {
	case c.Prepared != nil:
		*known = card{State: State{Slotting: *c.Prepared, Closed: c.Stranded || drain && *c.Prepared != c.Wanted}}
	case known.Slotting == c.Wanted && !known.unsure:
		*known = card{State: State{Slotting: c.Wanted}}
	case known.pause == 0:
		known.Closed, known.shown, known.due, known.pause = true, false, now, settleTime
	default:
		return !now.Before(known.due)
	}
	return false
}

func (t *Tracker) confirm(ctx context.Context, now time.Time, due []Card) error {
	var unshown, settled []Card
	for _, c := range due {
		if known := t.cards[c.UUID]; known.shown {
			settled = append(settled, c)
			known.due, known.pause = now.Add(known.pause), min(2*known.pause, longestPause)
		} else {
			unshown = append(unshown, c)
		}
	}
	if err := t.seeClosed(ctx, now, unshown); err != nil || len(settled) == 0 {
		return err
	}
	reserved, err := t.server.Reserved(ctx)
	if err != nil {
		return err
	}
	for _, c := range settled {
		if form, held := formOf(c.UUID, reserved); held {
			t.cards[c.UUID].Slotting, t.cards[c.UUID].unsure = form, false
		} else {
			*t.cards[c.UUID] = card{State: State{Slotting: c.Wanted}}
		}
	}
	return nil
}

func (t *Tracker) seeClosed(ctx context.Context, now time.Time, cards []Card) error {
	if len(cards) == 0 {
		return nil
	}
	devices, _, err := t.server.Published(ctx)
	if err != nil {
		return err
	}
	for _, c := range cards {
		if !slices.ContainsFunc(devices, func(d deviceclasses.Listing) bool { return d.UUID == c.UUID && !d.Latent && !d.Tainted }) {
			t.cards[c.UUID].shown, t.cards[c.UUID].due = true, now.Add(settleTime)
		}
	}
	return nil
}

// formOf returns the form in which some of the devices are a card's.
func formOf(uuid string, devices sets.Set[string]) (form deviceclasses.Slotting, held bool) {
	for _, name := range sets.List(devices) {
		if deviceclasses.IsOfGPU(name, uuid) {
			return deviceclasses.SlottingOf(name), true
		}
	}
	return form, false
}
