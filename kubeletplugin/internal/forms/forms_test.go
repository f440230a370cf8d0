package forms

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

var whole, eight = deviceclasses.Slotting{}, deviceclasses.Slotting{Mode: api.IsolationSoft, Slots: 8}

// node has one card, and an API server that stores what is published unless it lags.
type node struct {
	*testing.T
	tracker   *Tracker
	now       time.Time
	card      Card
	drain     bool
	published []deviceclasses.Listing
	lags      bool
	reserved  sets.Set[string]
	failure   error
	lists     int
}

func (n *node) Published(context.Context) ([]deviceclasses.Listing, bool, error) {
	return n.published, true, nil
}

func (n *node) Reserved(context.Context) (sets.Set[string], error) {
	n.lists++
	return n.reserved, n.failure
}

func start(t *testing.T, published ...deviceclasses.Listing) *node {
	n := &node{T: t, card: Card{UUID: "a"}, published: published}
	n.tracker, _ = Resume(t.Context(), n)
	return n
}

// expect lets some seconds pass, and checks the card's state after the last.
func (n *node) expect(seconds int, want State) {
	n.Helper()
	var got State
	for range seconds {
		n.now = n.now.Add(time.Second)
		if got = n.tracker.States(n.Context(), n.now, []Card{n.card}, n.drain)["a"]; !n.lags {
			n.published = []deviceclasses.Listing{{UUID: "a", Latent: got.Closed}}
		}
	}
	if got != want {
		n.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestACardChangesOnlyAfterItWasSeenClosedAndThenFree(t *testing.T) {
	n := start(t)
	n.expect(1, State{whole, false})
	n.card.Wanted, n.lags = eight, true
	n.expect(60, State{whole, true})
	n.lags = false
	n.expect(6, State{whole, true})
	if n.lists > 0 {
		t.Fatal("claims were listed before the scheduler could have stored its last")
	}
	n.failure = errors.New("down")
	n.expect(3, State{whole, true})
	n.failure, n.reserved = nil, sets.New("a-shared")
	n.expect(120, State{whole, true})
	n.reserved = sets.New("b-shared")
	n.expect(60, State{eight, false})
}

func TestACardOpensAgainIfTheWishIsTakenBack(t *testing.T) {
	n := start(t, deviceclasses.Listing{UUID: "a", Name: "a-soft-slots-8"})
	n.expect(3, State{eight, true})
	n.card.Wanted = eight
	n.expect(1, State{eight, false})
	n.card.Wanted = whole
	n.expect(6, State{eight, true}) // the wait starts over
	n.expect(1, State{whole, false})
}

func TestACardInUseKeepsItsForm(t *testing.T) {
	n := start(t)
	n.card.Prepared = &eight
	n.expect(60, State{eight, false})
	n.drain = true
	n.expect(60, State{eight, true})
	n.card.Prepared = nil
	n.expect(6, State{eight, true})
	n.expect(1, State{whole, false})
	if n.lists != 1 {
		t.Errorf("claims were listed %d times", n.lists)
	}
}

func TestWithoutSlicesACardThatHadSlotsMayStillHaveClaimsOnThem(t *testing.T) {
	n := start(t)
	n.card.History, n.reserved = true, sets.New("a-soft-slots-8")
	n.expect(1, State{whole, true})
	restarted := start(t, n.published...)
	restarted.reserved = n.reserved
	restarted.expect(10, State{eight, true})
	restarted.reserved = nil
	restarted.expect(60, State{whole, false})
}
