package console_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// markup would change the page's title if it were ever parsed.
const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`

var lists = []string{"overview", "nodes", "pods", "waiting", "quotas", "cost", "clusters"}

var _ = Describe("The page", func() {
	It("shows pools, who holds each share, why pods wait, quotas and cost", func() {
		t := signedIn(admin)
		Eventually(t.texts(".tile")).Should(HaveExactElements(
			MatchRegexp(`^GPUs 20 \d idle · 1 unavailable$`), ContainSubstring("/ 10,600 TFLOPS"), ContainSubstring("/ 1,040 GiB"),
			HavePrefix("Waiting 2 pods"), HavePrefix("Cost per hour $")))
		Eventually(t.text(".pool")).Should(ContainSubstring("tensor-fusion-shared Running 6 nodes · 20 GPUs"))
		Expect(t.texts(".node")()).To(ContainElements(
			And(HavePrefix("h100-a H100_SXM"), ContainSubstring("chat-0"), ContainSubstring("notebook-")),
			And(HavePrefix("l4-b L4"), ContainSubstring("Unhealthy: xid-79"))))
		t.prefer("light")
		t.shoot("map")
		light := evaluate[string](t, `getComputedStyle(document.body).backgroundColor`)
		t.prefer("dark")
		Expect(evaluate[string](t, `getComputedStyle(document.body).backgroundColor`)).NotTo(Equal(light))
		t.shoot("map-dark")

		t.click(".node:nth-child(3) .gpu:has(.chip)")
		Expect(t.text("#details")()).To(MatchRegexp(`h100-c · GPU \d.* serving rerank-\d partitioned · 2g.20gb 200 TFLOPS · 20 GiB`))
		t.shoot("details")
		t.click("#close")
		t.prefer("light")

		t.show("pods")
		Expect(t.texts("tbody tr")()).To(And(HaveLen(shares), ContainElement(MatchRegexp(`^vision detect-0 l4-a \d · L4 hard medium 60 TFLOPS · 12 GiB`))))
		t.shoot("pods")
		t.show("waiting")
		Eventually(t.texts("tbody tr")).Should(HaveExactElements(
			MatchRegexp(`^research finetune .* 1 × soft · 100 TFLOPS · 70 GiB queue The pod needs .*70Gi`), MatchRegexp(`(?i)^vision detect-4 .* queue .*quota`)))
		t.shoot("waiting")
		t.show("quotas")
		Eventually(t.texts("#content .card")).Should(HaveExactElements(
			"lab-budget research Compute requests 860 / 2,000 TFLOPS VRAM requests 83 / 160 GiB Pods 7 / 20", ContainSubstring("48 / 48 GiB Pods 4 / 4")))
		t.shoot("quotas")
		t.show("cost")
		// Three whole cards, at $0.002 for each of 1,000 TFLOPS and $0.01 for each of 80 GiB.
		Expect(t.text(".ranking")()).To(HavePrefix("training $8.40/h"))
		t.shoot("cost")

		t.do(chromedp.EmulateViewport(390, 800))
		for _, name := range []string{"pods", "waiting", "quotas", "cost", "clusters", "nodes"} {
			t.show(name)
			Expect(t.fitsWindow()).To(BeTrue(), name)
		}
		t.shoot("phone")
	})

	It("searches, and keeps the search in its address", func() {
		t := signedIn(admin)
		t.do(chromedp.SendKeys("#search", "EMBED"))
		Eventually(t.texts(".node h2")).Should(ConsistOf("l4-b"))
		t.do(chromedp.Reload())
		Eventually(t.texts(".node h2")).Should(ConsistOf("l4-b"))
		t.show("pods")
		t.do(chromedp.SendKeys("#namespace", "training"))
		Eventually(t.texts("td.name")).Should(HaveExactElements("pretrain-0", "pretrain-1", "pretrain-2"))
	})

	It("shows users' text as text, and follows the cluster without a reload", func(ctx SpecContext) {
		t := signedIn(admin)
		card := fleetrig.L4
		card.Model = markup
		Expect(rig.AddGPUNode(ctx, fleetrig.NewNode("odd", card))).To(Succeed())
		long := strings.Repeat("n", 240)
		pod := `{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: %s, ownerReferences: [{apiVersion: example.com/v1, kind: Odd, name: %q, uid: odd, controller: true}]},
 spec: {schedulerName: %s, nodeSelector: {kubernetes.io/hostname: odd}, containers: [{name: main, image: main}], resourceClaims: [{name: gpu, resourceClaimTemplateName: small}]}}
---
`
		apply(ctx, `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {namespace: default, name: small},
 spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: soft.tensor-fusion.ai, capacity: {requests: {tflops: "10", vram: 4Gi}}}}]}}}}
---
`+fmt.Sprintf(pod, long, markup, "default-scheduler")+fmt.Sprintf(pod, "stuck", markup, "absent"))
		DeferCleanup(func(ctx SpecContext) {
			must(rig.Kubectl(ctx, nil, "delete", "pods", "--all", "--namespace=default", "--force"))
			Expect(rig.RemoveGPUNode(ctx, "odd")).To(Succeed())
			Eventually(func() answer { return ask(follower.plain+"/api/nodes?q=odd", admin) }).Should(answered(http.StatusOK, `"total":0`))
		})
		Eventually(func() ([]byte, error) {
			return rig.Kubectl(ctx, nil, "get", "pod", "stuck", "--namespace=default", "--output=jsonpath={.spec.schedulingGates}")
		}).Should(BeEmpty())
		must(rig.Kubectl(ctx, nil, "patch", "pod", "stuck", "--namespace=default", "--subresource=status", "--patch",
			fmt.Sprintf(`{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": %q}]}}`, markup+strings.Repeat("long", 5000))))

		Eventually(t.text(".node:last-child")).Should(And(ContainSubstring(markup), ContainSubstring(long)))
		for _, name := range []string{"nodes", "pods", "waiting", "cost"} {
			t.show(name)
			Eventually(t.text("#content")).Should(ContainSubstring(markup), name)
			Expect(evaluate[int](t, `document.querySelectorAll('main img, main b').length`)).To(BeZero())
			Expect(t.fitsWindow()).To(BeTrue(), name)
			t.shoot("odd-" + name)
		}
		By("telling the browser to refuse markup too")
		response := must(http.Get(follower.plain))
		defer response.Body.Close()
		Expect(response.Header.Get("Content-Security-Policy")).To(And(HavePrefix("default-src 'none';"), ContainSubstring("require-trusted-types-for 'script'"), Not(ContainSubstring("unsafe"))))
	})
})

var _ = Describe("Signing in", func() {
	It("takes a token out of the address", func() {
		t := signedIn(tenant)
		Expect(evaluate[string](t, `location.href + navigation.entries().map(e => e.url)`)).NotTo(ContainSubstring(tenant))
		Expect(t.text("#user")()).To(Equal("tensor-fusion-sys/tenant"))
	})

	It("asks for a token, says why one is refused, and leaves nothing after signing out", func() {
		t := open(follower.plain)
		t.do(chromedp.SendKeys("#token", "wrong\r"))
		Eventually(t.text("#refusal")).Should(ContainSubstring("does not accept this token"))
		t.shoot("sign-in")
		t.do(chromedp.SetValue("#token", " "+admin+" "))
		t.click("#enter")
		Eventually(t.text("#content")).Should(ContainSubstring("chat-0"))
		t.click("#sign-out")
		Expect(evaluate[string](t, `document.body.innerHTML + JSON.stringify(sessionStorage)`)).NotTo(Or(ContainSubstring("serving"), ContainSubstring(admin)))
	})

	It("sends no token from a page that came over the network unencrypted", func() {
		t := open(strings.Replace(follower.plain, "127.0.0.1", elsewhere, 1) + "/#token=" + admin)
		Eventually(t.text("#refusal")).Should(ContainSubstring("plain HTTP"))
		Expect(evaluate[[]string](t, `performance.getEntriesByType('resource').map(e => e.name)`)).NotTo(ContainElement(ContainSubstring("/api/")))
	})

	It("is needed for every list, on every replica, with TLS or without", func() {
		for _, list := range lists {
			for _, url := range []string{leader.secure, follower.plain} {
				Expect(ask(url+"/api/"+list, "")).To(answered(http.StatusUnauthorized, "Bearer"))
				Expect(ask(url+"/api/"+list, "wrong")).To(answered(http.StatusUnauthorized, "does not accept"))
				Expect(ask(url+"/api/"+list, admin)).To(HaveField("Status", http.StatusOK))
				Expect(send(http.MethodDelete, url+"/api/"+list, admin, "")).To(HaveField("Status", http.StatusMethodNotAllowed))
			}
		}
		Expect(ask(leader.plain+"/api/pods?page=last", admin)).To(answered(http.StatusBadRequest, "must be a number"))
	})
})

var _ = Describe("RBAC", func() {
	const others = `serving|training|vision|chat|pretrain|rerank|detect|embed|camera|tokyo`
	everything := func(token, query string) (all string) {
		for _, list := range lists {
			got := ask(follower.plain+"/api/"+list+query, token)
			Expect(got.Status).To(Equal(http.StatusOK))
			all += got.Body
		}
		return all
	}

	It("shows a tenant its own pods, quotas and cost, and nothing else", func() {
		t := signedIn(tenant)
		Expect(t.texts(".node h2")()).To(ConsistOf("h100-a", "l4-c"))
		Expect(t.texts(".tile")()).To(ContainElements("Shares 7 in your namespaces", "VRAM reserved 83 GiB in your namespaces"))
		Expect(t.text(".pool, #tab-clusters")()).To(BeEmpty())
		t.shoot("tenant")
		Expect(everything(tenant, "")).To(And(ContainSubstring("notebook-0"), ContainSubstring("finetune"), ContainSubstring("lab-budget"), Not(MatchRegexp(others+`|h100-b`))))
	})

	It("shows others' shares on the map without their names, which no search reveals", func() {
		t := signedIn(neighbour)
		Expect(t.texts(".node")()).To(ContainElement(And(HavePrefix("h100-b"), ContainSubstring("1 share of other namespaces"))))
		t.shoot("neighbour")
		for _, query := range []string{"", "?namespace=serving", "?q=chat", "?q=serving"} {
			Expect(everything(neighbour, query)).NotTo(MatchRegexp(others))
			if query != "" {
				Expect(ask(follower.plain+"/api/nodes"+query, neighbour)).To(answered(http.StatusOK, `"total":0`))
			}
		}
	})

	It("shows nothing to a viewer without rights, and says which it takes", func() {
		Expect(everything(stranger, "")).NotTo(MatchRegexp(others + `|research|h100|tensor-fusion-shared`))
		Expect(signedIn(stranger).text("#content")()).To(ContainSubstring("The right to list pods"))
	})
})
