package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/defrag"
	"tensor-fusion.ai/dra/controller/internal/disruption"
)

// poolPlan is what a run would do in one pool. Unlike the pool's status, it is never cut short.
type poolPlan struct {
	Pool string `json:"pool"`
	// Enabled says that the pool's own settings let a run evict.
	Enabled          bool              `json:"enabled"`
	ThresholdPercent int               `json:"thresholdPercent"`
	HourlySaving     tfv1.Decimal      `json:"hourlySaving"`
	Steps            []tfv1.DefragStep `json:"steps,omitempty"`
	Skipped          []tfv1.DefragSkip `json:"skipped,omitempty"`
}

func (a *app) defragCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "defrag --dry-run [POOL...]",
		Short: "Show which nodes defragmentation would empty, and what that saves",
		Long: `Show which nodes defragmentation would empty, where their pods would go, and what that saves.
It plans with each pool's settings, even where defragmentation is off, and changes nothing.`,
		Example:           "  kubectl tensorfusion defrag --dry-run\n  kubectl tensorfusion defrag --dry-run --threshold 60 --min-pod-age 0s",
		ValidArgsFunction: a.completeFrom(poolNames),
	}
	out, flags := addOutput(command), command.Flags()
	dryRun := flags.Bool("dry-run", false, "Only plan. It is required.")
	threshold := flags.Int("threshold", 0, "Plan as if the pool's utilizationThresholdPercent were this.")
	minPodAge := flags.Duration("min-pod-age", 0, "Plan as if the pool's minPodAge were this.")
	withoutBudget := flags.Bool("evict-without-budget", false, "Plan as if the pool's evictWithoutBudget were this.")
	settingsOf := func(pool *tfv1.GPUPool) defrag.Settings {
		settings := defrag.SettingsOf(pool)
		if flags.Changed("threshold") {
			settings.Threshold = *threshold
		}
		if flags.Changed("min-pod-age") {
			settings.MinPodAge = *minPodAge
		}
		if flags.Changed("evict-without-budget") {
			settings.EvictWithoutBudget = *withoutBudget
		}
		return settings
	}
	command.RunE = func(command *cobra.Command, pools []string) error {
		if !*dryRun {
			return errors.New("only the operator moves pods, so add --dry-run. To start a run in a pool whose nodeCompaction.defrag is enabled: " +
				"kubectl annotate gpupool POOL --overwrite " + api.AnnotationManualDefrag + "=" + time.Now().UTC().Format(time.RFC3339))
		}
		if *threshold < 0 || *threshold > 100 {
			return fmt.Errorf("--threshold is %d; it must be a percentage from 0 to 100", *threshold)
		}
		plans, err := a.planDefrag(command.Context(), pools, settingsOf)
		if err != nil {
			return err
		}
		return write(out, a.Out, "DefragPlans", items[poolPlan]{plans}, func() error { return printPlans(a.Out, plans) })
	}
	return command
}

func (a *app) planDefrag(ctx context.Context, names []string, settingsOf func(*tfv1.GPUPool) defrag.Settings) ([]poolPlan, error) {
	cluster, _, err := a.connect()
	if err != nil {
		return nil, err
	}
	var (
		pools     tfv1.GPUPoolList
		gpuNodes  tfv1.GPUNodeList
		orders    tfv1.GPUNodeClaimList
		providers tfv1.ProviderConfigList
		workloads tfv1.TensorFusionWorkloadList
	)
	now := time.Now()
	round, err := cluster.Play(ctx, now)
	if err := errors.Join(err, cluster.List(ctx, &pools), cluster.List(ctx, &gpuNodes), cluster.List(ctx, &orders), cluster.List(ctx, &providers), cluster.List(ctx, &workloads)); err != nil {
		return nil, kube.Required(err)
	}
	for _, name := range names {
		if !slices.ContainsFunc(pools.Items, func(pool tfv1.GPUPool) bool { return pool.Name == name }) {
			return nil, fmt.Errorf("there is no GPUPool %q; `kubectl get gpupools` lists them", name)
		}
	}
	objects := disruption.Objects{
		Nodes: round.Nodes, Pods: round.Pods, GPUNodes: gpuNodes.Items, Orders: orders.Items, Providers: providers.Items, Workloads: workloads.Items,
	}
	plans := []poolPlan{}
	for i := range pools.Items {
		if pool := &pools.Items[i]; len(names) == 0 || slices.Contains(names, pool.Name) {
			snapshot, settings := round.Snapshot, settingsOf(pool)
			snapshot.Roster = snapshot.Roster.Clone() // a plan uses it up
			plans = append(plans, planOf(pool.Name, settings, defrag.Make(disruption.NewSurvey(snapshot, pool, objects, now), settings, nil)))
		}
	}
	return plans, nil
}

func planOf(pool string, settings defrag.Settings, plan defrag.Plan) poolPlan {
	var run tfv1.DefragStatus
	plan.Show(&run)
	shown := poolPlan{Pool: pool, Enabled: settings.Enabled && !settings.DryRun, ThresholdPercent: settings.Threshold, HourlySaving: run.HourlySaving, Skipped: plan.Skipped}
	for i := range plan.Steps {
		defrag.Plan{Steps: plan.Steps[i : i+1]}.Show(&run)
		shown.Steps = append(shown.Steps, run.Plan...)
	}
	return shown
}

func printPlans(to io.Writer, plans []poolPlan) error {
	w := printers.GetNewTabWriter(to)
	if len(plans) == 0 {
		fmt.Fprintln(w, "There is no GPUPool.")
	}
	for _, plan := range plans {
		switch {
		case len(plan.Steps) > 0:
			fmt.Fprintf(w, "Pool %s: a run would empty %s and save $%s an hour.\n", plan.Pool, text.Count(len(plan.Steps), "node"), plan.HourlySaving)
			fmt.Fprintln(w, "  EMPTY\tSAVES $/HOUR\tPOD\tTO\tGPU")
		case len(plan.Skipped) > 0:
			fmt.Fprintf(w, "Pool %s: a run would empty no node.\n", plan.Pool)
		default:
			fmt.Fprintf(w, "Pool %s: no node with GPU pods is used %d%% or less.\n", plan.Pool, plan.ThresholdPercent)
		}
		for _, step := range plan.Steps {
			lead := step.Node + "\t" + string(step.HourlySaving)
			for _, move := range step.Moves {
				fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", lead, move.Pod, move.Node, strings.Join(strings.Fields(strings.Trim(fmt.Sprint(move.GPUs), "[]")), ","))
				lead = "\t"
			}
		}
		for _, skip := range plan.Skipped {
			fmt.Fprintf(w, "  %s stays: %s\n", skip.Node, text.Line(skip.Reason))
		}
		if !plan.Enabled && len(plan.Steps) > 0 {
			fmt.Fprintln(w, "  No run will start until the pool's nodeCompaction.defrag has enabled: true, and no dryRun.")
		}
	}
	return w.Flush()
}
