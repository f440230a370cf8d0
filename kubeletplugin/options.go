package kubeletplugin

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"tensor-fusion.ai/dra/kubeletplugin/internal/layout"
)

// Options configure the plugin. They are set through flags.
type Options struct {
	nodeName        string
	namespace       string
	dirs            layout.Node
	hostRoot        string
	driverRoots     []string
	acceleratorDirs []string
	awaitToolkit    bool
	imageFilesDir   string
	healthAddress   string
	keepComputeMode bool
	takingOver      bool
}

// AddFlags registers the options and their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.nodeName, "node-name", "", "Name of the node that the plugin runs on. Required.")
	flags.StringVar(&o.namespace, "namespace", "tensor-fusion-sys", "Namespace of the model table's ConfigMap.")
	flags.StringVar(&o.dirs.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "The kubelet's root directory.")
	flags.StringVar(&o.dirs.CDIDir, "cdi-dir", "/var/run/cdi", "Directory that the container runtime reads CDI specs from.")
	flags.StringVar(&o.dirs.RunDir, "run-dir", "/var/run/tensor-fusion", "Directory for limits and ledgers, best on a tmpfs.")
	flags.StringVar(&o.hostRoot, "host-root", "/host", "Where the plugin sees the node's root directory.")
	flags.StringSliceVar(&o.driverRoots, "driver-roots", []string{"/run/nvidia/driver", "/"}, "The node's directories to look for the NVIDIA driver in, in order.")
	flags.StringSliceVar(&o.acceleratorDirs, "accelerator-dirs", []string{"/usr/local/lib/tensor-fusion", "/usr/local/lib"},
		"The node's directories to look for other vendors' accelerator libraries in, in order.")
	flags.BoolVar(&o.awaitToolkit, "await-container-toolkit", false, "Offer no GPU until the GPU Operator has validated its container toolkit.")
	flags.BoolVar(&o.keepComputeMode, "mps-keep-compute-mode", false, "Do not make the GPUs of hard claims exclusive to their MPS server.")
	flags.BoolVar(&o.takingOver, "takeover", false, "Offer no GPU until the operator has taken the node over from a live TensorFusion.")
	flags.StringVar(&o.imageFilesDir, "image-files-dir", "/usr/lib/tensor-fusion", "Directory of the limiter and the CDI hooks to copy to the node.")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Address to serve /healthz, /readyz and /metrics on; empty for none.")
}

func (o *Options) validate() error {
	if o.nodeName == "" {
		return errors.New("--node-name is required")
	}
	for _, dir := range slices.Concat([]string{o.dirs.KubeletDir, o.dirs.CDIDir, o.dirs.RunDir, o.hostRoot}, o.driverRoots, o.acceleratorDirs) {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("directory %q must be an absolute path", dir)
		}
	}
	return nil
}
