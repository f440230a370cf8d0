package nvidia

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

const (
	nvmlLibrary = "libnvidia-ml.so.1"
	// toolkitReady is written by the GPU Operator's validator.
	toolkitReady = "/run/nvidia/validations/toolkit-ready"
)

// libraryDirs are where distributions, the GPU Operator and GKE keep the
// driver's libraries, below the driver's root.
var libraryDirs = []string{
	"/usr/lib64",
	"/usr/lib/x86_64-linux-gnu",
	"/usr/lib/aarch64-linux-gnu",
	"/lib64",
	"/lib/x86_64-linux-gnu",
	"/lib/aarch64-linux-gnu",
	plainLibraryDir,
}

// plainLibraryDir is Bottlerocket's, and the only one that nvcdi does not search by itself.
const plainLibraryDir = "/usr/lib"

// installation is a driver on the node. Its paths are as this process sees them.
type installation struct {
	root string
	// nvml is the library's file, whose name ends in the driver's version.
	nvml string
	// searchPaths replace nvcdi's own, if there are any.
	searchPaths []string
}

// locate returns the first of the roots that holds a driver.
func locate(hostRoot string, roots []string) (installation, error) {
	for _, root := range roots {
		// Absolute symlinks must resolve within the node's files, not ours.
		resolved, err := securejoin.SecureJoin(hostRoot, root)
		if err != nil {
			return installation{}, fmt.Errorf("resolve driver root %s: %w", root, err)
		}
		for _, dir := range libraryDirs {
			library, err := securejoin.SecureJoin(resolved, filepath.Join(dir, nvmlLibrary))
			if err != nil || !exists(library) {
				continue
			}
			found := installation{root: resolved, nvml: library}
			if dir == plainLibraryDir {
				found.searchPaths = []string{filepath.Dir(library)}
			}
			return found, nil
		}
	}
	return installation{}, fmt.Errorf("no NVIDIA driver: %s is not under %s; install the driver, or set the chart's driver.roots to where it is",
		nvmlLibrary, strings.Join(roots, " or "))
}

func toolkitValidated(hostRoot string) error {
	if marker, err := securejoin.SecureJoin(hostRoot, toolkitReady); err == nil && exists(marker) {
		return nil
	}
	return fmt.Errorf("the GPU Operator has not validated the container toolkit: %s is missing; "+
		"check its nvidia-operator-validator pod, or set the chart's controller.compatibleWithNvidiaContainerToolkit to false", toolkitReady)
}

// devRoot returns the root whose /dev has the driver's device nodes: a driver
// container keeps its own, and others use the node's.
func (i installation) devRoot(hostRoot string) (string, error) {
	for _, root := range []string{i.root, hostRoot} {
		if exists(filepath.Join(root, "dev/nvidiactl")) && exists(filepath.Join(root, "dev/nvidia-uvm")) {
			return root, nil
		}
	}
	return "", errors.New("the NVIDIA driver is installed, but /dev/nvidiactl or /dev/nvidia-uvm is missing; run `nvidia-modprobe -u -c 0` on the node")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
