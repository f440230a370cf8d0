package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

// unhealthy describes the faulty GPUs that an option could otherwise have, or returns "".
func unhealthy(nodes []*fleet.Node, option *asks.Option) string {
	count, example := 0, ""
	for _, node := range nodes {
		for i := range node.GPUs {
			devices := node.GPUs[i].Devices
			at := slices.IndexFunc(devices, func(d *fleet.Device) bool {
				return d.Fault != "" && cmp.Or(option.Mode, d.Isolation) == d.Isolation && option.Selects(d)
			})
			if at < 0 {
				continue
			}
			if count++; count == 1 {
				example = fmt.Sprintf("GPU %d of %s has the fault %s", devices[at].Index, node.Name, devices[at].Fault)
			}
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s unhealthy: %s", matching(count), example)
}

// otherModes describes the GPUs that an option could have but for the mode of their
// claims, or returns "". A whole card needs an idle GPU, whatever the mode.
func otherModes(nodes []*fleet.Node, option *asks.Option) string {
	if option.Mode == "" || option.Mode == api.IsolationShared {
		return ""
	}
	count := 0
	var modes []string
	for _, node := range nodes {
		for i := range node.GPUs {
			gpu := &node.GPUs[i]
			if gpu.Idle() || gpu.Mode() == option.Mode || !slices.ContainsFunc(gpu.Devices, option.Accepts) {
				continue
			}
			if count++; !slices.Contains(modes, string(gpu.Mode())) {
				modes = append(modes, string(gpu.Mode()))
			}
		}
	}
	if count == 0 {
		return ""
	}
	slices.Sort(modes)
	return fmt.Sprintf("%s held in isolation %s until empty", matching(count), strings.Join(modes, " or "))
}

// outgrown says that a demand needs more slots than a claim can hold, or returns "".
func outgrown(nodes []*fleet.Node, ask *asks.Ask) string {
	for _, node := range nodes {
		for i := range node.GPUs {
			for _, device := range node.GPUs[i].Devices {
				if d := ask.Demand; d != nil && d.Isolation == device.Isolation && d.Filter.Accepts(device.Listing) && d.Outgrows(device.Listing) {
					return fmt.Sprintf("that is %d slots of each %s, and a claim can hold %d in all: ask for whole GPUs, or lower the pool's slotsPerGPU",
						device.SlotsFor(d.RequestsOn(device.Listing)), device.Model, deviceclasses.MaxSlots)
				}
			}
		}
	}
	return ""
}

func matching(count int) string {
	if count == 1 {
		return "1 matching GPU is"
	}
	return fmt.Sprint(count, " matching GPUs are")
}
