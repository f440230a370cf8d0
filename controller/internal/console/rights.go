package console

import (
	"context"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/console/access"
	"tensor-fusion.ai/dra/controller/internal/console/view"
)

// maxNamespaces is how many are tried for a viewer whose right is not cluster-wide. They must name any other.
const maxNamespaces = 250

var (
	listPods   = access.Right{Verb: "list", Resource: "pods"}
	listQuotas = access.Right{Verb: "list", Group: api.Domain, Resource: "gpuresourcequotas"}
	listPools  = access.Right{Verb: "list", Group: api.Domain, Resource: "gpupools"}
	listSlices = access.Right{Verb: "list", Group: resourceapi.GroupName, Resource: "resourceslices"}
)

// clusterRight is a right to a resource that exists only in RBAC's rules.
func (c *Console) clusterRight(verb, cluster string) access.Right {
	return access.Right{Verb: verb, Group: "console." + api.Domain, Resource: "clusters", Namespace: c.Namespace, Name: cluster}
}

// scopeOf returns what a viewer may see, and whether some namespaces went untried.
func scopeOf(ctx context.Context, viewer *access.Viewer, s *view.Snapshot, named string) (scope view.Scope, partial bool, _ error) {
	may, err := viewer.May(ctx, listSlices, listPools, listPods, listQuotas)
	if err != nil {
		return view.Scope{}, false, err
	}
	scope = view.Scope{Nodes: may[0], Pools: may[1], Pods: view.Namespaces{All: may[2]}, Quotas: view.Namespaces{All: may[3]}}
	for _, part := range []struct {
		into       *view.Namespaces
		right      access.Right
		candidates []string
	}{{&scope.Pods, listPods, s.WithPods}, {&scope.Quotas, listQuotas, s.WithQuotas}} {
		if part.into.All {
			continue
		}
		partial = partial || len(part.candidates) > maxNamespaces
		allowed, err := permitted(ctx, viewer, toTry(part.candidates, named), part.right.In)
		if err != nil {
			return view.Scope{}, false, err
		}
		part.into.Some = sets.New(allowed...)
	}
	return scope, partial, nil
}

// toTry returns the first candidates, and the named one.
func toTry(candidates []string, named string) []string {
	first := candidates[:min(len(candidates), maxNamespaces)]
	if slices.Contains(candidates[len(first):], named) {
		return slices.Concat(first, []string{named})
	}
	return first
}

// permitted returns the names to which the viewer has a right.
func permitted(ctx context.Context, viewer *access.Viewer, names []string, right func(string) access.Right) (allowed []string, _ error) {
	rights := make([]access.Right, len(names))
	for i, name := range names {
		rights[i] = right(name)
	}
	may, err := viewer.May(ctx, rights...)
	for i := range may {
		if may[i] {
			allowed = append(allowed, names[i])
		}
	}
	return allowed, err
}
