package monitoring_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

var sample = regexp.MustCompile(`(?m)^((\w+)(?:\{(.*)\})?) (\S+)$`)

// ours returns the product's series in a scrape, without their prefix and quotes, and with the default pool as p.
func ours(scrape string) map[string]float64 {
	values, short := map[string]float64{}, strings.NewReplacer(`"`, "", fleetrig.DefaultPool, "p")
	for _, match := range sample.FindAllStringSubmatch(scrape, -1) {
		if series, found := strings.CutPrefix(match[1], "tensor_fusion_"); found {
			values[short.Replace(series)] = must(strconv.ParseFloat(match[4], 64))
		}
	}
	return values
}

// awaitSeries returns a scrape that has these values.
func awaitSeries(ctx context.Context, scrape func(context.Context) (string, error), want map[string]float64) (text string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var err error
		text, err = scrape(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		got := ours(text)
		for series, value := range want {
			g.Expect(got).To(HaveKeyWithValue(series, value))
		}
	}).Should(Succeed())
	return text
}

// add takes a target's scrape as Prometheus would.
func (e exports) add(scrape string, target map[string]string) {
	GinkgoHelper()
	for _, match := range sample.FindAllStringSubmatch(scrape+"up 1\n", -1) {
		metric := match[2]
		if e[metric] == nil {
			e[metric] = map[string]sets.Set[string]{}
		}
		insert := func(label, value string) { e[metric][label] = e[metric][label].Union(sets.New(value)) }
		for label, value := range target {
			insert(label, value)
		}
		for _, pair := range matcher.FindAllStringSubmatch(match[3], -1) {
			Expect(target).NotTo(HaveKey(pair[1]), "Prometheus would rename this label of %s", metric)
			insert(pair[1], pair[3])
		}
	}
}

func createPod(ctx context.Context, name, vram, qos string) {
	GinkgoHelper()
	Eventually(rig.Kubectl).WithArguments(ctx, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "main", "image": "main"}]},
		"metadata": {"name": %q, "namespace": "team", "labels": {"tensor-fusion.ai/enabled": "true"}, "annotations": {"tensor-fusion.ai/gpupool": %q,
		"tensor-fusion.ai/tflops-request": "10", "tensor-fusion.ai/vram-request": %q, "tensor-fusion.ai/qos": %q}}}`, name, fleetrig.DefaultPool, vram, qos),
		"create", "-f", "-").ShouldNot(BeEmpty())
}

// busyOperators returns what a leader and a standby show of a cluster in which much has happened.
func busyOperators(ctx context.Context) (ofLeader, ofStandby string) {
	Expect(rig.StartScheduler(ctx, 1000)).To(Succeed())
	Expect(rig.StartControllers(ctx)).To(Succeed())
	Expect(rig.RunPods(ctx)).To(Succeed())
	start := func() *operatorrig.Operator {
		operator := must(operatorrig.Start(ctx, rig.Server, GinkgoWriter, "--leader-elect"))
		DeferCleanup(operator.Stop)
		return operator
	}
	kubectl(ctx, "", "create", "namespace", "team")
	leader := start()
	node := fleetrig.NewNode("a", fleetrig.L4, fleetrig.L4)
	node.Cards[1].Fault = "ecc"
	Expect(rig.AddGPUNode(ctx, node)).To(Succeed())
	kubectl(ctx, "---\n"+`{apiVersion: tensor-fusion.ai/v1, kind: GPUResourceQuota, metadata: {name: q, namespace: team}, spec: {total: {requests: {vram: 100Gi}}}}`, "create", "-f", "-")
	kubectl(ctx, "---\n"+`{apiVersion: tensor-fusion.ai/v1, kind: GPUNodeClaim, metadata: {name: o},
		spec: {pool: gone, tflopsOffered: "1", vramOffered: 1Gi, gpuDeviceOffered: 1, nodeClassRef: {group: tensor-fusion.ai, version: v1, kind: GPUNodeClass, name: c}}}`, "create", "-f", "-")
	awaitSeries(ctx, leader.Metrics, map[string]float64{"pool_gpus{model=L4,pool=p,state=idle}": 1, "pool_allocated_tflops{pool=p}": 0})
	standby := start()

	createPod(ctx, "victim", "16Gi", "low")
	kubectl(ctx, "", "wait", "--for=condition=Ready", "--timeout=1m", "--namespace=team", "pod/victim")
	createPod(ctx, "urgent", "20Gi", "critical")
	kubectl(ctx, "", "wait", "--for=condition=Ready", "--timeout=1m", "--namespace=team", "pod/urgent")
	createPod(ctx, "waiter", "8Gi", "low")
	ofLeader = awaitSeries(ctx, leader.Metrics, map[string]float64{
		"pool_capacity_tflops{pool=p}":                            120,
		"pool_offered_vram_bytes{pool=p}":                         24 << 30,
		"pool_allocated_tflops{pool=p}":                           10,
		"pool_allocated_vram_bytes{pool=p}":                       20 << 30,
		"pool_available_vram_bytes{pool=p}":                       4 << 30,
		"pool_nodes{pool=p,state=ready}":                          1,
		"pool_gpus{model=L4,pool=p,state=idle}":                   0,
		"pool_gpus{model=L4,pool=p,state=allocated}":              1,
		"pool_gpus{model=L4,pool=p,state=unhealthy}":              1,
		"pool_orders{phase=Creating,pool=gone,reason=NotOrdered}": 1,
		"queue_waiting_pods{reason=WaitingForGPU}":                1,
		"queue_waiting_pods{reason=Queued}":                       0,
		"queue_time_to_release_seconds_count":                     2,
		"evictions_total{cause=Preempted}":                        1,
		"quota_used{claim_namespace=team,resource=requests.vram}": 20 << 30,
		"quota_cap{claim_namespace=team,resource=requests.vram}":  100 << 30,
		"quota_alert_threshold_ratio{claim_namespace=team}":       0.95,
	})
	return ofLeader, must(standby.Metrics(ctx))
}

// busyPlugin returns what a plugin shows after it has prepared one claim and refused another.
func busyPlugin(ctx context.Context) string {
	built, gpus := GinkgoT().TempDir(), standin.GPUs("real", standin.L4)
	Expect(standin.Build(ctx, built)).To(Succeed())
	node := must(pluginrig.New(ctx, rig.Server, "real", os.Args[0]))
	DeferCleanup(node.Close)
	Expect(standin.Driver{Built: built, GPUs: gpus}.Install(node.Host)).To(Succeed())
	port, release, err := operatorrig.ReservePort()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(release)
	address := fmt.Sprint("127.0.0.1:", port)
	node.Log, node.Flags = GinkgoWriter, []string{"--health-address", address}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	Expect(node.Start(starting, asPlugin+"=1")).To(Succeed())

	share := pluginrig.Allocation{GPU: gpus[0].UUID, VRAM: "16Gi"}
	fits, excess := must(node.Allocate(ctx, share)), must(node.Allocate(ctx, share))
	Expect(node.Prepare(ctx, fits)).To(HaveLen(1))
	Expect(node.Prepare(ctx, excess)).Error().To(HaveOccurred())
	Expect(node.Unprepare(ctx, excess)).To(Succeed())
	of := "{claim=" + fits.Name + ",claim_namespace=default,gpu=" + share.GPU + ",isolation=soft}"
	return awaitSeries(ctx, func(ctx context.Context) (string, error) {
		response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}, map[string]float64{
		"plugin_claims_total{operation=prepare,result=success}":   1,
		"plugin_claims_total{operation=prepare,result=failure}":   1,
		"plugin_claims_total{operation=unprepare,result=success}": 1,
		"plugin_claims_total{operation=unprepare,result=failure}": 0,
		"plugin_call_duration_seconds_count{operation=prepare}":   2,
		"build_info{version=devel}":                               1,
		"claim_used_vram_bytes" + of:                              0,
		"claim_used_tflops" + of:                                  0,
	})
}

var _ = Describe("What the programs export", Ordered, ContinueOnFailure, func() {
	var leader, standby, plugin string
	BeforeAll(func(ctx SpecContext) {
		leader, standby = busyOperators(ctx)
		plugin = busyPlugin(ctx)
	})

	It("counts nothing twice over replicas", func() {
		for series, value := range ours(standby) {
			if !strings.HasPrefix(series, "build_info") && !strings.HasPrefix(series, "webhook_certificate") {
				Expect(series).To(MatchRegexp("^(evictions_total|queue_time_to_release_seconds)"))
				Expect(value).To(BeZero(), series)
			}
		}
	})

	It("has the certificate's expiry on each replica", func() {
		for _, scrape := range []string{leader, standby} {
			expiry := time.Unix(int64(ours(scrape)["webhook_certificate_expiry_timestamp_seconds"]), 0)
			Expect(expiry).To(BeTemporally("~", time.Now().Add(365*24*time.Hour), time.Hour))
		}
	})

	It("has all that the rules and the dashboard name", func(ctx SpecContext) {
		exported := exports{}
		exported.add(leader, targetLabels(ctx, "deployment", "tensor-fusion-operator"))
		exported.add(plugin, targetLabels(ctx, "daemonset", "tensor-fusion-kubelet-plugin"))
		queries := dashboardQueries(ctx)
		Expect(queries).NotTo(BeEmpty())
		for _, rule := range installedRules(ctx).rules() {
			queries = append(queries, query{rule.Expr, rule.Annotations["summary"]})
		}
		for _, query := range queries {
			Expect(exported.unknownIn(query)).To(BeEmpty(), query.Expr)
		}
	})

	It("is in the manual", func() {
		words := regexp.MustCompile(`\w+`).FindAllString(manual(), -1)
		for _, family := range regexp.MustCompile(`(?m)^# TYPE tensor_fusion_(\w+)`).FindAllStringSubmatch(leader+plugin, -1) {
			if name := family[1]; !strings.HasSuffix(name, "_hourly_cost") { // those have a page of their own
				Expect(slices.ContainsFunc(words, func(word string) bool {
					return word == name || "claim_"+word == name || word == "tensor_fusion_"+name
				})).To(BeTrue(), "%s is not described", name)
			}
		}
	})
})
