package podwebhook

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tensor-fusion.ai/dra/controller/internal/annotations"
	"tensor-fusion.ai/dra/controller/internal/gangs"
	"tensor-fusion.ai/dra/controller/internal/podgroups"
	"tensor-fusion.ai/dra/controller/internal/workloads"
)

// enrolDerived records the gang of a pod of a JobSet, a RayCluster or a LeaderWorkerSet,
// and leaves any other pod alone. It returns how many pods like this one must start together.
func (h *Handler) enrolDerived(ctx context.Context, pod *corev1.Pod, gang *annotations.Gang) (alike int32, _ field.ErrorList, _ error) {
	group, err := podgroups.Of(ctx, h.Live, pod)
	if group == nil || err != nil {
		return 1, nil, err
	}
	name := workloads.Name(group.Name)
	at := slices.IndexFunc(group.Roles, func(role podgroups.Role) bool { return role.Name == group.Own })
	if at < 0 {
		if size := cmp.Or(group.Pods, gang.MinMembers); size > 0 {
			join(pod, group.ID, name, gangs.Member{}, size, min(size, cmp.Or(gang.MinMembers, size)))
		}
		return 1, nil, nil
	}
	own := group.Roles[at]
	member := gangs.Member{Role: own.Name, Leads: own.Leads}
	if own.Domain != nil {
		member.Domain = new(*own.Domain)
		member.Domain.Index = group.Set
	}
	if problems, err := h.cast(ctx, pod, group, &member); err != nil || problems != nil {
		return 0, problems, err
	}
	// If all roles start from none, any one pod is a quorum.
	if group.Elastic && gang.MinMembers == 0 && slices.ContainsFunc(group.Roles, func(role podgroups.Role) bool { return role.Least > 0 && slices.Contains(member.Roles, role.Name) }) {
		member.Quorum = &own.Least
	}
	desired, required := group.Size(member.Roles, gang.MinMembers)
	if member.Expected != nil && required > gangs.MostExpected {
		return 0, tooManyExpected(required), nil
	}
	join(pod, group.ID, name, member, desired, required)
	if gang.MinMembers > 0 {
		return 1, nil, nil
	}
	return max(own.Least, 1), nil, nil
}

// cast finds the roles whose pods will join the gang, and what they are like if they come in turn.
func (h *Handler) cast(ctx context.Context, pod *corev1.Pod, group *podgroups.Group, member *gangs.Member) (field.ErrorList, error) {
	for _, role := range group.Roles {
		if role.Template == nil || role.Name == group.Own && !group.Ordered {
			member.Roles = append(member.Roles, role.Name)
			continue
		}
		tried, err := h.rehearse(ctx, pod, role.Template)
		switch {
		case err != nil:
			return nil, err
		case !tried.joins && role.Name != group.Own:
			continue
		case group.Ordered && len(tried.problems) > 0 && role.Name != group.Own:
			return tried.refusal(role.Name), nil // the pod would hold its GPUs for nothing
		}
		if member.Roles = append(member.Roles, role.Name); group.Ordered && len(tried.problems) == 0 {
			expected := gangs.Expect(tried.pod)
			expected.Role, expected.Pods, expected.Sets = role.Name, role.Least, 1
			if role.Domain != nil && role.Sets > 0 {
				expected.Domain, expected.Pods, expected.Sets = role.Domain, role.Pods/role.Sets, role.Sets
			}
			member.Expected = append(member.Expected, expected)
		}
	}
	if len(member.Roles) == 1 && member.Domain == nil {
		member.Expected = nil // they all come at once, whatever they have waited for
	}
	return nil, nil
}
