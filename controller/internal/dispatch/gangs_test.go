package dispatch

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/gangs"
)

// Three of a Job's four pods have succeeded and are gone, so it creates only one.
func TestGangAcrossOwnersFollowsAJobNearItsEnd(t *testing.T) {
	for _, id := range []string{"uid/0", gangs.LabelID("train")} {
		t.Run(id, func(t *testing.T) {
			g := NewWithT(t)
			set := &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train, namespace: team},
  spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 4, completions: 4}}}]}}`), set)).To(Succeed())
			job := &batchv1.Job{
				ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "train-a-0"},
				Spec:       batchv1.JobSpec{Parallelism: new(int32(4)), Completions: new(int32(4))}, Status: batchv1.JobStatus{Succeeded: 3},
			}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "last", OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, Controller: new(true)}},
				Labels:      map[string]string{"jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/replicatedjob-name": "a"},
				Annotations: map[string]string{api.AnnotationGangID: id, api.AnnotationGangDesiredMembers: "8", api.AnnotationGangRequiredMembers: "8"},
			}}
			gangs.Member{Role: "a", Roles: []string{"a"}}.Record(pod)
			cluster := fake.NewClientBuilder().WithObjects(set, job, pod).Build()
			w := &Writer{Client: cluster, Live: cluster}
			for range 2 {
				g.Expect(w.Resize(t.Context(), []*corev1.Pod{pod})).To(Succeed())
				g.Expect(cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)).To(Succeed())
				g.Expect(pod.Annotations).To(HaveKeyWithValue(api.AnnotationGangRequiredMembers, "5"))
			}
		})
	}
}
