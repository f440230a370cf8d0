// Package summary is what one cluster tells another's console about itself, and where that keeps it.
package summary

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// Version is that of the format, on the wire and in storage. A new field needs no new one.
	Version = 1
	// MaxPools is how many a summary may list.
	MaxPools = 200
	// MaxBytes bounds an encoded summary.
	MaxBytes = 256 << 10
	// MinInterval is the least time between a cluster's reports.
	MinInterval = time.Second
	// MaxInterval is the most.
	MaxInterval = time.Hour
	// Path is where a console takes summaries, followed by the cluster's name.
	Path = "/api/clusters/"

	// A cluster that has missed this many reports is quiet.
	missed = 3
	// No real figure is larger, and sums of such figures stay finite.
	largest = 1e18
)

// Amounts is compute and memory.
type Amounts struct {
	TFLOPS    float64 `json:"tflops"`
	VRAMBytes int64   `json:"vramBytes"`
}

// Plus returns the sum of both.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{TFLOPS: a.TFLOPS + b.TFLOPS, VRAMBytes: a.VRAMBytes + b.VRAMBytes}
}

// Totals add up some nodes.
type Totals struct {
	Nodes int `json:"nodes"`
	GPUs  int `json:"gpus"`
	// Idle GPUs have no share and take claims. Unavailable ones take none.
	Idle        int     `json:"idle"`
	Unavailable int     `json:"unavailable"`
	Size        Amounts `json:"size"`
	Reserved    Amounts `json:"reserved"`
	HourlyCost  float64 `json:"hourlyCost"`
}

// Pool is the totals of one GPUPool.
type Pool struct {
	Name string `json:"name"`
	Totals
}

// Summary names no namespace, pod or node.
type Summary struct {
	Version         int `json:"version"`
	IntervalSeconds int `json:"intervalSeconds"`
	Totals
	Waiting int    `json:"waiting"`
	Pools   []Pool `json:"pools"`
}

// Parse reads a summary and checks it.
func Parse(data []byte) (Summary, error) {
	// Another version's fields may have other types.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Summary{}, fmt.Errorf("the summary is no JSON object: %w", err)
	}
	if header.Version != Version {
		return Summary{}, fmt.Errorf("the summary has version %d, and this console reads version %d", header.Version, Version)
	}
	var s Summary
	if err := json.Unmarshal(data, &s); err != nil {
		return Summary{}, fmt.Errorf("read the summary: %w", err)
	}
	if err := s.check(); err != nil {
		return Summary{}, err
	}
	return s, nil
}

func (s Summary) check() error {
	if s.IntervalSeconds < int(MinInterval.Seconds()) || s.IntervalSeconds > int(MaxInterval.Seconds()) {
		return fmt.Errorf("intervalSeconds is %d; it must be from %.0f to %.0f", s.IntervalSeconds, MinInterval.Seconds(), MaxInterval.Seconds())
	}
	if len(s.Pools) > MaxPools {
		return fmt.Errorf("the summary has %d pools; the most is %d", len(s.Pools), MaxPools)
	}
	inRange := s.Waiting >= 0 && s.inRange()
	for _, pool := range s.Pools {
		if len(pool.Name) > validation.DNS1123SubdomainMaxLength {
			return fmt.Errorf("a pool's name has %d bytes; the most is %d", len(pool.Name), validation.DNS1123SubdomainMaxLength)
		}
		inRange = inRange && pool.inRange()
	}
	if !inRange {
		return errors.New("a figure of the summary is negative or too large")
	}
	return nil
}

func (t Totals) inRange() bool {
	return min(t.Nodes, t.GPUs, t.Idle, t.Unavailable) >= 0 && min(t.Size.VRAMBytes, t.Reserved.VRAMBytes) >= 0 &&
		min(t.Size.TFLOPS, t.Reserved.TFLOPS, t.HourlyCost) >= 0 && max(t.Size.TFLOPS, t.Reserved.TFLOPS, t.HourlyCost) <= largest
}

// Report is the last that was heard of a cluster.
type Report struct {
	Name string `json:"name"`
	// Summary is nil if there has been none, or if Problem says why it cannot be had.
	Summary *Summary `json:"summary,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// Received is by the receiver's clock, so the sender's does not matter.
	Received time.Time `json:"received,omitzero"`
	Quiet    bool      `json:"quiet"`
}

func (r Report) quietAt(now time.Time) bool {
	return r.Summary == nil || now.Sub(r.Received) > missed*time.Duration(r.Summary.IntervalSeconds)*time.Second
}
