package console

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/console/view"
	"tensor-fusion.ai/dra/controller/internal/dracache"
)

// shelfLife is how long viewers share a snapshot.
const shelfLife = 3 * time.Second

// Source takes snapshots of the caches that every replica has. It holds none while nobody looks.
type Source struct {
	Cache cache.Cache
	DRA   *dracache.Cache

	mu     sync.Mutex
	recent *view.Snapshot
}

// Snapshot returns a recent one.
func (s *Source) Snapshot(ctx context.Context) (*view.Snapshot, error) {
	if err := s.DRA.WaitForSync(ctx); err != nil {
		return nil, fmt.Errorf("the operator is still reading the cluster's claims: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil {
		objects, err := s.objects(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the operator's caches: %w", err)
		}
		s.recent = view.Take(objects, time.Now())
		time.AfterFunc(shelfLife, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.recent = nil
		})
	}
	return s.recent, nil
}

func (s *Source) objects(ctx context.Context) (view.Objects, error) {
	var pools tfv1.GPUPoolList
	var quotas tfv1.GPUResourceQuotaList
	pods, podsErr := cached[corev1.Pod](ctx, s.Cache)
	nodes, nodesErr := cached[corev1.Node](ctx, s.Cache)
	gpuNodes, gpuNodesErr := cached[tfv1.GPUNode](ctx, s.Cache)
	if err := errors.Join(podsErr, nodesErr, gpuNodesErr,
		s.Cache.List(ctx, &pools, client.UnsafeDisableDeepCopy), s.Cache.List(ctx, &quotas, client.UnsafeDisableDeepCopy)); err != nil {
		return view.Objects{}, err
	}

	sites := map[string]view.Site{}
	for _, gpuNode := range gpuNodes {
		sites[gpuNode.Name] = view.Site{GPUNode: gpuNode}
	}
	for _, name := range s.DRA.Nodes() {
		sites[name] = view.Site{GPUNode: sites[name].GPUNode, Slices: s.DRA.SlicesOn(name)}
	}
	for _, claim := range stored[resourceapi.ResourceClaim](s.DRA.Claims) {
		if name := dracache.NodeOf(claim); name != "" {
			site := sites[name]
			site.Claims = append(site.Claims, claim)
			sites[name] = site
		}
	}
	for _, node := range nodes {
		if site, found := sites[node.Name]; found {
			site.Node = node
			sites[node.Name] = site
		}
	}
	return view.Objects{Sites: sites, Pods: pods, Pools: pools.Items, Quotas: quotas.Items, Claims: s.DRA}, nil
}

// cached returns the cache's own objects. A list would copy a kilobyte for each pod of the cluster.
func cached[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from cache.Cache) ([]*T, error) {
	informer, err := from.GetInformer(ctx, P(new(T)))
	if err != nil {
		return nil, err
	}
	shared, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return nil, fmt.Errorf("the informer of %T has no store", new(T))
	}
	return stored[T](shared), nil
}

func stored[T any](informer toolscache.SharedIndexInformer) []*T {
	objects := informer.GetStore().List()
	typed := make([]*T, len(objects))
	for i, object := range objects {
		typed[i], _ = object.(*T)
	}
	return typed
}
