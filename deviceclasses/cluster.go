package deviceclasses

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"tensor-fusion.ai/dra/api"
)

// firstWithCounters is the first release whose scheduler keeps count of the
// counters under a device that several claims share. Earlier ones can hand out
// the whole card over running shares, whatever their feature gates.
var firstWithCounters = version.MajorMinor(1, 36).WithPatch(3)

// Cluster is what a cluster's control plane lets the driver do. The zero value
// is a current one.
type Cluster struct {
	// WholeGPUsOnly says why the cluster cannot share a device between claims, so
	// that a GPU is handed out whole or as slots. It is empty if it can.
	WholeGPUsOnly string
}

// ClusterAt judges a cluster by its API server's version, such as "v1.34.3-eks-2a1".
func ClusterAt(gitVersion string) (Cluster, error) {
	v, err := version.ParseGeneric(gitVersion)
	if err != nil {
		return Cluster{}, fmt.Errorf("read the API server's version: %w", err)
	}
	if v.LessThan(firstWithCounters) {
		return Cluster{WholeGPUsOnly: fmt.Sprintf(
			"partitions and overselling need Kubernetes %s or later, and this cluster runs %s", firstWithCounters, v)}, nil
	}
	return Cluster{}, nil
}

// Modes lists the modes that work on the cluster.
func (c Cluster) Modes() []api.Isolation {
	return slices.DeleteFunc(api.Isolations(), func(mode api.Isolation) bool { return c.Supports(mode) != nil })
}

// Supports returns nil if the mode works on the cluster, and otherwise the
// reason and what to use instead.
func (c Cluster) Supports(mode api.Isolation) error {
	if mode == api.IsolationPartitioned && c.WholeGPUsOnly != "" {
		return errors.New(c.WholeGPUsOnly + "; ask for a fraction with isolation soft or hard")
	}
	return nil
}
