package summary

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	configMapPrefix = "tensor-fusion-cluster-"
	keySummary      = "summary.json"
	keyReceived     = "received"
	readsAtOnce     = 8
)

// Store keeps each cluster's last summary in a ConfigMap, where every replica finds it.
// The chart makes those, so the operator needs no right to any other.
type Store struct {
	ConfigMaps corev1client.ConfigMapInterface
}

// Put replaces a cluster's summary.
func (s Store) Put(ctx context.Context, cluster string, summary Summary, now time.Time) error {
	text, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{keySummary: string(text), keyReceived: now.UTC().Format(time.RFC3339Nano)}})
	if err != nil {
		return err
	}
	if _, err := s.ConfigMaps.Patch(ctx, configMapPrefix+cluster, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("store the summary: %w", err)
	}
	return nil
}

// Get returns a report for each cluster. One that cannot be read spoils no other.
func (s Store) Get(ctx context.Context, clusters []string, now time.Time) []Report {
	reports := make([]Report, len(clusters))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, cluster := range clusters {
		reads.Go(func() error {
			report := Report{Name: cluster}
			stored, err := s.ConfigMaps.Get(ctx, configMapPrefix+cluster, metav1.GetOptions{})
			if err == nil {
				report.Summary, report.Received, err = open(stored.Data)
			}
			if err != nil {
				report.Problem = err.Error()
			}
			report.Quiet = report.quietAt(now)
			reports[i] = report
			return nil
		})
	}
	_ = reads.Wait() // failures are in the reports
	return reports
}

func open(data map[string]string) (*Summary, time.Time, error) {
	if data[keySummary] == "" {
		return nil, time.Time{}, nil
	}
	summary, err := Parse([]byte(data[keySummary]))
	received, timeErr := time.Parse(time.RFC3339Nano, data[keyReceived])
	if err := errors.Join(err, timeErr); err != nil {
		return nil, time.Time{}, err
	}
	return &summary, received, nil
}
