package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	productRelease   = "tensor-fusion"
	productNamespace = "tensor-fusion-sys"
)

const namespaceManifest = `apiVersion: v1
kind: Namespace
metadata:
  name: ` + productNamespace + `
  labels: {pod-security.kubernetes.io/enforce: privileged}
`

// installChart installs or upgrades the product, and waits until it runs the loaded image.
func (c *Cluster) installChart(ctx context.Context, opts Options) error {
	opts.Progress("Installing the chart in namespace " + productNamespace)
	if _, err := c.run(ctx, strings.NewReader(namespaceManifest), "kubectl", "apply", "--server-side", "--filename=-"); err != nil {
		return err
	}
	// Helm must not wait: pods of an older, broken image would never be ready.
	_, err := c.run(ctx, nil, "helm", "upgrade", "--install", productRelease, opts.Chart,
		"--namespace", productNamespace, "--force-conflicts",
		"--set", "image.repository="+productRepository+",image.tag="+productTag+",image.pullPolicy=Never")
	if err != nil {
		return err
	}
	// The tag stays the same, so nothing else tells the pods of a new build.
	if c.Deployed != "" && c.Deployed != c.Loaded[productImage] {
		opts.Progress("Restarting the product's pods on the new image")
		if _, err := c.kubectl(ctx, "rollout", "restart", "daemonset,deployment", "--namespace", productNamespace); err != nil {
			return err
		}
	}
	c.Deployed = c.Loaded[productImage]
	if err := c.save(); err != nil {
		return err
	}
	_, err = c.kubectl(ctx, "rollout", "status", "daemonset,deployment", "--namespace", productNamespace, "--timeout=5m")
	if err != nil {
		return fmt.Errorf("the product did not become ready: %w; %s", err, c.SaveProductLog(ctx))
	}
	return nil
}

// SaveProductLog keeps the product's state and output past Down, and says where.
func (c *Cluster) SaveProductLog(ctx context.Context) string {
	var report strings.Builder
	record := func(args ...string) string {
		output, err := c.kubectl(ctx, append(args, "--namespace", productNamespace)...)
		if err != nil {
			fmt.Fprintln(&report, err)
			return ""
		}
		fmt.Fprintf(&report, "$ kubectl %s\n%s\n", strings.Join(args, " "), output)
		return output
	}
	record("get", "daemonset,deployment,pods", "--output=wide")
	record("events")
	for pod := range strings.FieldsSeq(record("get", "pods", "--output=name")) {
		record("logs", "--all-containers", pod)
	}
	path := filepath.Join(c.logDir(), "product.log")
	if err := os.WriteFile(path, []byte(report.String()), 0o644); err != nil {
		return err.Error()
	}
	return "see " + path
}
