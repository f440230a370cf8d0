package top

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/utils/ptr"

	"tensor-fusion.ai/dra/controller/cli/internal/text"
)

const (
	barWidth = 10
	unknown  = "-"
)

// cells are the columns that describe a row, by their headings.
var cells = map[string]func(Row) string{
	"NAMESPACE": func(r Row) string { return r.Namespace },
	"NAME":      func(r Row) string { return cmp.Or(r.Name, "<none>") },
	"NODE":      func(r Row) string { return r.Node },
	"STATUS":    func(r Row) string { return r.Status },
	"HEALTH":    func(r Row) string { return cmp.Or(r.Status, "ok") },
	"POOL":      func(r Row) string { return strings.Join(r.Pools, ",") },
	"MODEL":     func(r Row) string { return strings.Join(r.Models, ",") },
	"MODE":      func(r Row) string { return strings.Join(r.Isolation, ",") },
	"QUOTA":     func(r Row) string { return r.Quota },
	"PODS":      func(r Row) string { return strconv.Itoa(r.Pods) },
	"GPUS": func(r Row) string {
		if r.GPUs == 0 && r.Namespace != "" { // a pod whose claim does not tell yet
			return ""
		}
		return strconv.Itoa(r.GPUs)
	},
	"GPU": func(r Row) string {
		if r.Index == nil {
			return ""
		}
		return strconv.Itoa(*r.Index)
	},
}

// Layout is the headings of the columns before and after the figures.
type Layout struct {
	Before, After []string
	NoHeaders     bool
}

// Print writes a table.
func Print(to io.Writer, rows []Row, layout Layout) error {
	w := printers.GetNewTabWriter(to)
	if !layout.NoHeaders {
		figures := []string{"TFLOPS USED/REQ/TOTAL", "VRAM GiB USED/REQ/TOTAL", "$/HOUR"}
		fmt.Fprintln(w, strings.Join(slices.Concat(layout.Before, figures, layout.After), "\t"))
	}
	var mostTFLOPS, mostVRAM float64
	for _, row := range rows {
		mostTFLOPS, mostVRAM = max(mostTFLOPS, ptr.Deref(row.TFLOPS.Requested, 0)), max(mostVRAM, ptr.Deref(row.VRAM.Requested, 0))
	}
	for _, row := range rows {
		hourly := unknown
		if row.HourlyCost != nil {
			hourly = strconv.FormatFloat(*row.HourlyCost, 'f', 2, 64)
		}
		figures := []string{row.TFLOPS.show(1, mostTFLOPS), row.VRAM.show(1<<30, mostVRAM), hourly}
		fmt.Fprintln(w, strings.Join(slices.Concat(describe(row, layout.Before), figures, describe(row, layout.After)), "\t"))
	}
	return w.Flush()
}

func describe(row Row, headings []string) (described []string) {
	for _, heading := range headings {
		described = append(described, cmp.Or(text.Line(cells[heading](row)), unknown))
	}
	return described
}

// show draws a bar of the total, or of the table's largest request where that is not known.
func (g Gauge) show(unit, largest float64) string {
	length := func(value *float64) int {
		if ptr.Deref(value, 0) <= 0 {
			return 0
		}
		return int(min(max(math.Round(*value/cmp.Or(ptr.Deref(g.Total, 0), largest, *value)*barWidth), 1), barWidth))
	}
	number := func(value *float64) string {
		if value == nil {
			return unknown
		}
		return text.Number(*value / unit)
	}
	used := length(g.Used)
	filled := max(used, length(g.Requested))
	return fmt.Sprintf("[%s%s%s] %s/%s/%s", strings.Repeat("#", used), strings.Repeat("=", filled-used), strings.Repeat(".", barWidth-filled),
		number(g.Used), number(g.Requested), number(g.Total))
}
