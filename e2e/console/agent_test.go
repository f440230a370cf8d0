package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	rbacv1 "k8s.io/api/rbac/v1"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
)

const minimal = `{"version": 1, "intervalSeconds": 3600}`

var _ = Describe("Other clusters", func() {
	report := func(cluster, token, summary string) answer {
		return send(http.MethodPut, leader.secure+"/api/clusters/"+cluster, token, summary)
	}

	It("report through an agent, show on every replica after a restart too, and are marked when quiet", func(ctx SpecContext) {
		far := must(fleetrig.Start(ctx, GinkgoWriter, "--set",
			"console.enabled=false,clusterAgent.enabled=true,clusterAgent.name=tokyo,clusterAgent.existingSecret=hub,clusterAgent.intervalSeconds=1,clusterAgent.url="+leader.secure))
		DeferCleanup(far.Stop)
		Expect(far.AddGPUNode(ctx, fleetrig.NewNode("far", fleetrig.H100, fleetrig.H100))).To(Succeed())
		secret, log := secretDir(map[string][]byte{"token": []byte(tokenOf(ctx, "tensor-fusion-cluster-oregon")), "ca.crt": issuer.Cert}), gbytes.NewBuffer()
		agent := must(operatorrig.Start(ctx, far.Server, log, "--report-secret-dir="+secret))
		DeferCleanup(agent.Stop)
		Eventually(log).Should(gbytes.Say(`403 Forbidden: \S+oregon may not report as cluster`))

		By("taking the right token without a restart")
		Expect(os.WriteFile(filepath.Join(secret, "token"), []byte(tokenOf(ctx, "tensor-fusion-cluster-tokyo")+"\n"), 0o600)).To(Succeed())
		Expect(report("oregon", tokenOf(ctx, "tensor-fusion-cluster-oregon"),
			`{"version": 1, "intervalSeconds": 3600, "later": true, "pools": [{"name": "`+strings.ReplaceAll(markup, `"`, `\"`)+`"}]}`)).To(HaveField("Status", http.StatusOK))
		t := signedIn(admin)
		t.show("clusters")
		Eventually(t.texts(".cluster")).Should(HaveExactElements(HavePrefix("This cluster Live"), HavePrefix("frankfurt Never reported"),
			And(HavePrefix("oregon Reporting"), ContainSubstring(markup)), HavePrefix("tokyo Reporting 1 node · 2 GPUs · 2 idle")))

		Expect(agent.Stop()).To(Succeed())
		Eventually(t.text(".cluster.quiet")).Should(ContainSubstring("tokyo Quiet 1 node · 2 GPUs"))
		t.shoot("clusters")

		By("applying the chart again, and replacing the replica")
		must(rig.Kubectl(ctx, must(apiserver.Render(ctx, "--set", "console.clusters={frankfurt,oregon,tokyo}", "--show-only", "templates/operator/console.yaml")), "apply", "--server-side", "-f", "-"))
		t.do(chromedp.Navigate("about:blank"))
		Expect(follower.Stop()).To(Succeed())
		follower = startReplica(ctx)
		Expect(ask(follower.plain+"/api/clusters", admin).Body).To(MatchRegexp(`"name":"tokyo","summary":{"version":1,"intervalSeconds":1,"nodes":1,"gpus":2,.*"quiet":true`))
	})

	It("may each report only as themselves, and see nothing", func(ctx SpecContext) {
		oregon := tokenOf(ctx, "tensor-fusion-cluster-oregon")
		Expect(report("frankfurt", oregon, minimal)).To(answered(http.StatusForbidden, "may not report as"))
		Expect(report("unlisted", oregon, minimal)).To(answered(http.StatusForbidden, "may not report as"))
		Expect(report("frankfurt", admin, minimal)).To(answered(http.StatusForbidden, "may not report as"))
		Expect(report("frankfurt", "", minimal)).To(HaveField("Status", http.StatusUnauthorized))
		Expect(ask(leader.secure+"/api/clusters", oregon).Body).To(Equal("[]"))
		Expect(ask(leader.secure+"/api/pods", oregon)).To(answered(http.StatusOK, `"total":0`))
	})

	It("are told what is wrong with a summary, which is not stored", func(ctx SpecContext) {
		token := tokenOf(ctx, "tensor-fusion-cluster-frankfurt")
		Expect(report("frankfurt", token, `{"version": 2, "gpus": "many"}`)).To(answered(http.StatusBadRequest, "has version 2, and this console reads version 1"))
		Expect(report("frankfurt", token, minimal+strings.Repeat(" ", 256<<10))).To(HaveField("Status", http.StatusRequestEntityTooLarge))
		Expect(ask(follower.plain+"/api/clusters", admin).Body).To(ContainSubstring(`{"name":"frankfurt","quiet":true}`))
	})

	It("show only to those with the right to each", func(ctx SpecContext) {
		token := account(ctx, "regional")
		grant(ctx, "regional", rbacv1.PolicyRule{APIGroups: []string{"console.tensor-fusion.ai"}, Resources: []string{"clusters"}, ResourceNames: []string{"frankfurt"}, Verbs: []string{"get"}})
		Expect(ask(follower.plain+"/api/clusters", token).Body).To(Equal(`[{"name":"frankfurt","quiet":true}]`))
	})
})

var _ = Describe("The chart", func() {
	render := func(ctx SpecContext, values string) (string, error) {
		manifests, err := apiserver.Render(ctx, "--set", values, "--show-only", "templates/operator/deployment.yaml")
		return string(manifests), err
	}

	It("keeps plain HTTP on loopback, and sends nothing for TensorFusion's agent value", func(ctx SpecContext) {
		Expect(render(ctx, "agent.enrollToken=x,agent.agentId=y,agent.cloudEndpoint=wss://example.test")).To(
			And(ContainSubstring("--console-address=127.0.0.1:8083\n"), Not(ContainSubstring("--report-")), Not(ContainSubstring("--console-tls"))))
		Expect(render(ctx, "console.allowPlainHTTP=true,console.tlsSecret=mine")).To(
			And(ContainSubstring("--console-address=:8083\n"), ContainSubstring("mountPath: /console-certs"), ContainSubstring(`secretName: "mine"`)))
		Expect(render(ctx, "console=null,clusterAgent=null")).NotTo(ContainSubstring("console"))
	})

	It("refuses an agent that would send its token unencrypted", func(ctx SpecContext) {
		Expect(render(ctx, "clusterAgent.enabled=true,clusterAgent.name=a,clusterAgent.existingSecret=b,clusterAgent.url=http://example.test")).
			Error().To(MatchError(MatchRegexp(`(?s)schema.*url`)))
	})
})
