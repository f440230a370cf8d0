package provisioning

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/orders/order"
	"tensor-fusion.ai/dra/controller/internal/placeholders"
	"tensor-fusion.ai/dra/controller/internal/procurement"
)

// reasonRefused is a pool's problem when the API server does not take its order.
const reasonRefused = "OrderRefused"

// carryOut adds what becomes of the purchases to the survey and the plan.
func (p *Provisioner) carryOut(ctx context.Context, s *survey, plan *procurement.Plan) error {
	objects, err := s.book.objects(), p.writeMisses(ctx, s, plan.Misses)
	for name, record := range plan.Records {
		p.cacheIsCurrent = false
		err = errors.Join(err, p.annotate(ctx, objects[name], procurement.AnnotationRecord, record.String()))
	}
	err = errors.Join(err, p.withdraw(ctx, s, plan.Awaited, objects))
	if p.gathering.over(plan.Purchases, s.Now) {
		p.purchase(ctx, s, plan)
	}
	return err
}

// writeMisses remembers those that it cannot write. Nodes that are ordered in vain
// must be counted, or there would be no end to them.
func (p *Provisioner) writeMisses(ctx context.Context, s *survey, changed map[*corev1.Pod]procurement.Misses) (errs error) {
	p.unwritten = map[types.UID]procurement.Misses{}
	for pod := range s.Snapshot.Roster.Unbound() {
		if misses, known := s.Unwritten[pod.UID]; known {
			p.unwritten[pod.UID] = misses
		}
	}
	for pod, misses := range changed {
		delete(p.unwritten, pod.UID)
		if gangs.StandsIn(pod) {
			p.unwritten[pod.UID] = misses
		} else if err := p.annotate(ctx, pod, procurement.AnnotationMisses, misses.String()); err != nil {
			p.unwritten[pod.UID], errs = misses, errors.Join(errs, err)
		}
	}
	return errs
}

func (p *Provisioner) annotate(ctx context.Context, object client.Object, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %q}}}`, object.GetUID(), key, value)
	if err := p.Client.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotate %s: %w", object.GetName(), err)
	}
	return nil
}

// withdraw deletes the GPUNodeClaims that nothing needs and that have no node yet, and
// the placeholders that have failed or served. Compaction sees to nodes that have joined.
func (p *Provisioner) withdraw(ctx context.Context, s *survey, awaited map[string]bool, objects map[string]client.Object) (err error) {
	before := p.unneeded
	p.unneeded = map[string]time.Time{}
	for _, o := range s.Orders {
		object := objects[o.Name]
		placeholder, isPlaceholder := object.(*corev1.Pod)
		switch {
		case object == nil || object.GetDeletionTimestamp() != nil:
			continue
		case isPlaceholder && placeholders.Guards(placeholder, s.Snapshot.Roster.Fleet, s.book.placeholders) && o.State != order.Leaving:
			continue
		case isPlaceholder && (o.State == order.Failed || o.State == order.Leaving):
		case awaited[o.Name] || !isPlaceholder && (!o.Record.Planned || o.State != order.InFlight || o.Node != ""):
			continue
		default:
			since, known := before[o.Name]
			if !known {
				since = s.Now
			}
			if p.unneeded[o.Name] = since; s.Now.Sub(since) < p.Grace {
				continue
			}
		}
		err = errors.Join(err, p.delete(ctx, s, o, object))
	}
	return err
}

// delete leaves an order that has changed since the plan, perhaps by getting its node.
func (p *Provisioner) delete(ctx context.Context, s *survey, o procurement.Order, object client.Object) error {
	p.cacheIsCurrent = false
	switch err := p.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}); {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return nil
	case err != nil:
		return fmt.Errorf("withdraw %s: %w", o.Name, err)
	}
	log.FromContext(ctx).Info("Deleted an order", "order", o.Name, "pool", o.Pool, "problem", o.Problem.Message)
	switch pool := s.pools.Named(o.Pool); {
	case pool == nil:
	case o.State == order.Failed:
		p.Events.Eventf(pool.GPUPool, object, corev1.EventTypeWarning, "NodeGroupFailed", "Withdraw", "Node group %s is passed over for at least %s: %s", o.Offering.InstanceType, avoidance, o.Problem.Message)
	case o.State == order.InFlight:
		p.Events.Eventf(pool.GPUPool, object, corev1.EventTypeNormal, "OrderWithdrawn", "Withdraw", "Withdrew %s, which is no longer needed", o.Name)
	}
	return nil
}

// purchase stops at a pool's first refusal, which the pool and the pods then show.
func (p *Provisioner) purchase(ctx context.Context, s *survey, plan *procurement.Plan) {
	if p.cacheIsCurrent = false; s.Now.Sub(p.refused) >= refusalBackoff {
		p.refusals = map[string]procurement.Problem{}
	}
	for _, purchase := range plan.Purchases {
		if _, refused := p.refusals[purchase.Pool]; refused {
			continue
		}
		name, err := p.create(ctx, s, purchase)
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot order a node", "pool", purchase.Pool)
			p.refusals[purchase.Pool], p.refused = procurement.Problem{Reason: reasonRefused, Message: "the order was not stored: " + err.Error()}, s.Now
			continue
		}
		s.Orders = append(s.Orders, procurement.Order{Name: name, Pool: purchase.Pool, State: order.InFlight})
		for _, booking := range purchase.Bookings {
			booking.Order = name
			plan.Bookings = append(plan.Bookings, booking)
		}
	}
	p.Queue.Book(procurement.Booker, plan.Bookings)
}

func (p *Provisioner) create(ctx context.Context, s *survey, purchase procurement.Purchase) (name string, err error) {
	pool, b := s.pools.Named(purchase.Pool).GPUPool, purchase.Blueprint
	var object client.Object
	if b.Group {
		var nodes corev1.NodeList
		if err := p.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
			return "", err
		}
		group := groupOf(pool, b.Name)
		object = p.Placeholders.New(pool, group, p.Placeholders.Taken(group, nodes.Items, s.Snapshot.Roster.Fleet, s.Now))
	} else {
		object = claimFor(pool, b)
	}
	annotated := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&annotated, procurement.AnnotationRecord, purchase.Record.String())
	object.SetAnnotations(annotated.Annotations)
	if err := p.Client.Create(ctx, object); err != nil {
		return "", err
	}
	name, pods := object.GetName(), len(purchase.Record.Seats)
	log.FromContext(ctx).Info("Ordered a node", "order", name, "pool", pool.Name, "type", b.Name, "costPerHour", b.HourlyPrice, "pods", pods)
	p.Events.Eventf(pool, object, corev1.EventTypeNormal, "NodeOrdered", "Order", "Ordered a %s as %s, at $%.2f an hour, for %s", b.Name, name, b.HourlyPrice, purpose(pods))
	return name, nil
}

func purpose(pods int) string {
	switch pods {
	case 0:
		return "minResources or warmResources"
	case 1:
		return "1 pod"
	}
	return fmt.Sprint(pods, " pods")
}
