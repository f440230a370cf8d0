package inventory

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/kubeletplugin/internal/booking"
	"tensor-fusion.ai/dra/kubeletplugin/internal/faults"
	"tensor-fusion.ai/dra/kubeletplugin/internal/hostmemory"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

const (
	// rescanInterval paces the checks that wake the GPUs or call the API server,
	// and how often a lasting problem is reported again.
	rescanInterval = 5 * time.Minute
	// retryInterval replaces it after a scan that failed, for one card or for all.
	retryInterval = 10 * time.Second
)

// Vendors find the node's GPUs.
type Vendors interface {
	Configure(ctx context.Context, providers []tfv1.ProviderConfig)
	// Installed and Revision are cheap. One changes when NVIDIA's driver does, and the other with other vendors' cards.
	Installed() string
	Revision() int
	// Discover returns what it has found even with an error, which is NVIDIA's.
	Discover(ctx context.Context) (driver.Inventory, error)
	// WhyNoMPS returns nil for a GPU of NVIDIA's that can have hard shares.
	WhyNoMPS(uuid string) error
}

// scanner finds out what the node has, and what the control plane can do with it.
type scanner struct {
	node    string
	client  kubernetes.Interface
	vendors Vendors
	host    hostmemory.Host
	faults  *faults.Monitor
	events  nodeevents.Recorder
	// drained reports whether the driver is to be left alone.
	drained func() bool

	hardware driver.Inventory
	// noMPS says why a GPU cannot have hard shares, by UUID.
	noMPS map[string]error
	// backing is what the node has to back more VRAM with.
	backing booking.Node
	// cluster is nil until the API server has answered.
	cluster  *deviceclasses.Cluster
	probedAt time.Time

	installed  string
	revision   int
	recoveries int
	next       time.Time
	// answered is whether the last scan reached a driver.
	answered bool
	// failure is the last reported reason for having no driver, or not all cards.
	failure   string
	failureAt time.Time
}

// scanIfDue reports whether it scanned. A failure is reported and tried again
// later, unless only a restart can mend it.
func (s *scanner) scanIfDue(ctx context.Context) (bool, error) {
	// A card may come back from a reset under another number.
	installed, revision, recoveries := s.vendors.Installed(), s.vendors.Revision(), s.faults.Recoveries()
	sameDriver, sameOthers := installed == s.installed, revision == s.revision
	if sameDriver && sameOthers && s.answered && s.drained() {
		s.next = time.Time{} // the cards may be reset or changed meanwhile
		return false, nil
	}
	if sameDriver && sameOthers && recoveries == s.recoveries && time.Now().Before(s.next) {
		return false, nil
	}
	hardware, err := s.vendors.Discover(ctx)
	if errors.Is(err, driver.ErrReplaced) {
		return false, fmt.Errorf("restarting to load the new driver: %w", err)
	}
	// One card that hangs says nothing against the others.
	if !errors.Is(err, driver.ErrHung) || !sameOthers {
		s.takeStock(ctx, hardware, sameDriver)
	}
	s.backing, s.noMPS = s.measure(ctx), s.tryMPS()
	s.installed, s.revision, s.recoveries, s.answered = installed, revision, recoveries, err == nil
	s.next = time.Now().Add(s.report(err, hardware.Unusable))
	if err == nil && time.Since(s.probedAt) >= rescanInterval || s.cluster == nil {
		s.probe(ctx)
	}
	return true, nil
}

// takeStock has the cards that were found checked. It keeps those of NVIDIA's that
// went missing with a fault: published with a taint, they show what happened.
func (s *scanner) takeStock(ctx context.Context, found driver.Inventory, sameDriver bool) {
	var missing []driver.GPU
	if sameDriver {
		missing = slices.DeleteFunc(ofNVIDIA(s.hardware.GPUs), func(gpu driver.GPU) bool { return slices.Contains(uuids(found.GPUs), gpu.UUID) })
	}
	s.faults.Follow(ctx, uuids(slices.Concat(found.GPUs, missing)))
	for _, gpu := range missing {
		if s.faults.Defect(gpu.UUID).Code != "" {
			found.GPUs = append(found.GPUs, gpu)
		}
	}
	found.GPUs = numbered(found.GPUs)
	s.hardware = found
}

func (s *scanner) tryMPS() map[string]error {
	noMPS, told := map[string]error{}, false
	for _, uuid := range uuids(ofNVIDIA(s.hardware.GPUs)) {
		if noMPS[uuid] = s.vendors.WhyNoMPS(uuid); errors.Is(noMPS[uuid], driver.ErrGone) || s.faults.Defect(uuid).Code != "" {
			noMPS[uuid] = s.noMPS[uuid] // the card cannot tell
		}
		if noMPS[uuid] != nil && s.noMPS[uuid] == nil && !told {
			told = true // the cards of a node mostly share the reason
			s.events.HardSharesUnavailable(uuid, noMPS[uuid])
		}
	}
	return noMPS
}

func (s *scanner) measure(ctx context.Context) booking.Node {
	nvidia := ofNVIDIA(s.hardware.GPUs)
	node := booking.Node{GPUs: len(nvidia), Architecture: runtime.GOARCH, Indices: map[string]int{}}
	for _, gpu := range s.hardware.GPUs {
		if gpu.Vendor != driver.NVIDIA {
			node.Indices[gpu.UUID] = gpu.Accelerator.Index
		}
	}
	if node.GPUs == 0 {
		return node
	}
	node.DriverVersion = nvidia[0].DriverVersion
	var err error
	if node.RAMBytes, node.SwapBytes, err = s.host.Size(); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot tell the size of the node's memory, so it backs no VRAM")
	}
	return node
}

func ofNVIDIA(gpus []driver.GPU) []driver.GPU {
	return slices.DeleteFunc(slices.Clone(gpus), func(gpu driver.GPU) bool { return gpu.Vendor != driver.NVIDIA })
}

func uuids(gpus []driver.GPU) []string {
	names := make([]string, len(gpus))
	for i, gpu := range gpus {
		names[i] = gpu.UUID
	}
	return names
}

// report tells of a scan's failures when they change, and again while they last.
// It returns the time until the next scan.
func (s *scanner) report(noDriver error, unusable []error) time.Duration {
	failure := errors.Join(noDriver, errors.Join(unusable...))
	if failure == nil {
		s.failure = ""
		return wait.Jitter(rescanInterval, 0.2)
	}
	if failure.Error() != s.failure || time.Since(s.failureAt) > rescanInterval {
		s.failure, s.failureAt = failure.Error(), time.Now()
		if noDriver != nil {
			s.events.DriverUnavailable(noDriver)
		}
		for _, cause := range unusable {
			s.events.GPUUnusable(cause)
		}
	}
	return retryInterval
}

func (s *scanner) probe(ctx context.Context) {
	cluster, err := probeCluster(ctx, s.client, s.node)
	if err != nil {
		// The last answer stands: an outage must not change what is offered.
		klog.FromContext(ctx).Error(err, "Cannot tell what the cluster supports")
		s.next = time.Now().Add(retryInterval)
		return
	}
	if cluster.WholeGPUsOnly != "" && (s.cluster == nil || *s.cluster != cluster) {
		s.events.WholeGPUsOnly(cluster.WholeGPUsOnly)
	}
	s.cluster, s.probedAt = &cluster, time.Now()
}
