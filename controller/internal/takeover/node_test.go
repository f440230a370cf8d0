package takeover

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/internal/handover"
)

// moved returns a node that was just labelled. TensorFusion's one pod is on the first of its two GPUs.
func moved() *Node {
	n := &Node{
		Object:  &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{api.LabelDriver: api.DriverDRA}}},
		GPUNode: &tfv1.GPUNode{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "GPUPool", Name: "pool", Controller: new(true)}}}},
		Pods: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "pod"}, Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{handover.Resource + "_f": resource.MustParse("1")}},
		}}}}},
		Now: time.Unix(1000, 0),
	}
	for _, name := range []string{"gpu-a", "gpu-b"} {
		n.GPUs = append(n.GPUs, tfv1.GPU{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: tfv1.GPUStatus{UsedBy: tfv1.UsedByTensorFusion}})
	}
	n.GPUs[0].Status.RunningApps = []tfv1.RunningApp{{Pods: []tfv1.GPUPod{{UID: "pod"}}}}
	return n
}

// after lets time pass, takes a step, and returns the GPUs that the plugin may then offer.
func (n *Node) after(wait time.Duration) []string {
	n.Now = n.Now.Add(wait)
	step := n.Share()
	n.GPUNode = n.Describe(step, &tfv1.GPUNode{Spec: tfv1.GPUNodeSpec{Settings: &tfv1.NodeSettings{}}}, nil)
	for _, written := range append(step.Closed, step.Reopened...) {
		for i := range n.GPUs {
			if n.GPUs[i].Name == written.Name {
				n.GPUs[i] = *written
			}
		}
	}
	return n.offered()
}

func (n *Node) offered() (names []string) {
	for _, gpu := range n.GPUs {
		if !handover.Of(n.GPUNode).Withholds(gpu.Name) {
			names = append(names, gpu.Name)
		}
	}
	return names
}

func TestNothingIsOfferedUntilTensorFusionKeepsOff(t *testing.T) {
	g, n := NewWithT(t), moved()
	g.Expect(n.after(0)).To(BeEmpty())
	g.Expect(n.after(settle - time.Millisecond)).To(BeEmpty())
	n.GPUs[1].Status.UsedBy = tfv1.UsedByTensorFusion
	g.Expect(n.after(time.Hour)).To(BeEmpty())
	g.Expect(n.after(0)).To(ConsistOf("gpu-b"))
}

func TestAPodHoldsEveryGPUThatItMayBeOn(t *testing.T) {
	g, n := NewWithT(t), moved()
	listed := n.GPUs[0].Status.RunningApps
	n.GPUs[0].Status.RunningApps = nil
	n.after(0)
	g.Expect(n.after(settle)).To(BeEmpty(), "no GPU lists it")
	n.GPUs[0].Status.RunningApps = listed
	g.Expect(n.after(0)).To(ConsistOf("gpu-b"))
	n.GPUs[0].Status.RunningApps, n.Pods[0].DeletionTimestamp = nil, &metav1.Time{}
	g.Expect(n.after(0)).To(ConsistOf("gpu-b"), "it is terminating, and TensorFusion has struck it off")
	n.Pods[0].Status.Phase = corev1.PodFailed
	g.Expect(n.after(0)).To(HaveLen(2))
}

func TestAPodThatOnlySomeOfItsGPUsListMayBeOnAny(t *testing.T) {
	g, n := NewWithT(t), moved()
	n.Pods[0].Annotations = map[string]string{api.AnnotationGPUCount: "2"}
	n.GPUs = append(n.GPUs, tfv1.GPU{ObjectMeta: metav1.ObjectMeta{Name: "gpu-c"}})
	n.after(0)
	g.Expect(n.after(settle)).To(BeEmpty())
	n.GPUs[1].Status.RunningApps = n.GPUs[0].Status.RunningApps
	g.Expect(n.after(0)).To(ConsistOf("gpu-c"))
	n.Pods[0].Annotations[api.AnnotationGPUCount] = "3"
	g.Expect(n.after(0)).To(ConsistOf("gpu-c"), "its tenant cannot close the node again")
}

func TestALookalikeClosesNothingAfterTheTakeover(t *testing.T) {
	g, n := NewWithT(t), moved()
	n.GPUs[0].Status.RunningApps, n.GPUNode.OwnerReferences = nil, nil
	n.Adopt(n.GPUNode)
	g.Expect(n.GPUNode.Annotations).To(BeEmpty())
}

func TestTheWayBackUndoesOnlyOurChanges(t *testing.T) {
	g, n := NewWithT(t), moved()
	n.GPUNode.Labels = map[string]string{api.LabelDoNotDisrupt: "true"}
	n.GPUs[1].Status.UsedBy = tfv1.UsedByNVIDIADevicePlugin
	n.after(0)
	n.Object.Labels, n.InUse = nil, true
	n.after(0)
	g.Expect(n.after(time.Hour)).To(BeEmpty())
	g.Expect(n.GPUNode.Labels).To(HaveKey(api.LabelDriver))
	n.InUse = false
	n.after(0)
	g.Expect(n.GPUNode.Labels).To(Equal(map[string]string{api.LabelDoNotDisrupt: "true"}))
	g.Expect(n.GPUs).To(HaveExactElements(HaveField("Status.UsedBy", tfv1.UsedByTensorFusion), HaveField("Status.UsedBy", tfv1.UsedByNVIDIADevicePlugin)))
}

func TestStoredRecords(t *testing.T) {
	for record, offered := range map[string][]string{
		`{"version":1,"stage":"Open","since":"2026-01-02T03:04:05Z","holders":[{"pod":"a/b","uid":"pod","gpus":["gpu-a"]}],"closed":["gpu-a"],"guarded":true}`: {"gpu-b"},
		`{"version":2,"stage":"Open"}`: nil,
		`{`:                            nil,
	} {
		g, n := NewWithT(t), moved()
		n.GPUNode.Annotations = map[string]string{handover.Annotation: record}
		g.Expect(n.offered()).To(Equal(offered), record)
		n.after(0)
		g.Expect(n.after(settle)).To(ConsistOf("gpu-b"), record)
	}
}
