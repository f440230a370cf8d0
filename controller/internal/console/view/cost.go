package view

import (
	"cmp"
	"slices"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller/internal/cost"
)

const (
	dearestNamespaces = 12
	// maxHourly keeps sums finite at any price, which JSON needs.
	maxHourly = 1e12
)

// Charge is an hourly cost.
type Charge struct {
	Namespace string  `json:"namespace"`
	Workload  string  `json:"workload,omitempty"`
	Pool      string  `json:"pool,omitempty"`
	QoS       api.QoS `json:"qos,omitempty"`
	Hourly    float64 `json:"hourly"`
}

// Cost is a page of workloads, and the dearest namespaces of all pages.
type Cost struct {
	Page[Charge]
	Namespaces []Charge `json:"namespaces"`
}

func charges(bill cost.Bill) []Charge {
	all := make([]Charge, 0, len(bill))
	for account, hourly := range bill {
		all = append(all, Charge{Namespace: account.Namespace, Workload: account.Workload, Pool: account.Pool, QoS: account.QoS, Hourly: min(hourly, maxHourly)})
	}
	slices.SortFunc(all, dearestFirst)
	return all
}

func dearestFirst(a, b Charge) int {
	return cmp.Or(cmp.Compare(b.Hourly, a.Hourly), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.QoS, b.QoS))
}

// Cost lists workloads, with the dearest first.
func (s *Snapshot) Cost(scope Scope, q Query) Cost {
	found := keep(s.charges, func(c Charge) bool {
		return scope.Pods.has(c.Namespace) && q.inNamespace(c.Namespace) && q.finds(c.Namespace, c.Workload, c.Pool)
	})
	sums := map[string]float64{}
	for _, charge := range found {
		sums[charge.Namespace] += charge.Hourly
	}
	namespaces := []Charge{}
	for namespace, hourly := range sums {
		namespaces = append(namespaces, Charge{Namespace: namespace, Hourly: hourly})
	}
	slices.SortFunc(namespaces, dearestFirst)
	return Cost{Page: pageOf(found, q.Page, rowsPerPage), Namespaces: namespaces[:min(len(namespaces), dearestNamespaces)]}
}
