package removal

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"tensor-fusion.ai/dra/api"
)

func gated(name, demand string, gates ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: name, ResourceVersion: "1", Annotations: map[string]string{api.AnnotationDemand: demand},
	}}
	for _, gate := range gates {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: gate})
	}
	return pod
}

// A real API server and Helm are in the specs of e2e/specs/removal_test.go.
func TestDismiss(t *testing.T) {
	const other = "example.com/other"
	operator := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "sys", Name: operatorName}}
	type outcome struct {
		Failed bool
		Gates  int
	}
	dismissed := map[string]outcome{"annotated": {true, 0}, "client": {true, 0}, "own-claim": {false, 1}, "released": {false, 1}}
	for name, test := range map[string]struct {
		installed []runtime.Object
		refusing  time.Duration
		want      map[string]outcome
		wantErr   string
	}{
		"only pods that need the operator fail": {want: dismissed},
		"a policy that lingers is waited out":   {refusing: 30 * time.Second, want: dismissed},
		"a pod that is refused holds up no other": {
			refusing: time.Hour, wantErr: "pod ns/annotated still waits for the operator: denied",
			want: map[string]outcome{"annotated": {true, 1}, "client": {true, 0}, "own-claim": {false, 1}, "released": {false, 1}},
		},
		"nothing is touched beside an operator": {
			installed: []runtime.Object{operator}, wantErr: "sys/tensor-fusion-operator is still installed",
			want: map[string]outcome{"annotated": {false, 1}, "client": {false, 1}, "own-claim": {false, 2}, "released": {false, 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				cluster := fake.NewClientset(append(test.installed, gated("annotated", "small", api.SchedulingGate), gated("client", "", api.WorkerGate),
					gated("own-claim", "", api.SchedulingGate, other), gated("released", "small", other))...)
				until := time.Now().Add(test.refusing)
				cluster.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
					return action.(clienttesting.PatchAction).GetName() == "annotated" && time.Now().Before(until), nil, errors.New("denied")
				})

				if err := Dismiss(t.Context(), cluster, "sys", time.Minute); test.wantErr == "" {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
				}
				pods, err := cluster.CoreV1().Pods("ns").List(t.Context(), metav1.ListOptions{})
				g.Expect(err).NotTo(HaveOccurred())
				got := map[string]outcome{}
				for _, pod := range pods.Items {
					got[pod.Name] = outcome{pod.Status.Phase == corev1.PodFailed, len(pod.Spec.SchedulingGates)}
				}
				g.Expect(got).To(Equal(test.want))
			})
		})
	}
}
