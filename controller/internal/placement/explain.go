package placement

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Explain says why Find has no place for a pod. It reads on from "the pod".
func Explain(f *fleet.Fleet, want Want) string {
	if want.Node != "" {
		if node := f.Node(want.Node); node == nil {
			return fmt.Sprintf("needs node %s, where its claim is allocated, and there is no such node", want.Node)
		} else if why := want.Rules.forbids(node.Object); why != "" {
			return fmt.Sprintf("needs node %s, where its claim is allocated, which %s", want.Node, why)
		}
	}
	allowed := slices.SortedFunc(want.Candidates(f, fleet.Floor{}), func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, ask := range want.Asks {
		for _, request := range ask.Requests {
			if !slices.ContainsFunc(allowed, func(node *fleet.Node) bool { return want.hasRoom(node, request) }) {
				return want.noRoom(f, allowed, ask, &request[0])
			}
		}
	}
	if why := want.noHost(allowed); why != "" {
		return why
	}
	if demand := want.Asks[0].Demand; demand != nil && demand.Topology != nil && len(want.Asks) == 1 {
		near := []string{"linked by NVLink", "linked by NVLink or on one NUMA node", "whose NUMA nodes are known", "of one size"}[demand.Topology.MaxTier]
		if demand.Topology.NUMAOnly {
			near = strings.TrimPrefix(near, "linked by NVLink or ")
		}
		option := &want.Asks[0].Requests[0][0]
		node := allowed[slices.IndexFunc(allowed, func(node *fleet.Node) bool { return want.hasRoom(node, want.Asks[0].Requests[0]) })]
		return fmt.Sprintf("needs %d GPUs %s; %s has room on %d, but not on %[1]d such", demand.Count, near, node.Name, len(want.openings(node, option)))
	}
	return fmt.Sprintf("needs all of its requests met on one node, within their constraints; each has room, but not together on any of %s", plural(len(allowed), "node"))
}

// noHost describes the node with the most of a resource, among those whose GPUs fit.
func (w *Want) noHost(allowed []*fleet.Node) string {
	var most fleet.Resource
	var where string
	for _, node := range allowed {
		free, lacks := node.Lacks(w.Host, nil)
		if lacks && (where == "" || free.Name == most.Name && free.Amount > most.Amount) && w.fitGPUs(node).fits {
			most, where = free, node.Name
		}
	}
	if where == "" {
		return ""
	}
	if most.IsPort() {
		return fmt.Sprintf("needs %s beside its GPUs, which is taken on %s", most.Name, where)
	}
	wanted := w.Host[slices.IndexFunc(w.Host, func(r fleet.Resource) bool { return r.Name == most.Name })]
	return fmt.Sprintf("needs %s %s beside its GPUs; the most free is %s on %s", wanted.Quantity(), most.Name, most.Quantity(), where)
}

// offer is the best that one node has for an option.
type offer struct {
	node string
	// open counts the devices that have room.
	open int
	// free and wanted are of the best device that has too little, and part is their ratio.
	free, wanted deviceclasses.Amounts
	part         float64
}

func (w *Want) noRoom(f *fleet.Fleet, allowed []*fleet.Node, ask *asks.Ask, option *asks.Option) string {
	var best offer
	var models, templates []string
	for _, node := range allowed {
		o := offer{part: -1, open: len(w.openings(node, option))}
		for gpu, device := range considered(node, option) {
			if o.node = node.Name; !slices.Contains(models, device.Model) {
				models = append(models, device.Model)
			}
			if device.Part != nil && !slices.Contains(templates, device.Part.Template) {
				templates = append(templates, device.Part.Template)
			}
			free, _ := gpu.Free(device, option.Clients)
			wanted := option.Takes(device)
			if part := min(ratio(free.VRAMBytes, wanted.VRAMBytes), ratio(free.MilliTFLOPS, wanted.MilliTFLOPS)); part > o.part && (part < 1 || o.open == 0) {
				o.free, o.wanted, o.part = free, wanted, part
			}
		}
		if o.node != "" && (best.node == "" || cmp.Or(cmp.Compare(o.open, best.open), cmp.Compare(o.part, best.part)) > 0) {
			best = o
		}
	}
	faults := unhealthy(allowed, option)
	if best.node == "" {
		return fmt.Sprintf("needs %s%s; %s", needs(option, option.Least, "GPU"), filtered(ask), cmp.Or(faults, outgrown(allowed, ask), w.noNode(f, option)))
	}
	reasons := []string{best.shortOf(option, models, templates), otherModes(allowed, option), faults}
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

// shortOf holds the offer against an option that has a choice of some models and templates.
func (o offer) shortOf(option *asks.Option, models, templates []string) string {
	model := "GPU"
	if len(models) == 1 {
		model = models[0]
	}
	switch {
	case option.Mode == api.IsolationPartitioned:
		return fmt.Sprintf("needs %s; the most that one node can give is %d, on %s", partitions(option, templates), o.open, o.node)
	case !option.Mode.Fractional() && option.Mode != "":
		return fmt.Sprintf("needs %s; the most idle on one node is %d, on %s", needs(option, option.Least, model), o.open, o.node)
	case o.open > 0:
		return fmt.Sprintf("needs %s; the most with that much free is %d, on %s", needs(option, cmp.Or(o.wanted, option.Least), model), o.open, o.node)
	}
	return fmt.Sprintf("needs %s; the most free is %s on %s", needs(option, o.wanted, model), amounts(o.free, o.wanted), o.node)
}

func considered(node *fleet.Node, option *asks.Option) iter.Seq2[*fleet.GPU, *fleet.Device] {
	return func(yield func(*fleet.GPU, *fleet.Device) bool) {
		for i := range node.GPUs {
			for _, device := range node.GPUs[i].Devices {
				if option.Considers(device) && !yield(&node.GPUs[i], device) {
					return
				}
			}
		}
	}
}

// noNode says what keeps the pod from the nodes that have its kind of GPU.
func (w *Want) noNode(f *fleet.Fleet, option *asks.Option) string {
	var first *fleet.Node
	count := 0
	for node := range w.nodes(f, fleet.Floor{}) {
		for range considered(node, option) {
			if count++; first == nil || node.Name < first.Name {
				first = node
			}
			break
		}
	}
	switch count {
	case 0:
		return "0 nodes offer such a GPU"
	case 1:
		return fmt.Sprintf("only %s offers such a GPU, and it %s", first.Name, w.Rules.forbids(first.Object))
	}
	return fmt.Sprintf("it may use none of the %d nodes that offer such a GPU: %s, for one, %s", count, first.Name, w.Rules.forbids(first.Object))
}

func needs(option *asks.Option, each deviceclasses.Amounts, model string) string {
	count := strconv.Itoa(option.Count)
	if option.Count == 1 {
		count = "one"
	} else if model == "GPU" {
		model += "s"
	}
	switch {
	case option.Mode == api.IsolationPartitioned:
		return partitions(option, nil)
	case option.Mode == api.IsolationShared && each == deviceclasses.Amounts{}:
		return fmt.Sprintf("%s whole %s", count, model)
	case option.Mode == api.IsolationShared:
		return fmt.Sprintf("%s whole %s of at least %s", count, model, amounts(each, each))
	case option.Count == 1:
		return fmt.Sprintf("%s on one %s", amounts(each, each), model)
	}
	return fmt.Sprintf("%s on each of %s %s", amounts(each, each), count, model)
}

// partitions names the template if the option can have only one.
func partitions(option *asks.Option, templates []string) string {
	text := plural(option.Count, "partition")
	if len(templates) == 1 {
		text += " of template " + templates[0]
	} else if option.Least != (deviceclasses.Amounts{}) {
		text += " of at least " + amounts(option.Least, option.Least)
	}
	if option.Apart && option.Count > 1 {
		text += ", each on a GPU of its own"
	}
	return text
}

func filtered(ask *asks.Ask) string {
	if ask.Demand == nil {
		return " that its claim's class and selectors accept"
	}
	filter := ask.Demand.Filter
	terms := []string{"isolation " + string(ask.Demand.Isolation)}
	for _, term := range [][2]string{{"pool", filter.Pool}, {"vendor", filter.Vendor}, {"model", strings.Join(filter.Models, " or ")}, {"template", ask.Demand.Template}} {
		if term[1] != "" {
			terms = append(terms, term[0]+" "+term[1])
		}
	}
	if len(filter.Indices) > 0 {
		terms = append(terms, fmt.Sprint("indices ", filter.Indices))
	}
	return " (" + strings.Join(append(terms, filter.Cards.Terms()...), ", ") + ")"
}

// amounts shows those parts of a that are wanted.
func amounts(a, wanted deviceclasses.Amounts) string {
	const mebibyte = 1 << 20
	vram := a.VRAMBytes
	if a != wanted {
		vram = max(vram, 0) / mebibyte * mebibyte
	}
	memory := deviceclasses.Amounts{VRAMBytes: vram}.VRAM().String()
	compute := strconv.FormatFloat(float64(max(a.MilliTFLOPS, 0))/1000, 'f', -1, 64) + " TFLOPS"
	switch {
	case wanted == deviceclasses.Amounts{}:
		return "a share"
	case wanted.MilliTFLOPS == 0:
		return memory
	case wanted.VRAMBytes == 0:
		return compute
	}
	return memory + " and " + compute
}

func ratio(have, want int64) float64 {
	if want == 0 {
		return 1
	}
	return min(1, max(0, float64(have)/float64(want)))
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
