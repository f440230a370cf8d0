package plugin_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	resourceapi "k8s.io/api/resource/v1"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
	"tensor-fusion.ai/dra/e2e/internal/standin"
	"tensor-fusion.ai/dra/e2e/internal/workload"
)

// tenant is a soft claim with programs that run under the real limiter.
type tenant struct {
	claim *resourceapi.ResourceClaim
	runs  []*workload.Run
	start func(arguments string) *workload.Run
}

func (n *node) tenant(ctx context.Context, gpu int, allocation pluginrig.Allocation, programs ...string) tenant {
	GinkgoHelper()
	allocation.GPU, allocation.VRAM = n.gpus[gpu].UUID, "4Gi"
	t := tenant{claim: must(n.Allocate(ctx, allocation))}
	Expect(n.Prepare(ctx, t.claim)).To(HaveLen(1))
	preload := must(workload.Container(GinkgoT().TempDir(), filepath.Join(built, limiterFile), n.RunDir(), string(t.claim.UID)+"_0"))
	t.start = func(arguments string) *workload.Run {
		cmd := exec.CommandContext(ctx, filepath.Join(built, workload.Program), strings.Fields(arguments)...)
		cmd.Env = []string{"LD_LIBRARY_PATH=" + standin.LibDir(n.Host), "LD_PRELOAD=" + preload, "CUDA_VISIBLE_DEVICES=" + allocation.GPU}
		run := must(workload.Start(cmd))
		DeferCleanup(run.Kill)
		return run
	}
	for _, arguments := range programs {
		t.runs = append(t.runs, t.start(arguments))
	}
	return t
}

const computeWindow = 1500 * time.Millisecond

func (t tenant) percentFrom(from time.Duration) (sum float64) {
	GinkgoHelper()
	for _, run := range t.runs {
		sum += must(run.Percent(from, computeWindow))
	}
	return sum
}

// percent is what the claim got in the window that has just ended.
func (t tenant) percent() float64 { return t.percentFrom(workload.Now() - computeWindow) }

// usedPercent reads the claim's use of an H100 from the plugin's metrics.
func usedPercent(ctx context.Context, plugin net.Addr, claim *resourceapi.ResourceClaim) (float64, error) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+plugin.String()+"/metrics", nil)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	match := regexp.MustCompile(`used_tflops\{.*"` + claim.Name + `".*\} (\S+)`).FindSubmatch(must(io.ReadAll(response.Body)))
	if match == nil {
		return 0, fmt.Errorf("no figure for %s", claim.Name)
	}
	tflops, err := strconv.ParseFloat(string(match[1]), 64)
	return tflops / 989 * 100, err
}

var _ = Describe("GPU time", func() {
	BeforeEach(func(ctx SpecContext) { Expect(workload.Build(ctx, built)).To(Succeed()) })
	about := func(percent float64) OmegaMatcher { return BeNumerically("~", percent, 4) }

	It("goes to requests first and then by QoS, and none is wasted", func(ctx SpecContext) {
		const burn = "burn kernel 1000"
		n := runningNode(ctx, standin.H100, standin.H100, standin.H100, standin.H100)
		// The card has 989 TFLOPS.
		requester := n.tenant(ctx, 0, pluginrig.Allocation{TFLOPS: "692", QoS: api.QoSLow}, burn)
		// With as many processes as it likes, a claim gets no more.
		crowd := n.tenant(ctx, 0, pluginrig.Allocation{QoS: api.QoSCritical}, burn, burn, burn)
		high := n.tenant(ctx, 1, pluginrig.Allocation{QoS: api.QoSHigh}, "burn graph 1000")
		low := n.tenant(ctx, 1, pluginrig.Allocation{QoS: api.QoSLow}, burn)
		light := n.tenant(ctx, 2, pluginrig.Allocation{TFLOPS: "800"}, "burn light 1000")
		borrower := n.tenant(ctx, 2, pluginrig.Allocation{QoS: api.QoSLow}, burn)
		streams := n.tenant(ctx, 3, pluginrig.Allocation{Limits: `"computePercent": 40`}, "burn two_streams 500")

		Eventually(requester.percent).Should(about(73))
		Eventually(crowd.percent).Should(about(27))
		Eventually(high.percent).Should(about(80))
		Eventually(low.percent).Should(about(20))
		Eventually(light.percent).Should(BeNumerically(">", 12))
		Eventually(borrower.percent).Should(BeNumerically(">", 70))
		Eventually(streams.percent).Should(about(40))

		By("one ending")
		high.runs[0].Kill()
		Eventually(low.percent).Should(BeNumerically(">", 92))
	})

	It("is paid back by a claim that used what its neighbours left", func(ctx SpecContext) {
		const burn = "burn kernel 1000"
		n := runningNode(ctx, standin.L4)
		limited := n.tenant(ctx, 0, pluginrig.Allocation{Limits: `"computePercent": 25`}, burn)
		crowd := n.tenant(ctx, 0, pluginrig.Allocation{}, burn, burn, burn)
		Eventually(crowd.percent).Should(about(75))
		Eventually(limited.percent).Should(about(25))

		for _, run := range crowd.runs {
			run.Kill()
		}
		got := must(limited.runs[0].Percent(workload.Now(), 2*computeWindow))
		GinkgoWriter.Printf("it got %.1f percent\n", got)
		Expect(got).To(BeNumerically("<", 35))
	})

	It("is not cheaper after processes whose last samples the driver dropped", func(ctx SpecContext) {
		t := runningNode(ctx, standin.L4).tenant(ctx, 0, pluginrig.Allocation{Limits: `"computePercent": 40`})
		var sum float64
		for range 4 {
			run := t.start("burn kernel 1000")
			got := must(run.Percent(must(run.Began()), computeWindow))
			run.Kill()
			GinkgoWriter.Printf("it got %.1f percent\n", got)
			// One process may make up for what the last fell short.
			Expect(got).To(BeNumerically("<", 50))
			sum += got
		}
		Expect(sum / 4).To(BeNumerically("<", 45))
	})

	It("follows a changed limit, and holds it while the plugin is down", func(ctx SpecContext) {
		n := runningNode(ctx, standin.H100)
		t := n.tenant(ctx, 0, pluginrig.Allocation{}, "burn kernel 1000")
		Eventually(t.percent).Should(BeNumerically(">", 90))

		n.apply(ctx, "GPUNode", n.Name, fmt.Sprintf("{claimLimits: [{uid: %s, computePercent: 20}]}", t.claim.UID))
		Expect(t.percentFrom(workload.Now() + 2*time.Second)).To(BeNumerically("<", 25))
		Eventually(t.percent).Should(about(20))

		By("the plugin dying, for longer than its lease")
		n.Kill()
		for from, end := workload.Now(), workload.Now()+2*computeWindow; from < end; from += computeWindow {
			Expect(t.percentFrom(from)).To(BeNumerically("<", 25))
		}
		Eventually(t.percent).Should(about(20))
	})

	It("is reported for claims of every mode", func(ctx SpecContext) {
		listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
		Expect(listener.Close()).To(Succeed())
		n := newHardNode(ctx, "/", "", standin.H100, standin.H100, standin.H100, standin.H100)
		n.Flags = append(n.Flags, "--health-address", listener.Addr().String())
		n.start(ctx)
		keepRunning := func(cmd *exec.Cmd) {
			Expect(cmd.Start()).To(Succeed())
			DeferCleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		}

		mig := migNode{node: n.node, admin: n.cards(), uuid: n.gpus[0].UUID}
		partition := mig.preparedPartition(ctx, "3g-40gb-4")
		idlePartition := mig.preparedPartition(ctx, "1g-10gb-0")
		keepRunning(mig.probe(ctx, partition, "burn", "600"))
		hard := n.preparedHard(ctx, 25, "4Gi", 1)
		keepRunning(n.hardContainer(hard).command(ctx, "gpu-probe", "burn", "600"))
		soft := n.tenant(ctx, 2, pluginrig.Allocation{Limits: `"computePercent": 30`}, "burn kernel 1000")
		neighbour := n.tenant(ctx, 2, pluginrig.Allocation{Limits: `"computePercent": 60`}, "burn graph 1000")
		whole := n.claimOn(ctx, 3, pluginrig.Allocation{})
		Expect(n.Prepare(ctx, whole)).To(HaveLen(1))
		keepRunning(mig.probeWith(ctx, []string{"/dev/nvidia3"}, "burn", "600"))

		for claim, percent := range map[*resourceapi.ResourceClaim]float64{
			partition: 44, idlePartition: 0, hard: 25, soft.claim: 30, neighbour.claim: 60, whole: 100,
		} {
			Eventually(func() (float64, error) { return usedPercent(ctx, listener.Addr(), claim) }).Should(about(percent))
		}
	})

	It("is limited in a share that an earlier release left", func(ctx SpecContext) {
		n := runningNode(ctx, standin.H100)
		claim := n.prepared(ctx, "4Gi", `"computePercent": 20`)
		n.Kill()
		limits := read(n.shareFile(claim, "limits"))
		Expect(os.Remove(n.shareFile(claim, "compute"))).To(Succeed())
		Expect(os.Remove(n.shareFile(claim, "limits"))).To(Succeed())
		Expect(os.WriteFile(n.shareFile(claim, "limits"), []byte(strings.Join(strings.SplitAfter(limits, "\n")[:4], "")), 0o644)).To(Succeed())
		must(n.allocate(ctx, claim, "1Mi"))

		n.start(ctx)
		Eventually(func() string { return read(n.shareFile(claim, "limits")) }).Should(ContainSubstring("time_budget 1\n"))
		Eventually(func() string { return n.shareFile(claim, "compute") }).Should(BeARegularFile())
	})
})
