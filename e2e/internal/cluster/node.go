package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tensor-fusion.ai/dra/e2e/internal/machine"
	"tensor-fusion.ai/dra/e2e/internal/standin"
)

// A Node is one of gpu-1, gpu-2 and cpu-1.
type Node struct {
	cluster *Cluster
	name    string
	machine machine.Machine
}

// Node returns the node called name. If there is none, its methods fail.
func (c *Cluster) Node(name string) *Node {
	return &Node{cluster: c, name: name, machine: c.machine(name)}
}

// Path returns where this machine can read and write the node's path p. It leads through
// /proc, and so must not be passed to filepath.EvalSymlinks. Path panics if the node is
// not running: a path that merely did not exist would pass every check for leaked files.
func (n *Node) Path(p string) string {
	root, err := n.machine.Root()
	if err != nil {
		panic(err)
	}
	return filepath.Join(root, filepath.Clean("/"+p))
}

// KillKubelet sends SIGKILL to the kubelet, which stays down until StartKubelet.
func (n *Node) KillKubelet() error { return n.machine.Kill("kubelet") }

// StartKubelet launches the kubelet, unless it is running.
func (n *Node) StartKubelet() error { return n.machine.Start("kubelet") }

// KillContainer sends SIGKILL to a running container, behind the kubelet's back.
func (n *Node) KillContainer(namespace, pod, container string) error {
	ctx := context.Background()
	filter := fmt.Sprintf(`labels."io.kubernetes.pod.namespace"==%q,labels."io.kubernetes.pod.name"==%q,`+
		`labels."io.kubernetes.container.name"==%q`, namespace, pod, container)
	attempts, err := n.ctr(ctx, nil, "containers", "list", "--quiet", filter)
	if err != nil {
		return err
	}
	tasks, err := n.ctr(ctx, nil, "tasks", "list")
	if err != nil {
		return err
	}
	for line := range strings.Lines(tasks) {
		task := strings.Fields(line) // ID, PID, status
		if len(task) == 3 && task[2] == "RUNNING" && slices.Contains(strings.Fields(attempts), task[0]) {
			_, err := n.ctr(ctx, nil, "tasks", "kill", "--signal=SIGKILL", task[0])
			return err
		}
	}
	return fmt.Errorf("container %s of pod %s/%s is not running on %s", container, namespace, pod, n.name)
}

// Cards returns the stand-in GPUs that the node started with.
func (n *Node) Cards() standin.Node {
	i := slices.IndexFunc(nodes, func(spec nodeSpec) bool { return spec.name == n.name })
	return standin.At(n.Path(nodes[i].driverRoot))
}

// GPUs describes the stand-in GPUs that the node started with.
func (n *Node) GPUs() []standin.GPU {
	i := slices.IndexFunc(nodes, func(spec nodeSpec) bool { return spec.name == n.name })
	return standin.GPUs(n.name, nodes[i].cards...)
}

// InstallDriver gives the node a stand-in driver where the GPU Operator would put one.
func (n *Node) InstallDriver(cards ...standin.Card) error {
	return n.installDriver(context.Background(), operatorDriverRoot, cards)
}

// RemoveDriver undoes InstallDriver.
func (n *Node) RemoveDriver() error {
	root, err := n.machine.Root()
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(root, operatorDriverRoot))
}

func (n *Node) installDriver(ctx context.Context, driverRoot string, cards []standin.Card) error {
	root, err := n.machine.Root()
	if err != nil {
		return err
	}
	driver := standin.Driver{Built: n.cluster.Standin, GPUs: standin.GPUs(n.name, cards...)}
	if driverRoot == hostDriverRoot {
		if err := driver.Install(root); err != nil {
			return fmt.Errorf("install a driver on %s: %w", n.name, err)
		}
		ldconfig := exec.CommandContext(ctx, "/sbin/ldconfig", standin.LibDir("/"))
		ldconfig.Dir, ldconfig.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: root}
		if output, err := ldconfig.CombinedOutput(); err != nil {
			return fmt.Errorf("ldconfig on %s: %w: %s", n.name, err, output)
		}
		return nil
	}
	// The driver appears all at once, as it does when the GPU Operator mounts it.
	target := filepath.Join(root, driverRoot)
	staged := target + ".new"
	defer os.RemoveAll(staged)
	if err := driver.Install(staged); err != nil {
		return fmt.Errorf("install a driver on %s: %w", n.name, err)
	}
	return os.Rename(staged, target)
}

func (n *Node) ctr(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	root, err := n.machine.Root()
	if err != nil {
		return "", err
	}
	global := []string{"--address", filepath.Join(root, containerdSocket), "--namespace=k8s.io"}
	return n.cluster.run(ctx, stdin, "ctr", append(global, args...)...)
}
