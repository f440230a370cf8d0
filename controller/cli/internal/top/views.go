package top

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/catalog"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/deviceclasses"
)

// table holds rows by any key.
type table map[string]*Row

func (t table) row(key, name string) *Row {
	if t[key] == nil {
		t[key] = &Row{Name: name}
	}
	return t[key]
}

func (t table) rows() []Row {
	rows := make([]Row, 0, len(t))
	for _, row := range t {
		if len(row.Isolation) == 0 && row.Pods == 0 && row.TFLOPS.Requested == nil {
			row.idle()
		}
		rows = append(rows, *row)
	}
	return rows
}

func (f Facts) eachDevice(visit func(node string, device deviceclasses.Listing)) {
	for _, node := range f.DRA.Nodes() {
		for _, device := range deviceclasses.ReadSlices(f.DRA.SlicesOn(node)) {
			visit(node, device)
		}
	}
}

// GPUs has a row for each published card, and for each device that is held and no longer published.
func GPUs(f Facts) []Row {
	t := table{}
	f.eachDevice(func(node string, device deviceclasses.Listing) {
		row := t.row(node+"/"+device.UUID, device.ObjectName(node))
		row.Node, row.Index, row.Status = node, &device.Index, cmp.Or(row.Status, device.Fault)
		row.addCard(node, device)
	})
	for _, s := range f.shares() {
		row := t.row(s.node+"/"+s.device.UUID, s.device.Name)
		if row.addShare(s); row.Node == "" {
			row.Node, row.Status = s.node, "withdrawn"
		}
	}
	return t.rows()
}

// ByPool has a row for each pool, and one without a name for GPUs in none.
func ByPool(f Facts) []Row {
	t := table{}
	for i := range f.Pools {
		t.row(f.Pools[i].Name, f.Pools[i].Name)
	}
	f.eachDevice(func(node string, device deviceclasses.Listing) { t.row(device.Pool, device.Pool).addCard(node, device) })
	for _, s := range f.shares() {
		t.row(s.device.Pool, s.device.Pool).addShare(s)
	}
	return t.rows()
}

// ByNamespace has a row for each that holds a GPU or has a quota. Its totals are the quota's, or else the cluster's.
func ByNamespace(f Facts) []Row {
	t, quotas := table{}, catalog.QuotasInEffect(f.Quotas)
	var cluster Row
	f.eachDevice(cluster.addCard)
	for namespace := range quotas {
		t.row(namespace, namespace)
	}
	for _, s := range f.shares() {
		t.row(s.claim.Namespace, s.claim.Namespace).addShare(s)
	}
	for name, row := range t {
		row.TFLOPS.Total, row.VRAM.Total = cluster.TFLOPS.Total, cluster.VRAM.Total
		quota := quotas[name]
		if quota == nil {
			continue
		}
		row.Quota = quota.Name
		if requests := quota.Spec.Total.Requests; requests != nil {
			if requests.TFLOPS != nil && requests.TFLOPS.Sign() > 0 {
				row.TFLOPS.Total = new(requests.TFLOPS.AsApproximateFloat64())
			}
			if requests.VRAM != nil && requests.VRAM.Sign() > 0 {
				row.VRAM.Total = new(requests.VRAM.AsApproximateFloat64())
			}
		}
	}
	return t.rows()
}

// ByPod has a row for each pod that holds a GPU or waits for one. A claim counts in full for each pod that shares it.
func ByPod(f Facts) []Row {
	held := map[types.UID][]share{}
	for _, s := range f.shares() {
		for _, consumer := range s.claim.Status.ReservedFor {
			held[consumer.UID] = append(held[consumer.UID], s)
		}
	}
	rows := []Row{}
	for i := range f.Pods {
		pod := &f.Pods[i]
		row := Row{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, Status: statusOf(pod)}
		for _, s := range held[pod.UID] {
			row.addShare(s)
		}
		if podcache.Finished(pod) || row.GPUs == 0 && !f.describeAsk(&row, pod) {
			continue
		}
		row.Pods = 1
		rows = append(rows, row)
	}
	return rows
}

// describeAsk fills the row of a pod whose allocation is not known, and reports whether it asks for a GPU.
func (f Facts) describeAsk(row *Row, pod *corev1.Pod) bool {
	demand, annotated := demandOf(pod)
	switch {
	case role.IsClient(pod): // its worker has the GPU, and a row
		row.Isolation = []string{"remote"}
	case annotated:
		row.GPUs, row.Isolation, row.Pools = int(demand.Count), []string{string(demand.Isolation)}, with(nil, demand.Filter.Pool)
		if isAbsolute(demand) {
			row.TFLOPS.Requested, row.VRAM.Requested = figures(deviceclasses.Amounts{
				MilliTFLOPS: demand.Requests.MilliTFLOPS * demand.Count, VRAMBytes: demand.Requests.VRAMBytes * demand.Count,
			})
		}
	default:
		use := podclaims.Of(pod, f.DRA)
		return use.GPU || use.Missing && (gate.Holds(pod) || gate.ToleratesGPUNodes(pod)) || pod.Annotations[api.AnnotationGPUIDs] != ""
	}
	return true
}

func statusOf(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "Terminating"
	case pod.Spec.NodeName == "":
		return "Waiting"
	}
	return string(pod.Status.Phase)
}
