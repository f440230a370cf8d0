package plugin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// driverLayout is where a node's image keeps the driver.
type driverLayout struct {
	libraries, programs string
	// devices is the directory above dev.
	devices string
	// links are symbolic ones, with their targets.
	links map[string]string
}

func (n *node) installDriverAs(layout driverLayout) {
	GinkgoHelper()
	move := func(from, to string) {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(n.Host, to)), 0o755)).To(Succeed())
		Expect(os.Rename(from, filepath.Join(n.Host, to))).To(Succeed())
	}
	n.installDriver("/staged", "", standin.L4)
	staged := filepath.Join(n.Host, "staged")
	move(standin.LibDir(staged), layout.libraries)
	move(filepath.Join(staged, "usr/bin"), layout.programs)
	move(filepath.Join(staged, "dev"), filepath.Join(layout.devices, "dev"))
	// The stand-in looks for its cards three levels above its libraries.
	cards := filepath.Join(n.Host, layout.libraries, "../../..")
	move(filepath.Join(staged, "run/nvidia-persistenced"), must(filepath.Rel(n.Host, filepath.Join(cards, "run/nvidia-persistenced"))))
	if devices := filepath.Join(n.Host, layout.devices); devices != cards {
		Expect(os.Symlink(filepath.Join(devices, "dev"), filepath.Join(cards, "dev"))).To(Succeed())
	}
	Expect(os.RemoveAll(staged)).To(Succeed())
	for link, target := range layout.links {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(n.Host, link)), 0o755)).To(Succeed())
		Expect(os.Symlink(target, filepath.Join(n.Host, link))).To(Succeed())
	}
}

const bottlerocketUsr = "/x86_64-bottlerocket-linux-gnu/sys-root/usr"

var _ = DescribeTable("With a platform's values file, the plugin finds the driver and gives it to containers", func(ctx SpecContext, platform string, layout driverLayout) {
	n := newNode(ctx, server)
	manifests := must(apiserver.Render(ctx, "--values", filepath.Join(apiserver.Checkout(), "chart", "values-"+platform+".yaml")))
	n.Flags = regexp.MustCompile(`--driver-roots=\S+|--await-container-toolkit`).FindAllString(string(manifests), -1)
	n.installDriverAs(layout)
	if platform == "gpu-operator" {
		Expect(os.MkdirAll(filepath.Join(n.Host, "run/nvidia/validations"), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(n.Host, "run/nvidia/validations/toolkit-ready"), nil, 0o644)).To(Succeed())
	}
	n.start(ctx)
	Eventually(n.offered).WithContext(ctx).Should(ConsistOf("0 shared", "0 soft", "0 hard"))

	var spec cdi.Spec
	Expect(json.Unmarshal([]byte(read(n.specFile(n.prepared(ctx, "4Gi", "")))), &spec)).To(Succeed())
	Expect(spec.ContainerEdits.Mounts).To(ContainElements(
		HaveField("HostPath", layout.libraries+"/libcuda.so."+standin.DefaultVersion),
		HaveField("HostPath", layout.libraries+"/libnvidia-ml.so."+standin.DefaultVersion),
		HaveField("HostPath", HaveSuffix("/bin/nvidia-cuda-mps-control"))))
},
	Entry("GKE's Container-Optimized OS", "gke", driverLayout{libraries: "/home/kubernetes/bin/nvidia/lib64", programs: "/home/kubernetes/bin/nvidia/bin"}),
	Entry("GKE's Ubuntu", "gke", driverLayout{libraries: "/opt/nvidia/lib64", programs: "/opt/nvidia/bin", links: map[string]string{"/home/kubernetes/bin/nvidia": "/opt/nvidia"}}),
	Entry("EKS's Amazon Linux 2023", "eks", driverLayout{libraries: "/usr/lib64", programs: "/usr/bin", links: map[string]string{"/lib64": "usr/lib64"}}),
	Entry("EKS's Bottlerocket", "eks", driverLayout{libraries: bottlerocketUsr + "/lib", programs: bottlerocketUsr + "/bin", links: map[string]string{"/usr": "." + bottlerocketUsr}}),
	Entry("AKS's Ubuntu", "aks", driverLayout{libraries: standin.LibDir("/"), programs: "/usr/bin"}),
	Entry("AKS's Azure Linux", "aks", driverLayout{libraries: "/usr/lib", programs: "/usr/bin", links: map[string]string{"/usr/lib64": "lib"}}),
	Entry("K3s on Debian or Ubuntu", "k3s", driverLayout{libraries: standin.LibDir("/"), programs: "/usr/bin"}),
	Entry("the GPU Operator's driver container", "gpu-operator", driverLayout{libraries: standin.LibDir(operatorRoot), programs: operatorRoot + "/usr/bin", devices: operatorRoot}),
	Entry("the GPU Operator with the host's driver", "gpu-operator", driverLayout{libraries: standin.LibDir("/"), programs: "/usr/bin"}),
)
