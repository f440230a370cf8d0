// Package monitoring_test checks the chart's monitors, alert rules and dashboard
// against what a real operator and a real kubelet plugin export.
package monitoring_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
	"tensor-fusion.ai/dra/e2e/internal/pluginrig"
)

// asPlugin makes the test binary the plugin.
const asPlugin = "RUN_KUBELET_PLUGIN"

const everything = "monitoring.serviceMonitor.enabled=true,monitoring.rules.enabled=true,monitoring.dashboard.enabled=true"

var rig *fleetrig.Rig

func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) == "" {
		operatorrig.Main(m)
	}
	pluginrig.BePlugin()
}

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "Monitoring")
}

// The chart is first installed without the Prometheus Operator's CRDs, which its defaults must not need.
var _ = BeforeSuite(func(ctx SpecContext) {
	const prices = `cluster.pool.qosConfig={"pricing": [{"qos": "critical"}]}`
	rig = must(fleetrig.Start(ctx, GinkgoWriter, "--set-json", prices))
	DeferCleanup(rig.Stop)

	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", "github.com/prometheus-operator/prometheus-operator")
	download.Dir = filepath.Join(apiserver.Checkout(), "tools", "prometheus-operator")
	var module struct{ Dir, Error string }
	output, err := download.Output()
	Expect(errors.Join(err, json.Unmarshal(output, &module))).To(Succeed(), "%s", output)
	for _, kind := range []string{"servicemonitors", "prometheusrules"} {
		kubectl(ctx, "", "apply", "--server-side", "-f", filepath.Join(module.Dir, "example/prometheus-operator-crd", "monitoring.coreos.com_"+kind+".yaml"))
		kubectl(ctx, "", "wait", "--for=condition=Established", "--timeout=3m", "customresourcedefinition/"+kind+".monitoring.coreos.com")
	}
	// Applying on the server refuses fields that a CRD lacks.
	Expect(rig.Install(ctx, "--set-json", prices, "--set", everything)).To(Succeed())
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func kubectl(ctx context.Context, input string, args ...string) []byte {
	GinkgoHelper()
	return must(rig.Kubectl(ctx, []byte(strings.ReplaceAll(input, "\t", " ")), args...))
}

// installed returns one of the chart's objects.
func installed[T any](ctx context.Context, kindAndName string) (object T) {
	GinkgoHelper()
	Expect(json.Unmarshal(kubectl(ctx, "", "get", kindAndName, "--namespace", apiserver.Namespace, "--output=json"), &object)).To(Succeed())
	return object
}
