package pairing

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/disruption"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/gate"
	"tensor-fusion.ai/dra/controller/internal/kueue"
	"tensor-fusion.ai/dra/controller/internal/podcache"
	"tensor-fusion.ai/dra/controller/internal/remote/outfit"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
	"tensor-fusion.ai/dra/controller/internal/remote/template"
)

const (
	// shortestLife keeps a worker that cannot run from being created in a tight loop.
	shortestLife = 10 * time.Second
	// mostAtOnce bounds the workers that one plan adds to a crew. Their arrival brings the next plan.
	mostAtOnce = 50
)

// crew is workers that are alike, and the clients that may use them.
type crew struct {
	// order is for any of them. Its name is the stem of theirs.
	order outfit.Order
	size  int
	// frozen says that no worker is to be added.
	frozen  bool
	shared  bool
	clients []client
	// idle says why there is no worker, if none is coming.
	idle string
}

func ownerOf(pod *corev1.Pod) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}
}

// orderLike returns an order for the worker that a client asks for.
func orderLike(c client) outfit.Order {
	values := annotations.ForWorker(c.Annotations)
	maps.Copy(values, disruption.Protections(c.Pod)) // the client's work is lost with its worker
	return outfit.Order{
		Namespace: c.Namespace, Role: role.Worker{Workload: c.Workload},
		Pool: c.Annotations[api.AnnotationGPUPool], Vendor: c.Annotations[api.AnnotationVendor],
		Annotations: values, Template: c.Annotations[api.AnnotationWorkerPodTemplate],
		PriorityClass: c.Spec.PriorityClassName, PullSecrets: c.Spec.ImagePullSecrets,
	}
}

func (p *planner) ownCrew(c client) crew {
	own := crew{order: orderLike(c), size: 1, frozen: c.DeletionTimestamp != nil, clients: []client{c}}
	own.order.Name, own.order.Secret, own.order.Owner = c.Connection, c.Connection, ownerOf(c.Pod)
	own.order.Role.Gang, own.order.Role.Kueue = c.Labels[api.LabelGang], kueue.Manages(c.Pod)
	if controller := metav1.GetControllerOf(c.Pod); controller != nil {
		own.order.Role.Controller, own.order.Role.TemplateHash = controller, role.TemplateHash(c.Pod)
		own.order.Role.Latecomer = p.succeeded[controller.UID] && (c.Annotations[api.AnnotationGangEnabled] == "true" || own.order.Role.Gang != "")
	}
	if others := slices.DeleteFunc(gate.Others(c.Pod), func(name string) bool { return name == api.WorkerGate }); len(others) > 0 {
		own.frozen, own.idle = true, "Waiting for the scheduling gate "+strings.Join(others, ", ")+" to be lifted; no GPU is reserved until then"
	}
	return own
}

// sharedCrew follows a user's own workload, or else the newest client whose profile has replicas.
func (p *planner) sharedCrew(clients []client) crew {
	shared := crew{shared: true, clients: clients, idle: "Waiting for TensorFusionWorkload " + p.Name.Name + " to have replicas"}
	var newest *client
	for i := range clients {
		if clients[i].Replicas != nil {
			newest = &clients[i]
		}
	}
	switch workload := p.Workload; {
	case workload == nil || workload.DeletionTimestamp != nil:
		return shared
	case role.IsGroup(workload):
		shared.order, shared.size = orderOf(workload), int(*workload.Spec.Replicas)
	case newest != nil:
		shared.order, shared.size = orderLike(*newest), max(int(*newest.Replicas), 0)
		shared.order.Role.Revision = digest(newest.Annotations[api.AnnotationDemand] + shared.order.Template)
		delete(shared.order.Annotations, api.AnnotationEnabledReplicas) // it counts clients
	default:
		return shared
	}
	if shared.size > 0 {
		shared.idle = ""
	}
	const longestStem = 40
	name := strings.TrimRight(p.Name.Name[:min(len(p.Name.Name), longestStem)], "-.") + "-gpu-" + digest(string(p.Workload.UID))
	shared.order.Name, shared.order.Secret = name, name
	shared.order.Owner = metav1.OwnerReference{
		APIVersion: tfv1.GroupVersion.String(), Kind: "TensorFusionWorkload", Name: p.Workload.Name, UID: p.Workload.UID, Controller: new(true),
	}
	return shared
}

// orderOf leaves the amounts out. Admission reads them from the workload, as from a profile.
func orderOf(workload *tfv1.TensorFusionWorkload) outfit.Order {
	spec := workload.Spec
	order := outfit.Order{
		Namespace: workload.Namespace, Pool: spec.PoolName, Vendor: spec.Vendor, Model: strings.TrimSpace(spec.GPUModel),
		Template: template.Text(spec.WorkerPodTemplate), Annotations: annotations.ForGroupWorker(spec),
	}
	spec.Replicas = nil
	settings, _ := json.Marshal(spec) // it was decoded from JSON
	order.Role = role.Worker{Workload: workload.Name, Group: true, Revision: digest(string(settings))}
	return order
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:5])
}

func (p *planner) plan(c crew) {
	var planned Crew
	workers := p.retain(c)
	for index := 0; !c.frozen && len(workers)+len(planned.Orders) < min(c.size, len(workers)+mostAtOnce); index++ {
		order := c.order
		if order.Name = fmt.Sprint(order.Name, "-worker-", index); !p.names[order.Name] {
			planned.Orders = append(planned.Orders, order)
		}
	}

	keys := map[string][]byte{}
	for i, worker := range p.seat(c, workers) {
		member := c.clients[i]
		keys[member.Connection] = p.Root.of(member.Namespace, member.Connection)
		secret := newSecret(member.Namespace, member.Connection, ownerOf(member.Pod), map[string][]byte{outfit.KeyFile: keys[member.Connection]})
		pair := p.pair(member, worker, fingerprint(secret), c.idle)
		// A new worker of its own mounts the Secret, which somebody may have deleted since.
		if member.Annotations[api.AnnotationKeys] != pair.fingerprint || !c.shared && len(planned.Orders) > 0 {
			planned.Secrets = append(planned.Secrets, secret)
		}
		planned.Pairs = append(planned.Pairs, pair)
	}
	if c.shared && c.size > 0 {
		secret := newSecret(c.order.Namespace, c.order.Secret, c.order.Owner, keys)
		planned.Fingerprint = fingerprint(secret)
		planned.Outdated = slices.DeleteFunc(workers, func(w *corev1.Pod) bool { return w.Annotations[api.AnnotationKeys] == planned.Fingerprint })
		if len(planned.Outdated)+len(planned.Orders) > 0 {
			// It goes first, so that no client's trouble keeps another's key from being withdrawn.
			planned.Secrets = slices.Insert(planned.Secrets, 0, secret)
		}
	}
	p.Crews = append(p.Crews, planned)
}

// retain returns the crew's workers that stay, the most useful first, and dismisses the others.
func (p *planner) retain(c crew) (kept []*corev1.Pod) {
	if c.size == 0 {
		return nil
	}
	stale := func(w *corev1.Pod) bool {
		record, _ := role.OfWorker(w)
		return record.Revision != c.order.Role.Revision || c.order.Role.Latecomer && !record.Latecomer && gate.Holds(w)
	}
	for _, w := range p.workers[c.order.Owner.UID] {
		if w.DeletionTimestamp != nil || broken(w) && !p.younger(w, shortestLife) || stale(w) && !serves(w) {
			p.dismiss(w)
		} else {
			kept = append(kept, w)
		}
	}
	delete(p.workers, c.order.Owner.UID)

	load := loadOf(c.clients, kept)
	slices.SortStableFunc(kept, func(a, b *corev1.Pod) int { return cmp.Or(servingFirst(a, b), load[b.Name]-load[a.Name]) })
	if len(kept) > c.size {
		p.dismiss(kept[c.size:]...)
		return kept[:c.size]
	}
	// New settings reach one worker at a time, while all the others serve.
	if len(kept) == c.size && serves(kept[c.size-1]) {
		for i, w := range slices.Backward(kept) {
			if stale(w) {
				p.dismiss(w)
				return slices.Delete(kept, i, i+1)
			}
		}
	}
	return kept
}

// broken reports whether a worker has ended, or has no claim because the webhook was passed over.
func broken(worker *corev1.Pod) bool {
	return podcache.Finished(worker) || worker.Annotations[api.AnnotationDemand] == ""
}

// serves reports whether clients can start on a worker. One whose gang may yet be rolled back
// does not, unless its client must run for the rest of that gang to be created.
func serves(worker *corev1.Pod) bool {
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	member, _ := gangs.MemberOf(worker)
	return !broken(worker) && worker.Status.PodIP != "" && (worker.Annotations[api.AnnotationGangDeadline] == "" || member.Leads) && slices.ContainsFunc(worker.Status.Conditions, ready)
}

func servingFirst(a, b *corev1.Pod) int {
	switch first := serves(a); {
	case first == serves(b):
		return 0
	case first:
		return -1
	}
	return 1
}
