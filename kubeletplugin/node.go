package kubeletplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	draclient "k8s.io/dynamic-resource-allocation/client"
	draplugin "k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/utils/clock"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/driver/nvidia"
	"tensor-fusion.ai/dra/internal/mountrule"
	"tensor-fusion.ai/dra/kubeletplugin/internal/apiclient"
	"tensor-fusion.ai/dra/kubeletplugin/internal/assigned"
	"tensor-fusion.ai/dra/kubeletplugin/internal/checkpoint"
	"tensor-fusion.ai/dra/kubeletplugin/internal/claims"
	"tensor-fusion.ai/dra/kubeletplugin/internal/faults"
	"tensor-fusion.ai/dra/kubeletplugin/internal/hostmemory"
	"tensor-fusion.ai/dra/kubeletplugin/internal/inventory"
	"tensor-fusion.ai/dra/kubeletplugin/internal/layout"
	"tensor-fusion.ai/dra/kubeletplugin/internal/meter"
	"tensor-fusion.ai/dra/kubeletplugin/internal/metrics"
	"tensor-fusion.ai/dra/kubeletplugin/internal/modeltable"
	"tensor-fusion.ai/dra/kubeletplugin/internal/mps"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeconfig"
	"tensor-fusion.ai/dra/kubeletplugin/internal/nodeevents"
	"tensor-fusion.ai/dra/kubeletplugin/internal/partitions"
	"tensor-fusion.ai/dra/kubeletplugin/internal/provided"
	"tensor-fusion.ai/dra/kubeletplugin/internal/timeshare"
	"tensor-fusion.ai/dra/kubeletplugin/internal/upgrade"
	"tensor-fusion.ai/dra/kubeletplugin/internal/usage"
	"tensor-fusion.ai/dra/kubeletplugin/internal/vendors"
)

const modelTableConfigMap = "tensor-fusion-sys-public-gpu-info"

// host is the node, since the plugin shares its PIDs.
var host = hostmemory.Host{Proc: "/proc"}

// node is the plugin's parts, wired together.
type node struct {
	Options
	events     nodeevents.Recorder
	nvidia     *nvidia.Driver
	vendors    *vendors.Set
	faults     *faults.Monitor
	meter      *meter.Meter
	partitions *partitions.Manager
	provided   *provided.Service
	mps        *mps.Service
	timeshare  *timeshare.Scheduler
	preparer   *claims.Preparer
	calls      *metrics.Calls
	// config is set before the first share is provided.
	config  *nodeconfig.Source
	upgrade upgrade.Follower
}

// openNode reads what earlier plugins left on the node.
func openNode(o Options, events nodeevents.Recorder) (*node, error) {
	n := &node{Options: o, events: events, calls: metrics.NewCalls()}
	n.nvidia = nvidia.New(nvidia.Options{
		HostRoot: o.hostRoot, Roots: o.driverRoots, HookPath: o.dirs.Installed(layout.NVIDIAHook), AwaitToolkit: o.awaitToolkit,
		Withheld: n.upgrade.Withheld,
	})
	n.vendors = vendors.New(vendors.Options{
		NVIDIA: n.nvidia, MemoryDir: o.dirs.AcceleratorsDir(), Events: events, InUse: n.inUse, Drained: n.drained,
		Places: vendors.Places{Host: filepath.Join(o.imageFilesDir, layout.AcceleratorHost), HostRoot: o.hostRoot, Dirs: o.acceleratorDirs},
	})
	n.faults = faults.Open(o.dirs.FaultsFile(), n.vendors, events)
	n.faults.Upgrading = func(uuid string) bool { return n.upgrade.Closed() && n.vendors.IsNVIDIA(uuid) }
	n.meter = meter.New(n.vendors, o.dirs)
	n.timeshare = timeshare.New(o.dirs)
	bootID, err := readBootID(o.hostRoot)
	if err != nil {
		return nil, err
	}
	n.partitions, err = partitions.Open(partitions.Options{
		Dirs: o.dirs.RecordDirs("partitions"), BootID: bootID, Hardware: n.nvidia, Events: events, Clock: clock.RealClock{},
	})
	if err != nil {
		return nil, err
	}
	n.mps, err = mps.Open(mps.Options{
		Dirs: o.dirs, BootID: bootID, Driver: n.nvidia, Events: events, KeepComputeMode: o.keepComputeMode,
		Shares: func() []checkpoint.Share { return n.preparer.Shares() },
		Spare: func() []string {
			return n.nvidia.SpareForMPS(n.config.Settings().IsolationPolicy != tfv1.IsolationPolicyStatic)
		},
	})
	if err != nil {
		return nil, err
	}
	n.provided = &provided.Service{
		Host: os.DirFS(o.hostRoot), LoaderHook: o.dirs.Installed(layout.NVIDIAHook),
		Rules: &mountrule.Judge{Path: filepath.Join(o.imageFilesDir, mountrule.Program)},
	}
	n.provided.Partitions, err = assigned.Open(assigned.Options{
		Dirs: o.dirs.RecordDirs("assigned"), BootID: bootID, Library: n.vendors, Events: events, Clock: clock.RealClock{},
	})
	if err != nil {
		return nil, err
	}
	n.preparer, err = claims.Open(o.dirs, clock.RealClock{}, n.partitions, n.provided, n.mps, n.timeshare)
	if err != nil {
		return nil, err
	}
	n.preparer.Refuse, n.upgrade.Shares = n.upgrade.Refuse, n.preparer.Shares
	return n, nil
}

// readBootID returns what tells a reboot from a restart of the plugin.
func readBootID(hostRoot string) (string, error) {
	const path = "/proc/sys/kernel/random/boot_id"
	id, err := os.ReadFile(filepath.Join(hostRoot, path))
	if errors.Is(err, fs.ErrNotExist) { // a host root without the node's /proc
		id, err = os.ReadFile(path)
	}
	if err != nil {
		return "", fmt.Errorf("read the node's boot ID: %w", err)
	}
	return strings.TrimSpace(string(id)), nil
}

// holdClaims starts what running claims depend on. None of it needs the API server.
func (n *node) holdClaims(ctx context.Context, tasks *errgroup.Group) error {
	socket, err := usage.Listen(n.dirs.AgentSocket())
	if err != nil {
		return fmt.Errorf("listen for limiters: %w", err)
	}
	agent := &usage.Agent{Meter: n.vendors, Host: host}
	tasks.Go(func() error { return agent.Serve(ctx, socket) })
	loop(tasks, func() { n.meter.Run(ctx, n.preparer.Shares) })
	loop(tasks, func() { n.timeshare.Run(ctx, n.preparer.Shares, n.meter.Usage) })
	return nil
}

func (n *node) usage() map[string]meter.Usage { return n.timeshare.Usage(n.meter.Usage()) }

func (n *node) inUse(uuid string) bool {
	return slices.ContainsFunc(n.preparer.Shares(), func(share checkpoint.Share) bool { return share.GPU == uuid })
}

// drained reports whether to let go of the drivers. One cannot be upgraded, nor a GPU reset, while the plugin holds it open.
func (n *node) drained() bool { return n.config.Cordoned() && len(n.preparer.Shares()) == 0 }

// publish offers the GPUs, and keeps the node in line with the cluster.
func (n *node) publish(ctx context.Context, tasks *errgroup.Group, client apiclient.Clients) error {
	models, err := modeltable.Watch(ctx, client, types.NamespacedName{Namespace: n.namespace, Name: modelTableConfigMap}, n.events)
	if err != nil {
		return err
	}
	config, err := nodeconfig.Watch(ctx, client, n.nodeName, n.events)
	if err != nil {
		return err
	}
	config.TakingOver = n.takingOver
	n.config = config
	n.upgrade.Follow(config.DriverUpgrade)
	publisher := &inventory.Publisher{
		Node: n.nodeName, Client: client.Interface, Vendors: n.vendors, Host: host, Faults: n.faults, Partitions: n.partitions, Provided: n.provided,
		Models: models, Config: config, Preparer: n.preparer, Allocations: n.allocations(client), Events: n.events, Drained: n.drained,
	}
	if err := publisher.Start(ctx); err != nil {
		return err
	}
	tasks.Go(func() error { return publisher.Run(ctx) })
	tasks.Go(func() error { return n.upgrade.Run(ctx, n.nvidia.Loaded, n.preparer.Settle) })
	loop(tasks, func() { claims.NewAuditor(n.preparer, n.allocations(client), n.events).Run(ctx) })
	loop(tasks, func() { n.preparer.FollowLimits(ctx, config.ClaimLimits) })
	loop(tasks, func() { n.faults.Run(ctx, n.drained) })
	loop(tasks, func() { n.mps.Run(ctx, n.drained) })
	loop(tasks, func() { n.provided.Partitions.Run(ctx) })
	loop(tasks, func() { n.partitions.Run(ctx, n.drained) })
	return nil
}

func (n *node) serveKubelet(ctx context.Context, tasks *errgroup.Group, stop context.CancelCauseFunc, client apiclient.Clients) error {
	service := struct {
		claims.Service
		faults.Reporter
	}{
		claims.Service{Preparer: n.preparer, Allocations: n.allocations(client), Stop: stop},
		faults.Reporter{Monitor: n.faults, Node: n.nodeName, Shares: n.preparer.Shares},
	}
	helper, err := draplugin.Start(ctx, service,
		draplugin.DriverName(api.DriverName),
		draplugin.NodeName(n.nodeName),
		draplugin.KubeClient(client),
		draplugin.GRPCInterceptor(n.calls.Intercept),
		draplugin.RegistrarDirectoryPath(n.dirs.RegistryDir()),
		draplugin.PluginDataDirectoryPath(n.dirs.PluginDir()),
	)
	if err != nil {
		return fmt.Errorf("serve the kubelet: %w", err)
	}
	loop(tasks, func() {
		<-ctx.Done()
		helper.Stop()
	})
	return nil
}

func (n *node) allocations(client apiclient.Clients) claims.Allocations {
	return claims.Allocations{Client: draclient.New(client), Node: n.nodeName}
}

// loop starts a task that cannot fail.
func loop(tasks *errgroup.Group, run func()) {
	tasks.Go(func() error {
		run()
		return nil
	})
}
