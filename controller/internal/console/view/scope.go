package view

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Scope is what a viewer may see. The zero value is nothing.
type Scope struct {
	Nodes, Pools bool
	Pods, Quotas Namespaces
}

// Namespaces are all, or some.
type Namespaces struct {
	All  bool
	Some sets.Set[string]
}

func (n Namespaces) has(namespace string) bool { return n.All || n.Some.Has(namespace) }

// Query narrows a list. It is matched only against what the scope lets through,
// so that no search tells of a hidden name.
type Query struct {
	Namespace, Pool, Text string
	// Page counts from 0.
	Page int
}

func (q Query) inNamespace(namespace string) bool {
	return q.Namespace == "" || q.Namespace == namespace
}

func (q Query) finds(texts ...string) bool {
	wanted := strings.ToLower(q.Text)
	return wanted == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	Page  int `json:"page"`
	Pages int `json:"pages"`
	Total int `json:"total"`
}

// pageOf returns the nearest page that there is, since a list may shrink under its viewer.
func pageOf[T any](all []T, number, size int) Page[T] {
	pages := max((len(all)+size-1)/size, 1)
	number = min(max(number, 0), pages-1)
	return Page[T]{Items: append([]T{}, all[number*size:min((number+1)*size, len(all))]...), Page: number, Pages: pages, Total: len(all)}
}

// cut returns a node as the viewer may see it. With the right to nodes, others' shares have
// only their size. Without it, there are only the GPUs that the viewer's pods hold, and only those shares.
func (s Scope) cut(node Node) (_ Node, visible bool) {
	if s.Nodes && s.Pods.All {
		return node, true
	}
	var gpus []GPU
	for _, gpu := range node.GPUs {
		var own, others []Share
		for _, share := range gpu.Shares {
			if s.Pods.has(share.Namespace) {
				own = append(own, share)
			} else if s.Nodes {
				others = append(others, Share{Reserved: share.Reserved})
			}
		}
		slices.SortFunc(others, bySize) // their order was that of their names
		if s.Nodes {
			gpu.Shares = slices.Concat(own, others)
			gpus = append(gpus, gpu)
		} else if len(own) > 0 {
			gpu = GPU{Index: gpu.Index, Model: gpu.Model, Size: gpu.Size, Trouble: gpu.Trouble, Shares: own}
			for _, share := range own {
				gpu.Reserved = gpu.Reserved.Plus(share.Reserved)
			}
			gpus = append(gpus, gpu)
		}
	}
	if len(gpus) == 0 {
		return Node{Name: node.Name, Pool: node.Pool, Trouble: node.Trouble, GPUs: []GPU{}}, s.Nodes
	}
	if node.GPUs = gpus; !s.Nodes {
		node.Trouble = ""
	}
	return node, true
}
