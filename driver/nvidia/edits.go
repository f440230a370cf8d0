package nvidia

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/nvidia-container-toolkit/pkg/nvcdi"
	"github.com/go-logr/logr"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"tensor-fusion.ai/dra/driver"
)

// addEdits fills in what a container needs to use the inventory's GPUs.
func addEdits(ctx context.Context, inventory *driver.Inventory, library nvml.Interface, found installation, options Options) error {
	devRoot, err := found.devRoot(options.HostRoot)
	if err != nil {
		return err
	}
	library = besideLostCards{library}
	generator, err := nvcdi.New(
		nvcdi.WithMode(nvcdi.ModeNvml),
		nvcdi.WithNvmlLib(library),
		nvcdi.WithDriverRoot(found.root),
		nvcdi.WithDevRoot(devRoot),
		nvcdi.WithLibrarySearchPaths(found.searchPaths),
		nvcdi.WithNVIDIACDIHookPath(options.HookPath),
		nvcdi.WithFeatureFlags(nvcdi.FeatureDisableNvsandboxUtils),
		// That hook lets a container's environment choose its own memory limit.
		nvcdi.WithDisabledHooks("apply-cuda-memory-limits"),
		nvcdi.WithLogger(toolkitLogger{logr.FromContextOrDiscard(ctx).WithName("nvcdi")}),
	)
	if err != nil {
		return fmt.Errorf("set up CDI generation: %w", err)
	}
	common, err := generator.GetCommonEdits()
	if err != nil {
		return fmt.Errorf("find the driver's files: %w", err)
	}
	inventory.CommonEdits = onHost(*common.ContainerEdits, options.HostRoot)

	inventory.GPUEdits = map[string]cdispec.ContainerEdits{}
	var usable []driver.GPU
	for _, gpu := range inventory.GPUs {
		edits, err := gpuEdits(generator, library, gpu.UUID, devRoot)
		if err != nil {
			inventory.Unusable = append(inventory.Unusable, fmt.Errorf("GPU %d: %w", gpu.Index, err))
			continue
		}
		inventory.GPUEdits[gpu.UUID] = onHost(edits, options.HostRoot)
		usable = append(usable, gpu)
	}
	inventory.GPUs = usable
	return nil
}

// besideLostCards keeps one lost card from failing nvcdi for all. nvcdi finds a
// card by its UUID, even when it is given an index.
type besideLostCards struct{ nvml.Interface }

func (l besideLostCards) DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return) {
	return deviceByUUID(l.Interface, uuid)
}

func gpuEdits(generator nvcdi.Interface, library nvml.Interface, uuid, devRoot string) (cdispec.ContainerEdits, error) {
	handle, ret := library.DeviceGetHandleByUUID(uuid)
	if ret != nvml.SUCCESS {
		return cdispec.ContainerEdits{}, ret
	}
	minor, ret := handle.GetMinorNumber()
	if ret != nvml.SUCCESS {
		return cdispec.ContainerEdits{}, fmt.Errorf("read its minor number: %w", ret)
	}
	// nvcdi would leave a missing node out, and containers would start without their GPU.
	if node := fmt.Sprintf("/dev/nvidia%d", minor); !exists(filepath.Join(devRoot, node)) {
		return cdispec.ContainerEdits{}, fmt.Errorf("%s is missing; run `nvidia-modprobe -c %d` on the node", node, minor)
	}
	devices, err := generator.GetDeviceSpecsByID(uuid)
	if err != nil {
		return cdispec.ContainerEdits{}, fmt.Errorf("find its device nodes: %w", err)
	}
	return devices[0].ContainerEdits, nil
}

// onHost rewrites paths as this process sees them to the node's own, where the
// container runtime looks.
func onHost(edits cdispec.ContainerEdits, hostRoot string) cdispec.ContainerEdits {
	prefix := filepath.Clean(hostRoot) + "/"
	rewrite := func(path *string) {
		if rest, found := strings.CutPrefix(*path, prefix); found {
			*path = "/" + rest
		}
	}
	for _, node := range edits.DeviceNodes {
		rewrite(&node.HostPath)
	}
	for _, mount := range edits.Mounts {
		rewrite(&mount.HostPath)
	}
	return edits
}

// toolkitLogger passes on nvcdi's log. Its warnings are routine: it reports
// every optional file that a driver lacks.
type toolkitLogger struct{ logr.Logger }

func (l toolkitLogger) Errorf(format string, args ...any)   { l.log(0, format, args) }
func (l toolkitLogger) Warningf(format string, args ...any) { l.log(3, format, args) }
func (l toolkitLogger) Infof(format string, args ...any)    { l.log(4, format, args) }
func (l toolkitLogger) Debugf(format string, args ...any)   { l.log(5, format, args) }
func (l toolkitLogger) Tracef(format string, args ...any)   { l.log(6, format, args) }

func (l toolkitLogger) log(level int, format string, args []any) {
	if logger := l.V(level); logger.Enabled() {
		logger.Info(fmt.Sprintf(format, args...))
	}
}
