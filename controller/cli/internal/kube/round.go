package kube

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/controller/internal/queue"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// Round is the queue's round as it would go now.
type Round struct {
	rounds.Snapshot
	Plan  rounds.Plan
	Nodes []corev1.Node
	Pods  []corev1.Pod
}

// Play reads all that the queue does, and plays a round with its planner.
func (c *Cluster) Play(ctx context.Context, now time.Time) (*Round, error) {
	nodes, nodesErr := c.Nodes(ctx)
	pods, podsErr := c.Pods(ctx, "", "")
	err := errors.Join(nodesErr, podsErr, c.LoadSlices(ctx), c.LoadClaims(ctx, ""), c.LoadTemplates(ctx), c.LoadClasses(ctx))
	replay := queue.Replay{Reader: c, DRA: c.DRA, PreemptClusterWide: true}
	if err == nil { // or else the round is empty, and only tells what other rights it needs
		replay.Nodes, replay.Pods = nodes, pods
		c.Optional(c.readFlags(ctx, &replay), "the operator's own settings for quotas and preemption, in place of the defaults")
	}
	plan, snapshot, playErr := replay.Play(ctx, now)
	if err := errors.Join(err, playErr); err != nil {
		return nil, err
	}
	return &Round{Snapshot: snapshot, Plan: plan, Nodes: nodes, Pods: pods}, nil
}

// readFlags takes those of the operator's flags that change a round.
func (c *Cluster) readFlags(ctx context.Context, replay *queue.Replay) error {
	var operator appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: c.SystemNamespace(ctx), Name: Operator}, &operator); err != nil {
		return err
	}
	flags := pflag.NewFlagSet(Operator, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolVar(&replay.Tariff.PercentIsFree, "exempt-percent-from-quota", replay.Tariff.PercentIsFree, "")
	flags.BoolVar(&replay.PreemptClusterWide, "preempt-cluster-wide", replay.PreemptClusterWide, "")
	return flags.Parse(operator.Spec.Template.Spec.Containers[0].Args)
}
