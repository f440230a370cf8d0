package cluster

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"tensor-fusion.ai/dra/e2e/internal/image"
	"tensor-fusion.ai/dra/e2e/internal/rootfs"
)

const (
	productRepository = "localhost/tensor-fusion-dra"
	productTag        = "dev"
	productImage      = productRepository + ":" + productTag
	pauseImage        = "localhost/pause:dev"
)

func baseLayer(ctx context.Context) (rootfs.Tree, error) {
	return rootfs.Glibc(ctx,
		"cat", "chmod", "cp", "date", "echo", "env", "false", "grep", "head", "id", "ln", "ls",
		"mkdir", "mv", "rm", "sleep", "stat", "tail", "test", "timeout", "touch", "true")
}

func images(ctx context.Context, opts Options) ([]image.Image, error) {
	base, err := baseLayer(ctx)
	if err != nil {
		return nil, err
	}
	forever := []string{"sleep", "infinity"}
	probe := rootfs.Tree{}
	for _, name := range []string{"gpu-probe", "ascend-probe", "ppu-probe", "musa-probe"} {
		probe["/usr/bin/"+name] = rootfs.Copy(filepath.Join(opts.Standin, name))
	}
	libm, _ := base.Find("libm.so.6")
	preload := rootfs.Tree{"/etc/ld.so.preload": rootfs.Text(libm + "\n")}
	static := rootfs.Tree{"/bin/sleep": rootfs.Copy(opts.Sleep)}
	// Only the loader's name marks an image as musl; nothing in this one runs it.
	arch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	musl := rootfs.Tree{"/lib/ld-musl-" + arch + ".so.1": rootfs.Copy(opts.Sleep)}

	all := []image.Image{
		{Name: pauseImage, Layers: []rootfs.Tree{static}, Command: forever},
		{Name: "localhost/gpu-probe:dev", Layers: []rootfs.Tree{base, probe}, Command: forever},
		{Name: "localhost/gpu-probe-preload:dev", Layers: []rootfs.Tree{base, probe, preload}, Command: forever},
		// NVIDIA's CUDA images set this.
		{Name: "localhost/gpu-probe-all-devices:dev", Layers: []rootfs.Tree{base, probe}, Command: forever, Env: []string{"NVIDIA_VISIBLE_DEVICES=all"}},
		{Name: "localhost/musl:dev", Layers: []rootfs.Tree{static, musl}, Command: forever},
	}
	if opts.Product == "" {
		return all, nil
	}
	product, err := imageOfProduct(base, opts.Product, productTag)
	return append(all, product), err
}

// loadImages gives every node the images that it lacks or has an older build of.
func (c *Cluster) loadImages(ctx context.Context, opts Options) error {
	all, err := images(ctx, opts)
	if err != nil {
		return err
	}
	for _, img := range all {
		archive, err := img.Build()
		if err != nil {
			return err
		}
		if c.Loaded[img.Name] == archive.ID {
			continue
		}
		opts.Progress("Loading " + img.Name)
		// If this is cut short, the nodes may have either build.
		delete(c.Loaded, img.Name)
		if err := c.save(); err != nil {
			return err
		}
		if err := c.loadImage(ctx, archive); err != nil {
			return err
		}
		c.Loaded[img.Name] = archive.ID
	}
	return c.save()
}

func (c *Cluster) loadImage(ctx context.Context, archive image.Archive) error {
	var packed bytes.Buffer
	if err := archive.Write(&packed); err != nil {
		return err
	}
	imports, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		imports.Go(func() error {
			// The CRI plugin unpacks on first use, with the node's own snapshotter.
			_, err := c.Node(n.name).ctr(ctx, bytes.NewReader(packed.Bytes()), "images", "import", "--local", "--no-unpack", "-")
			if err != nil {
				return fmt.Errorf("load %s: %w; see %s", archive.Name, err, c.log(n.name, "containerd"))
			}
			return nil
		})
	}
	return imports.Wait()
}
