//go:build e2e

package specs_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// plugin is a command line of the kubectl plugin, which kubectl finds as it would a user's.
func plugin(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "kubectl", append(append([]string{"tensorfusion"}, args...), "--kubeconfig", local.Kubeconfig(), "--namespace", namespace)...)
	command.Env = append(os.Environ(), "PATH="+must(filepath.Abs("../../.local/bin"))+":"+os.Getenv("PATH"))
	command.Stderr = GinkgoWriter
	return command
}

func askPlugin(ctx context.Context, args ...string) (string, error) {
	output, err := plugin(ctx, args...).Output()
	GinkgoWriter.Printf("%s", output)
	return string(output), err
}

func translateAndWatch(ctx SpecContext) {
	native := must(askPlugin(ctx, "translate", "--from-cluster", "-f", "../../examples/annotations.yaml"))
	must(kubectl(ctx, native, "apply", "-f", "-"))
	must(kubectl(ctx, "", "rollout", "status", "deployment/annotated", "--timeout=2m"))
	Expect(in(pods(ctx, "app=annotated")[0].Name).gpu(ctx).TotalBytes).To(BeEquivalentTo(2 << 30))

	newPod("holder").annotated("vram-request", "2Gi").running("gpu-probe", "alloc", "1Gi", "600").create(ctx)
	newPod("huge").annotated("vram-request", "100Gi").create(ctx)
	Eventually(askPlugin).WithContext(ctx).WithArguments("top", "pods").Should(MatchRegexp(`holder +Running +soft +1 .* \[#[=.]+\] 1(\.\d)?/2/`))
	Expect(askPlugin(ctx, "why", "huge")).To(ContainSubstring("or less, which fits on gpu-1"))
	Expect(askPlugin(ctx, "top", "gpus")).To(ContainSubstring("H100_SXM"))
	Expect(askPlugin(ctx, "defrag", "--dry-run")).To(HavePrefix("Pool "))
	Eventually(askPlugin).WithContext(ctx).WithArguments("doctor").Should(MatchRegexp(`(?s)OK +Webhook.*OK +CDI.*OK +Drivers +4 GPUs`))
}

var _ = Describe("The kubectl plugin", func() {
	It("translates a workload that then runs, and shows what pods use", translateAndWatch)

	It("opens the console", func(ctx SpecContext) {
		command := plugin(ctx, "console", "--no-browser")
		session := must(gexec.Start(command, GinkgoWriter, GinkgoWriter))
		DeferCleanup(func() { session.Kill() })
		Eventually(session).Should(gbytes.Say("Press Ctrl-C"))
		response := must(http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(string(session.Out.Contents()))))
		defer response.Body.Close()
		Expect(io.ReadAll(response.Body)).To(ContainSubstring("<html"))
		Eventually(session.Interrupt()).Should(gexec.Exit(0))
	})
})
