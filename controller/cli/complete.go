package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
)

// completionTimeout keeps a shell from hanging on a cluster that is down.
const completionTimeout = 5 * time.Second

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete)) // it fails only for a flag that we did not add
}

func matching(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}

// completeFrom offers the names that list finds in the cluster. A failure offers none.
func (a *app) completeFrom(list func(ctx context.Context, cluster *kube.Cluster, namespace string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		var names []string
		if cluster, namespace, err := a.connect(); err == nil {
			names = list(ctx, cluster, namespace)
		}
		return matching(names, prefix)
	}
}

func (a *app) completeGlobalFlags(root *cobra.Command) {
	completeFlag(root, "namespace", a.completeFrom(namespaceNames))
	completeFlag(root, "system-namespace", a.completeFrom(namespaceNames))
	completeFlag(root, "context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.flags.ToRawKubeConfigLoader().RawConfig()
		return matching(slices.Sorted(maps.Keys(config.Contexts)), prefix)
	})
}

func namespaceNames(ctx context.Context, cluster *kube.Cluster, _ string) (names []string) {
	var list corev1.NamespaceList
	_ = cluster.List(ctx, &list)
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names
}

func poolNames(ctx context.Context, cluster *kube.Cluster, _ string) (names []string) {
	var list tfv1.GPUPoolList
	_ = cluster.List(ctx, &list)
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names
}

func pendingPodNames(ctx context.Context, cluster *kube.Cluster, namespace string) (names []string) {
	pods, _ := cluster.Pods(ctx, namespace, "")
	for i := range pods {
		if pods[i].Status.Phase == corev1.PodPending {
			names = append(names, pods[i].Name)
		}
	}
	return names
}
