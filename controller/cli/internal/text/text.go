// Package text words numbers and lists for a terminal.
package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"tensor-fusion.ai/dra/deviceclasses"
)

// Number has a decimal or two only where they matter.
func Number(value float64) string {
	scale := 10.0
	if value < 1 {
		scale = 100
	} else if value >= 100 {
		scale = 1
	}
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// Amounts reads as "4Gi and 10 TFLOPS", without a part that is zero.
func Amounts(a deviceclasses.Amounts) string {
	vram, compute := Number(float64(a.VRAMBytes)/(1<<30))+"Gi", Number(float64(a.MilliTFLOPS)/1000)+" TFLOPS"
	switch {
	case a.MilliTFLOPS == 0:
		return vram
	case a.VRAMBytes == 0:
		return compute
	}
	return vram + " and " + compute
}

// Count reads as "1 pod" or "2 pods".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Some lists the first few names, and counts the rest.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Line keeps what others wrote, such as an event's message, on one line and from steering the terminal.
func Line(written string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, written)
}
