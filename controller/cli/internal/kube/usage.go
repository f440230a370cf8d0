package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/usage"
)

const (
	scrapesAtOnce = 32
	scrapeTimeout = 3 * time.Second
	// allScrapesTimeout bounds the wait where a firewall keeps the API server from every node.
	allScrapesTimeout = 15 * time.Second
)

// Usage asks the kubelet plugins of some nodes, through the API server. With an error, it returns what the others said.
func (c *Cluster) Usage(ctx context.Context, nodes sets.Set[string]) (usage.Current, error) {
	all := usage.Current{TFLOPS: map[usage.Share]float64{}, VRAMBytes: map[usage.Share]float64{}}
	if len(nodes) == 0 {
		return all, nil
	}
	namespace := c.SystemNamespace(ctx)
	plugins, err := c.Pods(ctx, namespace, NameLabel+"="+Plugin)
	if Lacking(err) != "" {
		err = errors.Join(err, &DeniedError{"get", "pods/proxy", namespace})
	}
	if err != nil {
		return all, err
	}

	ctx, cancel := context.WithTimeout(ctx, allScrapesTimeout)
	defer cancel()
	var (
		scrapes errgroup.Group
		mu      sync.Mutex
	)
	silent := nodes.Clone()
	scrapes.SetLimit(scrapesAtOnce)
	for _, plugin := range slices.DeleteFunc(plugins, func(pod corev1.Pod) bool { return !nodes.Has(pod.Spec.NodeName) || usage.PortOf(&pod) == "" }) {
		scrapes.Go(func() error {
			current, err := c.scrape(ctx, &plugin)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(all.TFLOPS, current.TFLOPS)
				maps.Copy(all.VRAMBytes, current.VRAMBytes)
				silent.Delete(plugin.Spec.NodeName)
			}
			return err
		})
	}
	switch err := scrapes.Wait(); {
	case Lacking(err) != "":
		return all, err
	case err != nil:
		return all, fmt.Errorf("no answer from %s: %w", text.Some(sets.List(silent)), err)
	case len(silent) > 0:
		return all, fmt.Errorf("no kubelet plugin runs on %s", text.Some(sets.List(silent)))
	}
	return all, nil
}

func (c *Cluster) scrape(ctx context.Context, plugin *corev1.Pod) (usage.Current, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	body, err := c.Core.CoreV1().Pods(plugin.Namespace).ProxyGet("http", plugin.Name, usage.PortOf(plugin), "metrics", nil).Stream(ctx)
	if err != nil {
		return usage.Current{}, Asking(err, "get", "pods/proxy", plugin.Namespace)
	}
	defer body.Close()
	return usage.ParseCurrent(body)
}
