// Package top adds up what claims hold and use, by GPU, pod, pool or namespace. It does no I/O.
package top

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/usage"
	"tensor-fusion.ai/dra/controller/internal/cost"
	"tensor-fusion.ai/dra/controller/internal/dracache"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Facts are what the user could read. Any may be empty.
type Facts struct {
	DRA    *dracache.Cache
	Pods   []corev1.Pod
	Pools  []tfv1.GPUPool
	Quotas []tfv1.GPUResourceQuota
	Usage  usage.Current
	Now    time.Time
}

// share is what one claim has of one GPU.
type share struct {
	claim *resourceapi.ResourceClaim
	node  string
	// device has only a name if the slices are not known.
	device       deviceclasses.Listing
	tflops, vram Gauge
	hourly       *float64
}

func (f Facts) shares() (all []share) {
	prices, pods := map[string]cost.PriceList{}, map[types.UID]*corev1.Pod{}
	for i := range f.Pools {
		if config := f.Pools[i].Spec.QoSConfig; config != nil && len(config.Pricing) > 0 {
			prices[f.Pools[i].Name], _ = cost.ReadPrices(config, nil) // admission warns of problems
		}
	}
	for i := range f.Pods {
		pods[f.Pods[i].UID] = &f.Pods[i]
	}
	devices := map[string]map[string]deviceclasses.Listing{}
	for _, node := range f.DRA.Nodes() {
		devices[node] = map[string]deviceclasses.Listing{}
		for _, listing := range deviceclasses.ReadSlices(f.DRA.SlicesOn(node)) {
			devices[node][listing.Name] = listing
		}
	}
	for _, claim := range f.DRA.AllClaims() {
		if node := dracache.NodeOf(claim); node != "" {
			holding := cost.Holding{Claim: claim, Devices: devices[node]}
			for _, consumer := range claim.Status.ReservedFor {
				if pod := pods[consumer.UID]; pod != nil {
					holding.Pods = append(holding.Pods, pod)
				}
			}
			all = append(all, f.sharesOf(holding, node, prices)...)
		}
	}
	return all
}

func (f Facts) sharesOf(h cost.Holding, node string, prices map[string]cost.PriceList) (shares []share) {
	allocation := h.Claim.Status.Allocation.Devices
	for _, result := range allocation.Results {
		if result.Driver != api.DriverName || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		device, published := h.Devices[result.Device]
		requests, known := device.Grant(result, allocation.Config).Requests, published
		if !published {
			device = deviceclasses.Listing{Name: result.Device, UUID: result.Device, Isolation: modeOf(h.Claim, result, f.DRA.Classes())}
			requests, known = booked(result, h.Pods)
		}
		at := slices.IndexFunc(shares, func(s share) bool { return s.device.UUID == device.UUID })
		if at < 0 {
			at, shares = len(shares), append(shares, f.newShare(h, node, device, prices))
		}
		if known {
			tflops, vram := figures(requests)
			shares[at].tflops.add(Gauge{Requested: tflops})
			shares[at].vram.add(Gauge{Requested: vram})
		}
	}
	return shares
}

// newShare has all but the requests.
func (f Facts) newShare(h cost.Holding, node string, device deviceclasses.Listing, prices map[string]cost.PriceList) share {
	s, key := share{claim: h.Claim, node: node, device: device}, usage.Share{Namespace: h.Claim.Namespace, Claim: h.Claim.Name, GPU: device.UUID}
	if used, known := f.Usage.TFLOPS[key]; known {
		s.tflops.Used = &used
	}
	if used, known := f.Usage.VRAMBytes[key]; known {
		s.vram.Used = &used
	}
	h.Devices = maps.Clone(h.Devices)
	maps.DeleteFunc(h.Devices, func(_ string, other deviceclasses.Listing) bool { return other.UUID != device.UUID })
	bill := cost.Bill{}
	bill.Add(h, prices, f.Now)
	for _, hourly := range bill {
		s.hourly = sum(s.hourly, &hourly)
	}
	return s
}

// booked is what a share reserves, as far as its claim and its pods tell without the slices.
func booked(result resourceapi.DeviceRequestAllocationResult, pods []*corev1.Pod) (deviceclasses.Amounts, bool) {
	if vram, found := result.ConsumedCapacity[api.CapacityVRAM]; found {
		tflops := result.ConsumedCapacity[api.CapacityTFLOPS]
		return deviceclasses.Amounts{MilliTFLOPS: tflops.MilliValue(), VRAMBytes: vram.Value()}, true
	}
	for _, pod := range pods {
		if demand, found := demandOf(pod); found && isAbsolute(demand) {
			return demand.Requests, true
		}
	}
	return deviceclasses.Amounts{}, false
}

func demandOf(pod *corev1.Pod) (deviceclasses.Demand, bool) {
	demand, err := deviceclasses.ParseDemand(pod.Annotations[api.AnnotationDemand])
	return demand, err == nil
}

// isAbsolute reports whether a demand reserves the same of any card.
func isAbsolute(demand deviceclasses.Demand) bool {
	return demand.Isolation.Fractional() && !demand.Proportional()
}

func modeOf(claim *resourceapi.ResourceClaim, result resourceapi.DeviceRequestAllocationResult, classes deviceclasses.Classes) (mode api.Isolation) {
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil && request.Name == result.Request {
			mode, _ = classes.ModeOf(request.Exactly.DeviceClassName)
		}
		for _, option := range request.FirstAvailable {
			if request.Name+"/"+option.Name == result.Request {
				mode, _ = classes.ModeOf(option.DeviceClassName)
			}
		}
	}
	return mode
}

func figures(a deviceclasses.Amounts) (tflops, vramBytes *float64) {
	return new(float64(a.MilliTFLOPS) / 1000), new(float64(a.VRAMBytes))
}
