package monitoring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type group struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []group `json:"groups"`
}

func installedRules(ctx context.Context) ruleFile {
	return installed[struct{ Spec ruleFile }](ctx, "prometheusrule/tensor-fusion").Spec
}

func (f ruleFile) rules() (rules []rule) {
	for _, group := range f.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// query is PromQL, and the text that its result's labels are put into.
type query struct{ Expr, LegendFormat string }

// dashboardQueries returns them with the variables filled in, as Grafana would.
func dashboardQueries(ctx context.Context) (queries []query) {
	GinkgoHelper()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type    string
			Targets []query
		}
	}
	Expect(json.Unmarshal([]byte(installed[corev1.ConfigMap](ctx, "configmap/tensor-fusion-dashboard").Data["tensor-fusion.json"]), &dashboard)).To(Succeed())
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, query{Expr: regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	variables := strings.NewReplacer("$__rate_interval", "2m", "$pool", ".*")
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" {
			Expect(panel.Targets).NotTo(BeEmpty())
		}
		for _, target := range panel.Targets {
			queries = append(queries, query{variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	return queries
}

// exports holds the values that were seen, by metric and label.
type exports map[string]map[string]sets.Set[string]

// Prometheus's own parser is in a module that would set the versions of half of ours, so
// promtool checks the grammar, and these find the names.
var (
	labelList = regexp.MustCompile(`\b(?:by|on|without|ignoring) *\(([^)]*)\)`)
	// A selector is a word that is no keyword and, unlike a function, has no parenthesis next.
	selector  = regexp.MustCompile(`\b([a-zA-Z_][\w:]*)(?: *\{([^}]*)\}|( *\())?`)
	keywords  = strings.Fields("and or unless bool offset group_left group_right sum min max count")
	matcher   = regexp.MustCompile(`(\w+) *(=~|!~|!=|=) *"([^"]*)"`)
	reference = regexp.MustCompile(`\{\{ *(?:\$labels\.)?(\w+) *\}\}`)
)

// unknownIn returns the metrics, labels and label values that a query names and nothing exports.
func (e exports) unknownIn(q query) (unknown []string) {
	labels := sets.New[string]()
	for _, match := range selector.FindAllStringSubmatch(labelList.ReplaceAllString(q.Expr, ""), -1) {
		metric := match[1]
		if match[3] != "" || slices.Contains(keywords, metric) {
			continue
		}
		if e[metric] == nil {
			unknown = append(unknown, "the metric "+metric)
			continue
		}
		labels = labels.Union(sets.KeySet(e[metric]))
		unknown = append(unknown, e.unmatched(metric, match[2])...)
	}
	grouped := sets.New[string]()
	for _, list := range labelList.FindAllStringSubmatch(q.Expr, -1) {
		grouped.Insert(strings.Fields(strings.ReplaceAll(list[1], ",", " "))...)
	}
	for _, label := range sets.List(grouped.Difference(labels)) {
		unknown = append(unknown, "the label "+label)
	}
	// Every query aggregates, so only the labels that it groups by are left to show.
	for _, shown := range reference.FindAllStringSubmatch(q.LegendFormat, -1) {
		if !grouped.Has(shown[1]) {
			unknown = append(unknown, "the result's label "+shown[1])
		}
	}
	return unknown
}

func (e exports) unmatched(metric, matchers string) (unknown []string) {
	for _, match := range matcher.FindAllStringSubmatch(matchers, -1) {
		values := e[metric][match[1]]
		if values == nil {
			unknown = append(unknown, fmt.Sprintf("the label %s of %s", match[1], metric))
			continue
		}
		for value := range strings.SplitSeq(match[3], "|") {
			// Orders have series only in the states that they are in.
			if value != ".*" && !values.Has(value) && metric != "tensor_fusion_pool_orders" {
				unknown = append(unknown, fmt.Sprintf("the value %s of %s", value, match[1]))
			}
		}
	}
	return unknown
}

var _ = DescribeTable("The check of names notices", func(expr, legend, want string) {
	known := exports{"a": {"x": sets.New("1")}, "b": {"y": sets.New("2")}}
	Expect(known.unknownIn(query{expr, legend})).To(ConsistOf(want))
},
	Entry("a metric", `sum by (x) (rate(a[5m])) / on (x) group_left max(c)`, "{{x}}", "the metric c"),
	Entry("another metric's label", `a{y="2"} or b`, "", "the label y of a"),
	Entry("a value", `a{x=~"1|3"}`, "", "the value 3 of x"),
	Entry("a label to group by", `max by (x, y) (a)`, "", "the label y"),
	Entry("a label that is summed away", `sum(a)`, "{{ $labels.x }}", "the result's label x"),
)
