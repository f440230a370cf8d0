package cluster

import (
	"context"
	"fmt"

	"tensor-fusion.ai/dra/e2e/internal/image"
	"tensor-fusion.ai/dra/e2e/internal/rootfs"
)

// LoadProduct gives every node a second image of the product, made from the files in dir, under a tag of its own.
func (c *Cluster) LoadProduct(ctx context.Context, dir, tag string) error {
	base, err := baseLayer(ctx)
	if err != nil {
		return err
	}
	product, err := imageOfProduct(base, dir, tag)
	if err != nil {
		return err
	}
	archive, err := product.Build()
	if err != nil {
		return err
	}
	return c.loadImage(ctx, archive)
}

func imageOfProduct(base rootfs.Tree, dir, tag string) (image.Image, error) {
	files, err := rootfs.FromDir(dir)
	if err != nil {
		return image.Image{}, fmt.Errorf("read the product's files: %w", err)
	}
	return image.Image{Name: productRepository + ":" + tag, Layers: []rootfs.Tree{base, files}}, nil
}
