package dracache

import (
	"cmp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/tools/cache"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
)

const byNode = "node"

// NodeOf returns the node of one of our slices, or the node on which a claim is
// allocated our devices. For anything else it returns "".
func NodeOf(object any) string {
	switch object := object.(type) {
	case *resourceapi.ResourceSlice:
		return object.Spec.Pool.Name
	case *resourceapi.ResourceClaim:
		if object.Status.Allocation == nil {
			return ""
		}
		for _, result := range object.Status.Allocation.Devices.Results {
			if result.Driver == api.DriverName {
				return result.Pool
			}
		}
	}
	return ""
}

func indexByNode(object any) ([]string, error) {
	if node := NodeOf(object); node != "" {
		return []string{node}, nil
	}
	return nil, nil
}

// Claim returns a claim, or nil. Like all that the cache returns, it must not be changed.
func (c *Cache) Claim(namespace, name string) *resourceapi.ResourceClaim {
	return get[resourceapi.ResourceClaim](c.Claims, namespace, name)
}

// Template returns a template, or nil.
func (c *Cache) Template(namespace, name string) *resourceapi.ResourceClaimTemplate {
	return get[resourceapi.ResourceClaimTemplate](c.Templates, namespace, name)
}

// Classes returns the cluster's DeviceClasses.
func (c *Cache) Classes() deviceclasses.Classes {
	return typed[resourceapi.DeviceClass](c.DeviceClasses.GetStore().List())
}

// ClaimsOn returns the claims that are allocated our devices on a node, in no order.
func (c *Cache) ClaimsOn(node string) []*resourceapi.ResourceClaim {
	return on[resourceapi.ResourceClaim](c.Claims, node)
}

// Nodes returns the nodes that have slices, in no order.
func (c *Cache) Nodes() []string {
	return c.Slices.GetIndexer().ListIndexFuncValues(byNode)
}

// SlicesOn returns a node's slices. While it replaces them, those of the newest generation count.
func (c *Cache) SlicesOn(node string) []*resourceapi.ResourceSlice {
	published := on[resourceapi.ResourceSlice](c.Slices, node)
	slices.SortFunc(published, func(a, b *resourceapi.ResourceSlice) int {
		return cmp.Or(cmp.Compare(b.Spec.Pool.Generation, a.Spec.Pool.Generation), cmp.Compare(a.Name, b.Name))
	})
	if i := slices.IndexFunc(published, func(s *resourceapi.ResourceSlice) bool {
		return s.Spec.Pool.Generation < published[0].Spec.Pool.Generation
	}); i >= 0 {
		return published[:i]
	}
	return published
}

// DevicesOn returns the devices of SlicesOn. A card's slots are one, under the name that cached allocations have.
func (c *Cache) DevicesOn(node string) []resourceapi.Device {
	var devices []resourceapi.Device
	for _, slice := range c.SlicesOn(node) {
		for _, device := range slice.Spec.Devices {
			if deviceclasses.SlottingOf(device.Name).Slots > 0 {
				device.Name = deviceclasses.ReadDevice(device).Name
			}
			if len(devices) == 0 || devices[len(devices)-1].Name != device.Name {
				devices = append(devices, device)
			}
		}
	}
	return devices
}

func get[T any](informer cache.SharedIndexInformer, namespace, name string) *T {
	object, _, _ := informer.GetStore().GetByKey(namespace + "/" + name) // a store in memory does not fail
	result, _ := object.(*T)
	return result
}

func on[T any](informer cache.SharedIndexInformer, node string) []*T {
	objects, _ := informer.GetIndexer().ByIndex(byNode, node) // New adds the index
	return typed[T](objects)
}

func typed[T any](objects []any) []*T {
	result := make([]*T, len(objects))
	for i, object := range objects {
		result[i], _ = object.(*T)
	}
	return result
}
