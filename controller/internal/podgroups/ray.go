package podgroups

import (
	"context"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The labels that KubeRay gives its pods, and that no template can override.
const (
	rayNodeType = "ray.io/node-type"
	rayGroup    = "ray.io/group"
)

// rayHead is no worker group's role, since their names are labels' values.
const rayHead = "(head)"

var rayClusterKind = schema.GroupVersionKind{Group: "ray.io", Version: "v1", Kind: "RayCluster"}

type rayCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Autoscales bool `json:"enableInTreeAutoscaling"`
		Head       struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"headGroupSpec"`
		Workers []rayWorkers `json:"workerGroupSpecs"`
	} `json:"spec"`
}

type rayWorkers struct {
	Name        string                 `json:"groupName"`
	Suspend     bool                   `json:"suspend"`
	Replicas    int32                  `json:"replicas"`
	MinReplicas int32                  `json:"minReplicas"`
	MaxReplicas *int32                 `json:"maxReplicas"`
	NumOfHosts  *int32                 `json:"numOfHosts"`
	Template    corev1.PodTemplateSpec `json:"template"`
}

func rayOwner(pod *corev1.Pod) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == rayClusterKind.Kind && strings.HasPrefix(owner.APIVersion, rayClusterKind.Group+"/") {
		return owner
	}
	return nil
}

// ofRayCluster returns a group that is not Ordered: KubeRay creates the workers at
// once, and they wait for the head in an init container.
func ofRayCluster(ctx context.Context, live client.Reader, pod *corev1.Pod) (*Group, error) {
	owner := rayOwner(pod)
	group := &Group{ID: string(owner.UID), Name: owner.Name}
	cluster, err := get[rayCluster](ctx, live, rayClusterKind, pod.Namespace, owner.Name)
	if cluster == nil || cluster.UID != owner.UID {
		return group, err
	}
	if group.Own = pod.Labels[rayGroup]; pod.Labels[rayNodeType] == "head" {
		group.Own = rayHead
	}
	group.Elastic = cluster.Spec.Autoscales
	group.Roles = []Role{{Name: rayHead, Template: &cluster.Spec.Head.Template, Pods: 1, Least: 1, Leads: true}}
	for i := range cluster.Spec.Workers {
		group.Roles = append(group.Roles, cluster.Spec.Workers[i].role(group.Elastic))
	}
	return group, nil
}

func (w *rayWorkers) role(elastic bool) Role {
	hosts := ptr.Deref(w.NumOfHosts, 1)
	if w.Suspend {
		hosts = 0
	}
	replicas := max(min(w.Replicas, ptr.Deref(w.MaxReplicas, math.MaxInt32)), w.MinReplicas)
	role := Role{Name: w.Name, Template: &w.Template, Pods: times(replicas, hosts), Least: times(replicas, hosts)}
	if elastic {
		role.Least = times(w.MinReplicas, hosts)
	}
	return role
}
