// Package apiserver runs a real API server without nodes, and installs the
// chart on it as Argo CD would. It needs no root.
package apiserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Namespace is where the chart is installed.
const Namespace = "tensor-fusion-sys"

// patience allows for a small machine that runs several suites at once.
const patience = 3 * time.Minute

// Server is a running API server.
type Server struct {
	// Admin may do anything.
	Admin kubernetes.Interface
	// Config holds Admin's credentials.
	Config *rest.Config
	env    envtest.Environment
	// dir holds the audit policy and log.
	dir string
}

// Start runs the programs in $KUBEBUILDER_ASSETS, with any feature gates given.
func Start(ctx context.Context, featureGates ...string) (*Server, error) {
	return StartWithFlags(ctx, map[string][]string{"feature-gates": featureGates})
}

// StartWithFlags adds values to flags of the API server, by name.
func StartWithFlags(ctx context.Context, flags map[string][]string) (*Server, error) {
	s := &Server{env: envtest.Environment{ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience}}
	for name, values := range flags {
		s.env.ControlPlane.GetAPIServer().Configure().Append(name, values...)
	}
	s.env.ControlPlane.GetAPIServer().Configure().Append("feature-gates", "AllAlpha=false")
	if err := s.audit(); err != nil {
		return nil, err
	}
	config, err := s.env.Start()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the API server (make test builds it): %w", err), os.RemoveAll(s.dir))
	}
	s.Config, s.Admin = config, kubernetes.NewForConfigOrDie(config)
	_, err = s.Admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}, metav1.CreateOptions{})
	return s, err
}

// Stop ends the server and removes its data.
func (s *Server) Stop() error { return errors.Join(s.env.Stop(), os.RemoveAll(s.dir)) }

// Checkout returns the root of the source tree.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../..")
}

// Render returns the chart's manifests, for arguments of `helm template`.
func Render(ctx context.Context, args ...string) ([]byte, error) {
	chart := filepath.Join(Checkout(), "chart")
	// Reading the chart tells Go's test cache that the result depends on it.
	if err := filepath.Walk(chart, func(_ string, _ os.FileInfo, err error) error { return err }); err != nil {
		return nil, err
	}
	return run(exec.CommandContext(ctx, "helm", append([]string{"template", "tensor-fusion", chart, "--namespace", Namespace, "--no-hooks"}, args...)...))
}

// Install renders the chart and applies it on the server side.
func (s *Server) Install(ctx context.Context, args ...string) error {
	manifests, err := Render(ctx, args...)
	if err == nil {
		_, err = s.Kubectl(ctx, manifests, "apply", "--server-side", "-f", "-")
	}
	if err == nil {
		_, err = s.Kubectl(ctx, nil, "wait", "--for=condition=Established", "--timeout="+patience.String(), "customresourcedefinitions", "--all")
	}
	return err
}

// Kubectl runs kubectl as the administrator.
func (s *Server) Kubectl(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "kubectl")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, s.env.KubeConfig, 0o600); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, s.env.ControlPlane.KubectlPath, append([]string{"--kubeconfig", kubeconfig, "--cache-dir", dir}, args...)...)
	command.Stdin = bytes.NewReader(input)
	return run(command)
}

func run(command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", command, err, &stderr)
	}
	return output, nil
}

// AddNode creates a node, and returns the credentials that the kubelet plugin's
// pod would have there.
func (s *Server) AddNode(ctx context.Context, name string) (*rest.Config, error) {
	const account = "tensor-fusion-kubelet-plugin"
	core, meta := s.Admin.CoreV1(), metav1.ObjectMeta{Name: name}
	if _, err := core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	pod, err := core.Pods(Namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName: name, ServiceAccountName: account, Containers: []corev1.Container{{Name: "plugin", Image: "plugin"}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return s.Login(ctx, account, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}

// Login returns the credentials of one of the chart's service accounts. pod may be nil.
func (s *Server) Login(ctx context.Context, account string, pod *authenticationv1.BoundObjectReference) (*rest.Config, error) {
	token, err := s.Admin.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, account,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: pod}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(s.env.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// AddAdmin returns the kubeconfig of a new user who may do anything.
func (s *Server) AddAdmin(name string) ([]byte, error) {
	user, err := s.env.AddUser(envtest.User{Name: name, Groups: []string{"system:masters"}}, nil)
	if err != nil {
		return nil, err
	}
	return user.KubeConfig()
}

// WriteKubeconfig stores credentials from Login for a program to use.
func WriteKubeconfig(config *rest.Config, path string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}
