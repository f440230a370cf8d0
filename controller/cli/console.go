package cli

import (
	"context"
	"fmt"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"tensor-fusion.ai/dra/controller/cli/internal/tunnel"
)

func (a *app) consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "console",
		Short: "Open the web console",
		Long: `Forward a port on loopback to the operator's web console, and open that in a browser.
You are signed in with your kubeconfig's token, if it has one.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	port := command.Flags().Uint16("port", 0, "Local port; 0 for any that is free.")
	noBrowser := command.Flags().Bool("no-browser", false, "Only print the address.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.console(command.Context(), *port, !*noBrowser)
	}
	return command
}

func (a *app) console(ctx context.Context, port uint16, open bool) error {
	cluster, namespace, err := a.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	forward, err := tunnel.Open(ctx, cluster, port)
	if err != nil {
		return err
	}
	token, err := tunnel.Token(ctx, cluster.Config)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.Out, "The console is at", forward.URL)
	link := forward.URL
	if token == "" {
		fmt.Fprintf(a.Out, "It will ask for a token, since your credentials have none of their own. To see what a service account may see, paste the output of:\n"+
			"  kubectl create token SERVICE_ACCOUNT --namespace %s\nThe ClusterRole tensor-fusion-console-viewer shows all.\n", namespace)
	} else {
		if link, err = tunnel.SignIn(ctx, forward.URL, token); err != nil {
			return err
		}
		fmt.Fprintln(a.Out, "This link signs you in, once:", link)
	}
	fmt.Fprintln(a.Out, "Press Ctrl-C to close it.")
	if open {
		go func() { // some browsers return only when they are closed
			if err := browser.OpenURL(link); err != nil {
				fmt.Fprintf(a.ErrOut, "Cannot start a browser (%v); open the address yourself.\n", err)
			}
		}()
	}
	return forward.Wait()
}
