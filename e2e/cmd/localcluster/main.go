// Localcluster starts and stops the local cluster. The Makefile builds what it needs and runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"tensor-fusion.ai/dra/e2e/internal/cluster"
	"tensor-fusion.ai/dra/e2e/internal/machine"
)

var errUsage = errors.New("usage: localcluster up|load|down --dir DIR [flags]; --help lists the flags")

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "localcluster:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	if args[0] == machine.InitCommand {
		return machine.Init(args[1:])
	}

	var dir, archive string
	opts := cluster.Options{Progress: func(step string) { fmt.Println("==>", step) }}
	flags := flag.NewFlagSet("localcluster "+args[0], flag.ExitOnError)
	pathFlag := func(target *string, name, usage string) {
		flags.Func(name, usage, func(value string) (err error) {
			*target, err = filepath.Abs(value)
			return err
		})
	}
	pathFlag(&dir, "dir", "`directory` for the kubeconfig, the logs and the cluster's state")
	pathFlag(&opts.Tools, "tools", "`directory` with etcd, containerd, runc, the CNI plugins, kubectl and helm")
	pathFlag(&opts.Kubernetes, "kubernetes", "`directory` with the control plane's programs and the kubelet")
	pathFlag(&opts.Standin, "standin", "`directory` with the stand-in libraries and gpu-probe")
	pathFlag(&opts.Sleep, "sleep", "static sleep `program`, for the pause image")
	pathFlag(&opts.Product, "product", "`directory` with the product image's files; without it, the chart is not installed")
	pathFlag(&opts.Chart, "chart", "the chart's `directory`")
	pathFlag(&archive, "archive", "for load, a gzipped `file` of images")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if dir == "" || flags.NArg() > 0 {
		return errUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	switch args[0] {
	case "up":
		if opts.Tools == "" || opts.Kubernetes == "" || opts.Standin == "" || opts.Sleep == "" || (opts.Product != "" && opts.Chart == "") {
			return errors.New("up needs --tools, --kubernetes, --standin and --sleep, and --chart with --product")
		}
		syscall.Umask(0o022) // Pods run as any user, and must be able to read the nodes' files.
		return cluster.Up(ctx, dir, opts)
	case "load":
		running, err := cluster.Open(dir)
		if err != nil {
			return err
		}
		return running.LoadArchive(ctx, archive)
	case "down":
		return cluster.Down(ctx, dir)
	default:
		return errUsage
	}
}
