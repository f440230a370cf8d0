package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// ReplaceDriver swaps the driver in the GPU Operator's root for a release, with the cards that the node started with.
func (n *Node) ReplaceDriver(version string) error {
	if err := n.RemoveDriver(); err != nil {
		return err
	}
	i := slices.IndexFunc(nodes, func(spec nodeSpec) bool { return spec.name == n.name })
	driver := standin.Driver{Built: n.cluster.Standin, Version: version, GPUs: standin.GPUs(n.name, nodes[i].cards...)}
	target := n.Path(operatorDriverRoot)
	if err := driver.Install(target + ".new"); err != nil {
		return err
	}
	return os.Rename(target+".new", target)
}

// DriverUsers returns the names of the node's processes that have the stand-in's libraries mapped.
func (n *Node) DriverUsers() ([]string, error) {
	processes, err := filepath.Glob(n.Path("/proc/[0-9]*"))
	var names []string
	for _, process := range processes {
		// It may have ended.
		mapped, _ := os.ReadFile(filepath.Join(process, "maps"))
		name, _ := os.ReadFile(filepath.Join(process, "comm"))
		if text := string(mapped); strings.Contains(text, "libnvidia-ml.so") || strings.Contains(text, "libcuda.so") {
			names = append(names, strings.TrimSpace(string(name)))
		}
	}
	return names, err
}
