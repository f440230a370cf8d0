package roster

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/autoscaling/size"
	"tensor-fusion.ai/dra/controller/internal/fleet"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/podclaims"
	"tensor-fusion.ai/dra/deviceclasses"
)

// Pod is a pod that has claims, asks for our extended resources, is gated, or is of a gang.
type Pod struct {
	*corev1.Pod
	Key fleet.Key
	// Claims are of any driver. Generated and Extended, unless nil, are among them.
	Claims              []*Claim
	Generated, Extended *Claim
	// Templates names those whose claims are not made yet.
	Templates []string
	// Demand is a translated pod's, unless Unreadable says why not.
	Demand     *deviceclasses.Demand
	Unreadable error
	Host       fleet.Resources
	// Member is its part in a gang across owners, unless Misread says why not.
	Member  gangs.Member
	Misread error
	Notes

	gang, kin, shape string
	resources        fleet.Resources
	raised           bool
	promise
}

// Notes are what the queue remembers of a pod. Losing them costs only time.
type Notes struct {
	// Busy says that the queue is writing to it.
	Busy bool
	// Evicted says that the queue has evicted it, or is about to.
	Evicted bool
	// Protected says that an eviction of it has been refused.
	Protected bool
	// Failures counts the failed writes in a row. The last is not retried before Retry.
	Failures int
	Failure  error
	Retry    time.Time
	// Preempted says that it has evicted others since its release.
	Preempted bool
}

func podKey(namespace, name string) fleet.Key {
	return fleet.Key{Pod: true, Namespace: namespace, Name: name}
}

// SetPod follows any pod, which is nil once it is gone.
func (r *Roster) SetPod(namespace, name string, object *corev1.Pod) {
	key := podKey(namespace, name)
	pod := r.pods[namespace][key]
	var before []*Claim
	if pod != nil {
		before = pod.Claims
		r.unlist(pod)
	}
	if object == nil {
		r.Fleet.Release(key)
	} else {
		if pod == nil || pod.UID != object.UID {
			pod = &Pod{Key: key, promise: promise{owed: true}}
		}
		r.read(pod, object)
		r.list(pod)
		r.settlePod(pod)
	}
	for _, claim := range before {
		r.settle(claim)
	}
}

func (r *Roster) read(pod *Pod, object *corev1.Pod) {
	if pod.Pod != nil && pod.Annotations[api.AnnotationDemand] != object.Annotations[api.AnnotationDemand] {
		pod.Demand = nil // the autoscaler takes back the raise of a pod that waits
	}
	if pod.Pod == nil || pod.Annotations[api.AnnotationGangMember] != object.Annotations[api.AnnotationGangMember] {
		pod.Member, pod.Misread = gangs.MemberOf(object)
	}
	pod.Pod, pod.shape, pod.gang, pod.kin = object, "", gangs.ID(object), kinOf(object)
	pod.Claims, pod.Generated, pod.Extended, pod.Templates = nil, nil, nil, nil
	if podcache.Finished(object) {
		return
	}
	pod.Host, pod.resources = r.requests(object)
	if len(pod.resources) > 0 {
		pod.Extended = r.claim(extendedKey(object.Namespace, object.UID))
		pod.Claims = append(pod.Claims, pod.Extended)
	}
	for _, entry := range object.Spec.ResourceClaims {
		name, decided := podclaims.NameOf(object, entry)
		if !decided {
			pod.Templates = append(pod.Templates, *entry.ResourceClaimTemplateName)
		} else if name != "" {
			if claim := r.claim(fleet.Key{Namespace: object.Namespace, Name: name}); !slices.Contains(pod.Claims, claim) {
				pod.Claims = append(pod.Claims, claim)
			}
		}
	}
	name, translated := podclaims.Generated(object)
	if translated && pod.Demand == nil {
		var demand deviceclasses.Demand
		if demand, pod.Unreadable = deviceclasses.ParseDemand(object.Annotations[api.AnnotationDemand]); pod.Unreadable == nil {
			pod.Demand, pod.raised = &demand, size.Annotations(object.Annotations).Raised(demand)
		}
	}
	if translated && pod.Demand != nil {
		pod.Generated = r.claim(fleet.Key{Namespace: object.Namespace, Name: name})
	}
}

// requests splits what a pod requests into its node's resources and our extended ones.
func (r *Roster) requests(object *corev1.Pod) (host, ours fleet.Resources) {
	all := fleet.ResourcesOf(resourcehelpers.PodRequests(object, resourcehelpers.PodResourcesOptions{}))
	for _, resource := range all.Plus(fleet.Resources{{Name: corev1.ResourcePods, Amount: 1}}) {
		if class := r.Judge.ClassOf(resource.Name); class == "" {
			host = append(host, resource)
		} else if _, isOurs := r.Judge.Classes().ModeOf(class); isOurs {
			ours = append(ours, resource)
		}
	}
	return host.Plus(hostPorts(object)), ours
}

// hostPorts leaves out the one that the webhook chose. A pod is created again
// if that clashes, and must not wait for it.
func hostPorts(pod *corev1.Pod) (ports fleet.Resources) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort > 0 && port.HostIP == "" && strconv.Itoa(int(port.HostPort)) != pod.Annotations[api.AnnotationPortNumber] {
				ports = append(ports, fleet.Port(port))
			}
		}
	}
	return ports
}

func (r *Roster) list(pod *Pod) {
	if len(pod.Spec.ResourceClaims) == 0 && pod.Extended == nil && !gate.Holds(pod.Pod) && pod.gang == "" && pod.kin == "" {
		return
	}
	r.pods.put(pod.Namespace, pod.Key, pod)
	for _, claim := range pod.Claims {
		claim.Users = append(claim.Users, pod)
		r.unsettle(claim)
	}
	if pod.gang != "" {
		r.gangs.put(pod.gang, pod.Key, pod)
	}
	if pod.kin != "" {
		r.kin.put(pod.kin, pod.Key, pod)
	}
	if pod.Spec.NodeName == "" && podcache.Live(pod.Pod) {
		r.unbound[pod.Key] = pod
	}
}

func (r *Roster) unlist(pod *Pod) {
	r.pods.remove(pod.Namespace, pod.Key)
	r.gangs.remove(pod.gang, pod.Key)
	r.kin.remove(pod.kin, pod.Key)
	delete(r.unbound, pod.Key)
	for _, claim := range pod.Claims {
		claim.Users = slices.DeleteFunc(claim.Users, func(user *Pod) bool { return user == pod })
	}
}

// settlePod makes the fleet hold what the pod has of its node, or has been promised.
func (r *Roster) settlePod(pod *Pod) {
	pod.promised = pod.promised && pod.Released() && podcache.Live(pod.Pod)
	switch held, _ := r.Fleet.Held(pod.Key); {
	case pod.Spec.NodeName != "" && !podcache.Finished(pod.Pod):
		if held.Node != pod.Spec.NodeName || !slices.Equal(held.Host, pod.Host) || held.Priority != pod.Priority() {
			r.Fleet.Hold(pod.Key, pod.HoldOn(pod.Spec.NodeName))
		}
	case !pod.promised:
		r.Fleet.Release(pod.Key)
	}
}

// HoldOn returns what the pod itself holds of a node.
func (p *Pod) HoldOn(node string) fleet.Hold {
	return fleet.Hold{Node: node, Host: p.Host, Priority: p.Priority()}
}

// Priority returns the pod's priority.
func (p *Pod) Priority() int32 { return schedulinghelpers.PodPriority(p.Pod) }

// Preempts reports whether the pod's policy lets it evict others.
func (p *Pod) Preempts() bool {
	return p.Spec.PreemptionPolicy == nil || *p.Spec.PreemptionPolicy != corev1.PreemptNever
}

// Raised reports whether the pod waits with more than its author asked for. The autoscaler
// takes that back within seconds, so nobody is evicted and no node is ordered for it until then.
func (p *Pod) Raised() bool {
	return p.raised && !p.Released() && p.Generated != nil && p.Generated.Object == nil
}

// Gang returns the pod's gangs.ID.
func (p *Pod) Gang() string { return p.gang }

// Released reports whether the queue has let the pod go, or never held it.
func (p *Pod) Released() bool { return p.releasing || !gate.Holds(p.Pod) }

// Owns reports whether one of the pod's claims is, or will be, for our devices.
func (p *Pod) Owns(claim *Claim) bool {
	return claim.ours || claim == p.Extended || claim == p.Generated && claim.Object == nil
}

// awaits reports whether the claim is to be allocated for the pod. A pod's
// binding can be seen before the allocation that preceded it.
func (p *Pod) awaits(claim *Claim) bool {
	if p.Spec.NodeName == "" {
		return p.Released() && p.DeletionTimestamp == nil
	}
	// With no such status, a device plugin has served it.
	return claim != p.Extended || p.Status.ExtendedResourceClaimStatus != nil
}

// mayGet reports whether the scheduler can give the pod a claim, or has, in a namespace with a quota.
func (p *Pod) mayGet(claim *Claim) bool {
	return p.Owns(claim) && p.awaits(claim) && (p.releasing || claim == p.Extended || claim.Admitted() || claim.Allocated())
}

// Works reports whether the pod counts against maxWorkers.
func (p *Pod) Works() bool { return slices.ContainsFunc(p.Claims, p.mayGet) }
