// Package plugin_test runs the kubelet plugin as a process, under the chart's
// service account, against a real API server and the stand-in driver.
package plugin_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
	"tensor-fusion.ai/dra/e2e/internal/standin"
	"tensor-fusion.ai/dra/e2e/internal/tripwire"
)

// asPlugin makes the test binary the plugin, so that the race detector sees it.
const asPlugin = "RUN_KUBELET_PLUGIN"

// builtIn gives a lane the directory of what its parent has built.
const builtIn = "PLUGIN_TEST_BUILD"

const limiterFile = "libcuda_limiter.so"

var (
	server *apiserver.Server
	built  string
)

func TestMain(m *testing.M) {
	if os.Getenv(asTripwire) != "" {
		runTripwire()
	}
	if os.Getenv(asPlugin) == "" {
		os.Exit(m.Run())
	}
	tripwire.Allow()
	pluginrig.BePlugin()
}

func TestPlugin(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	if built = os.Getenv(builtIn); built == "" {
		built = build(t)
	}
	suite, reporter := GinkgoConfiguration()
	if len(suite.FocusFiles)+len(suite.FocusStrings) == 0 && suite.ParallelTotal == 1 {
		for _, files := range lanes {
			startLane(t, files)
		}
		suite.SkipFiles = append(suite.SkipFiles, lanes...)
	}
	RunSpecs(t, "Kubelet plugin", suite, reporter)
}

// lanes match the files whose specs run in processes of their own, beside the
// rest. Most specs mostly wait, and go test would run them one by one.
var lanes = []string{`/(crash|handover|hard)_\w*test.go`, `/(health|lending|oversubscription|partitions|prepare|settings)_\w*test.go`, `/(accelerators|providers)_test.go`}

func startLane(t *testing.T, files string) {
	lane := exec.CommandContext(context.WithoutCancel(t.Context()), os.Args[0], "-ginkgo.focus-file="+files, "-ginkgo.no-color")
	output := gbytes.NewBuffer()
	lane.Env = append(os.Environ(), builtIn+"="+built)
	lane.Stdout, lane.Stderr = output, output
	// An interrupted suite still stops its API server.
	lane.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
	if err := lane.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lane.Wait(); err != nil {
			t.Errorf("the specs of %s: %v", files, err)
		}
		t.Logf("%s", output.Contents())
	})
}

var _ = BeforeSuite(func(ctx SpecContext) { server = startServer(ctx) })

// imagePrograms are those that the plugin runs for other vendors' cards.
var imagePrograms = []string{"accelerator-host", "mount-rules"}

// build returns a directory with the stand-in drivers, the limiters and the imagePrograms.
func build(t *testing.T) string {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(standin.Build(t.Context(), dir)).To(Succeed())
	output, err := exec.CommandContext(t.Context(), "make", "-s", "-C", "../../driver/limiter", "OUT="+dir).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	for _, program := range imagePrograms {
		output, err = exec.CommandContext(t.Context(), "go", "build", "-o", dir, "../../cmd/"+program).CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
	return dir
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func startServer(ctx context.Context, featureGates ...string) *apiserver.Server {
	s := must(apiserver.Start(ctx, featureGates...))
	DeferCleanup(s.Stop)
	Expect(s.Install(ctx, "--set", "controller.enabled=false")).To(Succeed())
	return s
}

type node struct {
	*pluginrig.Node
	server *apiserver.Server
	gpus   []standin.GPU
	log    *gbytes.Buffer
	// env is added to the plugin's environment.
	env []string
}

// newNode returns a node whose plugin has not started.
func newNode(ctx context.Context, server *apiserver.Server) *node {
	n := &node{Node: must(pluginrig.New(ctx, server, "node-"+rand.String(5), os.Args[0])), server: server, log: gbytes.NewBuffer()}
	n.Log = n.log
	for _, program := range imagePrograms {
		Expect(os.Symlink(filepath.Join(built, program), filepath.Join(n.ImageDir(), program))).To(Succeed())
	}
	DeferCleanup(func() {
		Expect(n.Close()).To(Succeed())
		GinkgoWriter.Printf("%s", n.log.Contents())
		Expect(string(n.log.Contents())).NotTo(ContainSubstring("DATA RACE"))
	})
	return n
}

func runningNode(ctx context.Context, cards ...standin.Card) *node {
	n := newNode(ctx, server)
	n.installDriver("/", "", cards...)
	n.start(ctx)
	return n
}

func (n *node) installDriver(root, version string, cards ...standin.Card) {
	n.gpus = standin.GPUs(n.Name, cards...)
	Expect(standin.Driver{Built: built, Version: version, GPUs: n.gpus}.Install(filepath.Join(n.Host, root))).To(Succeed())
}

func (n *node) start(ctx context.Context) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	Expect(n.Start(ctx, append(n.env, asPlugin+"=1")...)).To(Succeed())
}

// claim allocates from the node's first GPU.
func (n *node) claim(ctx context.Context, vram, limits string) *resourceapi.ResourceClaim {
	return must(n.Allocate(ctx, pluginrig.Allocation{GPU: n.gpus[0].UUID, VRAM: vram, Limits: limits}))
}

func (n *node) prepared(ctx context.Context, vram, limits string) *resourceapi.ResourceClaim {
	GinkgoHelper()
	claim := n.claim(ctx, vram, limits)
	Expect(n.Prepare(ctx, claim)).To(HaveLen(1))
	return claim
}

// devices describes what the node publishes.
func (n *node) devices(ctx context.Context) ([]string, error) {
	slices, err := n.server.Admin.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
	var devices []string
	for _, slice := range slices.Items {
		for _, d := range slice.Spec.Devices {
			devices = append(devices, fmt.Sprintf("%s %s %s %s link=%d", *d.Attributes["isolation"].StringValue, *d.Attributes["model"].StringValue,
				new(d.Capacity["tflops"].Value), new(d.Capacity["vram"].Value), *d.Attributes["nvlinkGroup"].IntValue))
		}
	}
	return devices, err
}

func (n *node) events(ctx context.Context) ([]string, error) {
	events, err := n.server.Admin.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + n.Name})
	var lines []string
	for _, event := range events.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines, err
}

// files lists all that the plugin keeps for claims, temporary files included.
func (n *node) files() []string {
	var files []string
	for _, dir := range []string{filepath.Join(n.PluginDir(), "claims"), n.CDIDir(), filepath.Join(n.RunDir(), "shares")} {
		files = append(files, must(filepath.Glob(dir+"/*"))...)
	}
	return files
}

func (n *node) shareFile(claim *resourceapi.ResourceClaim, name string) string {
	return filepath.Join(n.RunDir(), "shares", string(claim.UID)+"_0", name)
}

func (n *node) specFile(claim *resourceapi.ResourceClaim) string {
	return filepath.Join(n.CDIDir(), "gpu.tensor-fusion.ai-claim_"+string(claim.UID)+".json")
}

// plainDeviceNodes are those of the claim's GPUs that the stand-in made as plain
// files, as it does without root. A CDI spec lists only real ones.
func (n *node) plainDeviceNodes(claim *resourceapi.ResourceClaim) []string {
	var nodes []string
	for _, result := range claim.Status.Allocation.Devices.Results {
		for _, gpu := range n.gpus {
			node := gpu.DeviceNodes()[0]
			if info, err := os.Stat(filepath.Join(n.Host, node)); err == nil && info.Mode().IsRegular() && strings.HasPrefix(result.Device, strings.ToLower(gpu.UUID)) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func read(path string) string {
	GinkgoHelper()
	return string(must(os.ReadFile(path)))
}
