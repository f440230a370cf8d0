// Package why explains a pod that has not started, and finds what would let it. It does no I/O.
package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/kube"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/rounds"
	"tensor-fusion.ai/dra/controller/internal/vendors"
)

// State is how far a pod has come.
type State string

// The states.
const (
	Queued        State = "Queued"
	Unscheduled   State = "Unscheduled"
	AwaitsWorker  State = "WaitingForWorker"
	Starting      State = "Starting"
	NoLongerWaits State = "NotWaiting"
)

const doctor = "`kubectl tensorfusion doctor`"

// Facts are what the user could read. All but the pod may be missing.
type Facts struct {
	Pod *corev1.Pod
	// Warnings are its events, the latest first.
	Warnings []corev1.Event
	// Neighbours are the pods of its namespace.
	Neighbours []corev1.Pod
	Round      *kube.Round
}

// Answer is about one pod.
type Answer struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Created   time.Time `json:"created"`
	State     State     `json:"state"`
	Asks      string    `json:"asks,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message"`
	// Remedies are alternatives. Tried says that the planner has found the pod a place under each.
	Remedies []string `json:"remedies,omitempty"`
	Tried    bool     `json:"tried,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Worker is the answer for a remote client's.
	Worker *Answer `json:"worker,omitempty"`
}

// StateOf reads a pod's state from the pod alone.
func StateOf(pod *corev1.Pod) State {
	switch {
	case !podcache.Live(pod) || pod.Status.Phase == corev1.PodRunning:
		return NoLongerWaits
	case pod.Spec.NodeName != "":
		return Starting
	case role.IsClient(pod) && slices.Contains(gate.Others(pod), api.WorkerGate):
		return AwaitsWorker
	case gate.Holds(pod):
		return Queued
	}
	return Unscheduled
}

// Explain answers as well as the facts allow.
func Explain(f Facts) Answer {
	pod := f.Pod
	a := Answer{Namespace: pod.Namespace, Name: pod.Name, Created: pod.CreationTimestamp.UTC(), State: StateOf(pod), Asks: asksOf(pod)}
	if warnings := pod.Annotations[api.AnnotationWarnings]; warnings != "" {
		a.Warnings = strings.Split(warnings, "\n")
	}
	switch a.State {
	case NoLongerWaits:
		a.Message = describeStarted(pod)
	case Starting:
		f.starting(&a)
	case AwaitsWorker:
		a.Message = "Its GPU is remote, and it waits until its worker is ready"
		if len(f.Warnings) > 0 {
			a.Reason, a.Message = f.Warnings[0].Reason, a.Message+": "+f.Warnings[0].Message
		}
	case Queued:
		f.queued(&a)
	case Unscheduled:
		f.unscheduled(&a)
	}
	return a
}

func describeStarted(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "It is being deleted"
	case podcache.Finished(pod):
		return strings.TrimSuffix(fmt.Sprintf("It has ended as %s. %s", pod.Status.Phase, pod.Status.Message), ". ")
	}
	if waiting, container := waitingContainer(pod); waiting != nil {
		return fmt.Sprintf("It is on %s, where container %s is in %s: %s", pod.Spec.NodeName, container, waiting.Reason, waiting.Message)
	}
	return "It runs on " + pod.Spec.NodeName
}

// waitingContainer returns the first that says what holds it up, or nil.
func waitingContainer(pod *corev1.Pod) (*corev1.ContainerStateWaiting, string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting, status.Name
		}
	}
	return nil, ""
}

func (f Facts) starting(a *Answer) {
	node := f.Pod.Spec.NodeName
	a.Message = "It has a place on " + node + ", which has not started it yet"
	at := slices.IndexFunc(f.Warnings, func(e corev1.Event) bool { return cmp.Or(e.ReportingController, e.Source.Component) == "kubelet" })
	if waiting, container := waitingContainer(f.Pod); waiting != nil {
		a.Reason, a.Message = waiting.Reason, fmt.Sprintf("Container %s cannot start on %s: %s", container, node, waiting.Message)
	} else if at >= 0 {
		a.Reason, a.Message = f.Warnings[at].Reason, fmt.Sprintf("It cannot start on %s: %s", node, f.Warnings[at].Message)
	}
	if a.Reason == "FailedPrepareDynamicResources" || strings.Contains(a.Message, "CDI") {
		a.Remedies = []string{"The kubelet tries again by itself. If the message does not name a fault of the pod, have an administrator run " + doctor + "."}
	}
}

func (f Facts) queued(a *Answer) {
	if gate.Judged(f.Pod) {
		a.Message = gate.Scheduled(f.Pod).Message
		if at := slices.IndexFunc(f.Warnings, func(e corev1.Event) bool { return e.ReportingController == api.SchedulingGate && e.Action == "Wait" }); at >= 0 {
			a.Reason = f.Warnings[at].Reason
		}
	}
	// The queue's own words stand where they agree with the round, since it also knows of bookings and orders.
	replayed, waits := f.replayed()
	if waits && !strings.HasPrefix(a.Message, replayed.Message) && !slices.Contains(leadersOwn, a.Reason) {
		a.Reason, a.Message = replayed.Reason, replayed.Message
	} else if waits && a.Reason == "" {
		a.Reason = replayed.Reason
	}
	if node, released := f.releasedTo(); released && !slices.Contains(leadersOwn, a.Reason) {
		a.Reason, a.Message = "", "There is room for it now"+node+", and the queue has not released it yet"
		a.Remedies = []string{"Wait a few seconds. If it stays, the room is booked for another pod, or the operator is down: " + doctor + " tells."}
		return
	}
	if a.Message == "" {
		a.Message = "The queue has not said why yet"
		a.Remedies = []string{"Wait a few seconds. If it still says nothing, the operator may be down: have an administrator run " + doctor + "."}
		return
	}
	reason := cmp.Or(a.Reason, reasonIn(a.Message))
	if reason != rounds.ReasonQuota && strings.HasPrefix(a.Message, "Gang ") { // a place for this one pod would not start it
		reason = rounds.ReasonGang
	}
	if reason != rounds.ReasonGPU || !f.try(a) {
		a.Remedies = f.advise(reason)
	}
}

// leadersOwn are the reasons that a replayed round cannot know.
var leadersOwn = []string{rounds.ReasonFailure, rounds.ReasonForm}

// reasonIn tells the commonest reasons from their message, for a user who may not read events.
func reasonIn(message string) string {
	switch {
	case strings.Contains(message, "GPUResourceQuota"):
		return rounds.ReasonQuota
	case strings.HasPrefix(message, "The pod needs"):
		return rounds.ReasonGPU
	}
	return ""
}

func (f Facts) replayed() (rounds.Why, bool) {
	if f.Round != nil {
		for _, wait := range f.Round.Waits {
			if wait.Pod.UID == f.Pod.UID {
				return wait.Why, true
			}
		}
	}
	return rounds.Why{}, false
}

// releasedTo returns " on NODE", or "" where the scheduler would choose.
func (f Facts) releasedTo() (string, bool) {
	if f.Round != nil {
		for _, release := range slices.Concat(f.Round.Plan.Releases...) {
			if release.Pod.UID == f.Pod.UID {
				return strings.TrimSuffix(" on "+release.Node, " on "), true
			}
		}
	}
	return "", false
}

func (f Facts) unscheduled(a *Answer) {
	switch others, scheduled := gate.Others(f.Pod), gate.Scheduled(f.Pod); {
	case len(others) > 0:
		a.Reason, a.Message = rounds.ReasonGate, "It waits for the scheduling gate "+strings.Join(others, ", ")+" to be lifted"
		a.Remedies = f.advise(a.Reason)
	case gate.Rejected(f.Pod):
		a.Reason, a.Message = scheduled.Reason, "The scheduler says: "+scheduled.Message
		f.try(a)
	default:
		a.Message = "The scheduler " + f.Pod.Spec.SchedulerName + " has not tried it yet"
	}
	if unserved := unservedResource(f.Pod); unserved != "" && strings.Contains(a.Message, "Insufficient "+unserved) {
		a.Remedies = append(a.Remedies, fmt.Sprintf(`No device plugin has enough %s. To have it served from this driver's GPUs, create the pod with the label %s: "true".`, unserved, api.LabelEnabled))
	}
}

// unservedResource returns a vendor's resource that the pod still asks for, or "".
func unservedResource(pod *corev1.Pod) string {
	for i := range pod.Spec.Containers {
		for _, name := range annotations.ResourceNames(&pod.Spec.Containers[i]) {
			if _, isGPU := vendors.Known(nil).Resource(name); isGPU {
				return string(name)
			}
		}
	}
	return ""
}
