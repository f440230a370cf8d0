package cli

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
)

// outputVersion is that of every answer in JSON or YAML. Fields are only added to it.
const outputVersion = "cli.tensor-fusion.ai/v1alpha1"

// output is the flag -o.
type output struct {
	format    string
	templates *genericclioptions.KubeTemplatePrintFlags
	// forPeople are the formats that the command prints itself.
	forPeople []string
	printer   printers.ResourcePrinter
}

// addOutput also has the command check the flag before it runs.
func addOutput(command *cobra.Command, forPeople ...string) *output {
	o := &output{templates: genericclioptions.NewKubeTemplatePrintFlags(), forPeople: forPeople}
	o.templates.AddFlags(command)
	command.Flags().StringVarP(&o.format, "output", "o", "", "Output format. One of: "+strings.Join(o.formats(), ", ")+".")
	completeFlag(command, "output", cobra.FixedCompletions(o.formats(), cobra.ShellCompDirectiveNoFileComp))
	command.PreRunE = func(*cobra.Command, []string) error { return o.choose() }
	return o
}

func (o *output) formats() []string {
	return slices.Concat(o.forPeople, []string{"json", "yaml"}, o.templates.AllowedFormats())
}

func (o *output) choose() (err error) {
	switch {
	case o.format == "" && *o.templates.TemplateArgument != "":
		o.printer, err = o.templates.ToPrinter("go-template")
	case o.format == "" || slices.Contains(o.forPeople, o.format):
	case o.format == "json":
		o.printer = &printers.JSONPrinter{}
	case o.format == "yaml":
		o.printer = &printers.YAMLPrinter{}
	default:
		if o.printer, err = o.templates.ToPrinter(o.format); genericclioptions.IsNoCompatiblePrinterError(err) {
			err = genericclioptions.NoCompatiblePrinterError{OutputFormat: &o.format, AllowedFormats: o.formats()}
		}
	}
	return err
}

// items is an answer that is a list.
type items[T any] struct {
	Items []T `json:"items"`
}

// write prints an answer of some kind for a program, or has it printed for people.
func write[T any](o *output, to io.Writer, kind string, answer T, forPeople func() error) error {
	if o.printer == nil {
		return forPeople()
	}
	var object unstructured.Unstructured
	data, err := json.Marshal(answer)
	if err == nil {
		err = utiljson.Unmarshal(data, &object.Object) // keeps bytes whole numbers
	}
	if err != nil {
		return err
	}
	object.SetAPIVersion(outputVersion)
	object.SetKind(kind)
	return o.printer.PrintObj(&object, to)
}
