package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/controller/internal/cost"
	"tensor-fusion.ai/dra/controller/internal/livelimits"
	"tensor-fusion.ai/dra/deviceclasses"
)

const (
	// missing is the index of the GPU that stands for all that are allocated but not published.
	missing = -1
	// podless stands in for a claim's name, which the right to list pods does not cover.
	podless = "(claims without a pod)"
)

// Node is a node with its GPUs.
type Node struct {
	Name string `json:"name"`
	Pool string `json:"pool,omitempty"`
	// Trouble is why it takes no new pods.
	Trouble string `json:"trouble,omitempty"`
	GPUs    []GPU  `json:"gpus"`
}

// GPU is a physical card, however many devices offer it.
type GPU struct {
	Index    int             `json:"index"`
	UUID     string          `json:"uuid,omitempty"`
	Model    string          `json:"model,omitempty"`
	Size     summary.Amounts `json:"size"`
	Reserved summary.Amounts `json:"reserved"`
	Trouble  string          `json:"trouble,omitempty"`
	Shares   []Share         `json:"shares,omitempty"`
}

// Share is one device of one claim. One that the viewer may not see has only Reserved.
type Share struct {
	Namespace string        `json:"namespace,omitempty"`
	Pods      []string      `json:"pods,omitempty"`
	Mode      api.Isolation `json:"mode,omitempty"`
	QoS       api.QoS       `json:"qos,omitempty"`
	// Form names a partition's template, or counts slots.
	Form string `json:"form,omitempty"`
	// Reserved is what it keeps from others: its requests, or the slots that those round up to.
	Reserved summary.Amounts `json:"reserved"`
	Limits   summary.Amounts `json:"limits,omitzero"`
}

// bookkeeper enters claims on their cards and in the bill.
type bookkeeper struct {
	now    time.Time
	pods   map[types.UID]*corev1.Pod
	prices map[string]cost.PriceList
	bill   cost.Bill
}

func (b bookkeeper) node(name string, site Site) Node {
	node := Node{Name: name, Trouble: site.trouble(), GPUs: []GPU{}}
	devices := map[string]deviceclasses.Listing{}
	for _, device := range deviceclasses.ReadSlices(site.Slices) {
		devices[device.Name] = device
		node.offer(device) // latent ones too: a card that is changing its form has no other
	}
	for _, claim := range site.Claims {
		holding := cost.Holding{Claim: claim, Devices: devices}
		for _, consumer := range claim.Status.ReservedFor {
			if pod := b.pods[consumer.UID]; pod != nil {
				holding.Pods = append(holding.Pods, pod)
			}
		}
		node.book(holding)
		b.charge(holding)
	}
	slices.SortFunc(node.GPUs, func(a, b GPU) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID)) })
	for _, gpu := range node.GPUs {
		slices.SortFunc(gpu.Shares, func(a, b Share) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), slices.Compare(a.Pods, b.Pods), bySize(a, b))
		})
	}
	return node
}

func bySize(a, b Share) int {
	return cmp.Or(cmp.Compare(b.Reserved.VRAMBytes, a.Reserved.VRAMBytes), cmp.Compare(b.Reserved.TFLOPS, a.Reserved.TFLOPS))
}

func (b bookkeeper) charge(holding cost.Holding) {
	bill := cost.Bill{}
	bill.Add(holding, b.prices, b.now)
	for account, hourly := range bill {
		if len(holding.Pods) == 0 {
			account.Workload = podless
		}
		if hourly > 0 {
			b.bill[account] += hourly
		}
	}
}

// card returns the node's GPU with a UUID, which it adds if it is new.
func (n *Node) card(uuid string) (gpu *GPU, added bool) {
	if i := slices.IndexFunc(n.GPUs, func(gpu GPU) bool { return gpu.UUID == uuid }); i >= 0 {
		return &n.GPUs[i], false
	}
	n.GPUs = append(n.GPUs, GPU{UUID: uuid, Index: missing, Trouble: "No longer published by its node"})
	return &n.GPUs[len(n.GPUs)-1], true
}

func (n *Node) offer(device deviceclasses.Listing) {
	const tainted = "Tainted: takes no new claims"
	n.Pool = device.Pool
	gpu, added := n.card(device.UUID)
	if added {
		*gpu = GPU{UUID: device.UUID, Index: device.Index, Model: cmp.Or(device.Model, device.ProductName), Size: amounts(device.Card()), Trouble: tainted}
	}
	if device.Fault != "" {
		gpu.Trouble = "Unhealthy: " + device.Fault
	} else if !device.Tainted && gpu.Trouble == tainted {
		gpu.Trouble = ""
	}
}

func (n *Node) book(holding cost.Holding) {
	var pods []string
	for _, pod := range holding.Pods {
		pods = append(pods, pod.Name)
	}
	slices.Sort(pods)
	allocation := holding.Claim.Status.Allocation.Devices
	for _, result := range allocation.Results {
		if result.Driver != api.DriverName || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		share := Share{Namespace: holding.Claim.Namespace, Pods: pods}
		device, published := holding.Devices[result.Device]
		if published {
			grant := device.Grant(result, allocation.Config).WithLimits(livelimits.Of(holding.Claim))
			share.Mode, share.QoS, share.Form = grant.Isolation, grant.QoS, grant.Partition.Template
			share.Reserved, share.Limits = amounts(grant.Requests), amounts(grant.Limits)
			if slots := deviceclasses.SlotsOf(result).Len(); slots > 0 {
				share.Form, share.Reserved = fmt.Sprintf("%d of %d slots", slots, device.Slots), amounts(device.SizeOfSlots(slots))
			}
		}
		gpu, _ := n.card(device.UUID)
		gpu.Shares, gpu.Reserved = append(gpu.Shares, share), gpu.Reserved.Plus(share.Reserved)
	}
}

func (s Site) trouble() string {
	if s.Node != nil {
		if slices.ContainsFunc(s.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		}) {
			return "The node is not Ready"
		}
		if s.Node.Spec.Unschedulable {
			return "The node is cordoned"
		}
	}
	if s.GPUNode != nil {
		return unready(s.GPUNode.Status.Conditions)
	}
	return ""
}

// unready returns the message of a Ready condition that is false.
func unready(conditions []metav1.Condition) string {
	if ready := meta.FindStatusCondition(conditions, tfv1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		return ready.Message
	}
	return ""
}
