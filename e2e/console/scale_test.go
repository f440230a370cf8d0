//go:build bench

package console_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

// It leaves its nodes behind, so run it alone.
var _ = It("At 4,000 GPUs, the map is quick to draw", func(ctx SpecContext) {
	var adding errgroup.Group
	adding.SetLimit(8)
	for i := range 500 {
		adding.Go(func() error {
			return rig.AddGPUNode(ctx, fleetrig.NewNode(fmt.Sprintf("rack-%03d", i), slices.Repeat([]deviceclasses.Card{fleetrig.H100}, 8)...))
		})
	}
	Expect(adding.Wait()).To(Succeed())
	t := signedIn(admin)
	Eventually(t.text(".tile")).WithTimeout(5 * time.Minute).Should(HavePrefix("GPUs 4,020"))

	var millis []float64
	for range 9 {
		t.do(chromedp.Reload())
		millis = append(millis, must(chromedp.Run(t.ctx, chromedp.Evaluate[float64](`new Promise(done => {
			const look = () => document.querySelector('.node') ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look);
			requestAnimationFrame(look);
		})`, chromedp.EvalAwaitPromise))))
	}
	slices.Sort(millis)
	AddReportEntry("From a reload to the drawn map, in ms", fmt.Sprintf("%.0f", millis))
	AddReportEntry("Elements", evaluate[int](t, `document.querySelectorAll('*').length`))
	Expect(t.texts(".glance button")()).To(HaveLen(506))
	t.shoot("scale")
	t.click("#next")
	Eventually(t.text(".pager")).Should(ContainSubstring("2 of 22"))
	t.click(".glance button:last-child")
	Eventually(t.texts(".node h2")).Should(ConsistOf("rack-499"))
})
