package dracache

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Put takes over an object, for a program that lists once and never starts the Cache.
func (c *Cache) Put(object runtime.Object) error {
	trimmed, err := trim(object)
	if err != nil {
		return err
	}
	switch object.(type) {
	case *resourceapi.ResourceClaim:
		return c.Claims.GetIndexer().Add(trimmed)
	case *resourceapi.ResourceClaimTemplate:
		return c.Templates.GetIndexer().Add(trimmed)
	case *resourceapi.ResourceSlice:
		return c.Slices.GetIndexer().Add(trimmed)
	case *resourceapi.DeviceClass:
		return c.DeviceClasses.GetIndexer().Add(trimmed)
	}
	return fmt.Errorf("the cache holds no %T", object)
}

// AllClaims returns every claim, in no order.
func (c *Cache) AllClaims() []*resourceapi.ResourceClaim {
	return typed[resourceapi.ResourceClaim](c.Claims.GetStore().List())
}
