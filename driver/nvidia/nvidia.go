// Package nvidia finds NVIDIA GPUs through NVML, and says how to give them to
// a container.
package nvidia

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"tensor-fusion.ai/dra/driver"
)

// keepAttached is how long NVML stays initialised after a question. An attached
// NVML keeps the kernel module from being upgraded, but attaching is too slow
// to do for every question.
const keepAttached = 10 * time.Second

// Options say where to look for the driver.
type Options struct {
	// HostRoot is where this process sees the node's root directory.
	HostRoot string
	// Roots are the node's directories that may hold the driver, by preference.
	Roots []string
	// HookPath is the node's path of nvidia-cdi-hook.
	HookPath string
	// AwaitToolkit holds the driver back until the GPU Operator has validated
	// its container toolkit.
	AwaitToolkit bool
	// Withheld, if set, says why the driver is to count as absent for now, or returns nil.
	Withheld func() error
}

// Driver is the NVIDIA driver of a node, which need not be installed yet.
type Driver struct {
	options Options
	// validated stays set, so that a restart of the validator withdraws no GPU.
	validated atomic.Bool
	overdue   overdue
	// mapped is set with library, and can be read while a call hangs under mu.
	mapped atomic.Bool

	mu sync.Mutex
	// library is set once NVML's file has been loaded, which cannot be undone.
	library nvml.Interface
	loaded  string
	detach  *time.Timer
	// noProcessLists is set with library, and can be read without mu after attach.
	noProcessLists bool
}

// New returns a Driver without looking for one.
func New(options Options) *Driver {
	return &Driver{options: options}
}

// Installed returns a value that changes when a driver is installed, removed or
// replaced. Unlike Discover it does not wake the GPUs, so it is cheap to poll.
func (d *Driver) Installed() string {
	found, _ := d.locate() // none is a state too
	return found.nvml
}

// Discover returns the node's GPUs. One that cannot be used costs only itself,
// but one that hangs fails the call with driver.ErrHung.
func (d *Driver) Discover(ctx context.Context) (driver.Inventory, error) {
	return within(&d.overdue, allCards, discoveryPatience, func() (driver.Inventory, error) { return d.discover(ctx) })
}

func (d *Driver) discover(ctx context.Context) (driver.Inventory, error) {
	found, err := d.locate()
	if err != nil {
		return driver.Inventory{}, err
	}
	library, err := d.attach(found.nvml)
	if err != nil {
		return driver.Inventory{}, err
	}
	defer library.Shutdown() //nolint:errcheck // nothing can be done about it
	// The questions that follow a scan would otherwise wake the GPUs again.
	defer d.stayAttached(library)

	gpus, unusable, err := listGPUs(library)
	if err != nil {
		return driver.Inventory{}, err
	}
	inventory := driver.Inventory{GPUs: gpus, Unusable: unusable}
	if err := addEdits(ctx, &inventory, library, found, d.options); err != nil {
		return driver.Inventory{}, err
	}
	return inventory, nil
}

// Loaded reports whether this process has loaded NVML's file, which it then keeps to its end.
func (d *Driver) Loaded() bool { return d.mapped.Load() }

func (d *Driver) locate() (installation, error) {
	if d.options.Withheld != nil {
		if err := d.options.Withheld(); err != nil {
			return installation{}, err
		}
	}
	if d.options.AwaitToolkit && !d.validated.Load() {
		if err := toolkitValidated(d.options.HostRoot); err != nil {
			return installation{}, err
		}
		d.validated.Store(true)
	}
	return locate(d.options.HostRoot, d.options.Roots)
}

// attach initialises NVML from a file. The caller shuts it down.
func (d *Driver) attach(file string) (nvml.Interface, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	library := d.library
	if library == nil {
		library = newLibrary(file)
	} else if d.loaded != file {
		return nil, fmt.Errorf("%w: %s became %s", driver.ErrReplaced, d.loaded, file)
	}

	ret := library.Init()
	if d.library == nil && ret != nvml.ERROR_LIBRARY_NOT_FOUND {
		d.library, d.loaded = library, file
		d.mapped.Store(true)
		d.noProcessLists = overrunsProcessLists(library.Extensions().LookupSymbol)
	}
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("the NVIDIA driver does not answer: initialise %s: %w", file, ret)
	}
	return library, nil
}

// ProcessVRAM returns all the memory that the driver attributes to a process
// on a GPU, contexts and loaded code included. The PID is the node's.
func (d *Driver) ProcessVRAM(uuid string, pid int) (int64, error) {
	processes, err := d.Processes(uuid)
	if err != nil {
		return 0, err
	}
	for _, process := range processes {
		if process.PID == pid && process.VRAMBytes >= 0 {
			return process.VRAMBytes, nil
		}
	}
	return 0, errors.New("the driver reports no memory for the process")
}

// withLibrary calls use with NVML initialised. Several calls can run at once.
func (d *Driver) withLibrary(use func(nvml.Interface) error) error {
	file, err := d.libraryFile()
	if err != nil {
		return err
	}
	library, err := d.attach(file)
	if err != nil {
		return err
	}
	defer library.Shutdown() //nolint:errcheck // nothing can be done about it
	d.stayAttached(library)
	return use(library)
}

// libraryFile returns the file that is loaded, or else the one to load.
func (d *Driver) libraryFile() (string, error) {
	d.mu.Lock()
	loaded := d.loaded
	d.mu.Unlock()
	if loaded != "" {
		return loaded, nil
	}
	found, err := d.locate()
	return found.nvml, err
}

// withDevice is withLibrary for one GPU. Errors wrap NVML's own, and
// driver.ErrGone if the card was not found.
func (d *Driver) withDevice(uuid string, use func(nvml.Device) error) error {
	reached := false
	err := d.withLibrary(func(library nvml.Interface) error {
		device, ret := deviceByUUID(library, uuid)
		if ret != nvml.SUCCESS {
			return fmt.Errorf("find %s: %w", uuid, ret)
		}
		reached = true
		if d.noProcessLists {
			device = withoutProcessLists{device}
		}
		return use(device)
	})
	if err != nil && !reached {
		return fmt.Errorf("%w: %w", err, driver.ErrGone)
	}
	return err
}

// deviceByUUID also works beside a lost card, which can fail NVML's own search for any.
func deviceByUUID(library nvml.Interface, uuid string) (nvml.Device, nvml.Return) {
	device, ret := library.DeviceGetHandleByUUID(uuid)
	if ret == nvml.SUCCESS {
		return device, nvml.SUCCESS
	}
	count, _ := library.DeviceGetCount() // 0 if it fails
	for index := range count {
		candidate, found := library.DeviceGetHandleByIndex(index)
		var name string
		if found == nvml.SUCCESS {
			name, found = candidate.GetUUID()
		}
		switch {
		case found == nvml.ERROR_GPU_IS_LOST:
			ret = found
		case name == uuid:
			return candidate, nvml.SUCCESS
		}
	}
	return nil, ret
}

// stayAttached keeps an initialised NVML so for a while.
func (d *Driver) stayAttached(library nvml.Interface) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.detach != nil && d.detach.Stop() {
		d.detach.Reset(keepAttached)
	} else if library.Init() == nvml.SUCCESS {
		// NVML counts initialisations, so a timer that has just fired undoes only its own.
		d.detach = time.AfterFunc(keepAttached, func() { _ = library.Shutdown() })
	}
}
