package summary

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// stored is version 1, which every later release must open.
const stored = `{"version": 1, "intervalSeconds": 30, "nodes": 2, "gpus": 8, "idle": 3, "unavailable": 1, "waiting": 4, "hourlyCost": 1.5,
	"size": {"tflops": 960, "vramBytes": 1024}, "reserved": {"tflops": 0.5, "vramBytes": 512},
	"pools": [{"name": "shared", "nodes": 2, "gpus": 8, "idle": 3, "unavailable": 1, "hourlyCost": 1.5,
		"size": {"tflops": 960, "vramBytes": 1024}, "reserved": {"tflops": 0.5, "vramBytes": 512}}]}`

func TestVersion1OpensAndGoesQuietAfterThreeIntervals(t *testing.T) {
	g := NewWithT(t)
	summary, received, err := open(map[string]string{"summary.json": stored, "received": "2026-01-02T03:04:05Z"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(summary)).To(MatchJSON(stored))
	report := Report{Summary: summary, Received: received}
	g.Expect(report.quietAt(received.Add(90 * time.Second))).To(BeFalse())
	g.Expect(report.quietAt(received.Add(91 * time.Second))).To(BeTrue())
}

func TestBadSummariesAreRefusedWithTheCause(t *testing.T) {
	with := func(members string) string { return `{"version": 1, "intervalSeconds": 30, ` + members + `}` }
	for text, cause := range map[string]string{
		``:                                       "no JSON object",
		`{}`:                                     "has version 0",
		`{"version": 1}`:                         "intervalSeconds is 0",
		with(`"intervalSeconds": 99999999999`):   "from 1 to 3600",
		with(`"gpus": "many"`):                   "gpus",
		with(`"waiting": -1`):                    "negative",
		with(`"pools": [{"hourlyCost": 1e300}]`): "too large",
		with(`"pools": [{"name": "` + strings.Repeat("n", 254) + `"}]`): "254 bytes",
		with(`"pools": [` + strings.Repeat("{},", MaxPools) + `{}]`):    "201 pools",
	} {
		NewWithT(t).Expect(Parse([]byte(text))).Error().To(MatchError(ContainSubstring(cause)))
	}
}
