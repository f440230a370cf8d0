// Package faults follows the health of the node's GPUs.
//
// The driver's events tell of a fault at once. Checks find those that came
// without one, or while the plugin was away, and show when a card has recovered.
package faults

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

const (
	// tick paces the checks of a faulty card, and of one with a new event.
	tick = time.Second
	// checkInterval paces those of the others.
	checkInterval = 5 * time.Second
)

// Vendor tells of one maker's GPUs.
type Vendor interface {
	CheckHealth(uuid string) (driver.Fault, error)
	WatchFaults(ctx context.Context, uuids []string, report func(driver.FaultEvent)) error
}

// upgrading closes a card that has nothing wrong with it, so neither its pods nor the metrics are told.
var upgrading = driver.Fault{Code: "driver-upgrade", Detail: "its driver is being upgraded"}

// Monitor holds the present fault of each card.
type Monitor struct {
	// Upgrading, if set before any other use, reports whether a card's driver is being upgraded.
	Upgrading func(uuid string) bool

	vendor Vendor
	path   string
	events nodeevents.Recorder

	mu       sync.Mutex
	gpus     []string
	verdicts map[string]verdict
	// checked is when each card's last check returned. An event clears it.
	checked map[string]time.Time
	// recoveries counts the faults that have ended.
	recoveries int
}

// Open takes up the faults that an earlier plugin stored at path.
func Open(path string, vendor Vendor, events nodeevents.Recorder) *Monitor {
	return &Monitor{vendor: vendor, path: path, events: events, verdicts: load(path), checked: map[string]time.Time{}}
}

// Follow names the cards to watch, and returns once each has been checked.
func (m *Monitor) Follow(ctx context.Context, uuids []string) {
	m.mu.Lock()
	m.gpus = uuids
	m.mu.Unlock()
	for _, uuid := range uuids {
		m.check(ctx, uuid)
	}
}

// Fault returns what keeps a card from taking new claims, if anything.
func (m *Monitor) Fault(uuid string) driver.Fault {
	fault := m.Defect(uuid)
	if fault.Code == "" && m.Upgrading != nil && m.Upgrading(uuid) {
		return upgrading
	}
	return fault
}

// Defect returns what is wrong with a card itself, if anything.
func (m *Monitor) Defect(uuid string) driver.Fault {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.verdicts[uuid].fault()
}

// Healthy says of each followed card whether it is without a fault.
func (m *Monitor) Healthy() map[string]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	healthy := make(map[string]bool, len(m.gpus))
	for _, uuid := range m.gpus {
		healthy[uuid] = m.verdicts[uuid].Code == ""
	}
	return healthy
}

// Recoveries changes whenever a card has recovered.
func (m *Monitor) Recoveries() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recoveries
}

// Run watches until the context ends. While paused reports true, it keeps its
// hands off the driver.
func (m *Monitor) Run(ctx context.Context, paused func() bool) {
	var watch watcher
	defer watch.stop()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if paused() {
			watch.stop()
			return
		}
		m.mu.Lock()
		gpus, recoveries := m.gpus, m.recoveries
		due := slices.DeleteFunc(slices.Clone(gpus), func(uuid string) bool {
			return m.verdicts[uuid].Code == "" && time.Since(m.checked[uuid]) < checkInterval
		})
		m.mu.Unlock()
		watch.keep(ctx, m, gpus, recoveries)
		for _, uuid := range due {
			m.check(ctx, uuid)
		}
	}, tick)
}

func (m *Monitor) check(ctx context.Context, uuid string) {
	fault, err := m.vendor.CheckHealth(uuid)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Cannot check a GPU's health", "gpu", uuid, "err", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checked[uuid] = time.Now()
	m.settle(ctx, uuid, m.verdicts[uuid].afterCheck(time.Now(), fault, err))
}

func (m *Monitor) hear(ctx context.Context, event driver.FaultEvent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.gpus, event.GPU) {
		m.checked[event.GPU] = time.Now().Add(-checkInterval)
		m.settle(ctx, event.GPU, m.verdicts[event.GPU].afterEvent(event.Fault))
	}
}

// settle stores a card's new verdict, and reports a change. The caller holds m.mu.
func (m *Monitor) settle(ctx context.Context, uuid string, next verdict) {
	last := m.verdicts[uuid]
	m.verdicts[uuid] = next
	switch {
	case last.Code == "" && next.Code != "":
		m.events.GPUUnhealthy(uuid, next.Detail)
	case last.Code != "" && next.Code == "":
		m.recoveries++
		m.events.GPURecovered(uuid, last.Code)
	case last.Visible == next.Visible:
		return
	}
	faulty := maps.Clone(m.verdicts)
	maps.DeleteFunc(faulty, func(_ string, v verdict) bool { return v.Code == "" })
	if err := save(m.path, faulty); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot store the GPUs' faults")
	}
}

// watcher is one subscription to the driver's events.
type watcher struct {
	gpus       []string
	recoveries int
	cancel     context.CancelFunc
	ended      chan struct{}
}

// keep subscribes anew when the last subscription has failed or is out of date.
// A card that was reset has forgotten it.
func (w *watcher) keep(ctx context.Context, m *Monitor, gpus []string, recoveries int) {
	select {
	case <-w.ended:
	default:
		if slices.Equal(w.gpus, gpus) && w.recoveries == recoveries {
			return
		}
	}
	if w.stop(); len(gpus) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	*w = watcher{gpus: gpus, recoveries: recoveries, cancel: cancel, ended: ended}
	go func() {
		defer close(ended)
		if err := m.vendor.WatchFaults(ctx, gpus, func(event driver.FaultEvent) { m.hear(ctx, event) }); err != nil {
			klog.FromContext(ctx).V(2).Info("Lost the driver's events", "err", err)
		}
	}()
}

// stop does not wait, since the subscription may hang in the driver.
func (w *watcher) stop() {
	if w.cancel != nil {
		w.cancel()
	}
	*w = watcher{}
}
