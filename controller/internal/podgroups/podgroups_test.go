package podgroups

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	parsed := new(T)
	NewWithT(t).Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), parsed)).To(Succeed())
	return parsed
}

func ofRole(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{jobSetRole: name}}}
}

func names(group *Group) (all []string) {
	for _, role := range group.Roles {
		all = append(all, role.Name)
	}
	return all
}

func TestAJobSetIsOneGroupForEachSetOfCompletedJobs(t *testing.T) {
	g := NewWithT(t)
	set := parse[jobSet](t, `spec: {replicatedJobs: [{name: data}, {name: model},
		{name: node, dependsOn: [{name: data, status: Complete}, {name: model, status: Complete}]},
		{name: launcher, dependsOn: [{name: node, status: Ready}]}, {name: export, dependsOn: [{name: launcher, status: Complete}]}]}`)
	first, second, third := set.groupOf(ofRole("model")), set.groupOf(ofRole("launcher")), set.groupOf(ofRole("export"))
	g.Expect([][]string{names(first), names(second), names(third)}).To(Equal([][]string{{"data", "model"}, {"node", "launcher"}, {"export"}}))
	g.Expect([]bool{first.Ordered, second.Ordered, third.Ordered}).To(Equal([]bool{false, true, false}))
	g.Expect(second.ID).To(And(Equal(set.groupOf(ofRole("node")).ID), Not(BeElementOf(first.ID, third.ID))))
	g.Expect(set.groupOf(ofRole("unknown"))).To(BeNil())
}

func TestAJobSetsOrder(t *testing.T) {
	const exclusive, bySelector = jobSetExclusive + ": rack", jobSetBySelector + `: ""`
	for name, test := range map[string]struct {
		set, job, policy string
		ordered          bool
		key              string
	}{
		"any order":          {policy: "AnyOrder"},
		"in order":           {policy: "InOrder", ordered: true},
		"exclusive":          {set: exclusive, ordered: true, key: "rack"},
		"exclusive by a Job": {set: exclusive, job: jobSetExclusive + ": zone", ordered: true, key: "zone"},
		"by node selectors":  {set: exclusive + ", " + bySelector},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			group := parse[jobSet](t, `{metadata: {annotations: {`+test.set+`}}, spec: {startupPolicy: {startupPolicyOrder: "`+test.policy+`"},
				replicatedJobs: [{name: a, template: {metadata: {annotations: {`+test.job+`}}}}]}}`).groupOf(ofRole("a"))
			g.Expect(group.Ordered).To(Equal(test.ordered))
			if test.key == "" {
				g.Expect(group.Roles[0].Domain).To(BeNil())
			} else {
				g.Expect(group.Roles[0].Domain.Key).To(Equal(test.key))
			}
		})
	}
}

func TestSizes(t *testing.T) {
	jobs := parse[jobSet](t, `{status: {replicatedJobsStatus: [{name: a, succeeded: 1}]}, spec: {replicatedJobs: [
		{name: a, replicas: 3, template: {spec: {parallelism: 4, completions: 2}}}, {name: b}, {name: huge, replicas: 2000000000, template: {spec: {parallelism: 9}}}]}}`).groupOf(ofRole("a"))
	ray := func(workers string, elastic bool) *Group {
		return &Group{Elastic: elastic, Roles: []Role{parse[rayWorkers](t, "{groupName: a, "+workers+"}").role(elastic)}}
	}
	for name, test := range map[string]struct {
		group                         *Group
		roles                         string
		minMembers, desired, required int32
	}{
		"the Jobs that are left":     {jobs, "a b", 0, 7, 5},
		"only the roles that join":   {jobs, "b", 0, 1, 1},
		"a minimum":                  {jobs, "a b", 2, 7, 2},
		"no more than will come":     {jobs, "a b", 9, 7, 5},
		"no overflow":                {jobs, "a huge", 0, 1<<31 - 1, 1<<31 - 1},
		"every host":                 {ray("replicas: 3, numOfHosts: 4", false), "a", 0, 12, 12},
		"replicas above the maximum": {ray("replicas: 3, maxReplicas: 2", false), "a", 0, 2, 2},
		"replicas below the minimum": {ray("replicas: 1, minReplicas: 2", false), "a", 0, 2, 2},
		"a suspended group":          {ray("replicas: 3, suspend: true", false), "a", 0, 1, 1},
		"an autoscaler's minimum":    {ray("replicas: 5, minReplicas: 2", true), "a", 0, 5, 2},
		"a minimum above that":       {ray("replicas: 5, minReplicas: 2", true), "a", 4, 5, 4},
	} {
		t.Run(name, func(t *testing.T) {
			desired, required := test.group.Size(strings.Fields(test.roles), test.minMembers)
			NewWithT(t).Expect([]int32{desired, required}).To(Equal([]int32{test.desired, test.required}))
		})
	}
}
