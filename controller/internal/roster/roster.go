// Package roster follows the pods and claims that use GPUs, and keeps the fleet
// in step with them. Apart from promises to pods on their way to a node, all it
// knows is derived from the objects that it is given. It does no I/O, and is
// for one goroutine.
package roster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"tensor-fusion.ai/dra/controller/internal/asks"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/quota"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Roster holds every pod that has or may have a claim, and every claim.
type Roster struct {
	Fleet  *fleet.Fleet
	Judge  *asks.Judge
	Tariff asks.Tariff

	pods   index[*Pod]
	claims index[*Claim]
	// unbound are the live pods that have no node.
	unbound    map[fleet.Key]*Pod
	gangs, kin index[*Pod]
	// admitted are the claims that have api.AnnotationAdmitted and could yet be allocated.
	admitted map[fleet.Key]*Claim
	// unsettled are the allocated claims whose limits are to be looked at.
	unsettled map[fleet.Key]*Claim
	// aliases give the key of each claim that the scheduler made for extended resources.
	aliases map[fleet.Key]fleet.Key
}

// New returns an empty roster.
func New(classes deviceclasses.Classes, tariff asks.Tariff) *Roster {
	f := fleet.New()
	return &Roster{
		Fleet: f, Judge: asks.NewJudge(f, classes), Tariff: tariff,
		pods: index[*Pod]{}, claims: index[*Claim]{}, gangs: index[*Pod]{}, kin: index[*Pod]{},
		admitted: map[fleet.Key]*Claim{}, unsettled: map[fleet.Key]*Claim{},
		unbound: map[fleet.Key]*Pod{}, aliases: map[fleet.Key]fleet.Key{},
	}
}

// SetClasses follows the cluster's DeviceClasses, which decide what is ours.
func (r *Roster) SetClasses(classes deviceclasses.Classes) {
	specs := func(classes deviceclasses.Classes) map[types.UID]int64 {
		generations := map[types.UID]int64{}
		for _, class := range classes {
			generations[class.UID] = class.Generation
		}
		return generations
	}
	if maps.Equal(specs(classes), specs(r.Judge.Classes())) {
		return
	}
	r.Judge = asks.NewJudge(r.Fleet, classes)
	for _, claim := range slices.Collect(r.claims.all()) {
		r.update(claim, claim.Object)
	}
	for _, pod := range slices.Collect(r.pods.all()) {
		r.SetPod(pod.Namespace, pod.Name, pod.Pod)
	}
}

// SetSlices follows a node's slices.
func (r *Roster) SetSlices(node string, published []*resourceapi.ResourceSlice) {
	r.Fleet.SetSlices(node, published)
	// Slices go for a while when a kubelet restarts. The charges then stand.
	if n := r.Fleet.Node(node); n != nil && len(n.GPUs) > 0 {
		for _, key := range r.Fleet.ClaimsOn(node) {
			r.recharge(r.claims[key.Namespace][key])
		}
	}
}

// Pod returns a pod that the roster follows, or nil.
func (r *Roster) Pod(object *corev1.Pod) *Pod {
	if pod := r.pods[object.Namespace][podKey(object.Namespace, object.Name)]; pod != nil && pod.UID == object.UID {
		return pod
	}
	return nil
}

// Follows reports whether a pod that the fleet names as a holder is one of the roster's.
func (r *Roster) Follows(key fleet.Key) bool { return r.pods[key.Namespace][key] != nil }

// Pods returns all pods, in no order.
func (r *Roster) Pods() iter.Seq[*Pod] { return r.pods.all() }

// Claim returns a claim that the fleet names as a holder, or nil.
func (r *Roster) Claim(key fleet.Key) *Claim { return r.claims[key.Namespace][key] }

// PodsIn returns the pods of a namespace, in no order.
func (r *Roster) PodsIn(namespace string) iter.Seq[*Pod] { return maps.Values(r.pods[namespace]) }

// Unbound returns the live pods that have no node, in no order.
func (r *Roster) Unbound() iter.Seq[*Pod] { return maps.Values(r.unbound) }

// Gangs returns the members of each gang, in no order.
func (r *Roster) Gangs() iter.Seq2[string, []*Pod] {
	return func(yield func(string, []*Pod) bool) {
		for id, members := range r.gangs {
			if !yield(id, slices.Collect(maps.Values(members))) {
				return
			}
		}
	}
}

// Fellows returns the members of a pod's gang, in no order.
func (r *Roster) Fellows(pod *Pod) iter.Seq[*Pod] { return maps.Values(r.gangs[pod.gang]) }

// Usage returns what counts against a namespace's quota. A claim counts once,
// however many pods share it.
func (r *Roster) Usage(namespace string) (used quota.Charge) {
	for _, claim := range r.claims[namespace] {
		if charge, charged := r.Charge(claim); charged {
			used = used.Plus(charge)
		}
	}
	for _, pod := range r.pods[namespace] {
		if pod.Works() {
			used.Workers++
		}
	}
	return used
}

// index holds values by namespace, or by gang.
type index[V any] map[string]map[fleet.Key]V

func (i index[V]) put(group string, key fleet.Key, value V) {
	if i[group] == nil {
		i[group] = map[fleet.Key]V{}
	}
	i[group][key] = value
}

func (i index[V]) remove(group string, key fleet.Key) {
	if delete(i[group], key); len(i[group]) == 0 {
		delete(i, group)
	}
}

func (i index[V]) all() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, values := range i {
			for _, value := range values {
				if !yield(value) {
					return
				}
			}
		}
	}
}
