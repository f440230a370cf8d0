// Package gangs tells what state a gang is in. All of that is on its pods, so
// it outlasts the operator.
package gangs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

const (
	// Backoff is how long a gang stands back after a timeout or a rollback.
	Backoff = 10 * time.Second
	// patience is how long a gang lets smaller pods pass before room is kept for it.
	patience = 30 * time.Second
	// longestWait stands in for an absent timeout, as in kube-scheduler.
	longestWait = 15 * time.Minute
	// defaultBinding is how long the scheduler has to bind a gang without a timeout.
	defaultBinding = time.Minute
)

// ID returns the same for all members of a gang, and "" for a pod that is in none.
// Each Job of a CronJob is a gang; all ReplicaSets of a Deployment are one.
// Kueue's pods are in none.
func ID(pod *corev1.Pod) string {
	if id := Enrolled(pod); id != "" && !kueue.Manages(pod) {
		return id
	}
	return ""
}

// Enrolled is ID for a pod that may be Kueue's, and may share a claim all the same.
func Enrolled(pod *corev1.Pod) string {
	key := pod.Annotations[api.AnnotationGangGroupKey]
	if key == "" {
		return ""
	}
	switch owner := role.Controller(pod); {
	case Spans(pod):
		return pod.Namespace + " " + idOf(pod)
	case owner == nil:
		return ""
	case owner.Kind == "ReplicaSet":
		return pod.Namespace + " " + key
	default:
		return pod.Namespace + " " + string(owner.UID)
	}
}

func idOf(pod *corev1.Pod) string {
	if id := pod.Annotations[api.AnnotationGangID]; id != Self {
		return id
	}
	return string(pod.UID)
}

// Gang is one gang at one moment.
type Gang struct {
	// Name is namespace/workload.
	Name              string
	Desired, Required int
	Timeout           time.Duration
	// Spans says that it is a gang across owners.
	Spans bool
	// Formed says that a quorum has had nodes. Later members go singly.
	Formed bool
	// Waiting are its gated members, oldest first. Started are those that were
	// released, and have a deadline.
	Waiting, Started []*corev1.Pod
	// Done are those of a gang across owners that succeeded before the rest had nodes.
	Done []*corev1.Pod
	// Bound and Ready count live members.
	Bound, Ready int
}

// Observe reads a gang from all its pods, of which there is at least one.
func Observe(pods []*corev1.Pod) Gang {
	pods = slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	newest := pods[len(pods)-1]
	g := Gang{Spans: slices.ContainsFunc(pods, Spans)}
	counts := sameRun(pods)
	for _, pod := range pods {
		_, hasDeadline := pod.Annotations[api.AnnotationGangDeadline]
		switch {
		case !podcache.Live(pod):
			switch succeeded := pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil && counts(pod); {
			case succeeded && hasDeadline && g.Spans:
				g.Done = append(g.Done, pod)
			case succeeded:
				g.Formed = true
			}
			continue
		case gate.Holds(pod):
			g.Waiting = append(g.Waiting, pod)
		case hasDeadline:
			g.Started = append(g.Started, pod)
		default:
			g.Formed = true
		}
		if newest = pod; pod.Spec.NodeName != "" {
			g.Bound++
		}
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
			g.Ready++
		}
	}
	g.Name = newest.Annotations[api.AnnotationGangGroupKey]
	g.heed(newest)
	for _, pod := range pods {
		if g.Spans && (podcache.Live(pod) || slices.Contains(g.Done, pod)) {
			g.heed(pod)
		}
	}
	g.Formed = g.Formed || g.Bound+len(g.Done) >= g.Required
	return g
}

// heed raises the gang's terms to a member's. What does not parse was edited after admission, and counts as absent.
func (g *Gang) heed(member *corev1.Pod) {
	desired, _ := strconv.Atoi(member.Annotations[api.AnnotationGangDesiredMembers])
	required, _ := strconv.Atoi(member.Annotations[api.AnnotationGangRequiredMembers])
	timeout, _ := tfv1.Duration(member.Annotations[api.AnnotationGangTimeout]).Parse()
	g.Desired, g.Required, g.Timeout = max(g.Desired, desired), max(g.Required, required), max(g.Timeout, timeout)
}

// sameRun returns whether a finished pod was of one run with the live ones, which are oldest
// first. A label may be used again while the pods of an earlier run are still there.
func sameRun(pods []*corev1.Pod) func(finished *corev1.Pod) bool {
	oldest := slices.IndexFunc(pods, podcache.Live)
	if oldest < 0 || !Spans(pods[oldest]) || Derived(pods[oldest]) {
		return func(*corev1.Pod) bool { return true }
	}
	controllers := map[types.UID]bool{}
	for _, pod := range pods {
		if owner := role.Controller(pod); owner != nil && podcache.Live(pod) {
			controllers[owner.UID] = true
		}
	}
	return func(finished *corev1.Pod) bool {
		if owner := role.Controller(finished); owner != nil && controllers[owner.UID] {
			return true
		}
		// Its conditions last changed as it ended.
		return slices.ContainsFunc(finished.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.LastTransitionTime.After(pods[oldest].CreationTimestamp.Time)
		})
	}
}

// Missing returns how many more members must be released, together.
func (g Gang) Missing() int {
	if g.Formed {
		return 0
	}
	return max(g.Required-len(g.Started)-len(g.Done), 0)
}

// MidRollout reports whether the waiting members are of several ReplicaSets.
func (g Gang) MidRollout() bool {
	return !g.Spans && slices.ContainsFunc(g.Waiting, func(pod *corev1.Pod) bool {
		return role.Controller(pod).UID != role.Controller(g.Waiting[0]).UID
	})
}

// Replaces reports whether a member is rolled out over a pod that runs, and
// that its Deployment made before it was a gang.
func Replaces(member, other *corev1.Pod) bool {
	deployment := func(pod *corev1.Pod) string {
		if owner := role.Controller(pod); owner != nil && owner.Kind == "ReplicaSet" {
			return strings.TrimSuffix(owner.Name, role.TemplateHash(pod))
		}
		return ""
	}
	return other.Spec.NodeName != "" && podcache.Live(other) && ID(other) == "" && deployment(other) != "" && deployment(other) == deployment(member)
}

// Deadline returns the time by which members that are released now must have nodes.
func (g Gang) Deadline(now time.Time) time.Time {
	return now.Add(max(cmp.Or(g.Timeout, defaultBinding), Backoff))
}

// LeadersDeadline is Deadline for members that must start before the others are created.
func (g Gang) LeadersDeadline(now time.Time) time.Time {
	return now.Add(max(cmp.Or(g.Timeout, longestWait), Backoff))
}

func anyLate(released []*corev1.Pod, now time.Time) bool {
	return slices.ContainsFunc(released, func(pod *corev1.Pod) bool {
		deadline, _ := time.Parse(time.RFC3339, pod.Annotations[api.AnnotationGangDeadline])
		return now.After(deadline)
	})
}

// InTime reports whether members have been released, and their deadline has not passed.
func (g Gang) InTime(now time.Time) bool {
	if len(g.Started) > 0 {
		return !anyLate(g.Started, now)
	}
	return len(g.Done) > 0 && !anyLate(g.Done, now)
}

// Failed reports whether the Started members must be rolled back. A scheduler
// that is only slow fails nobody.
func (g Gang) Failed(now time.Time) bool {
	return !g.Formed && anyLate(g.Started, now) && (g.Missing() > 0 || slices.ContainsFunc(g.Started, gate.Rejected))
}

// Turn is a stretch of a gang's wait. It waits for its timeout, stands back for
// the Backoff, and starts again.
type Turn struct {
	// Insists says that room is kept for the gang as it comes free.
	Insists  bool
	TimedOut bool
	Ends     time.Time
}

// TurnAt returns the turn of a gang that has Waiting members.
func (g Gang) TurnAt(now time.Time) Turn {
	since, timeout := g.Waiting[0].CreationTimestamp.Time, cmp.Or(g.Timeout, longestWait)
	waited := max(now.Sub(since), 0)
	intoCycle := waited % (timeout + Backoff)
	start := since.Add(waited - intoCycle)
	if intoCycle >= timeout {
		return Turn{TimedOut: true, Ends: start.Add(timeout + Backoff)}
	}
	return Turn{Insists: waited >= min(patience, timeout/2), Ends: start.Add(timeout)}
}
