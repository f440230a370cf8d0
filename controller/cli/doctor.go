package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"tensor-fusion.ai/dra/controller/cli/internal/doctor"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster and the installation, and say how to fix what is wrong",
		Long: `Check Kubernetes and its feature gates, the operator and its webhook, and each GPU node's runtime, driver and other plugins.
It stores nothing: the webhook is tried with a dry run in your namespace. The exit status is 1 if a check fails.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addOutput(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cluster, namespace, err := a.connect()
		if err != nil {
			return err
		}
		report, err := doctor.Examine(command.Context(), cluster, namespace)
		if err == nil {
			err = write(out, a.Out, "Findings", items[doctor.Finding]{report}, func() error { printFindings(a.Out, report); return nil })
		}
		if err == nil && slices.ContainsFunc(report, func(f doctor.Finding) bool { return f.Status == doctor.Failure }) {
			return errReported
		}
		return err
	}
	return command
}

func printFindings(to io.Writer, report []doctor.Finding) {
	const line = "%-4s  %-14s  %s\n"
	for _, finding := range report {
		fmt.Fprintf(to, line, finding.Status, finding.Check, text.Line(finding.Message))
		if finding.Fix != "" {
			fmt.Fprintf(to, line, "", "", "Fix: "+text.Line(finding.Fix))
		}
	}
}
