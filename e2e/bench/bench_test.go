//go:build bench

// Package bench measures the product's figures. docs/performance.md gives the
// method. A missed target is reported, not failed: machines differ.
package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

// figures is the content of bench.json.
type figures map[string]float64

var (
	atMost = figures{
		"prepare.p99Millis": 25, "plugin.rssMiB": 60, "webhook.p99Millis": 1, "operator.rssMiB": 400,
		"limiter.launchOverheadNanos": 100, "limiter.allocOverheadNanos": 1000, "limiter.worstErrorPoints": 3,
		"limiter.ascendWorstErrorPoints": 3, "limiter.ppuWorstErrorPoints": 3, "limiter.musaWorstErrorPoints": 3,
		"placement.nodesUsed": 192, "placement.decisionP99Micros": 500, "placement.decisionGrowth": 3, "placement.operatorWritesPerPod": 4,
		"provision.costOverOptimal": 1.10, "provision.planMillis": 1000, "provision.planMillisWithNodesDue": 1000, "provision.planMillisBesideRunning": 1000,
		"defrag.nodesOverOptimal": 1.10, "defrag.planMillis": 1000,
		"remote.slowdownAt1ms": 1.10, "remote.roundTripsPerLaunch": 0, "remote.roundTripsPerAsyncCopy": 0, "remote.roundTripsPerEventRecord": 0,
	}
	atLeast = figures{"placement.speedup": 3, "remote.copyOverSocket": 0.8}
)

func TestFigures(t *testing.T) {
	log.SetLogger(logr.Discard())
	measured := figures{}
	t.Run("plugin", func(t *testing.T) { measurePlugin(t, measured) })
	t.Run("limiter", func(t *testing.T) { measureLimiter(t, measured) })
	t.Run("vendors", func(t *testing.T) { measureVendors(t, measured) })
	t.Run("remote", func(t *testing.T) { measureRemote(t, measured) })
	t.Run("webhook", func(t *testing.T) { measureWebhook(t, measured) })
	t.Run("decision", func(t *testing.T) { measureDecisions(t, measured) })
	t.Run("provision", func(t *testing.T) { measureProvisioning(t, measured) })
	t.Run("defrag", func(t *testing.T) { measureDefrag(t, measured) })
	t.Run("slots", func(t *testing.T) { measureSlots(t, measured) })
	t.Run("placement", func(t *testing.T) { measurePlacement(t, measured) })
	measured.divide("placement.speedup", "placement.podsPerSecond", "placement.stockPodsPerSecond")
	measured.divide("placement.decisionGrowth", "placement.decisionP99MicrosAt10000Nodes", "placement.decisionP99Micros")

	for _, name := range slices.Sorted(maps.Keys(measured)) {
		fmt.Printf("%-42s %8.2f   %s\n", name, measured[name], verdict(name, measured[name]))
	}
	data, err := json.MarshalIndent(measured.nested(), "", "  ")
	check(t, err)
	check(t, os.WriteFile(os.Getenv("BENCH_OUT"), append(data, '\n'), 0o644))
}

func verdict(name string, value float64) string {
	outcome := map[bool]string{true: "met", false: "MISSED"}
	if most, set := atMost[name]; set {
		return fmt.Sprintf("at most %g: %s", most, outcome[value <= most])
	}
	if least, set := atLeast[name]; set {
		return fmt.Sprintf("at least %g: %s", least, outcome[value >= least])
	}
	return ""
}

// divide adds a quotient, unless this run left out one of its terms.
func (f figures) divide(quotient, dividend, divisor string) {
	if f[dividend] > 0 && f[divisor] > 0 {
		f[quotient] = f[dividend] / f[divisor]
	}
}

// nested turns "prepare.p99Millis" into a member of the object "prepare".
func (f figures) nested() map[string]figures {
	groups := map[string]figures{}
	for name, value := range f {
		group, member, _ := strings.Cut(name, ".")
		if groups[group] == nil {
			groups[group] = figures{}
		}
		groups[group][member] = value
	}
	return groups
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) []byte {
	command := exec.Command(program, args...)
	command.Dir, command.Stderr = apiserver.Checkout(), os.Stderr
	output, err := command.Output()
	check(t, err)
	return output
}

func number(t *testing.T, text []byte, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	check(t, err)
	return value
}

func peakMiB(t *testing.T, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	return number(t, status, `VmHWM:\s+(\d+) kB`) / 1024
}

func measureWebhook(t *testing.T, measured figures) {
	output := run(t, "go", "test", "-run", "^$", "-bench", "Admission", "-benchtime", "20000x", "./controller/internal/podwebhook")
	measured["webhook.p50Millis"] = number(t, output, `([\d.]+) p50-ms`)
	measured["webhook.p99Millis"] = number(t, output, `([\d.]+) p99-ms`)
}

func measureDecisions(t *testing.T, measured figures) {
	output := run(t, "go", "test", "-run", "^$", "-bench", "Decision", "-benchtime", "3x", "./controller/internal/rounds")
	measured["placement.decisionP99Micros"] = number(t, output, `/1000-nodes.*?([\d.]+) p99-µs`)
	measured["placement.decisionP99MicrosAt10000Nodes"] = number(t, output, `/10000-nodes.*?([\d.]+) p99-µs`)
}
