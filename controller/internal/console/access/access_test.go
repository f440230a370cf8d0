package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// reviewer counts reviews. It accepts tokens that start with "good", and allows the namespace "mine".
type reviewer struct {
	tokens, rights  atomic.Int64
	revoked, broken atomic.Bool
}

func (r *reviewer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.broken.Load():
		w.WriteHeader(http.StatusInternalServerError)
	case strings.HasSuffix(request.URL.Path, "tokenreviews"):
		r.tokens.Add(1)
		var review authenticationv1.TokenReview
		_ = json.NewDecoder(request.Body).Decode(&review)
		review.Status.Authenticated = strings.HasPrefix(review.Spec.Token, "good") && !r.revoked.Load()
		review.Status.User = authenticationv1.UserInfo{Groups: []string{"team"}, Extra: map[string]authenticationv1.ExtraValue{"scope": {"read"}}}
		_ = json.NewEncoder(w).Encode(review)
	default:
		r.rights.Add(1)
		var review authorizationv1.SubjectAccessReview
		_ = json.NewDecoder(request.Body).Decode(&review)
		review.Status.Allowed = review.Spec.ResourceAttributes.Namespace == "mine" && len(review.Spec.Groups) == 1 && len(review.Spec.Extra["scope"]) == 1
		_ = json.NewEncoder(w).Encode(review)
	}
}

func newGate(t *testing.T, memory time.Duration) (*Gate, *reviewer) {
	r := &reviewer{}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return NewGate(kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}), memory), r
}

func TestAnswersAreRememberedAndFailuresAreNot(t *testing.T) {
	g := NewWithT(t)
	gate, r := newGate(t, time.Hour)
	for range 3 {
		viewer, err := gate.Admit(t.Context(), "good")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(viewer.May(t.Context(), Right{}.In("mine"), Right{}.In("yours"))).To(Equal([]bool{true, false}))
	}
	g.Expect([]int64{r.tokens.Load(), r.rights.Load()}).To(Equal([]int64{1, 2}))

	viewer, _ := gate.Admit(t.Context(), "good")
	r.broken.Store(true)
	g.Expect(viewer.May(t.Context(), Right{Verb: "get"}.In("mine"))).Error().To(HaveOccurred())
	g.Expect(gate.Admit(t.Context(), "good too")).Error().To(And(HaveOccurred(), Not(MatchError(ErrUnknownToken))))
	r.broken.Store(false)
	g.Expect(viewer.May(t.Context(), Right{Verb: "get"}.In("mine"))).To(Equal([]bool{true}))
	g.Expect(gate.Admit(t.Context(), "good too")).NotTo(BeNil())
}

func TestARevokedTokenLapses(t *testing.T) {
	g := NewWithT(t)
	gate, r := newGate(t, 10*time.Millisecond)
	g.Expect(gate.Admit(t.Context(), "good")).NotTo(BeNil())
	r.revoked.Store(true)
	g.Eventually(func() error { _, err := gate.Admit(t.Context(), "good"); return err }, time.Minute).Should(MatchError(ErrUnknownToken))
}

func TestBadTokensAreBoundedAndLockOutNobodyWhoIsSignedIn(t *testing.T) {
	g := NewWithT(t)
	gate, r := newGate(t, time.Hour)
	gate.newTokens = rate.NewLimiter(0, 5)
	g.Expect(gate.Admit(t.Context(), "good")).NotTo(BeNil())
	busy := 0
	for i := range 20 {
		if _, err := gate.Admit(t.Context(), fmt.Sprint("bad", i)); errors.Is(err, ErrBusy) {
			busy++
		}
	}
	g.Expect([]int{int(r.tokens.Load()), busy}).To(Equal([]int{5, 16}))
	clear(gate.viewers)
	g.Expect(gate.Admit(t.Context(), "good")).NotTo(BeNil())
}
