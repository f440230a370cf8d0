package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
)

var _ = Describe("doctor", func() {
	It("finds what is wrong on each node, with its fix", func(ctx SpecContext) {
		oldDriver, faulty := fleetrig.L4, fleetrig.L4
		oldDriver.DriverVersion, faulty.Fault = "525.60.13", "xid-79"
		add(ctx, newNode("good", fleetrig.H100), newNode("old", oldDriver), newNode("rival", faulty))
		for node, status := range map[string]string{
			"good":  `{"nodeInfo": {"containerRuntimeVersion": "containerd://2.1.4", "kubeletVersion": "v1.37.2"}}`,
			"old":   `{"nodeInfo": {"containerRuntimeVersion": "containerd://1.7.27", "kubeletVersion": "v1.31.9-eks-5d63"}}`,
			"rival": `{"nodeInfo": {"containerRuntimeVersion": "cri-o://1.34.0"}, "capacity": {"nvidia.com/gpu": "1"}}`,
		} {
			must(rig.Kubectl(ctx, nil, "patch", "node", own+"-"+node, "--subresource=status", "--patch", `{"status": `+status+`}`))
		}
		report := admin.run(ctx, "doctor")
		Expect(report).To(And(fails(), prints(
			"OK Kubernetes", "OK Feature gates", "OK Device classes", "OK Webhook It translates a pod",
			"FAIL Kubelet plugin It runs on no node", "nvidia.com/gpu.present=true",
			"FAIL Kubelets OWN-old: kubelet 1.31.9 is too old",
			"WARN CDI OWN-old: containerd 1.7.27 has CDI off by default", "Fix: Set enable_cdi = true",
			"FAIL Drivers OWN-old: NVIDIA's driver 525.60.13 is too old", "WARN Drivers OWN-rival: GPU 0 has the fault xid-79",
			"WARN Device plugins OWN-rival: a device plugin advertises nvidia.com/gpu")))
		Expect(report.Out).NotTo(ContainSubstring("OWN-good"))
		Expect(rig.Kubectl(ctx, nil, "get", "pods", "--namespace", own, "-o=name")).To(BeEmpty())

		Expect(newUser(ctx, "scientist", viewer).run(ctx, "doctor")).To(And(notes(), prints(
			"OK Kubernetes", "SKIP Webhook Needs the right to create pods in namespace OWN", "SKIP CDI Needs the right to list nodes")))
	})

	It("finds a webhook that the API server cannot call", func(ctx SpecContext) {
		serve := func(ctx SpecContext, path string) {
			must(rig.Kubectl(ctx, nil, "patch", "mutatingwebhookconfiguration", "tensor-fusion-webhook", "--type=json", "--patch",
				`[{"op": "replace", "path": "/webhooks/0/clientConfig/service/path", "value": "`+path+`"}]`))
		}
		serve(ctx, "/nowhere")
		DeferCleanup(func(ctx SpecContext) {
			serve(ctx, "/mutate-pod")
			admin.eventually(ctx, "doctor").Should(prints("OK Webhook"))
		})
		admin.eventually(ctx, "doctor").Should(And(fails(), prints("FAIL Webhook", "failed calling webhook", "firewall")))
	})
})

var _ = Describe("console", func() {
	It("says which rights it needs, and where it has looked", func(ctx SpecContext) {
		Expect(newUser(ctx, "scientist", viewer).run(ctx, "console --no-browser")).To(fails("create pods/portforward in namespace " + apiserver.Namespace))
		Expect(admin.run(ctx, "console --no-browser --system-namespace default")).To(fails("no pod in namespace default"))
	})
})
