// Packimage writes the product's image to standard output, as `docker save` would, without
// Docker. In place of the Dockerfile's base image it takes what the product needs of
// this machine, against whose C library the programs are linked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"

	"tensor-fusion.ai/dra/e2e/internal/image"
	"tensor-fusion.ai/dra/e2e/internal/rootfs"
)

// authorities is where Go looks first, and where Debian has them.
const authorities = "/etc/ssl/certs/ca-certificates.crt"

func main() {
	product := flag.String("product", "", "`directory` with the image's own files")
	name := flag.String("name", "", "the image's `name:tag`")
	flag.Parse()
	if err := run(context.Background(), *product, *name); err != nil {
		fmt.Fprintln(os.Stderr, "packimage:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir, name string) error {
	if dir == "" || name == "" {
		return errors.New("--product and --name are needed")
	}
	product, err := rootfs.FromDir(dir)
	if err != nil {
		return fmt.Errorf("read the product's files: %w", err)
	}
	system, err := base(ctx)
	if err != nil {
		return err
	}
	archive, err := image.Image{Name: name, Layers: []rootfs.Tree{system, product}}.Build()
	if err != nil {
		return err
	}
	return archive.Write(os.Stdout)
}

func base(ctx context.Context) (rootfs.Tree, error) {
	// A remote client's init container runs cp. The others are for looking around.
	tree, err := rootfs.Glibc(ctx, "cp", "cat", "env", "grep", "ls", "sleep")
	if err != nil {
		return nil, err
	}
	// Vendors' accelerator libraries find these in the Dockerfile's base image.
	libc, _ := tree.Find("libc.so.6")
	for _, library := range []string{"libgcc_s.so.1", "libstdc++.so.6", "libutil.so.1", "libz.so.1"} {
		name := path.Join(path.Dir(libc), library)
		if err := tree.AddProgram(ctx, name, name); err != nil {
			return nil, err
		}
	}
	for _, source := range []string{authorities, "/etc/pki/tls/certs/ca-bundle.crt"} {
		if bundle, err := os.ReadFile(source); err == nil {
			tree[authorities] = rootfs.Text(string(bundle))
			return tree, nil
		}
	}
	return nil, fmt.Errorf("the operator needs %s to call clouds: install ca-certificates", authorities)
}
