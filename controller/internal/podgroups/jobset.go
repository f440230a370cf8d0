package podgroups

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// The labels that JobSet gives its Jobs' pods.
const (
	jobSetLabel   = "jobset.sigs.k8s.io/jobset-name"
	jobSetUID     = "jobset.sigs.k8s.io/jobset-uid"
	jobSetAttempt = "jobset.sigs.k8s.io/restart-attempt"
	jobSetRole    = "jobset.sigs.k8s.io/replicatedjob-name"
	jobSetIndex   = "jobset.sigs.k8s.io/job-index"
)

// Annotations of a JobSet, or of one of its Jobs' templates.
const (
	// jobSetExclusive has JobSet's webhook refuse a Job's other pods until the first is bound.
	jobSetExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	// jobSetBySelector gives all pods a node selector in place of that.
	jobSetBySelector = "alpha.jobset.sigs.k8s.io/node-selector"
)

var jobSetKind = schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"}

type jobSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
		StartupPolicy  struct {
			Order string `json:"startupPolicyOrder"`
		} `json:"startupPolicy"`
	} `json:"spec"`
	Status struct {
		ReplicatedJobs []struct {
			Name      string `json:"name"`
			Succeeded int32  `json:"succeeded"`
		} `json:"replicatedJobsStatus"`
	} `json:"status"`
}

type replicatedJob struct {
	Name      string                  `json:"name"`
	Replicas  *int32                  `json:"replicas"`
	Template  batchv1.JobTemplateSpec `json:"template"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
}

func jobSetName(pod *corev1.Pod) string { return pod.Labels[jobSetLabel] }

func ofJobSet(ctx context.Context, live client.Reader, pod *corev1.Pod) (*Group, error) {
	set, err := get[jobSet](ctx, live, jobSetKind, pod.Namespace, jobSetName(pod))
	if set != nil && cmp.Or(pod.Labels[jobSetUID], string(set.UID)) == string(set.UID) {
		if group := set.groupOf(pod); group != nil {
			return group, nil
		}
	}
	return &Group{ID: fmt.Sprint(cmp.Or(pod.Labels[jobSetUID], jobSetName(pod)), "/", pod.Labels[jobSetAttempt]), Name: jobSetName(pod)}, err
}

// groupOf returns the Jobs that wait for the same others to complete as the pod's does.
func (s *jobSet) groupOf(pod *corev1.Pod) *Group {
	stages := s.stages()
	own := pod.Labels[jobSetRole]
	if stages[own] == nil {
		return nil
	}
	group := &Group{ID: fmt.Sprint(s.UID, "/", pod.Labels[jobSetAttempt]), Name: s.Name, Own: own, Ordered: s.Spec.StartupPolicy.Order == "InOrder"}
	if index, err := strconv.ParseInt(pod.Labels[jobSetIndex], 10, 32); err == nil {
		group.Set = int32(index)
	}
	if stages[own].Len() > 0 {
		sum := sha256.Sum256(fmt.Append(nil, sets.List(stages[own])))
		group.ID += fmt.Sprintf("/%x", sum[:4])
	}
	for i := range s.Spec.ReplicatedJobs {
		job := &s.Spec.ReplicatedJobs[i]
		if stages[job.Name].Equal(stages[own]) {
			role := s.roleOf(job)
			group.Roles = append(group.Roles, role)
			group.Ordered = group.Ordered || role.Domain != nil || job.awaitsReady()
		}
	}
	return group
}

// stages returns, for each replicated Job, those that must have completed before it
// is created. A Job can depend only on earlier ones.
func (s *jobSet) stages() map[string]sets.Set[string] {
	stages := map[string]sets.Set[string]{}
	for _, job := range s.Spec.ReplicatedJobs {
		completed := sets.New[string]()
		for _, earlier := range job.DependsOn {
			if completed = completed.Union(stages[earlier.Name]); earlier.Status == "Complete" {
				completed.Insert(earlier.Name)
			}
		}
		stages[job.Name] = completed
	}
	return stages
}

func (j *replicatedJob) awaitsReady() bool {
	for _, earlier := range j.DependsOn {
		if earlier.Status == "Ready" {
			return true
		}
	}
	return false
}

func (s *jobSet) roleOf(job *replicatedJob) Role {
	parallelism := ptr.Deref(job.Template.Spec.Parallelism, 1)
	each, jobs := min(parallelism, ptr.Deref(job.Template.Spec.Completions, parallelism)), ptr.Deref(job.Replicas, 1)
	left := jobs
	for _, status := range s.Status.ReplicatedJobs {
		if status.Name == job.Name {
			left = max(jobs-status.Succeeded, 0)
		}
	}
	role := Role{Name: job.Name, Template: &job.Template.Spec.Template, Pods: times(jobs, each), Least: times(left, each), Sets: jobs}
	levels := []map[string]string{s.Annotations, job.Template.Annotations}
	bySelector := slices.ContainsFunc(levels, func(level map[string]string) bool {
		_, selects := level[jobSetBySelector]
		return selects && level[jobSetExclusive] != ""
	})
	if key := cmp.Or(levels[1][jobSetExclusive], levels[0][jobSetExclusive]); key != "" && !bySelector {
		role.Domain = &gangs.Domain{Key: key, Group: s.Name + "-" + job.Name, Scope: gangs.ScopePriority}
	}
	return role
}

func times(a, b int32) int32 { return int32(min(int64(a)*int64(b), math.MaxInt32)) }
