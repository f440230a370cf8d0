package podgroups

import (
	"math"
	"slices"
)

// Size returns how many pods some of the group's roles have, and how many of those
// must start together. minMembers, unless zero, replaces the owner's word on that.
func (g *Group) Size(roles []string, minMembers int32) (desired, required int32) {
	var pods, least, left int64
	for _, role := range g.Roles {
		if slices.Contains(roles, role.Name) {
			pods, least = pods+int64(role.Pods), least+int64(role.Least)
		}
	}
	if left = least; g.Elastic {
		left = pods
	}
	if minMembers > 0 {
		least = min(int64(minMembers), left)
	}
	bounded := func(count int64) int32 { return int32(min(max(count, 1), math.MaxInt32)) }
	return bounded(pods), bounded(least)
}
