package dispatch

import (
	"context"
	"errors"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podgroups"
	"tensor-fusion.ai/dra/controller/internal/remote/role"
)

// Confirm takes the deadline off a member of a gang that has formed. It is then never rolled back.
func (w *Writer) Confirm(ctx context.Context, pod *corev1.Pod) (receipt Receipt, err error) {
	err = w.patch(ctx, &receipt, pod, func(pod *corev1.Pod) { delete(pod.Annotations, api.AnnotationGangDeadline) })
	return receipt, err
}

// Resize lowers the size on a gang's waiting members if their workload has
// shrunk. They would otherwise wait for members that never come.
func (w *Writer) Resize(ctx context.Context, members []*corev1.Pod) error {
	if gangs.Spans(members[0]) {
		return w.resizeAcrossOwners(ctx, members)
	}
	size, err := gangs.SizeOf(ctx, w.Live, members[0].Namespace, role.Controller(members[0]))
	for _, pod := range members {
		desired, required := sizeOn(pod)
		if required = size.Quorum(required); size.Pods > 0 {
			desired = min(desired, size.Pods)
		}
		if minMembers(pod) == 0 {
			required = min(required, desired)
		}
		err = errors.Join(err, w.lower(ctx, pod, desired, required))
	}
	return err
}

func (w *Writer) resizeAcrossOwners(ctx context.Context, members []*corev1.Pod) error {
	spent, err := w.spent(ctx, members)
	var group *podgroups.Group
	if err == nil && gangs.Derived(members[0]) {
		group, err = podgroups.Of(ctx, w.Live, members[0])
	}
	if err != nil {
		return err
	}
	for _, pod := range members {
		desired, required := sizeOn(pod)
		coming := desired
		if member, _ := gangs.MemberOf(pod); group != nil && len(group.Roles) > 0 && len(member.Roles) > 0 {
			desired, required = group.Size(member.Roles, minMembers(pod))
			_, coming = group.Size(member.Roles, math.MaxInt32)
		}
		err = errors.Join(err, w.lower(ctx, pod, desired, min(required, max(coming-spent, 1))))
	}
	return err
}

// spent returns how many pods the members' Jobs no longer create, being near their end.
func (w *Writer) spent(ctx context.Context, members []*corev1.Pod) (pods int32, _ error) {
	seen := map[string]bool{}
	for _, pod := range members {
		owner := role.Controller(pod)
		if owner == nil || owner.Kind != "Job" || seen[owner.Name] {
			continue
		}
		seen[owner.Name] = true
		size, err := gangs.SizeOf(ctx, w.Live, pod.Namespace, owner)
		if err != nil {
			return 0, err
		}
		pods += size.Pods - size.Quorum(size.Pods)
	}
	return pods, nil
}

func sizeOn(pod *corev1.Pod) (desired, required int32) {
	read := func(key string) int32 {
		count, _ := strconv.ParseInt(pod.Annotations[key], 10, 32)
		return int32(count)
	}
	return read(api.AnnotationGangDesiredMembers), read(api.AnnotationGangRequiredMembers)
}

func minMembers(pod *corev1.Pod) int32 {
	if terms, _ := annotations.GangOf(pod); terms != nil {
		return terms.MinMembers
	}
	return 0
}

func (w *Writer) lower(ctx context.Context, pod *corev1.Pod, desired, required int32) error {
	oldDesired, oldRequired := sizeOn(pod)
	if desired >= oldDesired && required >= oldRequired {
		return nil
	}
	return w.patch(ctx, new(Receipt), pod, func(pod *corev1.Pod) {
		pod.Annotations[api.AnnotationGangDesiredMembers] = strconv.Itoa(int(min(desired, oldDesired)))
		pod.Annotations[api.AnnotationGangRequiredMembers] = strconv.Itoa(int(min(required, oldRequired)))
	})
}
