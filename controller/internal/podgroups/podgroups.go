// Package podgroups reads which pods a JobSet, a RayCluster or a LeaderWorkerSet
// runs together. It has its own types for the few fields that it needs, and works
// in a cluster that has none of those kinds.
package podgroups

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// Group is the pods that run at one time with a given pod.
type Group struct {
	// ID is the same for all of them, and for no pod of another attempt.
	ID   string
	Name string
	// Own names the role of the given pod. Set counts which of that role's sets it is in.
	Own string
	Set int32
	// Roles are empty if the pod names a group whose owner cannot be found. Pods, unless zero, is then its size.
	Roles []Role
	Pods  int32
	// Ordered says that some pods are created only once others run.
	Ordered bool
	// Elastic says that an autoscaler adds to the Least of each role.
	Elastic bool
}

// Role is the pods of one template.
type Role struct {
	Name string
	// Template is nil for a role whose pod is known to be in the gang.
	Template *corev1.PodTemplateSpec
	// Pods counts them all, and Least those that must start together.
	Pods, Least int32
	// Leads says that the others are of no use without it.
	Leads bool
	// Domain, unless nil, is what each of so many Sets of them must have to itself.
	Domain *gangs.Domain
	Sets   int32
}

// Of returns the pod's group, or nil.
func Of(ctx context.Context, live client.Reader, pod *corev1.Pod) (*Group, error) {
	switch {
	case jobSetName(pod) != "":
		return ofJobSet(ctx, live, pod)
	case rayOwner(pod) != nil:
		return ofRayCluster(ctx, live, pod)
	case leaderName(pod) != "":
		return ofLeaderWorkerSet(ctx, live, pod)
	}
	return nil, nil
}

// Kin returns the same for the pods of a group within a namespace, from the pod alone, or "".
func Kin(pod *corev1.Pod) string {
	switch {
	case jobSetName(pod) != "":
		return "JobSet " + jobSetName(pod) + " " + pod.Labels[jobSetAttempt]
	case rayOwner(pod) != nil:
		return "RayCluster " + string(rayOwner(pod).UID)
	case leaderName(pod) != "":
		return "LeaderWorkerSet " + leaderName(pod)
	}
	return ""
}

// get returns nil if there is no such object, or no such kind.
func get[T any](ctx context.Context, live client.Reader, kind schema.GroupVersionKind, namespace, name string) (*T, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if err != nil && (meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil) {
		return nil, nil
	}
	typed := new(T)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("get the size of %s %s: %w", kind.Kind, name, err)
	}
	return typed, nil
}
