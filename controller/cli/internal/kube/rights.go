package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// DeniedError is a request that the user has no right to make.
type DeniedError struct {
	Verb, Resource string
	// Namespace is empty for the whole cluster.
	Namespace string
}

func (e *DeniedError) Error() string { return "you may not " + rights([]*DeniedError{e}) }

// ErrNotServed is a kind that the cluster does not have.
var ErrNotServed = errors.New("the cluster does not serve")

// Asking names the request that an error is of.
func Asking(err error, verb, resource, namespace string) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return &DeniedError{verb, resource, namespace}
	case meta.IsNoMatchError(err), verb == "list" && apierrors.IsNotFound(err):
		return fmt.Errorf("%w %s; `kubectl tensorfusion doctor` says what is missing", ErrNotServed, resource)
	}
	return fmt.Errorf("%s %s: %w", verb, resource, err)
}

// Lacking returns the rights that would have avoided an error, as in "list pods, nodes
// in the whole cluster". It is empty if any part of the error has another cause.
func Lacking(err error) string {
	denials, only := denialsIn(err)
	if !only {
		return ""
	}
	return rights(denials)
}

func denialsIn(err error) (denials []*DeniedError, only bool) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			more, only := denialsIn(part)
			if denials = append(denials, more...); !only {
				return nil, false
			}
		}
		return denials, true
	}
	denied, only := errors.AsType[*DeniedError](err)
	return []*DeniedError{denied}, only
}

func rights(denials []*DeniedError) string {
	var scopes []DeniedError
	resources := map[DeniedError][]string{}
	for _, denied := range denials {
		scope := DeniedError{Verb: denied.Verb, Namespace: denied.Namespace}
		if resources[scope] == nil {
			scopes = append(scopes, scope)
		}
		if !slices.Contains(resources[scope], denied.Resource) {
			resources[scope] = append(resources[scope], denied.Resource)
		}
	}
	parts := make([]string, len(scopes))
	for i, scope := range scopes {
		where := "the whole cluster"
		if scope.Namespace != "" {
			where = "namespace " + scope.Namespace
		}
		parts[i] = fmt.Sprintf("%s %s in %s", scope.Verb, strings.Join(resources[scope], ", "), where)
	}
	return strings.Join(parts, ", and to ")
}

// Optional reports whether a read that only adds to the answer has worked. If not, it notes what is left out.
func (c *Cluster) Optional(err error, adds string) bool {
	if lacking := Lacking(err); lacking != "" {
		c.Note("The right to %s would add %s.", lacking, adds)
	} else if err != nil {
		c.Note("Leaving out %s: %v", adds, err)
	}
	return err == nil
}

// Required words the error of reads without which there is no answer.
func Required(err error) error {
	if lacking := Lacking(err); lacking != "" {
		return errors.New("this needs the right to " + lacking)
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // when the server is down, every read says so
		parts := joined.Unwrap()
		return Required(parts[slices.IndexFunc(parts, func(part error) bool { return Lacking(part) == "" })])
	}
	return err
}
