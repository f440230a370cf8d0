package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/manifest"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/cli/internal/translate"
	"tensor-fusion.ai/dra/deviceclasses"
)

var manifestExtensions = []string{"json", "yaml", "yml"}

type translateOptions struct {
	translate.Options
	files, using, cards []string
	format, version     string
	slots               int
	fromCluster         bool
}

func (a *app) translateCommand() *cobra.Command {
	var o translateOptions
	command := &cobra.Command{
		Use:   "translate -f FILE",
		Short: "Rewrite annotated manifests to use ResourceClaimTemplates",
		Long: `Print manifests with each annotated workload rewritten to use a ResourceClaimTemplate, which comes before it.
All else is kept, with its comments. A workload that has no native equivalent is left as it is, with a warning.
It needs no cluster.`,
		Example: `  kubectl tensorfusion translate -f app.yaml > native.yaml
  helm template ./app | kubectl tensorfusion translate -f - --from-cluster | kubectl apply -f -
  kubectl tensorfusion translate -f app.yaml --kubernetes-version 1.33 --card L4=22Gi`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return a.translate(command.Context(), o) },
	}
	flags := command.Flags()
	flags.StringSliceVarP(&o.files, "filename", "f", nil, "File or directory of manifests, or - for standard input.")
	flags.StringSliceVar(&o.using, "using", nil, "The same for WorkloadProfiles, GPUPools, GPUResourceQuotas, ProviderConfigs, SchedulingConfigTemplates and ResourceSlices that are read and not printed.")
	flags.BoolVar(&o.fromCluster, "from-cluster", false, "Read those, and the version, from the cluster.")
	flags.StringVar(&o.version, "kubernetes-version", "", "Write for this release: slots before 1.36.3, and resource.k8s.io/v1beta1 before 1.34.")
	flags.StringSliceVar(&o.cards, "card", nil, "MODEL=VRAM of a card that the cluster has, such as L4=22Gi, for percentages and slots.")
	flags.IntVar(&o.slots, "slots-per-gpu", deviceclasses.DefaultSlots, "Into how many slots such a card is cut.")
	flags.BoolVar(&o.WholeGPUs, "whole-gpus", false, "Also translate unlabelled pods that ask for nvidia.com/gpu, into whole cards.")
	flags.StringVarP(&o.format, "output", "o", "yaml", "Output format. One of: yaml, json.")
	completeFlag(command, "output", cobra.FixedCompletions([]string{"yaml", "json"}, cobra.ShellCompDirectiveNoFileComp))
	cobra.CheckErr(errors.Join(command.MarkFlagFilename("filename", manifestExtensions...), command.MarkFlagFilename("using", manifestExtensions...)))
	return command
}

func (a *app) translate(ctx context.Context, o translateOptions) error {
	encode := map[string]func([]*manifest.Document) (string, error){"yaml": manifest.YAML, "json": manifest.JSON}[o.format]
	switch {
	case encode == nil:
		return fmt.Errorf("--output is %q; it must be yaml or json", o.format)
	case len(o.files) == 0:
		return errors.New("name the manifests with -f FILE, or -f - for standard input")
	case o.slots < 2 || o.slots > deviceclasses.MaxSlots:
		return fmt.Errorf("--slots-per-gpu is %d; it must be from 2 to %d", o.slots, deviceclasses.MaxSlots)
	}
	documents, err := a.readManifests(o.files)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(documents, func(d *manifest.Document) bool { return d.Value != nil }) {
		return errors.New("there is no object in the input")
	}
	if o.Namespace, _, err = a.flags.ToRawKubeConfigLoader().Namespace(); err != nil { // there need be no kubeconfig
		o.Namespace = cmp.Or(*a.flags.Namespace, "default")
	}
	target, err := a.targetOf(ctx, o, documents)
	if err != nil {
		return err
	}
	result, err := translate.Translate(ctx, documents, target, o.Options)
	if err != nil {
		return err
	}
	output, err := encode(result.Documents)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(a.ErrOut, "Warning:", text.Line(warning))
	}
	if result.Translated == 0 {
		fmt.Fprintln(a.ErrOut, "Warning: nothing was translated.")
	}
	_, err = io.WriteString(a.Out, output)
	return err
}

func (a *app) targetOf(ctx context.Context, o translateOptions, documents []*manifest.Document) (*translate.Target, error) {
	target := &translate.Target{SlotsPerGPU: o.slots}
	for _, given := range o.cards {
		card, err := translate.ParseCard(given)
		if err != nil {
			return nil, err
		}
		target.Cards = append(target.Cards, card)
	}
	if o.fromCluster {
		if err := a.readTarget(ctx, target, namespacesOf(documents, o.Namespace)); err != nil {
			return nil, err
		}
	}
	if o.version != "" {
		if err := target.SetVersion(o.version); err != nil {
			return nil, err
		}
	}
	used, err := a.readManifests(o.using)
	if err != nil {
		return nil, err
	}
	return target, target.Learn(used)
}

func namespacesOf(documents []*manifest.Document, fallback string) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, document := range documents {
		for _, object := range document.Objects() {
			namespace, _ := object.Child("metadata").Child("namespace").Value.(string)
			namespaces.Insert(cmp.Or(namespace, fallback))
		}
	}
	return namespaces
}

func (a *app) readTarget(ctx context.Context, target *translate.Target, namespaces sets.Set[string]) error {
	cluster, _, err := a.connect()
	if err != nil {
		return err
	}
	info, err := cluster.Core.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	var pools tfv1.GPUPoolList
	var providers tfv1.ProviderConfigList
	target.Slices, err = cluster.Slices(ctx, api.DriverName)
	err = errors.Join(err, cluster.List(ctx, &pools), cluster.List(ctx, &providers))
	target.Pools, target.Providers = pools.Items, providers.Items
	for _, namespace := range sets.List(namespaces) {
		var profiles tfv1.WorkloadProfileList
		var quotas tfv1.GPUResourceQuotaList
		err = errors.Join(err, cluster.List(ctx, &profiles, client.InNamespace(namespace)), cluster.List(ctx, &quotas, client.InNamespace(namespace)))
		target.Profiles, target.Quotas = append(target.Profiles, profiles.Items...), append(target.Quotas, quotas.Items...)
	}
	if err != nil && kube.Lacking(err) == "" {
		return kube.Required(err)
	}
	target.Live = cluster.Optional(err, "the cards, pools and defaults that admission goes by")
	var templates tfv1.SchedulingConfigTemplateList
	cluster.Optional(cluster.List(ctx, &templates), "which workloads their pools autoscale")
	target.Templates = templates.Items
	return target.SetVersion(info.GitVersion)
}

func (a *app) readManifests(names []string) (documents []*manifest.Document, _ error) {
	for _, name := range names {
		files := []string{name}
		if entries, err := os.ReadDir(name); err == nil {
			files = nil
			for _, entry := range entries {
				if !entry.IsDir() && slices.Contains(manifestExtensions, strings.TrimPrefix(filepath.Ext(entry.Name()), ".")) {
					files = append(files, filepath.Join(name, entry.Name()))
				}
			}
		}
		for _, file := range files {
			more, err := a.readManifest(file)
			if err != nil {
				return nil, err
			}
			documents = append(documents, more...)
		}
	}
	return documents, nil
}

func (a *app) readManifest(name string) ([]*manifest.Document, error) {
	if name == "-" {
		return manifest.Read("stdin", a.In)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(name, file)
}
