package monitoring_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

// targetLabels follows a component's ServiceMonitor through its Service to its
// pods' port, and returns the labels that Prometheus would add to their series.
func targetLabels(ctx context.Context, kind, name string) map[string]string {
	GinkgoHelper()
	monitor := installed[struct {
		Spec struct {
			JobLabel  string
			Selector  metav1.LabelSelector
			Endpoints []struct {
				Port        string
				Relabelings []struct{ TargetLabel string }
			}
		}
	}](ctx, "servicemonitor/"+name).Spec
	services := must(rig.Admin.CoreV1().Services(apiserver.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Selector)})).Items
	Expect(services).To(HaveExactElements(HaveField("Spec.Ports", HaveExactElements(HaveField("Name", monitor.Endpoints[0].Port)))))
	service := services[0]
	pod := installed[struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}](ctx, kind+"/"+name).Spec.Template
	Expect(labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))).To(BeTrue())
	port := service.Spec.Ports[0]
	Expect(pod.Spec.Containers[0].Ports).To(ContainElement(And(HaveField("Name", port.TargetPort.StrVal), HaveField("ContainerPort", port.Port))))

	added := map[string]string{"job": service.Labels[monitor.JobLabel], "namespace": "", "pod": "", "container": "", "service": "", "endpoint": "", "instance": ""}
	for _, relabeling := range monitor.Endpoints[0].Relabelings {
		added[relabeling.TargetLabel] = ""
	}
	return added
}

// promtool runs Debian's, in a directory that has the rules as alerts.yaml.
func promtool(ctx context.Context, rules ruleFile, dir string, args ...string) {
	GinkgoHelper()
	fetch := exec.CommandContext(ctx, filepath.Join(apiserver.Checkout(), "tools/debian-package.sh"), "prometheus", runtime.GOARCH)
	fetch.Stderr = GinkgoWriter
	root, err := fetch.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 3 {
		Skip("promtool comes from apt")
	}
	Expect(err).NotTo(HaveOccurred())
	program := filepath.Join(strings.TrimSpace(string(root)), "usr/bin/promtool")
	if _, err := os.Stat(program); err != nil {
		Skip("this distribution's prometheus package has no promtool")
	}
	Expect(os.WriteFile(filepath.Join(dir, "alerts.yaml"), must(json.Marshal(rules)), 0o600)).To(Succeed())
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

func manual() string {
	return string(must(os.ReadFile(filepath.Join(apiserver.Checkout(), "docs/monitoring.md"))))
}

var _ = Describe("The chart", func() {
	It("has queries that Prometheus can parse", func(ctx SpecContext) {
		rules := installedRules(ctx)
		for _, query := range dashboardQueries(ctx) {
			rules.Groups[0].Rules = append(rules.Groups[0].Rules, rule{Record: "panel", Expr: query.Expr})
		}
		promtool(ctx, rules, GinkgoT().TempDir(), "check", "rules", "--lint=none", "alerts.yaml")
	})

	It("has alerts that fire for lasting trouble only", func(ctx SpecContext) {
		rules, dir := installedRules(ctx), GinkgoT().TempDir()
		cases := string(must(os.ReadFile("testdata/alerts_test.yaml")))
		for _, rule := range rules.rules() {
			Expect(cases).To(ContainSubstring(`alertname="`+rule.Alert+`"`), "no case makes it fire")
		}
		Expect(os.CopyFS(dir, os.DirFS("testdata"))).To(Succeed())
		promtool(ctx, rules, dir, "test", "rules", "alerts_test.yaml")
	})

	It("gives each alert a summary and a remedy", func(ctx SpecContext) {
		remedies := map[string]string{}
		for section := range strings.SplitSeq(manual(), "\n### ") {
			heading, text, _ := strings.Cut(section, "\n")
			remedies["docs/monitoring.md#"+strings.ReplaceAll(strings.ToLower(heading), " ", "-")] = text
		}
		for _, rule := range installedRules(ctx).rules() {
			Expect(rule.Annotations["summary"]).NotTo(BeEmpty(), rule.Alert)
			Expect(rule.Labels["severity"]).To(BeElementOf("info", "warning", "critical"), rule.Alert)
			Expect(remedies[rule.Annotations["runbook_url"]]).To(ContainSubstring("`" + rule.Alert + "`"))
		}
	})

	DescribeTable("follows its values", func(ctx SpecContext, values, has, lacks string) {
		manifests := string(must(apiserver.Render(ctx, "--set", values)))
		Expect(regexp.MustCompile(has).MatchString(manifests)).To(BeTrue(), "nothing matches %s", has)
		Expect(regexp.MustCompile(lacks).FindString(manifests)).To(BeEmpty())
	},
		Entry("TensorFusion's alerts", "alert.enabled=true", "kind: DaemonSet", `monitoring\.coreos\.com|grafana_dashboard|-metrics\n`),
		Entry("those of an earlier release", "monitoring=null", "kind: DaemonSet", `monitoring\.coreos\.com`),
		Entry("no operator", everything+",controller.enabled=false", "TensorFusionPluginDown", "TensorFusionOperatorDown|operator-metrics"),
		Entry("no port", everything+",controller.metricsPort=0", "plugin-metrics", "TensorFusionOperatorDown|operator-metrics"),
		Entry("an alert less", everything+",monitoring.rules.disabled={TensorFusionPluginDown}", "TensorFusionGPUUnhealthy", "TensorFusionPluginDown"),
		Entry("a runbook", everything+",monitoring.rules.runbookURL=https://example.com/gpu", "runbook_url: https://example.com/gpu#pods-wait", "runbook_url: docs"),
		Entry("labels", everything+",monitoring.serviceMonitor.labels.release=stack", `(?s)kind: ServiceMonitor.{0,400}release: stack`, `(?s)kind: PrometheusRule.{0,300}release: stack`),
	)

	It("refuses to disable an alert that it does not have", func(ctx SpecContext) {
		Expect(apiserver.Render(ctx, "--set", everything+",monitoring.rules.disabled={PluginDown}")).Error().To(MatchError(ContainSubstring("there is no alert PluginDown")))
	})
})
