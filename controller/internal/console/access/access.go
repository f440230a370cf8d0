// Package access asks the API server who holds a token and what they may do, and
// bounds how often it asks and how much it remembers.
package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
)

const (
	// Memory is how long the answers about a token stand, and so how long a revoked right lasts.
	Memory = 30 * time.Second

	maxViewers  = 512
	maxVerdicts = 2048
	// A refusal is brief, since a token may be newer than what an API server has seen.
	refusalMemory    = 5 * time.Second
	acceptanceMemory = 2 * time.Hour

	newTokensPerSecond, newTokensAtOnce = 20, 40
	reviewsPerSecond, reviewsAtOnce     = 200, 1000
)

var (
	// ErrUnknownToken is the API server's refusal.
	ErrUnknownToken = errors.New("the cluster does not accept this token; it may have expired")
	// ErrBusy says that the bounds on reviews are reached.
	ErrBusy = errors.New("too many tokens are being checked; try again in a moment")
)

type digest [sha256.Size]byte

// Gate turns tokens into viewers. It keeps no token, only digests.
type Gate struct {
	client             kubernetes.Interface
	memory             time.Duration
	newTokens, reviews *rate.Limiter
	// Tokens that were once accepted are renewed outside the limit on new ones,
	// so a flood of bad tokens locks out nobody who is signed in.
	accepted, refused *cache.LRUExpireCache

	mu      sync.Mutex
	viewers map[digest]*Viewer
}

// NewGate returns a Gate whose answers stand for some time.
func NewGate(client kubernetes.Interface, memory time.Duration) *Gate {
	return &Gate{
		client: client, memory: memory, viewers: map[digest]*Viewer{},
		newTokens: rate.NewLimiter(newTokensPerSecond, newTokensAtOnce), reviews: rate.NewLimiter(reviewsPerSecond, reviewsAtOnce),
		accepted: cache.NewLRUExpireCache(maxVerdicts), refused: cache.NewLRUExpireCache(maxVerdicts),
	}
}

// Admit returns the holder of a token.
func (g *Gate) Admit(ctx context.Context, token string) (*Viewer, error) {
	key := digest(sha256.Sum256([]byte(token)))
	g.mu.Lock()
	viewer := g.viewers[key]
	g.mu.Unlock()
	if viewer != nil {
		return viewer, nil
	}
	if _, refused := g.refused.Get(key); refused {
		return nil, ErrUnknownToken
	}
	limit := g.newTokens
	if _, accepted := g.accepted.Get(key); accepted {
		limit = g.reviews
	}
	if !limit.Allow() {
		return nil, ErrBusy
	}

	review, err := g.client.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("have the token reviewed: %w", err)
	}
	if !review.Status.Authenticated {
		g.accepted.Remove(key)
		g.refused.Add(key, nil, refusalMemory)
		return nil, ErrUnknownToken
	}
	g.accepted.Add(key, nil, acceptanceMemory)
	return g.remember(key, review.Status.User), nil
}

// remember keeps a viewer until its answers lapse, if there is room.
func (g *Gate) remember(key digest, user authenticationv1.UserInfo) *Viewer {
	g.mu.Lock()
	defer g.mu.Unlock()
	if viewer := g.viewers[key]; viewer != nil {
		return viewer
	}
	viewer := &Viewer{gate: g, user: user, answers: map[Right]bool{}}
	if len(g.viewers) < maxViewers {
		g.viewers[key] = viewer
		time.AfterFunc(g.memory, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.viewers, key)
		})
	}
	return viewer
}
