package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/totals"
	"tensor-fusion.ai/dra/deviceclasses"
)

// amount is a pool's pair of gauges, for compute and for memory.
type amount struct{ tflops, vram *prometheus.Desc }

func describeAmount(name, what string) amount {
	return amount{describe("pool_"+name+"_tflops", "Compute "+what, "pool"), describe("pool_"+name+"_vram_bytes", "VRAM "+what, "pool")}
}

var (
	capacity  = describeAmount("capacity", "of the pool's healthy cards.")
	offered   = describeAmount("offered", "that the pool's healthy cards offer, with oversubscription.")
	allocated = describeAmount("allocated", "that is reserved for claims on the pool's cards.")
	available = describeAmount("available", "that is not reserved, on cards that take new claims.")
	poolNodes = describe("pool_nodes", "The pool's nodes, by whether they offer GPUs.", "pool", "state")
	poolGPUs  = describe("pool_gpus", "The pool's GPUs.", "pool", "model", "state")
	orders    = describe("pool_orders", "The pool's GPUNodeClaims, by phase and the reason of their Ready condition.", "pool", "phase", "reason")

	poolGauges = []*prometheus.Desc{
		capacity.tflops, capacity.vram, offered.tflops, offered.vram, allocated.tflops, allocated.vram, available.tflops, available.vram,
		poolNodes, poolGPUs, orders,
	}
)

// The states of a GPU.
const (
	stateIdle        = "idle"
	stateAllocated   = "allocated"
	stateUnhealthy   = "unhealthy"
	stateUnavailable = "unavailable"
)

func (g gauges) addAmount(to amount, a deviceclasses.Amounts, pool string) {
	g.add(to.tflops, float64(a.MilliTFLOPS)/1000, pool)
	g.add(to.vram, float64(a.VRAMBytes), pool)
}

func (g gauges) addPools(pools []tfv1.GPUPool) {
	for i := range pools {
		name, status := pools[i].Name, &pools[i].Status
		sum := totals.Of(status.Totals)
		g.addAmount(capacity, sum.Total, name)
		g.addAmount(offered, sum.Virtual, name)
		g.addAmount(available, sum.Available, name)
		g.addAmount(allocated, deviceclasses.Amounts{}, name)
		g.add(poolNodes, float64(status.ReadyNodes), name, "ready")
		g.add(poolNodes, float64(status.NotReadyNodes), name, "not_ready")
	}
}

// addAllocations takes one node's claims and devices. A pool's status cannot tell
// this: there, a card that takes no new claims has as little available as a full one.
func (g gauges) addAllocations(claims []*resourceapi.ResourceClaim, devices map[string]deviceclasses.Listing) {
	for _, claim := range claims {
		allocation := claim.Status.Allocation.Devices
		for _, result := range allocation.Results {
			device := devices[result.Device]
			if result.Driver != api.DriverName || device.Pool == "" {
				continue
			}
			if grant := device.Grant(result, allocation.Config); !grant.Admin {
				g.addAmount(allocated, grant.Requests, device.Pool)
			}
		}
	}
}

func (g gauges) addGPUs(gpus []tfv1.GPU) {
	for i := range gpus {
		pool, status := gpus[i].Labels[api.LabelGPUPool], &gpus[i].Status
		if status.Phase == "" { // it has only just been made
			continue
		}
		model := cmp.Or(status.Model, status.GPUModel)
		for _, state := range []string{stateIdle, stateAllocated, stateUnhealthy, stateUnavailable} {
			g.add(poolGPUs, 0, pool, model, state)
		}
		g.add(poolGPUs, 1, pool, model, stateOf(status))
	}
}

func stateOf(gpu *tfv1.GPUStatus) string {
	switch {
	case meta.IsStatusConditionFalse(gpu.Conditions, tfv1.ConditionHealthy):
		return stateUnhealthy
	case gpu.Phase != tfv1.PhaseRunning:
		return stateUnavailable
	case gpu.ActiveIsolationMode != "" || len(gpu.RunningApps) > 0:
		return stateAllocated
	}
	return stateIdle
}

func (g gauges) addOrders(claims []tfv1.GPUNodeClaim) {
	for i := range claims {
		claim, reason := &claims[i], ""
		if claim.Spec.Pool == "" { // it is left alone
			continue
		}
		if ready := meta.FindStatusCondition(claim.Status.ConditionList(), tfv1.ConditionReady); ready != nil {
			reason = ready.Reason
		}
		g.add(orders, 1, claim.Spec.Pool, string(cmp.Or(claim.Status.Phase, tfv1.PhasePending)), reason)
	}
}
