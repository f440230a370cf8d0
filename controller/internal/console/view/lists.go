package view

import (
	"cmp"
	"math"
	"slices"

	"tensor-fusion.ai/dra/controller/internal/console/summary"
)

// No answer grows with the cluster, but for a few bytes for each node.
const nodesPerPage, rowsPerPage = 24, 100

// Map is a page of nodes, and a glance at those of all pages.
type Map struct {
	Page[Node]
	Glance []Glance `json:"glance"`
}

// Glance is a node in brief.
type Glance struct {
	Name string `json:"name"`
	// Percent is how much is reserved of its compute or of its VRAM, whichever is more.
	Percent  int  `json:"percent"`
	Troubled bool `json:"troubled,omitempty"`
}

// Map lists nodes by name.
func (s *Snapshot) Map(scope Scope, q Query) Map {
	var found []Node
	glance := []Glance{}
	for _, node := range s.nodes {
		if node, visible := scope.cut(node); visible && q.findsNode(node) {
			var t summary.Totals
			node.addTo(&t)
			part := max(t.Reserved.TFLOPS/max(t.Size.TFLOPS, 1), float64(t.Reserved.VRAMBytes)/float64(max(t.Size.VRAMBytes, 1)))
			troubled := node.Trouble != "" || slices.ContainsFunc(node.GPUs, func(gpu GPU) bool { return gpu.Trouble != "" })
			found, glance = append(found, node), append(glance, Glance{Name: node.Name, Percent: int(math.Round(100 * part)), Troubled: troubled})
		}
	}
	return Map{Page: pageOf(found, q.Page, nodesPerPage), Glance: glance}
}

func (q Query) findsNode(node Node) bool {
	inNamespace, found := q.Namespace == "", q.finds(node.Name, node.Trouble)
	for _, gpu := range node.GPUs {
		found = found || q.finds(gpu.Model, gpu.UUID, gpu.Trouble)
		for _, share := range gpu.Shares {
			if q.inNamespace(share.Namespace) {
				inNamespace, found = true, found || q.findsShare(share)
			}
		}
	}
	return inNamespace && found && (q.Pool == "" || q.Pool == node.Pool)
}

func (q Query) findsShare(share Share) bool {
	return q.finds(share.Namespace, string(share.Mode)) || q.finds(share.Pods...)
}

// Holder is a share and where it is.
type Holder struct {
	*Share
	Node  string `json:"node"`
	Index int    `json:"index"`
	Model string `json:"model,omitempty"`
}

// Holders lists shares by namespace and pod.
func (s *Snapshot) Holders(scope Scope, q Query) Page[Holder] {
	var found []Holder
	for _, node := range s.nodes {
		for _, gpu := range node.GPUs {
			for i, share := range gpu.Shares {
				if scope.Pods.has(share.Namespace) && q.inNamespace(share.Namespace) && (q.findsShare(share) || q.finds(node.Name, gpu.Model)) {
					found = append(found, Holder{Share: &gpu.Shares[i], Node: node.Name, Index: gpu.Index, Model: gpu.Model})
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), slices.Compare(a.Pods, b.Pods), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Index, b.Index))
	})
	return pageOf(found, q.Page, rowsPerPage)
}

// Waiting lists pods, with the longest wait first.
func (s *Snapshot) Waiting(scope Scope, q Query) Page[Waiter] {
	return pageOf(keep(s.waiting, func(w Waiter) bool {
		return scope.Pods.has(w.Namespace) && q.inNamespace(w.Namespace) && q.finds(w.Namespace, w.Name, w.Reason)
	}), q.Page, rowsPerPage)
}

// Quotas lists them by namespace.
func (s *Snapshot) Quotas(scope Scope, q Query) Page[Quota] {
	return pageOf(keep(s.quotas, func(quota Quota) bool {
		return scope.Quotas.has(quota.Namespace) && q.inNamespace(quota.Namespace) && q.finds(quota.Namespace, quota.Name)
	}), q.Page, rowsPerPage)
}
