package blueprint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/cloud"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
)

// anyDriver is newer than any release, since a claim that selects on the version wants a least one.
const anyDriver = "9999"

// build is all that a node's devices depend on.
type build struct {
	gpu   cloud.GPU
	count int
	// example, unless nil, has the true sizes and links.
	example *fleet.Node

	pool            string
	oversell, slots int32
	extraVRAMBytes  int64
	// only, unless empty, is the one mode beside shared.
	only api.Isolation
}

func buildOf(machine Machine, example *fleet.Node, settings tfv1.NodeSettings) build {
	return build{
		gpu: machine.GPU, count: machine.GPUs, example: example, pool: settings.Pool, oversell: settings.TFLOPSOversellRatio, only: settings.IsolationMode,
		slots:          cmp.Or(settings.SlotsPerGPU, deviceclasses.DefaultSlots),
		extraVRAMBytes: visibleMemory(machine.InstanceType) / 100 * int64(settings.VRAMExpandToHostMem) / int64(max(machine.GPUs, 1)),
	}
}

// fleet publishes the cards as the kubelet plugin would.
func (b build) fleet(cluster deviceclasses.Cluster) *fleet.Fleet {
	offer := deviceclasses.Offer{Node: nodeName, Cluster: cluster, Pool: b.pool, TFLOPSOversellPercent: int64(b.oversell), Slots: int(b.slots)}
	offer.Modes = slices.DeleteFunc(cluster.Modes(), func(mode api.Isolation) bool {
		return b.only != "" && mode != b.only && mode != api.IsolationShared
	})
	for i := range b.count {
		offer.Cards = append(offer.Cards, b.card(i))
	}
	contents := offer.Slices()
	published := make([]*resourceapi.ResourceSlice, len(contents))
	for i, content := range contents {
		published[i] = &resourceapi.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Spec: resourceapi.ResourceSliceSpec{
			Driver: api.DriverName, NodeName: new(nodeName), SharedCounters: content.CounterSets, Devices: content.Devices,
			Pool: resourceapi.ResourcePool{Name: nodeName, ResourceSliceCount: int64(len(contents))},
		}}
	}
	f := fleet.New()
	f.SetNode(nodeName, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}})
	f.SetSlices(nodeName, published)
	return f
}

func (b build) card(index int) deviceclasses.Card {
	card := deviceclasses.Card{Model: b.gpu.Model, MilliTFLOPS: b.gpu.MilliTFLOPS, ExtraVRAMBytes: b.extraVRAMBytes, GPU: driver.GPU{
		UUID: fmt.Sprint("gpu-", index), Index: index, Vendor: b.gpu.Vendor, ProductName: b.gpu.ProductName,
		DriverVersion: anyDriver, VRAMBytes: b.gpu.VRAMBytes, NUMANode: -1, LinkGroup: index,
	}}
	if b.example != nil {
		seen := b.example.GPUs[index].Devices[0]
		card.Model, card.ProductName, card.NUMANode, card.LinkGroup = seen.Model, seen.ProductName, seen.NUMANode, seen.LinkGroup
		card.MilliTFLOPS, card.VRAMBytes = seen.Card().MilliTFLOPS, seen.Card().VRAMBytes
	} else if onOneBoard(b.gpu) {
		card.LinkGroup = 0
	}
	card.Partitioning = partitioningOf(card)
	return card
}

// onOneBoard reports whether a node's cards of that model are all linked.
func onOneBoard(gpu cloud.GPU) bool {
	return strings.Contains(gpu.Model+gpu.ProductName, "SXM") || slices.Contains([]string{"H200", "B200"}, gpu.Model)
}
