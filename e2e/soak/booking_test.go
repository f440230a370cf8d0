package soak_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// A booking is a claim's hold on a device. Only a share has amounts that count.
type booking struct {
	claim, device string
	amounts       deviceclasses.Amounts
}

var (
	milliTFLOPS = map[string]int64{standin.H100.Name: 989_000, standin.L4.Name: 121_000}
	// An H100's partition, such as 3g-40gb-4, has a memory slice for each 10gb, from its start on.
	partitionName = regexp.MustCompile(`^\dg-(\d)0gb.*-(\d)$`)
)

// overbooked judges the bookings of one card. It shares no arithmetic with the product.
func overbooked(gpu standin.GPU, all []booking) error {
	var (
		held   []booking
		modes  = map[api.Isolation]bool{}
		sum    deviceclasses.Amounts
		slices uint
		fault  string
	)
	for _, b := range all {
		suffix, found := strings.CutPrefix(b.device, strings.ToLower(gpu.UUID)+"-")
		if !found {
			continue
		}
		held = append(held, b)
		mode := api.Isolation(suffix)
		if match := partitionName.FindStringSubmatch(suffix); match != nil {
			size, _ := strconv.Atoi(match[1])
			start, _ := strconv.Atoi(match[2])
			taken := uint(1<<size-1) << start
			if slices&taken != 0 {
				fault = "partitions overlap"
			}
			mode, slices = api.IsolationPartitioned, slices|taken
		} else if mode.Fractional() {
			sum.VRAMBytes += b.amounts.VRAMBytes
			sum.MilliTFLOPS += b.amounts.MilliTFLOPS
		} else if mode != api.IsolationShared {
			fault = "a device is unknown"
		}
		modes[mode] = true
	}
	switch {
	case len(modes) > 1:
		fault = "modes are mixed"
	case modes[api.IsolationShared] && len(held) > 1:
		fault = "the whole card is given twice"
	case sum.VRAMBytes > (gpu.TotalMiB-gpu.ReservedMiB)<<20:
		fault = "VRAM is exceeded"
	case sum.MilliTFLOPS > milliTFLOPS[gpu.Name]:
		fault = "compute is exceeded"
	case fault == "":
		return nil
	}
	return fmt.Errorf("%s: %v", fault, held)
}

// The soak is worth only as much as its judge.
func TestOverbooked(t *testing.T) {
	gpus := standin.GPUs("node", standin.H100, standin.H100)
	on := func(card int, device string, gi, tflops int64) booking {
		return booking{"claim", strings.ToLower(gpus[card].UUID) + "-" + device, deviceclasses.Amounts{VRAMBytes: gi << 30, MilliTFLOPS: tflops * 1000}}
	}
	g := NewWithT(t)
	g.Expect(overbooked(gpus[0], []booking{on(0, "soft", 40, 900), on(0, "soft", 39, 89), on(1, "shared", 0, 0)})).To(Succeed())
	g.Expect(overbooked(gpus[0], []booking{on(0, "2g-20gb-2", 0, 0), on(0, "3g-40gb-4", 0, 0), on(0, "1g-10gb-1", 0, 0)})).To(Succeed())
	for want, bookings := range map[string][]booking{
		"VRAM is exceeded":              {on(0, "soft", 40, 0), on(0, "soft", 40, 0)},
		"compute is exceeded":           {on(0, "hard", 1, 900), on(0, "hard", 1, 90)},
		"modes are mixed":               {on(0, "hard", 1, 1), on(0, "1g-10gb-0", 0, 0)},
		"the whole card is given twice": {on(0, "shared", 0, 0), on(0, "shared", 0, 0)},
		"partitions overlap":            {on(0, "2g-20gb-2", 0, 0), on(0, "1g-10gb-3", 0, 0)},
		"a device is unknown":           {on(0, "other", 0, 0)},
	} {
		g.Expect(overbooked(gpus[0], bookings)).To(MatchError(HavePrefix(want)))
	}
}
