package why

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/cli/internal/text"
	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/placement"
	"tensor-fusion.ai/dra/controller/internal/roster"
	"tensor-fusion.ai/dra/deviceclasses"
)

// trials put one change at a time to the queue's placement. Each returns a remedy, or "".
type trials struct {
	*roster.Roster
	pod  *roster.Pod
	want placement.Want
}

// try finds the changes that would each give the pod a place. It is false if a place is not what the pod lacks, or is not known to be.
func (f Facts) try(a *Answer) bool {
	if f.Round == nil {
		return false
	}
	t := trials{Roster: f.Round.Roster, pod: f.Round.Roster.Pod(f.Pod)}
	if t.pod == nil || slices.ContainsFunc(t.pod.Claims, func(claim *roster.Claim) bool { _, held := t.Fleet.Held(claim.Key); return held }) {
		return false
	}
	if t.want = f.Round.Want(t.pod); len(t.want.Asks) == 0 {
		return false
	}
	if _, fits := placement.Find(t.Fleet, t.want); fits {
		return false
	}
	var remedies []string
	if d := t.want.Asks[0].Demand; d != nil && len(t.want.Asks) == 1 {
		remedies = append(t.otherCards(*d), t.fewerGPUs(*d))
		remedies = slices.Insert(remedies, 0, t.smaller(*d))
	}
	remedies = append(remedies, t.lessOfTheNode(), t.otherNodes(), t.endingOthers())
	a.Remedies = slices.DeleteFunc(remedies, func(remedy string) bool { return remedy == "" })
	if a.Tried = len(a.Remedies) > 0; !a.Tried {
		a.Remedies = []string{"Add a node with such GPUs, or ask for others: none of the single changes that were tried gives it a place, nor does the end of other pods."}
	}
	return true
}

// place returns the first device that a demand would get, and its node.
func (t trials) place(d deviceclasses.Demand) (*fleet.Device, string) {
	want := t.want
	want.Asks = []*asks.Ask{asks.OfDemand(d)}
	if place, found := placement.Find(t.Fleet, want); found && place.Node != "" {
		return t.Fleet.Device(place.Node, place.Shares[0][0].Device), place.Node
	}
	return nil, ""
}

// most returns the largest n below a bound for which a demand has a place, and the node. It is 0 if there is none.
func (t trials) most(bound int64, demand func(n int64) deviceclasses.Demand) (int64, string) {
	n := int64(sort.Search(int(bound)-1, func(i int) bool { _, node := t.place(demand(int64(i) + 1)); return node == "" }))
	if n <= 0 {
		return 0, ""
	}
	_, node := t.place(demand(n))
	return n, node
}

// smaller finds the most VRAM that fits, or else the most compute, or else both in turn.
func (t trials) smaller(d deviceclasses.Demand) string {
	const mebibyte = 1 << 20
	if d.Isolation == api.IsolationShared || d.Template != "" {
		return ""
	}
	type knob struct {
		key  string
		of   func(*deviceclasses.Demand) *int64
		unit int64
		show func(int64) string
	}
	whole := func(n int64) string { return fmt.Sprint(n / 1000) }
	knobs := slices.DeleteFunc([]knob{
		{api.AnnotationVRAMRequest, func(d *deviceclasses.Demand) *int64 { return &d.Requests.VRAMBytes }, mebibyte, func(n int64) string { return deviceclasses.Amounts{VRAMBytes: n}.VRAM().String() }},
		{api.AnnotationVRAMPercent, func(d *deviceclasses.Demand) *int64 { return &d.RequestVRAMMilliPercent }, 1000, whole},
		{api.AnnotationTFLOPSRequest, func(d *deviceclasses.Demand) *int64 { return &d.Requests.MilliTFLOPS }, 1000, whole},
		{api.AnnotationComputePercentRequest, func(d *deviceclasses.Demand) *int64 { return &d.RequestMilliPercent }, 1000, whole},
	}, func(k knob) bool { return *k.of(&d) <= k.unit })
	raise := func(from *deviceclasses.Demand, k knob) (node string) {
		asked := *k.of(&d)
		n, node := t.most((asked+k.unit-1)/k.unit+1, func(n int64) deviceclasses.Demand {
			tried := *from
			*k.of(&tried) = min(n*k.unit, asked)
			return tried
		})
		*k.of(from) = min(n*k.unit, asked)
		return node
	}
	for _, k := range knobs {
		if lowered := d; raise(&lowered, k) != "" {
			_, node := t.place(lowered)
			return fmt.Sprintf("Ask for %s: %q or less, which fits on %s.", k.key, k.show(*k.of(&lowered)), node)
		}
	}
	lowered := d
	for _, k := range knobs {
		*k.of(&lowered) = k.unit
	}
	var node string
	var settings []string
	for _, k := range knobs {
		if node = raise(&lowered, k); node == "" {
			return ""
		}
		settings = append(settings, fmt.Sprintf("%s: %q", k.key, k.show(*k.of(&lowered))))
	}
	if len(settings) == 0 {
		return ""
	}
	return fmt.Sprintf("Ask for %s or less, which fits on %s.", strings.Join(settings, " and "), node)
}

func (t trials) fewerGPUs(d deviceclasses.Demand) string {
	count, node := t.most(d.Count, func(n int64) deviceclasses.Demand {
		fewer := d
		fewer.Count, fewer.Groups = n, nil
		return fewer
	})
	if node == "" {
		return ""
	}
	return fmt.Sprintf("Ask for %s in place of %d, which fits on %s.", text.Count(count, "GPU"), d.Count, node)
}

// otherCards lifts each of the demand's terms in turn.
func (t trials) otherCards(d deviceclasses.Demand) (remedies []string) {
	try := func(change func(*deviceclasses.Demand), say func(*fleet.Device) string) {
		changed := d
		change(&changed)
		if device, node := t.place(changed); device != nil && say(device) != "" {
			remedies = append(remedies, fmt.Sprintf("%s, which fits on %s.", say(device), node))
		}
	}
	set := func(key, value string) string {
		if value == "" {
			return ""
		}
		return fmt.Sprintf("Set %s: %q", key, value)
	}
	drop := func(what string) func(*fleet.Device) string {
		return func(*fleet.Device) string { return "Leave out " + what }
	}
	try(func(d *deviceclasses.Demand) { d.Filter.Models = nil }, func(got *fleet.Device) string { return set(api.AnnotationGPUModel, got.Model) })
	try(func(d *deviceclasses.Demand) { d.Filter.Pool = "" }, func(got *fleet.Device) string { return set(api.AnnotationGPUPool, got.Pool) })
	try(func(d *deviceclasses.Demand) { d.Filter.Indices = nil }, drop(api.AnnotationGPUIndices))
	try(func(d *deviceclasses.Demand) { d.Filter.Cards = deviceclasses.CardList{} }, drop("the annotations that list cards"))
	try(func(d *deviceclasses.Demand) { d.Topology = nil }, drop(api.AnnotationRequireGPUTopology))
	for _, mode := range []api.Isolation{api.IsolationSoft, api.IsolationHard} {
		// A share needs amounts, and a hard one needs compute too.
		if d.Template == "" && d.Requests.VRAMBytes > 0 && (mode == api.IsolationSoft || d.Requests.MilliTFLOPS > 0) {
			try(func(d *deviceclasses.Demand) { d.Isolation = mode }, func(*fleet.Device) string { return set(api.AnnotationIsolation, string(mode)) })
		}
	}
	return remedies
}

func (t trials) lessOfTheNode() string {
	want := t.want
	want.Host = nil
	place, found := placement.Find(t.Fleet, want)
	if !found || place.Node == "" {
		return ""
	}
	node := t.Fleet.Node(place.Node)
	var changes []string
	for _, resource := range t.want.Host {
		switch free, lacks := node.Lacks(fleet.Resources{resource}, nil); {
		case !lacks:
		case free.IsPort():
			changes = append(changes, "another port than "+string(free.Name))
		case free.Name == corev1.ResourcePods || free.Amount <= 0:
			return ""
		default:
			changes = append(changes, fmt.Sprintf("%s %s or less", free.Quantity(), free.Name))
		}
	}
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("Request %s, which fits on %s.", strings.Join(changes, " and "), node.Name)
}

func (t trials) otherNodes() string {
	want := t.want
	want.Rules = placement.RulesOf(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}}, nil)
	place, found := placement.Find(t.Fleet, want)
	if !found || place.Node == "" {
		return ""
	}
	return fmt.Sprintf("Let it onto %s, which has room but %s.", place.Node, t.want.Rules.Objection(t.Fleet.Node(place.Node).Object))
}

// endingOthers finds the node on which the fewest must end. None of them could stay.
func (t trials) endingOthers() string {
	var fewest []fleet.Key
	var where string
	for node := range t.want.Candidates(t.Fleet, fleet.Floor{}) {
		if gone := t.mustGo(node); gone != nil && (where == "" || len(gone) < len(fewest)) {
			if fewest, where = gone, node.Name; len(fewest) == 1 {
				break
			}
		}
	}
	if where == "" {
		return ""
	}
	var names []string
	for _, key := range fewest {
		names = append(names, t.namesOf(key)...)
	}
	slices.Sort(names)
	return fmt.Sprintf("Wait for, or end, %s on %s.", text.Some(slices.Compact(names)), where)
}

func (t trials) mustGo(node *fleet.Node) []fleet.Key {
	fitsWithout := func(gone []fleet.Key) bool {
		_, fits := t.want.On(node.Without(func(key fleet.Key) bool { return slices.Contains(gone, key) }))
		return fits
	}
	gone := slices.Collect(node.Holders())
	if !fitsWithout(gone) {
		return nil
	}
	// The small ones are spared first, which leaves few.
	slices.SortFunc(gone, func(a, b fleet.Key) int {
		return cmp.Or(cmp.Compare(t.vramOf(a), t.vramOf(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for i := 0; i < len(gone); i++ {
		if rest := slices.Delete(slices.Clone(gone), i, i+1); fitsWithout(rest) {
			gone, i = rest, i-1
		}
	}
	return gone
}

func (t trials) vramOf(key fleet.Key) (bytes int64) {
	hold, _ := t.Fleet.Held(key)
	for _, share := range hold.Shares {
		bytes += share.VRAMBytes
	}
	return bytes
}

// namesOf returns the pods behind a holder, or the claim that has none.
func (t trials) namesOf(key fleet.Key) (names []string) {
	if key.Pod {
		return []string{key.Namespace + "/" + key.Name}
	}
	if claim := t.Claim(key); claim != nil {
		for _, user := range claim.Users {
			names = append(names, user.Namespace+"/"+user.Name)
		}
	}
	if names == nil {
		return []string{"ResourceClaim " + key.Namespace + "/" + key.Name}
	}
	return names
}
