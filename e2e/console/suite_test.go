// Package console_test drives Chromium against the console of an operator that is not
// the leader, over the real API server and scheduler.
package console_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
	"tensor-fusion.ai/dra/e2e/internal/pki"
)

const viewerRole = "tensor-fusion-console-viewer"

var (
	rig              *fleetrig.Rig
	leader, follower *replica
	issuer           *pki.Authority
	scratch          string
	// The tokens of viewers of everything, of the namespace research, of that and of the map, and of nothing.
	admin, tenant, neighbour, stranger string
)

func TestMain(m *testing.M) { operatorrig.Main(m) }

func TestConsole(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "Console")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	rig = must(fleetrig.Start(ctx, GinkgoWriter, "--set", "console.clusters={frankfurt,oregon,tokyo}",
		"--set-json", `cluster.pool.qosConfig={"pricing": [{"qos": "medium", "requests": {"perFP16TFlopsPerHour": "$0.002", "perGBOfVRAMPerHour": "$0.01"}}]}`))
	DeferCleanup(rig.Stop)
	Expect(rig.StartScheduler(ctx, 1000)).To(Succeed())
	Expect(rig.StartControllers(ctx)).To(Succeed())
	Expect(rig.RunPods(ctx)).To(Succeed())
	scratch = GinkgoT().TempDir()
	issuer = must(pki.NewAuthority("console"))
	leader = startReplica(ctx)
	DeferCleanup(leader.Stop)
	Eventually(func() ([]byte, error) {
		return rig.Kubectl(ctx, nil, "get", "lease", "tensor-fusion-operator", "--namespace", apiserver.Namespace)
	}).ShouldNot(BeEmpty())
	follower = startReplica(ctx)
	DeferCleanup(func() error { return follower.Stop() })
	startBrowser()
	populate(ctx)

	admin, tenant, neighbour, stranger = account(ctx, "on-call"), account(ctx, "tenant"), account(ctx, "neighbour"), account(ctx, "stranger")
	bind(ctx, "on-call", viewerRole, "")
	bind(ctx, "tenant", viewerRole, "research")
	bind(ctx, "neighbour", viewerRole, "research")
	grant(ctx, "neighbour", rbacv1.PolicyRule{APIGroups: []string{"resource.k8s.io"}, Resources: []string{"resourceslices"}, Verbs: []string{"list"}})
	Eventually(func() string { return ask(follower.plain+"/api/overview", admin).Body }).Should(ContainSubstring(fmt.Sprintf(`"shares":%d,`, shares)))
})

// replica is an operator and the URLs of its console.
type replica struct {
	*operatorrig.Operator
	plain, secure string
}

func startReplica(ctx context.Context) *replica {
	GinkgoHelper()
	pair := must(issuer.Issue(pki.Identity{Name: "console", Hosts: []string{"127.0.0.1"}}))
	plain, secure := freeAddress(), freeAddress()
	return &replica{plain: "http://" + plain, secure: "https://" + secure, Operator: must(operatorrig.Start(ctx, rig.Server, GinkgoWriter,
		"--leader-elect=true", "--console-address="+plain, "--console-tls-address="+secure,
		"--console-cert-dir="+secretDir(map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key})))}
}

func freeAddress() string {
	GinkgoHelper()
	port, _, err := operatorrig.ReservePort() // for as long as the suite runs
	Expect(err).NotTo(HaveOccurred())
	return fmt.Sprint("127.0.0.1:", port)
}

func secretDir(files map[string][]byte) string {
	GinkgoHelper()
	dir := must(os.MkdirTemp(scratch, ""))
	for name, content := range files {
		Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	return dir
}

// account makes a service account and returns its token.
func account(ctx context.Context, name string) string {
	GinkgoHelper()
	Expect(rig.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: apiserver.Namespace, Name: name}})).To(Succeed())
	return tokenOf(ctx, name)
}

func tokenOf(ctx context.Context, account string) string {
	GinkgoHelper()
	return must(rig.Login(ctx, account, nil)).BearerToken
}

// bind gives an account a ClusterRole in a namespace, or in all, and waits until that is in force.
func bind(ctx context.Context, account, role, namespace string) {
	GinkgoHelper()
	meta, ref := metav1.ObjectMeta{Namespace: namespace, Name: account + "-" + role}, rbacv1.RoleRef{Kind: "ClusterRole", Name: role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: apiserver.Namespace, Name: account}}
	if namespace == "" {
		Expect(rig.Client.Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})).To(Succeed())
	} else {
		Expect(rig.Client.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})).To(Succeed())
	}
	rule := must(rig.Admin.RbacV1().ClusterRoles().Get(ctx, role, metav1.GetOptions{})).Rules[0]
	question := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: strings.Join(rule.ResourceNames, "")}
	Eventually(func() (*authorizationv1.SubjectAccessReview, error) {
		return rig.Admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + apiserver.Namespace + ":" + account, ResourceAttributes: question,
		}}, metav1.CreateOptions{})
	}).Should(HaveField("Status.Allowed", true))
}

func grant(ctx context.Context, account string, rule rbacv1.PolicyRule) {
	GinkgoHelper()
	Expect(rig.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: account}, Rules: []rbacv1.PolicyRule{rule}})).To(Succeed())
	bind(ctx, account, account, "")
}

type answer struct {
	Status int
	Body   string
}

func ask(url, token string) answer {
	GinkgoHelper()
	return send(http.MethodGet, url, token, "")
}

func send(method, url, token, body string) answer {
	GinkgoHelper()
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(issuer.Cert)
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}).Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return answer{Status: response.StatusCode, Body: string(must(io.ReadAll(response.Body)))}
}

func answered(status int, text string) OmegaMatcher {
	return And(HaveField("Status", status), HaveField("Body", ContainSubstring(text)))
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
