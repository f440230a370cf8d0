// Package program is the frame of a long-running command: flags, logging, the
// way to the API server, signals and the exit status.
package program

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/internal/version"
)

// Main parses the command line, calls run until a signal asks it to stop, and exits.
func Main(addFlags func(*pflag.FlagSet), run func(context.Context, *rest.Config) error) {
	flags := pflag.NewFlagSet(os.Args[0], pflag.ExitOnError)
	addFlags(flags)
	kubeconfig := flags.String("kubeconfig", "", "Path of a kubeconfig file; empty for the pod's service account.")
	showVersion := flags.Bool("version", false, "Print the version and exit.")
	var logFlags flag.FlagSet
	klog.InitFlags(&logFlags)
	flags.AddGoFlag(logFlags.Lookup("v"))
	_ = flags.Parse(os.Args[1:]) // exits on an error
	if *showVersion {
		fmt.Println(version.String())
		return
	}

	klog.Background().Info("Starting", "version", version.String())
	if err := runWith(*kubeconfig, run); err != nil {
		klog.Background().Error(err, "Stopping")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func runWith(kubeconfig string, run func(context.Context, *rest.Config) error) error {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return fmt.Errorf("find the API server: %w", err)
	}
	ctx, stop := signal.NotifyContext(klog.NewContext(context.Background(), klog.Background()), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx, config)
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	return clientcmd.BuildConfigFromFlags("", kubeconfig)
}
