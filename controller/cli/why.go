package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/cli/internal/why"
)

func (a *app) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "why POD",
		Short:   "Say why a pod waits, and what would let it run",
		Example: "  kubectl tensorfusion why trainer-0 --namespace research",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one pod; `kubectl tensorfusion top pods` shows those that wait")
			}
			return nil
		},
		ValidArgsFunction: a.completeFrom(pendingPodNames),
	}
	out := addOutput(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		name := args[0]
		if kind, rest, given := strings.Cut(name, "/"); given {
			if name = rest; kind != "pod" && kind != "pods" && kind != "po" {
				return fmt.Errorf("%q is not a pod: give NAME or pod/NAME, and its namespace with --namespace", args[0])
			}
		}
		cluster, namespace, err := a.connect()
		if err != nil {
			return err
		}
		answer, err := explain(command.Context(), cluster, namespace, name)
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no pod %q in namespace %s. If admission refused it, its owner's events say why", name, namespace)
		} else if err != nil {
			return kube.Required(err)
		}
		return write(out, a.Out, "Why", answer, func() error { printAnswer(a.Out, answer); return nil })
	}
	return command
}

func explain(ctx context.Context, cluster *kube.Cluster, namespace, name string) (why.Answer, error) {
	pod, err := cluster.Core.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return why.Answer{}, kube.Asking(err, "get", "pods", namespace)
	}
	facts, state := why.Facts{Pod: pod}, why.StateOf(pod)
	if state != why.NoLongerWaits {
		facts.Warnings, err = cluster.Warnings(ctx, namespace, fields.Set{"involvedObject.uid": string(pod.UID)})
		cluster.Optional(err, "what the queue and the kubelet have reported")
	}
	if state == why.Queued || state == why.Unscheduled {
		facts.Neighbours, err = cluster.Pods(ctx, namespace, "")
		cluster.Optional(err, "the pods that hold the namespace's GPUs")
		facts.Round, err = cluster.Play(ctx, time.Now())
		cluster.Optional(err, "remedies that are tried against the cluster as it is")
	}
	answer := why.Explain(facts)
	if state == why.AwaitsWorker {
		pods, err := cluster.Pods(ctx, namespace, api.LabelRemoteWorker)
		if worker := why.WorkerOf(pod, pods); cluster.Optional(err, "why its worker waits") && worker != "" {
			ofWorker, err := explain(ctx, cluster, namespace, worker)
			if cluster.Optional(err, "why its worker waits") {
				answer.Worker = &ofWorker
			}
		}
	}
	return answer, nil
}

func printAnswer(to io.Writer, a why.Answer) {
	if a.State == why.NoLongerWaits {
		fmt.Fprintf(to, "Pod %s/%s does not wait. %s.\n", a.Namespace, a.Name, text.Line(a.Message))
	} else {
		fmt.Fprintf(to, "Pod %s/%s has waited %s.\n", a.Namespace, a.Name, duration.HumanDuration(time.Since(a.Created)))
		if a.Asks != "" {
			fmt.Fprintln(to, "  Asks for:", text.Line(a.Asks))
		}
		fmt.Fprintln(to, "  Because: ", text.Line(strings.TrimSuffix(a.Message+" ("+a.Reason+")", " ()")))
	}
	for _, warning := range a.Warnings {
		fmt.Fprintln(to, "  Warning: ", text.Line(warning))
	}
	if a.Tried {
		fmt.Fprintln(to, "\nAny one of these gives it a place:")
	} else if len(a.Remedies) > 0 {
		fmt.Fprintln(to, "\nWhat would help:")
	}
	for _, remedy := range a.Remedies {
		fmt.Fprintln(to, "  -", text.Line(remedy))
	}
	if a.Worker != nil {
		fmt.Fprintln(to)
		printAnswer(to, *a.Worker)
	}
}
