// Package gpus shows what each node has and who uses it, in its GPU objects and
// its GPUNode's status. All of it is derived from slices, claims and pods, one
// node at a time, and nothing is decided by it.
package gpus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/adoption"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/controller/internal/vendors"
	"tensor-fusion.ai/dra/controller/internal/watches"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/internal/handover"
)

const (
	labelNode              = api.Domain + "/managed-by"
	annotationMissingSince = api.Domain + "/gpu-missing-since"
	// grace is how long the object of an idle GPU outlasts its slices. They go
	// for seconds when a kubelet restarts, and for minutes when a node does.
	grace = 10 * time.Minute
	// movedRecheck is how often a node looks at a card that another still publishes.
	movedRecheck = 30 * time.Second
)

// Reconciler reconciles GPUNodes.
type Reconciler struct {
	Client client.Client
	Cache  *dracache.Cache
	Clock  clock.PassiveClock

	pace *rate.Limiter
}

// Reconcile brings one node's GPU objects up to date, and then its status.
func (r *Reconciler) Reconcile(ctx context.Context, gpuNode *tfv1.GPUNode) (reconcile.Result, error) {
	if err := r.Cache.WaitForSync(ctx); err != nil {
		return reconcile.Result{}, err
	}
	node := &corev1.Node{}
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(gpuNode), node); err != nil || gpuNode.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err) // Kubernetes collects what they own
	}
	if handover.Untouched(gpuNode) {
		return reconcile.Result{}, nil // its GPU objects have yet to tell which pods of TensorFusion's are where
	}
	s, err := r.survey(ctx, node, gpuNode)
	if err != nil {
		return reconcile.Result{}, err
	}

	var result reconcile.Result
	inherited := handover.Of(gpuNode)
	for _, c := range s.cards {
		if c.missing() && inherited.Withholds(c.UUID) {
			continue // its object stays as TensorFusion left it
		}
		recheck, err := r.showCard(ctx, s, c)
		if err != nil {
			return watches.Retry(fmt.Errorf("write GPU %s: %w", c.name, err))
		}
		if recheck > 0 && (result.RequeueAfter == 0 || recheck < result.RequeueAfter) {
			result.RequeueAfter = recheck
		}
	}
	if status := s.nodeStatus(); !equality.Semantic.DeepEqual(status, gpuNode.Status) {
		first := gpuNode.Status.TotalGPUs == 0 || gpuNode.Status.ManagedGPUs == 0 && status.ManagedGPUs > 0
		gpuNode.Status = status
		if err := r.updateStatus(ctx, gpuNode, first); err != nil {
			return watches.Retry(fmt.Errorf("write the GPUNode's status: %w", err))
		}
	}
	return result, nil
}

func (r *Reconciler) survey(ctx context.Context, node *corev1.Node, gpuNode *tfv1.GPUNode) (survey, error) {
	var known tfv1.GPUList
	if err := r.Client.List(ctx, &known, client.MatchingFields{byNode: node.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return survey{}, fmt.Errorf("list GPUs: %w", err)
	}
	var providers tfv1.ProviderConfigList
	if err := r.Client.List(ctx, &providers, client.UnsafeDisableDeepCopy); err != nil {
		return survey{}, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	claims := r.Cache.ClaimsOn(node.Name)
	pods, err := r.consumers(ctx, claims)
	rivals := map[string]corev1.ResourceName{}
	for _, vendor := range vendors.Known(providers.Items).Names() {
		if resource, found := deviceclasses.RivalResourceOf(node, vendor, providers.Items); found {
			rivals[vendor] = resource
		}
	}
	return survey{node: node, gpuNode: gpuNode, cards: cardsOf(r.Cache.SlicesOn(node.Name), known.Items, claims), pods: pods, rivals: rivals}, err
}

func (r *Reconciler) consumers(ctx context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]*corev1.Pod, error) {
	pods := map[types.UID]*corev1.Pod{}
	for _, claim := range claims {
		for _, consumer := range claim.Status.ReservedFor {
			pod := &corev1.Pod{}
			err := r.Client.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: consumer.Name}, pod, client.UnsafeDisableDeepCopy)
			if err == nil {
				pods[pod.UID] = pod
			} else if !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("get pod %s/%s: %w", claim.Namespace, consumer.Name, err)
			}
		}
	}
	return pods, nil
}

// showCard writes one GPU object. It returns when to look again, or zero if a watch will tell.
func (r *Reconciler) showCard(ctx context.Context, s survey, c *card) (time.Duration, error) {
	current := &tfv1.GPU{}
	err := r.Client.Get(ctx, client.ObjectKey{Name: c.name}, current)
	if err != nil && (c.missing() || !apierrors.IsNotFound(err)) {
		return 0, client.IgnoreNotFound(err)
	}
	exists := err == nil
	// A card can move between nodes. Its object follows once the first lets go.
	if owner := nodeOf(current); owner != s.node.Name && r.publishes(owner, c.name) {
		return movedRecheck, nil
	}

	gpu, remaining := describe(current, s.gpuNode, c, r.Clock.Now())
	switch {
	case !exists:
		err = r.Client.Create(ctx, gpu)
	case c.missing() && remaining <= 0 && len(c.bookings) == 0:
		log.FromContext(ctx).Info("Removing a GPU that stayed missing", "gpu", c.name)
		return 0, r.Client.Delete(ctx, current, client.Preconditions{ResourceVersion: &current.ResourceVersion})
	case !equality.Semantic.DeepEqual(gpu.ObjectMeta, current.ObjectMeta):
		err = r.Client.Update(ctx, gpu)
	}
	if status := s.gpuStatus(c, gpu.Status.Conditions); err == nil && !equality.Semantic.DeepEqual(status, gpu.Status) {
		gpu.Status = status
		err = r.updateStatus(ctx, gpu, !exists)
	}
	return remaining, err
}

func (r *Reconciler) publishes(node, gpu string) bool {
	return slices.ContainsFunc(r.Cache.DevicesOn(node), func(d resourceapi.Device) bool {
		return deviceclasses.ReadDevice(d).ObjectName(node) == gpu
	})
}

// updateStatus paces all writes but an object's first. When pods arrive on many
// nodes at once, the API server is better spent on binding them, and a node that
// waits its turn gathers more changes into one write.
func (r *Reconciler) updateStatus(ctx context.Context, object client.Object, first bool) error {
	if !first {
		if err := r.pace.Wait(ctx); err != nil {
			return err
		}
	}
	return r.Client.Status().Update(ctx, object)
}

// describe returns a copy of a GPU object, which may be empty, with the
// operator's metadata set. For a missing card it also returns the grace that remains.
func describe(current *tfv1.GPU, gpuNode *tfv1.GPUNode, c *card, now time.Time) (*tfv1.GPU, time.Duration) {
	gpu := current.DeepCopy()
	gpu.Name = c.name
	gpu.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: tfv1.GroupVersion.String(), Kind: ownerKind, Name: gpuNode.Name, UID: gpuNode.UID, Controller: new(true),
	}}
	for key, value := range map[string]string{labelNode: gpuNode.Name, api.LabelGPUPool: adoption.PoolOf(gpuNode)} {
		delete(gpu.Labels, key)
		// A node's name can be too long for a label.
		if value != "" && len(validation.IsValidLabelValue(value)) == 0 {
			metav1.SetMetaDataLabel(&gpu.ObjectMeta, key, value)
		}
	}
	if !c.missing() {
		delete(gpu.Annotations, annotationMissingSince)
		return gpu, 0
	}
	since, err := time.Parse(time.RFC3339, gpu.Annotations[annotationMissingSince])
	if err != nil {
		since = now
		metav1.SetMetaDataAnnotation(&gpu.ObjectMeta, annotationMissingSince, now.UTC().Format(time.RFC3339))
	}
	return gpu, since.Add(grace).Sub(now)
}
