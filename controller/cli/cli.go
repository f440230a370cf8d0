// Package cli is the kubectl plugin. It answers with the operator's own planners and
// its webhook's translation, under the rights of whoever asks.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/internal/version"
)

// completer is the name under which kubectl runs a plugin to complete its arguments.
const completer = "kubectl_complete-"

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

// app is what the commands share.
type app struct {
	genericiooptions.IOStreams
	flags           *genericclioptions.ConfigFlags
	systemNamespace string
	// cluster is nil until a command connects.
	cluster *kube.Cluster
}

// Run carries out a command line, which starts with the program's name, and returns the exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root, rest := a.root(), append([]string{}, args[1:]...)
	if strings.HasPrefix(filepath.Base(args[0]), completer) {
		rest = append([]string{cobra.ShellCompRequestCmd}, rest...)
	}
	root.SetArgs(rest)
	err := root.ExecuteContext(ctx)
	if err == nil || errors.Is(err, errReported) {
		a.printNotes()
	} else {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			if line != "" {
				fmt.Fprintln(a.ErrOut, "error:", text.Line(line))
			}
		}
	}
	if err != nil {
		return 1
	}
	return 0
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-tensorfusion",
		Short:         "See and explain the cluster's shared GPUs",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tensorfusion"},
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	a.flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.systemNamespace, "system-namespace", "",
		"Namespace that the chart is installed in. By default it is looked up, or is "+kube.DefaultSystemNamespace+".")
	a.completeGlobalFlags(root)
	root.AddCommand(a.topCommand(), a.whyCommand(), a.translateCommand(), a.doctorCommand(), a.defragCommand(), a.consoleCommand())
	return root
}

// connect returns the cluster and the namespace that the flags and the kubeconfig select.
func (a *app) connect() (*kube.Cluster, string, error) {
	config, err := a.flags.ToRESTConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := a.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	a.cluster, err = kube.New(config, a.systemNamespace)
	return a.cluster, namespace, err
}

func (a *app) printNotes() {
	if a.cluster == nil {
		return
	}
	for _, note := range a.cluster.Notes {
		fmt.Fprintln(a.ErrOut, "Note:", text.Line(note))
	}
}
