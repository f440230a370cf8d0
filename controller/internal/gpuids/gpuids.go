// Package gpuids tells a translated pod which GPUs it got, in the annotations
// that TensorFusion's users read.
package gpuids

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	workers = 4
	// slicesReturn is how soon to look again at a node whose kubelet has just deleted its slices.
	slicesReturn = 5 * time.Second
	// cacheLag is how soon to look again at a pod whose release, which names its GPUs, is not cached yet.
	cacheLag = 200 * time.Millisecond
)

// Annotator follows the allocations of generated claims.
type Annotator struct {
	Pods  client.Client
	Cache *dracache.Cache
}

// SetupWith has the manager's leader run the annotator.
func (a *Annotator) SetupWith(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("gpu-ids").
		WatchesRawSource(&source.Informer{Informer: a.Cache.Claims, Handler: handler.EnqueueRequestsFromMapFunc(consumers)}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(a.Pods, a))
}

func consumers(_ context.Context, object client.Object) []reconcile.Request {
	claim, ok := object.(*resourceapi.ResourceClaim)
	if !ok || dracache.NodeOf(claim) == "" {
		return nil
	}
	var pods []reconcile.Request
	for _, consumer := range claim.Status.ReservedFor {
		pods = append(pods, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: claim.Namespace, Name: consumer.Name}})
	}
	return pods
}

// Reconcile annotates one pod.
func (a *Annotator) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	name, translated := podclaims.Generated(pod)
	if !translated {
		return reconcile.Result{}, nil
	}
	claim := a.Cache.Claim(pod.Namespace, name)
	if claim == nil || claim.Status.Allocation == nil {
		return reconcile.Result{}, nil
	}
	if gate.Holds(pod) && resourceclaim.IsReservedForPod(pod, claim, false) {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	}
	node := dracache.NodeOf(claim)
	values, complete := describe(pod, node, claim.Status.Allocation.Devices, a.Cache.DevicesOn(node))
	if !complete {
		return reconcile.Result{RequeueAfter: slicesReturn}, nil
	}
	annotated := pod.DeepCopy()
	if maps.Copy(annotated.Annotations, values); maps.Equal(annotated.Annotations, pod.Annotations) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(a.Pods.Patch(ctx, annotated, client.MergeFrom(pod)))
}

// assignment is one GPU of one of a claim's requests.
type assignment struct {
	request string
	deviceclasses.Listing
	// booked is what the claim has of it.
	booked deviceclasses.Amounts
}

// describe returns the annotations, or false if a device is not published.
func describe(pod *corev1.Pod, node string, allocation resourceapi.DeviceAllocationResult, published []resourceapi.Device) (map[string]string, bool) {
	assigned := make([]assignment, len(allocation.Results))
	for i, result := range allocation.Results {
		at := slices.IndexFunc(published, func(device resourceapi.Device) bool { return device.Name == result.Device })
		if at < 0 {
			return nil, false
		}
		device := deviceclasses.ReadDevice(published[at])
		assigned[i] = assignment{resourceclaim.BaseRequestRef(result.Request), device, device.Grant(result, allocation.Config).Requests}
	}
	return annotationsFor(pod, node, assigned), true
}

// Expected returns the annotations for the GPUs that a pod's claim is steered to.
func Expected(pod *corev1.Pod, node string, demand deviceclasses.Demand, gpus []deviceclasses.Listing) map[string]string {
	var assigned []assignment
	groups := demand.Groups
	if len(groups) == 0 {
		groups = []int64{demand.Count}
	}
	for i, count := range groups {
		// The scheduler takes them in the order in which they are published.
		for _, gpu := range slices.SortedFunc(slices.Values(gpus[:count]), func(a, b deviceclasses.Listing) int { return a.Index - b.Index }) {
			assigned = append(assigned, assignment{demand.RequestName(i), gpu, demand.RequestsOn(gpu)})
		}
		gpus = gpus[count:]
	}
	return annotationsFor(pod, node, assigned)
}

func annotationsFor(pod *corev1.Pod, node string, assigned []assignment) map[string]string {
	var all []string
	byContainer := map[string][]string{}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, a := range assigned {
		gpu := a.ObjectName(node)
		all = append(all, gpu)
		for _, container := range containers {
			if slices.ContainsFunc(container.Resources.Claims, func(c corev1.ResourceClaim) bool {
				return c.Name == api.PodClaimName && (c.Request == "" || c.Request == a.request)
			}) {
				byContainer[container.Name] = append(byContainer[container.Name], gpu)
			}
		}
	}
	encoded, _ := json.Marshal(byContainer) // a map of strings always encodes
	values := map[string]string{api.AnnotationGPUIDs: strings.Join(all, ","), api.AnnotationContainerGPUs: string(encoded)}
	switch {
	case len(assigned) == 0:
	case assigned[0].Isolation == api.IsolationHard:
		// A process has one percentage for all of its GPUs.
		lowest := slices.MinFunc(assigned, func(a, b assignment) int { return cmp.Compare(a.smPercent(), b.smPercent()) })
		values[api.AnnotationEffectiveHardSMPercent] = strconv.Itoa(lowest.smPercent())
	case assigned[0].Part != nil && !namesTemplate(pod):
		values[api.AnnotationPartitionID] = assigned[0].Part.Template
	}
	return values
}

func (a assignment) smPercent() int { return deviceclasses.SMPercent(a.booked, a.Size) }

// namesTemplate reports whether the pod chose its template, whose spelling then stays.
func namesTemplate(pod *corev1.Pod) bool {
	demand, err := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand])
	return err == nil && demand.Template != ""
}
