// Package operatorrig runs the operator as a process against a real API server,
// with the chart's arguments, service account and webhooks. It needs no root.
//
// The process is the test binary itself, so that the race detector sees it: a
// suite's TestMain must call Main.
package operatorrig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"tensor-fusion.ai/dra/api"
	"tensor-fusion.ai/dra/controller"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
)

const (
	asOperator = "RUN_OPERATOR"
	name       = "tensor-fusion-operator"
	webhook    = "tensor-fusion-webhook"
)

// Main runs the tests, or the operator if Start launched this process.
func Main(m *testing.M) {
	if os.Getenv(asOperator) == "" {
		os.Exit(m.Run())
	}
	var options controller.Options
	options.AddFlags(pflag.CommandLine)
	pflag.Int("v", 0, "")
	kubeconfig := pflag.String("kubeconfig", "", "")
	pflag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err == nil {
		err = controller.Run(context.Background(), config, options)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// Operator is a running operator.
type Operator struct {
	process *exec.Cmd
	dir     string
	ports   []port
	metrics string
	// Lookup is the address on which it tells vendors' remote clients their worker.
	Lookup string
}

// Start runs the operator of the chart that is installed on the server, and
// returns once the server reaches its webhooks. Of several, the server calls the
// last one's. It elects no leader unless the flags say so.
func Start(ctx context.Context, server *apiserver.Server, log io.Writer, flags ...string) (*Operator, error) {
	return StartProgram(ctx, os.Args[0], server, log, flags...)
}

// StartProgram is Start for an operator that was built as it ships.
func StartProgram(ctx context.Context, program string, server *apiserver.Server, log io.Writer, flags ...string) (*Operator, error) {
	deployment, err := server.Admin.AppsV1().Deployments(apiserver.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config, err := server.Login(ctx, name, nil)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "operator")
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	webhookPort, webhookErr := reservePort()
	healthPort, healthErr := reservePort()
	metricsPort, metricsErr := reservePort()
	lookupPort, lookupErr := reservePort()
	if err := errors.Join(webhookErr, healthErr, metricsErr, lookupErr, apiserver.WriteKubeconfig(config, kubeconfig), route(ctx, server, webhookPort.number)); err != nil {
		return nil, err
	}

	health, metrics := fmt.Sprint("127.0.0.1:", healthPort.number), fmt.Sprint("127.0.0.1:", metricsPort.number)
	lookup := fmt.Sprint("127.0.0.1:", lookupPort.number)
	process := exec.CommandContext(context.WithoutCancel(ctx), program, slices.Concat(deployment.Spec.Template.Spec.Containers[0].Args, []string{
		"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--metrics-address=" + metrics, "--lookup-address=" + lookup,
		"--webhook-host=127.0.0.1", fmt.Sprint("--webhook-port=", webhookPort.number), "--health-address=" + health, "--console-address=",
	}, flags)...)
	process.Env = append(os.Environ(), asOperator+"=1", "GORACE=halt_on_error=1")
	process.Stdout, process.Stderr = log, log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return nil, err
	}
	operator := &Operator{process: process, dir: dir, ports: []port{webhookPort, healthPort, metricsPort, lookupPort}, metrics: metrics, Lookup: lookup}
	if err := await(ctx, server, health); err != nil {
		return nil, errors.Join(err, operator.Stop())
	}
	return operator, nil
}

// PID returns the operator's process id.
func (o *Operator) PID() int { return o.process.Process.Pid }

// Metrics returns what the operator shows to Prometheus.
func (o *Operator) Metrics(ctx context.Context) (string, error) {
	return fetch(ctx, "http://"+o.metrics+"/metrics")
}

// Stop kills the operator. It fails if the operator had already ended.
func (o *Operator) Stop() error {
	_ = o.process.Process.Kill() // Wait tells whether it was still running
	_ = o.process.Wait()
	err := os.RemoveAll(o.dir)
	for _, reserved := range o.ports {
		err = errors.Join(err, reserved.release())
	}
	o.ports = nil
	if o.process.ProcessState.Exited() {
		err = errors.Join(err, fmt.Errorf("the operator ended by itself: %s", o.process.ProcessState))
	}
	return err
}

// route points the webhooks' Service at a port on loopback.
func route(ctx context.Context, server *apiserver.Server, number int32) error {
	if _, err := server.Admin.CoreV1().Services(apiserver.Namespace).Patch(ctx, webhook, types.MergePatchType,
		[]byte(`{"spec": {"type": "ExternalName", "externalName": "localhost"}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	registration := server.Admin.AdmissionregistrationV1()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		mutating, mutatingErr := registration.MutatingWebhookConfigurations().Get(ctx, webhook, metav1.GetOptions{})
		validating, validatingErr := registration.ValidatingWebhookConfigurations().Get(ctx, webhook, metav1.GetOptions{})
		if err := errors.Join(mutatingErr, validatingErr); err != nil {
			return err
		}
		for i := range mutating.Webhooks {
			mutating.Webhooks[i].ClientConfig.Service.Port = &number
		}
		for i := range validating.Webhooks {
			validating.Webhooks[i].ClientConfig.Service.Port = &number
		}
		// The mutating one goes last, since await watches for it to take effect.
		if _, err := registration.ValidatingWebhookConfigurations().Update(ctx, validating, metav1.UpdateOptions{}); err != nil {
			return err
		}
		_, err := registration.MutatingWebhookConfigurations().Update(ctx, mutating, metav1.UpdateOptions{})
		return err
	})
}

func await(ctx context.Context, server *apiserver.Server, health string) error {
	var last error
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		if _, last = fetch(ctx, "http://"+health+"/readyz"); last == nil {
			_, last = server.Admin.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Name: "probe", Labels: map[string]string{api.LabelEnabled: "true"}, Annotations: map[string]string{api.AnnotationIsolation: "shared"},
				},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
			}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		}
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("wait for the operator: %w", last)
	}
	return nil
}

func fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
