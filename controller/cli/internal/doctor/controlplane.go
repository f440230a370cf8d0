package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/deviceclasses"
)

const reinstall = "Install or upgrade the chart: helm upgrade --install tensor-fusion CHART --namespace "

var oldestKubernetes = version.MajorMinor(1, 32)

func (e *exam) kubernetes(ctx context.Context) ([]Finding, error) {
	groups, err := e.Core.Discovery().ServerGroupsWithContext(ctx)
	if err != nil {
		return nil, err
	}
	var served string
	if at := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == resourceapi.GroupName }); at >= 0 {
		for _, v := range slices.Backward(groups.Groups[at].Versions) {
			if !strings.Contains(v.Version, "alpha") {
				served = v.GroupVersion
			}
		}
	}
	finding, err := judgeVersion(e.version, served)
	if err != nil {
		return nil, err
	}
	return []Finding{finding}, nil
}

// judgeVersion takes the best version of DRA's API that is served, or "".
func judgeVersion(gitVersion, served string) (Finding, error) {
	cluster, err := deviceclasses.ClusterAt(gitVersion)
	switch {
	case err != nil:
		return Finding{}, err
	case version.MustParseGeneric(gitVersion).LessThan(oldestKubernetes):
		return fail(gitVersion+" is too old", "Upgrade to "+oldestKubernetes.String()+" or later."), nil
	case served == "":
		return fail(gitVersion+" does not serve "+resourceapi.GroupName,
			"Turn the feature gate DynamicResourceAllocation on in the API server, the scheduler, the controller manager and the kubelets. "+
				"Before 1.34, also give the API server --runtime-config=resource.k8s.io/v1beta1=true."), nil
	case cluster.WholeGPUsOnly != "":
		return warn(fmt.Sprintf("%s serves %s; fractions are rounded up to slots", gitVersion, served), "Nothing, unless you want more: "+cluster.WholeGPUsOnly+"."), nil
	}
	return ok("%s serves %s", gitVersion, served), nil
}

// gates goes by what the nodes publish, since each has probed the API server. Discovery does not show gates.
func (e *exam) gates(context.Context) ([]Finding, error) {
	const names = "DRAConsumableCapacity, DRAPartitionableDevices and DRADeviceTaints"
	if cluster, _ := deviceclasses.ClusterAt(e.version); cluster.WholeGPUsOnly != "" {
		return []Finding{ok("Slots need no gate but DynamicResourceAllocation")}, nil
	}
	nodes := e.DRA.Nodes()
	if e.slicesErr != nil {
		return nil, e.slicesErr
	} else if len(nodes) == 0 {
		return nil, errors.New("they show only once a node publishes GPUs")
	}
	behind := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return slices.ContainsFunc(e.DRA.SlicesOn(node), func(slice *resourceapi.ResourceSlice) bool { return len(slice.Spec.SharedCounters) > 0 })
	})
	if slices.Sort(behind); len(behind) > 0 {
		return []Finding{warn(text.Some(behind)+": GPUs are offered only whole or as slots",
			"Turn "+names+" on in the API server and the scheduler. After an upgrade, a GPU in slots follows once its pods have ended.")}, nil
	}
	return []Finding{ok("The API server has %s", names)}, nil
}

func (e *exam) classes(ctx context.Context) ([]Finding, error) {
	if err := e.LoadClasses(ctx); err != nil {
		return nil, err
	}
	cluster, _ := deviceclasses.ClusterAt(e.version)
	var missing []string
	for _, mode := range cluster.Modes() {
		if !slices.ContainsFunc(e.DRA.Classes(), func(class *resourceapi.DeviceClass) bool { return class.Name == mode.DeviceClass() }) {
			missing = append(missing, mode.DeviceClass())
		}
	}
	if missing != nil {
		return []Finding{fail("There is no "+text.Some(missing), reinstall+e.system)}, nil
	}
	return []Finding{ok("Each isolation mode has its class of %s", api.DriverName)}, nil
}
