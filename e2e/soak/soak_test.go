//go:build e2e

// Package soak_test churns pods of every mode on the local cluster while its components are killed.
// It checks all along that no GPU is overbooked, and at the end that nothing is stuck or left over.
package soak_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/e2e/internal/cluster"
)

const (
	namespace       = "soak"
	systemNamespace = "tensor-fusion-sys"
	// lanes is how many workloads exist at a time. Together they often ask for more than there is.
	lanes = 8
)

var (
	clusterDir = flag.String("cluster", "../../.local", "the running cluster's directory")
	duration   = flag.Duration("duration", 10*time.Minute, "how long to churn and kill")
	seed       = flag.Uint64("seed", rand.Uint64N(1e6), "picks the workloads and the blows; their timing still varies")
	// The slowest recovery that is by design takes ten minutes: the plugin's sweep for a claim that the kubelet forgot.
	patience = flag.Duration("patience", 15*time.Minute, "how long the cluster may take over each step of settling")

	gpuNodes = []string{"gpu-1", "gpu-2"}
)

type soak struct {
	t         *testing.T
	cluster   *cluster.Cluster
	objects   client.Client
	clientset kubernetes.Interface
	began     time.Time

	mu     sync.Mutex
	counts map[string]int
	faults map[string]bool
}

func TestSoak(t *testing.T) {
	if *duration <= 0 {
		t.Fatalf("the duration must be positive, not %s", *duration)
	}
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	s, err := connect(ctx, t)
	if err != nil {
		t.Fatal(err)
	}
	s.say("Soaking for %s with seed %d", *duration, *seed)
	defer s.summarise(context.WithoutCancel(ctx))

	var auditors, actors sync.WaitGroup
	auditing, endAudit := context.WithCancel(ctx)
	defer auditors.Wait()
	defer endAudit()
	auditors.Go(func() { s.audit(auditing) })

	storm, calm := context.WithTimeout(ctx, *duration)
	defer calm()
	actors.Go(func() { s.strike(ctx, storm, random(lanes)) })
	for lane := range lanes {
		actors.Go(func() { s.churn(ctx, storm, lane, random(lane)) })
	}
	actors.Wait()

	s.say("Looking for leaks")
	if s.await(ctx, "nothing to be left", s.leaks) {
		s.say("Filling every card")
		s.fillCards(ctx)
	}
	if ctx.Err() != nil {
		t.Error("interrupted")
	}
}

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

func connect(ctx context.Context, t *testing.T) (*soak, error) {
	s := &soak{t: t, began: time.Now(), counts: map[string]int{}, faults: map[string]bool{}}
	var err error
	if s.cluster, err = cluster.Open(*clusterDir); err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", s.cluster.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.WarningHandler = -1, time.Minute, rest.NoWarnings{}
	kinds, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, tfv1.AddToScheme)
	if err := builder.AddToScheme(kinds); err != nil {
		return nil, err
	}
	if s.clientset, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if s.objects, err = client.New(config, client.Options{Scheme: kinds}); err != nil {
		return nil, err
	}
	return s, s.objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
}

func (s *soak) say(format string, args ...any) {
	fmt.Fprintf(s.t.Output(), "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// fault fails the test, once for each message, and lets it go on.
func (s *soak) fault(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.faults[message] {
		s.faults[message] = true
		s.say("FAULT: %s", message)
		s.t.Fail()
	}
}

// await polls until the check passes. It tells what it waits for, so that a slow machine can be told from a stuck one.
func (s *soak) await(ctx context.Context, what string, check func(context.Context) error) bool {
	began, told := time.Now(), time.Now()
	for {
		err := check(ctx)
		switch {
		case err == nil:
			return true
		case time.Since(began) > *patience:
			s.fault("waited %s for %s: %v", *patience, what, err)
			return false
		case time.Since(told) > time.Minute:
			told = time.Now()
			s.say("Waiting for %s: %v", what, err)
		}
		if !sleep(ctx, time.Second) {
			return false
		}
	}
}

// sleep reports whether the context outlived it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

func (s *soak) summarise(ctx context.Context) {
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(&table, "\n%6d  %s", s.counts[what], what)
	}
	s.say("Seed %d, %d faults, after %s%s", *seed, len(s.faults), time.Since(s.began).Round(time.Second), &table)
	if s.t.Failed() {
		s.say("For the product's state and output, %s", s.cluster.SaveProductLog(ctx))
	}
}
