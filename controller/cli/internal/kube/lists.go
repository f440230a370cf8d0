package kube

import (
	"context"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/podcache"
)

// List implements client.Reader, with errors that name the right.
func (c *Cluster) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	kind := strings.TrimSuffix(reflect.TypeOf(list).Elem().Name(), "List")
	return Asking(c.objects.List(ctx, list, options...), "list", resourceOf(kind), new(client.ListOptions).ApplyOptions(options).Namespace)
}

// Get is like List.
func (c *Cluster) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return Asking(c.objects.Get(ctx, key, object, options...), "get", resourceOf(reflect.TypeOf(object).Elem().Name()), key.Namespace)
}

func resourceOf(kind string) string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}

// each lists in pages.
func each[List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, take func(runtime.Object) error) error {
	return pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}).
		EachListItemWithAlloc(ctx, options, take)
}

// Pods returns a namespace's pods, or all for "", with as much of each as the operator keeps.
func (c *Cluster) Pods(ctx context.Context, namespace, selector string) (pods []corev1.Pod, _ error) {
	err := each(ctx, c.Core.CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: selector}, func(pod runtime.Object) error {
		_, err := podcache.Trim(pod)
		pods = append(pods, *pod.(*corev1.Pod))
		return err
	})
	return pods, Asking(err, "list", "pods", namespace)
}

// Nodes returns all nodes.
func (c *Cluster) Nodes(ctx context.Context) (nodes []corev1.Node, _ error) {
	err := each(ctx, c.Core.CoreV1().Nodes().List, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		node.ManagedFields, node.Status.Images = nil, nil
		nodes = append(nodes, *node)
		return nil
	})
	return nodes, Asking(err, "list", "nodes", "")
}

// Slices returns a driver's ResourceSlices.
func (c *Cluster) Slices(ctx context.Context, driver string) (found []*resourceapi.ResourceSlice, _ error) {
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorDriver, driver).String()}
	err := each(ctx, c.Resources.ResourceSlices().List, options, func(slice runtime.Object) error {
		found = append(found, slice.(*resourceapi.ResourceSlice))
		return nil
	})
	return found, Asking(err, "list", "resourceslices", "")
}

// LoadSlices reads our driver's into DRA.
func (c *Cluster) LoadSlices(ctx context.Context) error {
	found, err := c.Slices(ctx, api.DriverName)
	for i := 0; i < len(found) && err == nil; i++ {
		err = c.DRA.Put(found[i])
	}
	return err
}

// LoadClaims reads a namespace's ResourceClaims, or all for "", into DRA.
func (c *Cluster) LoadClaims(ctx context.Context, namespace string) error {
	return Asking(each(ctx, c.Resources.ResourceClaims(namespace).List, metav1.ListOptions{}, c.DRA.Put), "list", "resourceclaims", namespace)
}

// LoadTemplates reads all ResourceClaimTemplates into DRA.
func (c *Cluster) LoadTemplates(ctx context.Context) error {
	return Asking(each(ctx, c.Resources.ResourceClaimTemplates("").List, metav1.ListOptions{}, c.DRA.Put), "list", "resourceclaimtemplates", "")
}

// LoadClasses reads the DeviceClasses into DRA.
func (c *Cluster) LoadClasses(ctx context.Context) error {
	return Asking(each(ctx, c.Resources.DeviceClasses().List, metav1.ListOptions{}, c.DRA.Put), "list", "deviceclasses", "")
}

// Ready reports whether a pod serves.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
