package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// Warnings returns the warning events that have some fields, the latest first.
func (c *Cluster) Warnings(ctx context.Context, namespace string, with fields.Set) (events []corev1.Event, _ error) {
	selector := fields.AndSelectors(with.AsSelector(), fields.OneTermEqualSelector("type", corev1.EventTypeWarning))
	err := each(ctx, c.Core.CoreV1().Events(namespace).List, metav1.ListOptions{FieldSelector: selector.String()}, func(event runtime.Object) error {
		events = append(events, *event.(*corev1.Event))
		return nil
	})
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(&b).Compare(lastSeen(&a)) })
	return events, Asking(err, "list", "events", namespace)
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
