package console_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// elsewhere is a name for loopback that the browser does not take for a safe one.
const elsewhere = "console.test"

var (
	screenshots = flag.String("console.screenshots", "", "Directory to save the specs' screenshots in.")
	browser     context.Context
)

func startBrowser() {
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	Expect(err).NotTo(HaveOccurred(), "tools/require.sh chromium installs the browser")
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(3*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+elsewhere+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	DeferCleanup(func() { stop() })
	var quit context.CancelFunc
	browser, quit = chromedp.NewContext(allocator)
	DeferCleanup(func() { quit() })
	Expect(chromedp.Do(browser, chromedp.Navigate("about:blank"))).To(Succeed())
}

type tab struct{ ctx context.Context }

// open shows a URL in a new tab. The spec fails on any exception, or on anything that the content security policy refuses.
func open(url string) tab {
	GinkgoHelper()
	ctx, closeTab := chromedp.NewContext(browser)
	Expect(chromedp.Do(ctx, chromedp.EmulateViewport(1360, 900))).To(Succeed())
	var complaints []string
	var listening sync.WaitGroup
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if (message.Type == chromedp.ConsoleException || message.Type == "error") && !strings.Contains(message.Text, "status of 401") {
				complaints = append(complaints, message.Text)
			}
		}
	})
	DeferCleanup(func() {
		closeTab()
		listening.Wait()
		Expect(complaints).To(BeEmpty())
	})
	t := tab{ctx}
	t.do(chromedp.Navigate(url))
	return t
}

func signedIn(token string) tab {
	GinkgoHelper()
	t := open(follower.plain + "/#token=" + token)
	Eventually(t.text("#title")).Should(Equal("Nodes and GPUs"))
	return t
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	Expect(chromedp.Do(ctx, steps...)).To(Succeed())
}

func evaluate[T any](t tab, script string) T {
	GinkgoHelper()
	return must(chromedp.Run(t.ctx, chromedp.Evaluate[T](script)))
}

// click finds and clicks in one step, since the page may redraw between two.
func (t tab) click(selector string) {
	GinkgoHelper()
	Eventually(func() bool {
		return evaluate[bool](t, fmt.Sprintf(`(e => Boolean(e?.checkVisibility()) && !e.click())(document.querySelector(%q))`, selector))
	}).Should(BeTrue(), selector)
}

// show goes to one of the page's tabs.
func (t tab) show(name string) {
	GinkgoHelper()
	t.click("#tab-" + name)
	Eventually(t.text("#tab-" + name + "[aria-current]")).ShouldNot(BeEmpty())
}

// texts returns a function that reads each visible element that matches, with its white space folded.
func (t tab) texts(selector string) func() []string {
	return func() []string {
		return evaluate[[]string](t, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\s+/g, ' ').trim())`, selector))
	}
}

func (t tab) text(selector string) func() string {
	return func() string { return strings.Join(t.texts(selector)(), "\n") }
}

func (t tab) prefer(scheme string) {
	GinkgoHelper()
	must(chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

func (t tab) shoot(name string) {
	GinkgoHelper()
	if *screenshots != "" {
		Expect(os.WriteFile(filepath.Join(*screenshots, name+".png"), must(chromedp.Run(t.ctx, chromedp.CaptureScreenshot())), 0o644)).To(Succeed())
	}
}

func (t tab) fitsWindow() bool {
	return evaluate[bool](t, `document.documentElement.scrollWidth <= innerWidth`)
}
