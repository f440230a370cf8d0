package takeover

import (
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

// WithoutComponents is a cache transform. It hides the images, templates and operator's
// address that pools and NVIDIA's ProviderConfig must keep for a live TensorFusion, so that
// our clients and workers are the product's. What it has trimmed must not be written back.
func WithoutComponents(object any) (any, error) {
	switch object := object.(type) {
	case *tfv1.GPUPool:
		object.ManagedFields, object.Spec.ComponentConfig = nil, nil
	case *tfv1.ProviderConfig:
		if object.ManagedFields = nil; deviceclasses.SameVendor(object.Spec.Vendor, driver.NVIDIA) {
			object.Spec.Images.RemoteClient, object.Spec.Images.RemoteWorker = "", ""
		}
	}
	return object, nil
}
