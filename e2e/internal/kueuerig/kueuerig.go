// Package kueuerig runs the release of Kueue that tools/kueue pins, with its own
// CRDs and webhooks, against a real API server.
package kueuerig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
)

const (
	namespace = "kueue-system"
	patience  = 3 * time.Minute
)

// local is what a Kueue outside a pod needs, and the integrations for Kubernetes' own kinds.
const local = `
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
leaderElection: {leaderElect: false}
clientConnection: {qps: 300, burst: 500}
integrations: {frameworks: [batch/job, pod, deployment, statefulset]}
`

// serviceReference matches up to the first member of a webhook's service, and captures its indentation.
var serviceReference = regexp.MustCompile(` service:\n( +)`)

// Kueue is a running controller.
type Kueue struct {
	process *exec.Cmd
	dir     string
	release func() error
}

// Start runs the program kueue with a Configuration, and returns once its webhooks answer.
func Start(ctx context.Context, server *apiserver.Server, log io.Writer, configuration []byte) (_ *Kueue, err error) {
	k := &Kueue{}
	var port int32
	if port, k.release, err = operatorrig.ReservePort(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, k.Stop())
		}
	}()
	if k.dir, err = os.MkdirTemp("", "kueue"); err != nil {
		return nil, err
	}
	credentials, err := server.AddAdmin("kueue")
	if err != nil {
		return nil, err
	}
	// The visibility server would listen on every address. Kueue takes its gates from one place only.
	const gates = "\nfeatureGates:\n"
	if !bytes.Contains(configuration, []byte(gates)) {
		return nil, errors.New("the Configuration has no block of featureGates to add to")
	}
	configuration = fmt.Appendf(bytes.Replace(configuration, []byte(gates), []byte(gates+"  VisibilityOnDemand: false\n"), 1), local, port, k.dir)
	config, kubeconfig := filepath.Join(k.dir, "config.yaml"), filepath.Join(k.dir, "kubeconfig")
	if err := errors.Join(os.WriteFile(config, configuration, 0o600), os.WriteFile(kubeconfig, credentials, 0o600)); err != nil {
		return nil, err
	}
	if err := install(ctx, server, config, port); err != nil {
		return nil, err
	}

	process := exec.CommandContext(context.WithoutCancel(ctx), "kueue", "--config", config, "--kubeconfig", kubeconfig)
	process.Stdout, process.Stderr = log, log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("start Kueue (make test builds it): %w", err)
	}
	k.process = process
	if err := k.mountCertificate(ctx, server); err != nil {
		return nil, err
	}
	return k, await(ctx, server)
}

// Stop kills Kueue. It fails if Kueue had already ended.
func (k *Kueue) Stop() (err error) {
	if k.process != nil {
		_ = k.process.Process.Kill() // the state tells whether it was still running
		_ = k.process.Wait()
		if k.process.ProcessState.Exited() {
			err = fmt.Errorf("kueue ended by itself: %s", k.process.ProcessState)
		}
	}
	return errors.Join(err, k.release(), os.RemoveAll(k.dir))
}

// install applies the parts of Kueue's chart that do not run it, and points its webhooks at loopback.
func install(ctx context.Context, server *apiserver.Server, config string, port int32) error {
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", "sigs.k8s.io/kueue")
	download.Dir = filepath.Join(apiserver.Checkout(), "tools", "kueue")
	output, err := download.Output()
	var module struct{ Dir, Error string }
	if err := errors.Join(err, json.Unmarshal(output, &module)); err != nil {
		return fmt.Errorf("download Kueue's module: %w %s", err, module.Error)
	}
	manifests, err := exec.CommandContext(ctx, "helm", "template", "kueue", filepath.Join(module.Dir, "charts", "kueue"), "--namespace", namespace,
		"--set-file", "managerConfig.controllerManagerConfigYaml="+config,
		"--show-only", "templates/crd/*", "--show-only", "templates/webhook/*", "--show-only", "templates/internalcert/*").Output()
	if err != nil {
		return fmt.Errorf("render Kueue's chart: %w", err)
	}
	if _, err := server.Admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	manifests = serviceReference.ReplaceAll(manifests, fmt.Appendf(nil, "${0}port: %d\n${1}", port))
	if _, err := server.Kubectl(ctx, manifests, "apply", "--server-side", "-f", "-"); err != nil {
		return err
	}
	if _, err := server.Admin.CoreV1().Services(namespace).Patch(ctx, "kueue-webhook-service", types.MergePatchType,
		[]byte(`{"spec": {"type": "ExternalName", "externalName": "localhost"}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	_, err = server.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout="+patience.String(), "customresourcedefinitions", "--all")
	return err
}

// mountCertificate does for the Secret that Kueue fills in what a kubelet would.
func (k *Kueue) mountCertificate(ctx context.Context, server *apiserver.Server) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		secret, err := server.Admin.CoreV1().Secrets(namespace).Get(ctx, "kueue-webhook-server-cert", metav1.GetOptions{})
		if err != nil || len(secret.Data[corev1.TLSCertKey]) == 0 {
			return false, err
		}
		// Kueue waits for the certificate's file, so that comes last, and whole.
		certificate := filepath.Join(k.dir, corev1.TLSCertKey)
		return true, errors.Join(
			os.WriteFile(filepath.Join(k.dir, corev1.TLSPrivateKeyKey), secret.Data[corev1.TLSPrivateKeyKey], 0o600),
			os.WriteFile(certificate+".new", secret.Data[corev1.TLSCertKey], 0o600), os.Rename(certificate+".new", certificate))
	})
}

func await(ctx context.Context, server *apiserver.Server) error {
	var last error
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		_, last = server.Admin.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("wait for Kueue: %w", last)
	}
	return nil
}
