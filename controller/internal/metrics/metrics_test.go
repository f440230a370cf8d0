package metrics

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// nonzero returns a gauge's values by those of its labels.
func (g gauges) nonzero(desc *prometheus.Desc) map[string]float64 {
	values := map[string]float64{}
	for s, value := range g {
		if s.desc == desc && value != 0 {
			values[strings.Join(s.labels[:s.count], " ")] = value
		}
	}
	return values
}

func parse[T any](g Gomega, text string) (objects []T) {
	g.Expect(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &objects)).To(Succeed())
	return objects
}

func TestEachWaitingPodCountsOnce(t *testing.T) {
	g, now, values := NewWithT(t), time.Unix(1000, 0), gauges{}
	pod := func(uid types.UID, seconds int) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: metav1.NewTime(now.Add(-time.Duration(seconds) * time.Second))}}
	}
	old, young, backlog, deleted, released, early := pod("a", 90), pod("b", 10), pod("c", 5), pod("d", 500), pod("e", 7), pod("f", -3)
	deleted.DeletionTimestamp = new(metav1.NewTime(now))
	wait := func(pod *corev1.Pod, reason string) rounds.Wait {
		return rounds.Wait{Pod: pod, Why: rounds.Why{Reason: reason}}
	}
	values.addQueue(time.Time{}, []rounds.Wait{
		wait(&old, rounds.ReasonGPU), wait(&young, rounds.ReasonGPU), wait(&released, rounds.ReasonPreemption), wait(&early, rounds.ReasonGang),
	}, []corev1.Pod{old, young, backlog, deleted, early}, now)

	g.Expect(values.nonzero(waiting)).To(Equal(map[string]float64{"WaitingForGPU": 2, "Queued": 1, "WaitingForPreemption": 1, "WaitingForGang": 1}))
	g.Expect(values.nonzero(oldestWait)).To(Equal(map[string]float64{"WaitingForGPU": 90, "Queued": 5, "WaitingForPreemption": 7}))
	g.Expect(values).NotTo(HaveKey(seriesOf(lastRound)), "no round has been played")
}

func TestEachGPUHasOneState(t *testing.T) {
	g, values := NewWithT(t), gauges{}
	values.addGPUs(parse[tfv1.GPU](g, `[
		{metadata: {labels: {tensor-fusion.ai/gpupool: p}}, status: {model: L4, phase: Running}},
		{metadata: {labels: {tensor-fusion.ai/gpupool: p}}, status: {model: L4, phase: Running, activeIsolationMode: soft}},
		{status: {gpuModel: New, phase: Unknown, activeIsolationMode: soft, conditions: [{type: Healthy, status: "False"}]}},
		{status: {gpuModel: New, phase: Unknown, conditions: [{type: Healthy, status: Unknown}]}},
		{status: {gpuModel: New, phase: Pending}},
		{}]`))
	g.Expect(values.nonzero(poolGPUs)).To(Equal(map[string]float64{"p L4 idle": 1, "p L4 allocated": 1, " New unhealthy": 1, " New unavailable": 2}))
}

func TestOrdersOfPoolsAreCounted(t *testing.T) {
	g, values := NewWithT(t), gauges{}
	const failed = `{spec: {pool: p}, status: {phase: Failed, conditions: [{type: Ready, reason: OutOfStock}]}}`
	values.addOrders(parse[tfv1.GPUNodeClaim](g, `[{spec: {pool: p}}, {status: {phase: Bound}}, `+failed+`, `+failed+`]`))
	g.Expect(values.nonzero(orders)).To(Equal(map[string]float64{"p Pending ": 1, "p Failed OutOfStock": 2}))
}

func TestOnlyTheQuotaInEffectShows(t *testing.T) {
	g, values := NewWithT(t), gauges{}
	values.addQuotas(parse[tfv1.GPUResourceQuota](g, `[
		{metadata: {namespace: ns, name: b}, spec: {total: {maxWorkers: 9}}},
		{metadata: {namespace: ns, name: a}, spec: {total: {requests: {tflops: 2500m}, limits: {vram: "0"}, maxWorkers: 4}},
		 status: {used: {requests: {tflops: 500m, vram: 1Ki}, workers: 3}}}]`))
	g.Expect(values.nonzero(quotaCap)).To(Equal(map[string]float64{"ns requests.tflops": 2.5, "ns workers": 4}))
	g.Expect(values).To(HaveKey(seriesOf(quotaCap, "ns", "limits.vram")), "zero is a cap")
	g.Expect(values.nonzero(quotaUsed)).To(Equal(map[string]float64{"ns requests.tflops": 0.5, "ns requests.vram": 1024, "ns workers": 3}))
	g.Expect(values.nonzero(quotaThreshold)).To(Equal(map[string]float64{"ns": 0.95}))
}
