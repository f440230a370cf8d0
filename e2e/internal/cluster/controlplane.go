package cluster

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/version"

	"tensor-fusion.ai/dra/e2e/internal/machine"
	"tensor-fusion.ai/dra/e2e/internal/pki"
	"tensor-fusion.ai/dra/e2e/internal/rootfs"
)

// A release is the Kubernetes that a cluster runs.
type release struct {
	dir     string
	version *version.Version
}

// command returns a command line for one of the release's programs. Feature gates keep
// their defaults, except that DRA must be switched on before 1.34.
func (r release) command(program string, flags ...string) []string {
	command := append([]string{filepath.Join(r.dir, program)}, flags...)
	if r.version.LessThan(version.MajorMinor(1, 34)) {
		command = append(command, "--feature-gates=DynamicResourceAllocation=true")
	}
	return command
}

// KillAPIServer sends SIGKILL to the API server, which stays down until StartAPIServer.
func (c *Cluster) KillAPIServer() error { return c.machine(controlPlane).Kill("apiserver") }

// StartAPIServer launches the API server, unless it is running.
func (c *Cluster) StartAPIServer() error { return c.machine(controlPlane).Start("apiserver") }

func (c *Cluster) bootControlPlane(ctx context.Context, k8s release, ca *pki.Authority) error {
	m := c.machine(controlPlane)
	files, err := controlPlaneFiles(ca)
	if err != nil {
		return err
	}
	if err := files.WriteDir(m.Dir); err != nil {
		return err
	}
	if err := os.Symlink(k8s.dir, c.releaseLink()); err != nil {
		return err
	}
	k8s.dir = c.releaseLink()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()

	admin, err := kubeconfig(ca, listener.Addr().String(), pki.Identity{Name: "admin", Groups: []string{"system:masters"}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.Kubeconfig(), admin, 0o600); err != nil {
		return err
	}
	if err := giveToSudoUser(c.Kubeconfig()); err != nil {
		return err
	}
	return m.Boot(ctx, machine.Spec{
		Hostname:  controlPlane,
		Bridge:    bridge,
		Addresses: bridgeAddresses(),
		Forward:   net.JoinHostPort(apiServerIP, "443"),
		LogDir:    c.logDir(),
		Services:  controlPlaneServices(m.Dir, c.Tools, k8s),
	}, machine.Links{Listener: listener})
}

func controlPlaneFiles(ca *pki.Authority) (rootfs.Tree, error) {
	// Pods on the host network can reach etcd, and it must not accept a kubelet's certificate.
	etcdCA, err := pki.NewAuthority("etcd")
	if err != nil {
		return nil, err
	}
	files := rootfs.Tree{"/ca.crt": rootfs.Secret(ca.Cert), "/etcd-ca.crt": rootfs.Secret(etcdCA.Cert)}
	return files, errors.Join(
		addPair(files, "/etcd", etcdCA, pki.Identity{Name: "etcd", Hosts: []string{"127.0.0.1"}}),
		addPair(files, "/etcd-client", etcdCA, pki.Identity{Name: "kube-apiserver"}),
		addPair(files, "/apiserver", ca, pki.Identity{
			Name: "kube-apiserver", Hosts: []string{"127.0.0.1", apiServerIP, "kubernetes.default.svc"},
		}),
		addPair(files, "/kubelet-client", ca, pki.Identity{Name: "kube-apiserver", Groups: []string{"system:masters"}}),
		addPair(files, "/service-accounts", ca, pki.Identity{Name: "service-accounts"}),
		addKubeconfig(files, "/controller-manager.conf", ca, pki.Identity{Name: "system:kube-controller-manager"}),
		addKubeconfig(files, "/scheduler.conf", ca, pki.Identity{Name: "system:kube-scheduler"}),
	)
}

func controlPlaneServices(dir, tools string, k8s release) []machine.Service {
	const etcdURL, etcdPeerURL = "https://127.0.0.1:2379", "https://127.0.0.1:2380"
	file := func(name string) string { return filepath.Join(dir, name) }
	return []machine.Service{
		{Name: "etcd", Command: []string{
			filepath.Join(tools, "etcd"),
			"--data-dir", file("etcd"), "--unsafe-no-fsync",
			"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
			"--cert-file", file("etcd.crt"), "--key-file", file("etcd.key"),
			"--client-cert-auth", "--trusted-ca-file", file("etcd-ca.crt"),
			"--listen-peer-urls", etcdPeerURL, "--initial-advertise-peer-urls", etcdPeerURL,
			"--initial-cluster", "default=" + etcdPeerURL,
			"--peer-cert-file", file("etcd.crt"), "--peer-key-file", file("etcd.key"),
			"--peer-client-cert-auth", "--peer-trusted-ca-file", file("etcd-ca.crt"),
		}},
		{Name: "apiserver", Command: k8s.command("kube-apiserver",
			"--etcd-servers", etcdURL, "--etcd-cafile", file("etcd-ca.crt"),
			"--etcd-certfile", file("etcd-client.crt"), "--etcd-keyfile", file("etcd-client.key"),
			"--secure-port=443", "--advertise-address", apiServerIP, "--service-cluster-ip-range", serviceCIDR,
			"--tls-cert-file", file("apiserver.crt"), "--tls-private-key-file", file("apiserver.key"),
			"--anonymous-auth=false", "--client-ca-file", file("ca.crt"),
			"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
			"--kubelet-preferred-address-types=InternalIP", "--kubelet-certificate-authority", file("ca.crt"),
			"--kubelet-client-certificate", file("kubelet-client.crt"), "--kubelet-client-key", file("kubelet-client.key"),
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file", file("service-accounts.crt"),
			"--service-account-signing-key-file", file("service-accounts.key"),
			"--enable-aggregator-routing", "--allow-privileged",
			"--runtime-config=resource.k8s.io/v1beta1=true",
		)},
		{Name: "controller-manager", Deferred: true, Command: k8s.command("kube-controller-manager",
			"--kubeconfig", file("controller-manager.conf"), "--leader-elect=false", "--secure-port=0",
			"--use-service-account-credentials", "--root-ca-file", file("ca.crt"),
			"--service-account-private-key-file", file("service-accounts.key"),
			// It creates this directory, by default under the host's /usr.
			"--flex-volume-plugin-dir", file("flexvolume"),
			"--kube-api-qps=200", "--kube-api-burst=400",
		)},
		{Name: "scheduler", Deferred: true, Command: k8s.command("kube-scheduler",
			"--kubeconfig", file("scheduler.conf"), "--leader-elect=false", "--secure-port=0",
		)},
	}
}
