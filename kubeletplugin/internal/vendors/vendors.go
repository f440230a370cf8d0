// Package vendors shows the rest of the plugin all of a node's cards as one
// driver's: NVIDIA's through NVML, and others' through accelerator libraries.
//
// Each library is watched by a goroutine of its own, and the plugin's loops read
// what that has last seen, so that no vendor can hold up another.
package vendors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/driver"
	"tensor-fusion.ai/dra/driver/accelerator"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
)

// firstLookTime is how long a starting plugin waits for the libraries, to publish all cards at once.
const firstLookTime = 3 * time.Second

// Vendor answers for the cards of one maker, which it knows by their UUIDs.
type Vendor interface {
	CheckHealth(uuid string) (driver.Fault, error)
	Processes(uuid string) ([]driver.Process, error)
	ProcessVRAM(uuid string, pid int) (int64, error)
	Utilization(uuid string, since time.Time) (driver.Utilization, error)
}

// NVIDIA is the Vendor that has more to say.
type NVIDIA interface {
	Vendor
	Installed() string
	Discover(ctx context.Context) (driver.Inventory, error)
	WhyNoMPS(uuid string) error
	WatchFaults(ctx context.Context, uuids []string, report func(driver.FaultEvent)) error
	TimePartitions(uuid string) (end func() (map[int]float64, error), err error)
}

// Options configure a Set.
type Options struct {
	NVIDIA NVIDIA
	Places Places
	// MemoryDir keeps each vendor's cards through a restart of the plugin.
	MemoryDir string
	Events    nodeevents.Recorder
	// InUse reports whether a card has a prepared claim.
	InUse func(uuid string) bool
	// Drained reports whether the drivers are to be left alone.
	Drained func() bool
}

// Set is a node's vendors.
type Set struct {
	NVIDIA
	options Options
	// nvidia is that driver's last answer. Only Discover uses it.
	nvidia driver.Inventory

	mu        sync.Mutex
	libraries map[string]*library
	// owners has the library of each card that is not NVIDIA's, by UUID.
	owners map[string]*library
}

// New returns a Set that looks for no library until it is configured.
func New(options Options) *Set {
	return &Set{NVIDIA: options.NVIDIA, options: options, libraries: map[string]*library{}}
}

// Configure gives each vendor its ProviderConfig, and has the libraries of new
// ones watched until the context ends. It is cheap if there are none.
func (s *Set) Configure(ctx context.Context, providers []tfv1.ProviderConfig) {
	s.mu.Lock()
	var started []*library
	first := len(s.libraries) == 0
	if first {
		started = s.add(remembered(s.options.MemoryDir))
	}
	started = append(started, s.add(names(providers))...)
	for name, l := range s.libraries {
		provider, _ := deviceclasses.ProviderOf(providers, name)
		l.hypervisor.Store(provider.Hypervisor)
	}
	s.mu.Unlock()

	for _, l := range started {
		go l.run(ctx)
	}
	if first {
		ctx, cancel := context.WithTimeout(ctx, firstLookTime)
		defer cancel()
		for _, l := range started {
			select {
			case <-l.looked:
			case <-ctx.Done():
			}
		}
	}
}

// add returns the libraries of the vendors that are new.
func (s *Set) add(vendors []string) (added []*library) {
	for _, name := range vendors {
		same := func(other string) bool { return fileKey(other) == fileKey(name) }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(s.libraries)), same) {
			s.libraries[name] = newLibrary(name, s.options)
			added = append(added, s.libraries[name])
		}
	}
	return added
}

// views returns what each library has last seen, in the order of their names.
func (s *Set) views() []*view {
	s.mu.Lock()
	defer s.mu.Unlock()
	var views []*view
	for _, name := range slices.Sorted(maps.Keys(s.libraries)) {
		views = append(views, s.libraries[name].view.Load())
	}
	return views
}

// Revision changes when Discover would return other cards of the libraries.
func (s *Set) Revision() (revision int) {
	for _, v := range s.views() {
		revision += v.revision
	}
	return revision
}

// Discover returns every vendor's cards, each under its vendor's own index. The
// error is NVIDIA's, and says nothing against the others.
func (s *Set) Discover(ctx context.Context) (driver.Inventory, error) {
	found, err := s.NVIDIA.Discover(ctx)
	if !errors.Is(err, driver.ErrHung) {
		s.nvidia = found
	}
	views := s.views()
	if s.Installed() == "" && slices.ContainsFunc(views, func(v *view) bool { return v.present }) {
		err = nil // the node is another vendor's
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	all := merge(s.nvidia, views, func(vendor, uuid string) bool { return s.owners[uuid] == s.libraries[vendor] })
	s.owners = map[string]*library{}
	for _, gpu := range all.GPUs {
		if gpu.Vendor != driver.NVIDIA {
			s.owners[gpu.UUID] = s.libraries[gpu.Vendor]
		}
	}
	return all, err
}

func (s *Set) owner(uuid string) *library {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owners[uuid]
}

// IsNVIDIA reports whether a discovered card is NVIDIA's.
func (s *Set) IsNVIDIA(uuid string) bool { return s.owner(uuid) == nil }

func (s *Set) of(uuid string) Vendor {
	if l := s.owner(uuid); l != nil {
		return l
	}
	return s.NVIDIA
}

// CheckHealth implements Vendor.
func (s *Set) CheckHealth(uuid string) (driver.Fault, error) { return s.of(uuid).CheckHealth(uuid) }

// Processes implements Vendor.
func (s *Set) Processes(uuid string) ([]driver.Process, error) { return s.of(uuid).Processes(uuid) }

// ProcessVRAM implements Vendor.
func (s *Set) ProcessVRAM(uuid string, pid int) (int64, error) {
	return s.of(uuid).ProcessVRAM(uuid, pid)
}

// Utilization implements Vendor.
func (s *Set) Utilization(uuid string, since time.Time) (driver.Utilization, error) {
	return s.of(uuid).Utilization(uuid, since)
}

// WatchFaults reports the events of NVIDIA's cards among these. Libraries have none.
func (s *Set) WatchFaults(ctx context.Context, uuids []string, report func(driver.FaultEvent)) error {
	uuids = slices.DeleteFunc(slices.Clone(uuids), func(uuid string) bool { return s.owner(uuid) != nil })
	if len(uuids) == 0 {
		<-ctx.Done()
		return nil
	}
	return s.NVIDIA.WatchFaults(ctx, uuids, report)
}

// Readings returns the latest figures of the libraries' cards, by UUID.
func (s *Set) Readings() map[string]accelerator.Reading {
	readings := map[string]accelerator.Reading{}
	for _, v := range s.views() {
		maps.Copy(readings, v.readings)
	}
	return readings
}
