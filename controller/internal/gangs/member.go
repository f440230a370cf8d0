package gangs

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
)

// memberVersion rises only for a change that readers must not ignore.
const memberVersion = 1

const (
	// labelled starts the api.AnnotationGangID of a gang that a user has named.
	labelled = "label/"
	// Self is the api.AnnotationGangID of a pod whose gang goes by its UID, which admission does not see.
	Self = "self"
)

// LabelID returns the api.AnnotationGangID for a value of api.LabelGang.
func LabelID(name string) string { return labelled + name }

// Spans reports whether a pod was enrolled in a gang across owners.
func Spans(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationGangID] != "" }

// Derived reports whether that gang is a group of the pod's owner, and not one that a user has named.
func Derived(pod *corev1.Pod) bool {
	return Spans(pod) && !strings.HasPrefix(pod.Annotations[api.AnnotationGangID], labelled)
}

// Member is a pod's part in a gang across owners.
type Member struct {
	// Role names the template that the pod is of. Roles are all that are in a derived gang.
	Role  string   `json:"role,omitempty"`
	Roles []string `json:"roles,omitempty"`
	// Leads says that no quorum is complete without it.
	Leads bool `json:"leads,omitempty"`
	// Quorum, if set, is how many pods of its role count towards the gang's.
	Quorum *int32  `json:"quorum,omitempty"`
	Domain *Domain `json:"domain,omitempty"`
	// Expected are the roles of a gang in which some pods are created only once others run.
	Expected []Expected `json:"expected,omitempty"`
}

// Domain says that some pods must have one value of a node label to themselves.
type Domain struct {
	Key string `json:"key"`
	// Group and Index name those pods within their namespace.
	Group string `json:"group"`
	Index int32  `json:"index,omitempty"`
	Scope Scope  `json:"scope"`
}

// Scope says which other groups a Domain keeps out.
type Scope string

// LeaderWorkerSet keeps out those of its namespace, and JobSet those of its priority.
const (
	ScopeNamespace Scope = "namespace"
	ScopePriority  Scope = "priority"
)

// Expected is all that the queue needs to find room for a role's pods before they exist.
type Expected struct {
	Role string `json:"role"`
	// Pods is how many there are in each of its Sets. With a Domain, each set has its own, by Index.
	Pods   int32   `json:"pods"`
	Sets   int32   `json:"sets"`
	Domain *Domain `json:"domain,omitempty"`
	// Demand is their api.AnnotationDemand, if they get one.
	Demand string            `json:"demand,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Spec   corev1.PodSpec    `json:"spec"`
}

type memberRecord struct {
	Version int `json:"version"`
	Member
}

// Record writes the member's part on its pod.
func (m Member) Record(pod *corev1.Pod) {
	record, _ := json.Marshal(memberRecord{memberVersion, m}) // it holds only what always encodes
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, api.AnnotationGangMember, string(record))
}

// MemberOf returns what Record wrote, or zero for a pod that has no record.
func MemberOf(pod *corev1.Pod) (Member, error) {
	text := pod.Annotations[api.AnnotationGangMember]
	if text == "" {
		return Member{}, nil
	}
	var record memberRecord
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return Member{}, fmt.Errorf("read %s: %w", api.AnnotationGangMember, err)
	}
	if record.Version != memberVersion {
		return Member{}, fmt.Errorf("%s has version %d, and this release reads %d", api.AnnotationGangMember, record.Version, memberVersion)
	}
	return record.Member, nil
}
