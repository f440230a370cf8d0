package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/top"
	"tensor-fusion.ai/dra/controller/internal/dracache"
)

const topLegend = `In a bar, # is used, = is requested and not used, and . is the rest of the total.
A figure that is not known is shown as -.`

// view is one of top's tables.
type view struct {
	name, kind, short string
	aliases           []string
	rows              func(top.Facts) []top.Row
	columns, wide     []string
}

var (
	gpusView = view{
		name: "gpus", aliases: []string{"gpu"}, kind: "TopGPUs", short: "Show each GPU",
		rows: top.GPUs, columns: []string{"NODE", "GPU", "MODEL", "HEALTH", "MODE", "PODS"}, wide: []string{"POOL", "NAME"},
	}
	podsView = view{
		name: "pods", aliases: []string{"pod", "po"}, kind: "TopPods", short: "Show the pods that hold GPUs or wait for them",
		rows: top.ByPod, columns: []string{"NAME", "STATUS", "MODE", "GPUS"}, wide: []string{"NODE", "MODEL", "POOL"},
	}
	poolsView = view{
		name: "pools", aliases: []string{"pool", "gpupools"}, kind: "TopPools", short: "Show each pool",
		rows: top.ByPool, columns: []string{"NAME", "GPUS", "PODS"}, wide: []string{"MODEL"},
	}
	namespacesView = view{
		name: "namespaces", aliases: []string{"namespace", "ns"}, kind: "TopNamespaces", short: "Show each namespace, against its quota",
		rows: top.ByNamespace, columns: []string{"NAME", "QUOTA", "GPUS", "PODS"}, wide: []string{"POOL", "MODEL"},
	}
)

type topOptions struct {
	view
	output                            *output
	sortBy, selector                  string
	allNamespaces, noHeaders, noUsage bool
}

func (a *app) topCommand() *cobra.Command {
	command := a.topView(gpusView)
	command.Use, command.Aliases, command.Short = "top", nil, "Show requested and used compute and VRAM, and cost"
	command.Long = command.Short + ". Alone, it is top gpus.\n\n" + topLegend
	command.Example = "  kubectl tensorfusion top gpus\n  kubectl tensorfusion top pods -A --sort-by cost"
	command.AddCommand(a.topView(gpusView), a.topView(podsView), a.topView(poolsView), a.topView(namespacesView))
	return command
}

func (a *app) topView(v view) *cobra.Command {
	o := &topOptions{view: v}
	command := &cobra.Command{
		Use: v.name, Aliases: v.aliases, Short: v.short, Long: v.short + ".\n\n" + topLegend,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return a.top(command.Context(), o) },
	}
	orders, flags := slices.Sorted(maps.Keys(top.Orders)), command.Flags()
	o.output = addOutput(command, "wide")
	flags.StringVar(&o.sortBy, "sort-by", "name", "One of: "+strings.Join(orders, ", ")+".")
	completeFlag(command, "sort-by", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolVar(&o.noHeaders, "no-headers", false, "Leave out the headings.")
	flags.BoolVar(&o.noUsage, "no-usage", false, "Do not ask the nodes what is used.")
	if v.name == podsView.name {
		flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Show the pods of every namespace.")
		flags.StringVarP(&o.selector, "selector", "l", "", "Show only the pods with these labels.")
	}
	return command
}

func (a *app) top(ctx context.Context, o *topOptions) error {
	if top.Orders[o.sortBy] == nil {
		return fmt.Errorf("--sort-by is %q; it must be one of %s", o.sortBy, strings.Join(slices.Sorted(maps.Keys(top.Orders)), ", "))
	}
	cluster, namespace, err := a.connect()
	if err != nil {
		return err
	}
	facts := top.Facts{DRA: cluster.DRA, Now: time.Now()}
	switch o.name {
	case podsView.name:
		if o.allNamespaces {
			namespace = ""
		}
		err = readForPods(ctx, cluster, &facts, namespace, o.selector)
	case namespacesView.name:
		namespace, err = readForNamespaces(ctx, cluster, &facts, namespace, *a.flags.Namespace != "")
	default:
		namespace, err = "", readForGPUs(ctx, cluster)
	}
	if err != nil {
		return err
	}
	o.readExtras(ctx, cluster, &facts, namespace)

	rows := o.rows(facts)
	top.Sort(rows, o.sortBy)
	return write(o.output, a.Out, o.kind, items[top.Row]{rows}, func() error { return a.printTop(o, rows, namespace) })
}

func (a *app) printTop(o *topOptions, rows []top.Row, namespace string) error {
	layout := top.Layout{Before: o.columns, NoHeaders: o.noHeaders}
	if o.allNamespaces {
		layout.Before = append([]string{"NAMESPACE"}, layout.Before...)
	}
	if o.output.format == "wide" {
		layout.After = o.wide
	}
	switch {
	case len(rows) > 0:
		return top.Print(a.Out, rows, layout)
	case namespace != "":
		fmt.Fprintf(a.ErrOut, "Nothing in namespace %s uses a GPU.\n", namespace)
	case o.name == podsView.name || o.name == namespacesView.name:
		fmt.Fprintln(a.ErrOut, "Nothing uses a GPU.")
	default:
		fmt.Fprintln(a.ErrOut, "No node offers a GPU. `kubectl tensorfusion doctor` says why.")
	}
	return nil
}

const slicesAdd = "the cards' models and sizes, and the amounts of whole cards, partitions and slots"

func readForGPUs(ctx context.Context, cluster *kube.Cluster) error {
	err := errors.Join(cluster.LoadSlices(ctx), cluster.LoadClaims(ctx, ""))
	if kube.Lacking(err) != "" {
		return fmt.Errorf("%w; `kubectl tensorfusion top pods` needs only your namespace", kube.Required(err))
	}
	return kube.Required(err)
}

func readForPods(ctx context.Context, cluster *kube.Cluster, facts *top.Facts, namespace, selector string) (err error) {
	if facts.Pods, err = cluster.Pods(ctx, namespace, selector); err != nil {
		return kube.Required(err)
	}
	cluster.Optional(cluster.LoadClaims(ctx, namespace), "what pods hold, beyond what their annotations say")
	cluster.Optional(cluster.LoadSlices(ctx), slicesAdd)
	return nil
}

// readForNamespaces reads all that the user may, unless they named one. It returns that one, or "".
func readForNamespaces(ctx context.Context, cluster *kube.Cluster, facts *top.Facts, own string, named bool) (namespace string, err error) {
	if !named {
		if err = cluster.LoadClaims(ctx, ""); kube.Lacking(err) != "" {
			named = !cluster.Optional(err, "the other namespaces")
		}
	}
	if named {
		namespace, err = own, cluster.LoadClaims(ctx, own)
	}
	if err != nil {
		return "", kube.Required(err)
	}
	var quotas tfv1.GPUResourceQuotaList
	cluster.Optional(cluster.List(ctx, &quotas, client.InNamespace(namespace)), "quotas")
	cluster.Optional(cluster.LoadSlices(ctx), slicesAdd)
	facts.Quotas = quotas.Items
	return namespace, nil
}

// readExtras reads prices and usage.
func (o *topOptions) readExtras(ctx context.Context, cluster *kube.Cluster, facts *top.Facts, namespace string) {
	var pools tfv1.GPUPoolList
	cluster.Optional(cluster.List(ctx, &pools), "cost")
	facts.Pools = pools.Items
	priced := slices.ContainsFunc(pools.Items, func(pool tfv1.GPUPool) bool {
		return pool.Spec.QoSConfig != nil && len(pool.Spec.QoSConfig.Pricing) > 0
	})
	var err error
	if priced && o.name != podsView.name {
		facts.Pods, err = cluster.Pods(ctx, namespace, "")
		cluster.Optional(err, "the price of eviction protection")
	}
	if o.noUsage {
		return
	}
	nodes := sets.New[string]()
	for _, claim := range cluster.DRA.AllClaims() {
		nodes.Insert(dracache.NodeOf(claim))
	}
	facts.Usage, err = cluster.Usage(ctx, nodes.Delete(""))
	cluster.Optional(err, "what is used")
}
