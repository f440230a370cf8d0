package podgroups

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// What LeaderWorkerSet puts in its pods' templates. The rest, such as a leader's
// group-index, is from its webhook, which may run after ours.
const (
	lwsLabel       = "leaderworkerset.sigs.k8s.io/name"
	lwsWorkerIndex = "leaderworkerset.sigs.k8s.io/worker-index"
	lwsRevision    = "leaderworkerset.sigs.k8s.io/template-revision-hash"
	lwsLeaderName  = "leaderworkerset.sigs.k8s.io/leader-name"
	lwsSize        = "leaderworkerset.sigs.k8s.io/size"
	lwsExclusive   = "leaderworkerset.sigs.k8s.io/exclusive-topology"
)

// The roles of a group with a leader.
const (
	Leader = "leader"
	Worker = "worker"
)

var leaderWorkerSetKind = schema.GroupVersionKind{Group: "leaderworkerset.x-k8s.io", Version: "v1", Kind: "LeaderWorkerSet"}

type leaderWorkerSet struct {
	Spec struct {
		StartupPolicy string `json:"startupPolicy"`
		Templates     struct {
			Worker corev1.PodTemplateSpec `json:"workerTemplate"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

func leaderName(pod *corev1.Pod) string {
	switch {
	case pod.Labels[lwsLabel] == "":
		return ""
	case pod.Labels[lwsWorkerIndex] == "0":
		return pod.Name
	}
	return pod.Annotations[lwsLeaderName]
}

// ofLeaderWorkerSet tells groups apart by their leader's UID, since one that is
// restarted has all the names and labels that it had.
func ofLeaderWorkerSet(ctx context.Context, live client.Reader, pod *corev1.Pod) (*Group, error) {
	size, _ := strconv.ParseInt(pod.Annotations[lwsSize], 10, 32)
	if size < 2 {
		return nil, nil
	}
	name := leaderName(pod)
	set, err := get[leaderWorkerSet](ctx, live, leaderWorkerSetKind, pod.Namespace, pod.Labels[lwsLabel])
	if set == nil {
		return &Group{ID: name + "/" + pod.Labels[lwsRevision], Name: name, Pods: int32(size)}, err
	}
	var domain *gangs.Domain
	if key := pod.Annotations[lwsExclusive]; key != "" {
		domain = &gangs.Domain{Key: key, Group: name, Scope: gangs.ScopeNamespace}
	}
	leader := Role{Name: Leader, Pods: 1, Least: 1, Leads: true, Domain: domain, Sets: 1}
	workers := Role{Name: Worker, Template: &set.Spec.Templates.Worker, Pods: int32(size - 1), Least: int32(size - 1), Domain: domain, Sets: 1}
	if name == pod.Name {
		return &Group{
			ID: gangs.Self, Name: name, Own: Leader, Roles: []Role{leader, workers},
			Ordered: set.Spec.StartupPolicy == "LeaderReady" || domain != nil,
		}, nil
	}

	current, uid, err := leaderOf(ctx, live, pod)
	group := &Group{ID: cmp.Or(uid, name), Name: name, Own: Worker, Roles: []Role{workers}}
	if string(current.UID) == uid && gangs.Derived(current) {
		group.Roles = []Role{leader, workers}
	}
	return group, err
}

// leaderOf returns the pod of the name of a worker's leader, which is zero if there
// is none, and the UID of the one that the worker's StatefulSet was made for.
func leaderOf(ctx context.Context, live client.Reader, worker *corev1.Pod) (current *corev1.Pod, uid string, _ error) {
	key := client.ObjectKey{Namespace: worker.Namespace, Name: leaderName(worker)}
	current = &corev1.Pod{}
	var set appsv1.StatefulSet
	for _, object := range []client.Object{current, &set} {
		if err := live.Get(ctx, key, object); client.IgnoreNotFound(err) != nil {
			return current, "", fmt.Errorf("get the leader %s: %w", key.Name, err)
		}
	}
	if owner := metav1.GetControllerOfNoCopy(&set); owner != nil && owner.Kind == "Pod" {
		return current, string(owner.UID), nil
	}
	return current, string(current.UID), nil
}
