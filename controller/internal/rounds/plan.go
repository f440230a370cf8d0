// Package rounds decides what the queue does next: which pods go to the
// scheduler, who is evicted for whom, and why the rest wait. It does no I/O.
package rounds

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourceapi "k8s.io/api/resource/v1"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Settings are what a round needs to know besides the roster.
type Settings struct {
	// Quotas holds the quota in effect in each namespace that has one.
	Quotas map[string]*tfv1.GPUResourceQuota
	// Modes holds each pool's placement mode, and under "" the default pool's.
	Modes   map[string]tfv1.PlacementMode
	Budgets []policyv1.PodDisruptionBudget
	// Volumes returns the node affinities of a pod's bound volumes, and whether it has others.
	Volumes func(*corev1.Pod) (affinities []*corev1.NodeSelector, unbound bool)
	// Templates, unless nil, returns a ResourceClaimTemplate or nil.
	Templates func(namespace, name string) *resourceapi.ResourceClaimTemplate
	// PreemptClusterWide lets a pod evict those of other namespaces.
	PreemptClusterWide bool
	Bookings           []Booking
	// Releases is about how many the queue can take on now.
	Releases int
}

// Plan is the outcome of a round. The roster already counts on it to be carried out.
type Plan struct {
	// Releases holds batches, each of which must go whole or not at all.
	Releases  [][]Release
	Evictions []Eviction
	Waits     []Wait
	// Surplus are gated pods beyond their enabled-replicas.
	Surplus []*corev1.Pod
	// Formed are gang members whose deadline is to be taken off.
	Formed []*corev1.Pod
	// Short holds the waiting members of each gang that has too few. Its workload may have shrunk.
	Short [][]*corev1.Pod
	// Withdrawals are claims that are to lose api.AnnotationAdmitted.
	Withdrawals  []*roster.Claim
	LimitChanges []LimitChange
	// Forms are those that pods need their cards in, where a card is whole or slots.
	Forms map[Card]Form
	// Retry says that the scheduler has rejected a pod that has room, and should try again.
	Retry bool
}

// Release hands one pod to the scheduler.
type Release struct {
	Pod *corev1.Pod
	// Node, unless empty, is the one to nominate.
	Node string
	// NeedsGPU is false for a pod whose claims turned out to be other drivers'.
	NeedsGPU bool
	// Create, unless nil, is what to make the pod's generated claim from, and GPUs
	// are the ones chosen for it. Join says that the claim exists.
	Create *deviceclasses.Demand
	GPUs   []deviceclasses.Listing
	Join   bool
	// Admit are claims that need api.AnnotationAdmitted.
	Admit []*resourceapi.ResourceClaim
	// Deadline, unless zero, is the gang's.
	Deadline time.Time
}

// LimitChange answers annotations that ask for other limits on an allocated claim.
type LimitChange struct {
	Claim *roster.Claim
	Wish  roster.Wish
	// Refusal is zero if the claim gets them.
	Refusal Why
}

// Eviction is of all its pods or of none.
type Eviction struct {
	Pods            []*corev1.Pod
	Reason, Message string
}

// Wait says why a pod is not released.
type Wait struct {
	Pod *corev1.Pod
	Why
}

// Why is a reason in a word, and a sentence with the numbers.
type Why struct{ Reason, Message string }

// The reasons for a wait.
const (
	ReasonGate       = "WaitingForGate"
	ReasonClaim      = "WaitingForClaim"
	ReasonQuota      = "OverQuota"
	ReasonGPU        = "WaitingForGPU"
	ReasonGang       = "WaitingForGang"
	ReasonPreemption = "WaitingForPreemption"
	ReasonFailure    = "ReleaseFailed"
)

// The reasons why limits are not changed.
const (
	ReasonLimitsRefused   = "LimitsRefused"
	ReasonLimitsOverQuota = "LimitsOverQuota"
)
