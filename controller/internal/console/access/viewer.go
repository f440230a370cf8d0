package access

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxAnswers = 1024
	inFlight   = 8
)

// Right is something that RBAC can grant. An empty Namespace or Name stands for all.
type Right struct{ Verb, Group, Resource, Namespace, Name string }

// In returns the right within one namespace.
func (r Right) In(namespace string) Right {
	r.Namespace = namespace
	return r
}

// Viewer is the holder of a token.
type Viewer struct {
	gate *Gate
	user authenticationv1.UserInfo

	// mu is held while asking, so that a page's requests share the answers.
	mu      sync.Mutex
	answers map[Right]bool
}

// Name is the user's.
func (v *Viewer) Name() string { return v.user.Username }

// May tells for each right whether the viewer has it.
func (v *Viewer) May(ctx context.Context, rights ...Right) ([]bool, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	allowed, answered := make([]bool, len(rights)), make([]bool, len(rights))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(inFlight)
	for i, right := range rights {
		if allowed[i], answered[i] = v.answers[right]; !answered[i] {
			reviews.Go(func() (err error) {
				allowed[i], err = v.review(ctx, right)
				answered[i] = err == nil
				return err
			})
		}
	}
	err := reviews.Wait()
	for i, right := range rights {
		if answered[i] && len(v.answers) < maxAnswers {
			v.answers[right] = allowed[i]
		}
	}
	if err != nil {
		return nil, err
	}
	return allowed, nil
}

func (v *Viewer) review(ctx context.Context, right Right) (bool, error) {
	if v.gate.reviews.Wait(ctx) != nil {
		return false, ErrBusy
	}
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range v.user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := v.gate.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: v.user.Username, UID: v.user.UID, Groups: v.user.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: right.Verb, Group: right.Group, Resource: right.Resource, Namespace: right.Namespace, Name: right.Name,
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("have the viewer's rights reviewed: %w", err)
	}
	return review.Status.Allowed, nil
}
