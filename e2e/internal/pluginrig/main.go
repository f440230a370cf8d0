package pluginrig

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"tensor-fusion.ai/dra/kubeletplugin"
)

// BePlugin turns a test binary into the kubelet plugin, with the flags that it was started with. It does not return.
func BePlugin() {
	var options kubeletplugin.Options
	options.AddFlags(pflag.CommandLine)
	kubeconfig := pflag.String("kubeconfig", "", "")
	pflag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err == nil {
		err = kubeletplugin.Run(context.Background(), config, options)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}
