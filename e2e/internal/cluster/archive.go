package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
)

// LoadArchive gives every node the images in a gzipped archive.
func (c *Cluster) LoadArchive(ctx context.Context, file string) error {
	packed, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		archive, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		if _, err := c.Node(n.name).ctr(ctx, archive, "images", "import", "--local", "--no-unpack", "-"); err != nil {
			return fmt.Errorf("load %s: %w; see %s", file, err, c.log(n.name, "containerd"))
		}
	}
	return nil
}
