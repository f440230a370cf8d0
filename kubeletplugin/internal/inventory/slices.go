package inventory

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	draclient "k8s.io/dynamic-resource-allocation/client"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/kubeletplugin/internal/claims"
)

const (
	// restoreDelay is how soon deleted slices come back. A kubelet deletes all
	// of its node's when it starts, and the library's default is 30 seconds.
	restoreDelay = 2 * time.Second
	// readTimeout bounds how long one question can hold up the next offer.
	readTimeout = time.Minute
)

// nodeSlices are the node's DRA pool, as the API server has it.
type nodeSlices struct {
	node        string
	client      kubernetes.Interface
	allocations claims.Allocations
	// controller is nil until the first write.
	controller *resourceslice.Controller
}

// write has the offer stored in the background.
func (s *nodeSlices) write(ctx context.Context, offer deviceclasses.Offer) error {
	var pool resourceslice.Pool
	for _, slice := range offer.Slices() {
		pool.Slices = append(pool.Slices, resourceslice.Slice{SharedCounters: slice.CounterSets, Devices: slice.Devices})
	}
	resources := &resourceslice.DriverResources{}
	if len(pool.Slices) > 0 {
		resources.Pools = map[string]resourceslice.Pool{s.node: pool}
	}
	if s.controller != nil {
		s.controller.Update(resources)
		return nil
	}
	var err error
	s.controller, err = resourceslice.StartController(ctx, resourceslice.Options{
		DriverName: api.DriverName,
		KubeClient: s.client,
		Owner:      &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: s.node},
		Resources:  resources,
		SyncDelay:  new(restoreDelay),
	})
	return err
}

// Published implements retirement.Server.
func (s *nodeSlices) Published(ctx context.Context) (devices []deviceclasses.Listing, complete bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	own := fields.Set{resourceapi.ResourceSliceSelectorDriver: api.DriverName, resourceapi.ResourceSliceSelectorNodeName: s.node}
	list, err := draclient.New(s.client).ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: own.String()})
	if err != nil {
		return nil, false, fmt.Errorf("list the node's slices: %w", err)
	}
	complete = true
	for _, slice := range list.Items {
		pool := slice.Spec.Pool
		complete = complete && pool == list.Items[0].Spec.Pool && pool.ResourceSliceCount == int64(len(list.Items))
		for _, device := range slice.Spec.Devices {
			devices = append(devices, deviceclasses.ReadDevice(device))
		}
	}
	return devices, complete, nil
}

// Allocated implements retirement.Server.
func (s *nodeSlices) Allocated(ctx context.Context) (sets.Set[string], error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.allocations.Devices(ctx)
}

// Reserved implements forms.Server.
func (s *nodeSlices) Reserved(ctx context.Context) (sets.Set[string], error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.allocations.Reserved(ctx)
}
