// Package metrics shows the state of pools, the queue and the webhook to
// Prometheus. It is read from the caches at each scrape, so it costs nothing
// in between, and a series ends with its object.
package metrics

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tensor_fusion_"+name, help, labels, nil)
}

// series is a gauge and the values of its labels, of which none has more than three.
type series struct {
	desc   *prometheus.Desc
	labels [3]string
	count  int
}

// gauges holds the values of one scrape.
type gauges map[series]float64

func seriesOf(desc *prometheus.Desc, labels ...string) series {
	s := series{desc: desc, count: len(labels)}
	copy(s.labels[:], labels)
	return s
}

func (g gauges) add(desc *prometheus.Desc, value float64, labels ...string) {
	g[seriesOf(desc, labels...)] += value
}

// raise keeps the largest value, or zero.
func (g gauges) raise(desc *prometheus.Desc, value float64, labels ...string) {
	s := seriesOf(desc, labels...)
	g[s] = max(g[s], value)
}

type collector struct {
	descs []*prometheus.Desc
	read  func(gauges) error
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		to <- desc
	}
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	values := gauges{}
	if err := c.read(values); err != nil {
		to <- prometheus.NewInvalidMetric(c.descs[0], err)
		return
	}
	for s, value := range values {
		to <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, s.labels[:s.count]...)
	}
}

// serve has the registry show the gauges until the context ends.
func (c *collector) serve(ctx context.Context, registry prometheus.Registerer) error {
	if err := registry.Register(c); err != nil {
		return fmt.Errorf("register the metrics: %w", err)
	}
	defer registry.Unregister(c)
	<-ctx.Done()
	return nil
}
