// Package cli_test runs the kubectl plugin against the real API server, scheduler and
// operator, over nodes without kubelets, as an administrator and as users with few rights.
package cli_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/cli"
	"tensor-fusion.ai/dra/deviceclasses"
	"tensor-fusion.ai/dra/e2e/internal/apiserver"
	"tensor-fusion.ai/dra/e2e/internal/fleetrig"
	"tensor-fusion.ai/dra/e2e/internal/operatorrig"
)

var (
	rig   *fleetrig.Rig
	admin user
	// own names the running spec's pool and its namespace, and starts its nodes' names.
	own string
)

func TestMain(m *testing.M) { operatorrig.Main(m) }

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "The kubectl plugin")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	rig = must(fleetrig.Start(ctx, GinkgoWriter, "--set", "cluster.enabled=false"))
	DeferCleanup(rig.Stop)
	Expect(rig.StartScheduler(ctx, 1000)).To(Succeed())
	Expect(rig.StartControllers(ctx)).To(Succeed())
	Expect(rig.RunPods(ctx)).To(Succeed())
	DeferCleanup(must(operatorrig.Start(ctx, rig.Server, GinkgoWriter, "--max-in-flight-nodes=0")).Stop)
	admin = user(filepath.Join(GinkgoT().TempDir(), "kubeconfig"))
	Expect(os.WriteFile(string(admin), must(rig.AddAdmin("on-call")), 0o600)).To(Succeed())
})

var _ = BeforeEach(func(ctx SpecContext) {
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(rig.Client.Create(ctx, created)).To(Succeed())
	own = created.Name
	apply(ctx, `{apiVersion: tensor-fusion.ai/v1, kind: GPUPool, metadata: {name: OWN}, spec: {
		qosConfig: {pricing: [{qos: medium, requests: {perFP16TFlopsPerHour: "$0.01", perGBOfVRAMPerHour: "$0.1"}}]},
		nodeManagerConfig: {nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [OWN]}]}]}}}}`)
	DeferCleanup(func(ctx SpecContext) {
		must(rig.Kubectl(ctx, nil, "delete", "deployments,pods", "--all", "--wait=false", "--namespace", own))
	})
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// owned puts the spec's own name into text, and lets YAML be indented as Go is.
func owned(text string) string { return strings.NewReplacer("OWN", own, "\t", " ").Replace(text) }

func apply(ctx context.Context, documents ...string) {
	GinkgoHelper()
	must(rig.Kubectl(ctx, []byte("---\n"+owned(strings.Join(documents, "\n---\n"))), "apply", "--namespace", own, "-f", "-"))
}

func newNode(name string, cards ...deviceclasses.Card) fleetrig.Node {
	node := fleetrig.NewNode(own+"-"+name, cards...)
	node.Pool, node.Labels["pool"] = own, own
	return node
}

func add(ctx context.Context, nodes ...fleetrig.Node) {
	GinkgoHelper()
	for _, node := range nodes {
		Expect(rig.AddGPUNode(ctx, node)).To(Succeed())
		DeferCleanup(rig.RemoveGPUNode, node.Node)
	}
}

// annotated returns the metadata and the spec of a pod, for annotations such as "vram-request=4Gi".
func annotated(name, spec string, annotations ...string) string {
	all := "tensor-fusion.ai/gpupool: OWN"
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		all += fmt.Sprintf(", tensor-fusion.ai/%s: %q", key, value)
	}
	return fmt.Sprintf(`metadata: {name: %s, labels: {app: %[1]s, tensor-fusion.ai/enabled: "true"}, annotations: {%s}}, spec: {containers: [{name: main, image: main}], %s}`, name, all, spec)
}

func pod(name string, annotations ...string) string {
	return "{apiVersion: v1, kind: Pod, " + annotated(name, "", annotations...) + "}"
}

func deployment(name string, replicas int, spec string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {%[3]s}}}",
		name, replicas, annotated(name, spec, annotations...))
}

func awaitRunning(ctx context.Context, count int) {
	GinkgoHelper()
	Eventually(func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := rig.Client.List(ctx, &pods, client.InNamespace(own), client.MatchingFields{"status.phase": "Running"})
		return pods.Items, err
	}).Should(HaveLen(count))
}

// user is the path of a kubeconfig.
type user string

// newUser may do no more than a Role's rules say, in the spec's namespace.
func newUser(ctx context.Context, name, rules string) user {
	GinkgoHelper()
	name = own + "-" + name
	Expect(rig.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: apiserver.Namespace}})).To(Succeed())
	apply(ctx, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: %s}`, name, rules),
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s},
			subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %s}]}`, name, apiserver.Namespace))
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(apiserver.WriteKubeconfig(must(rig.Login(ctx, name, nil)), path)).To(Succeed())
	Eventually(func() int { return user(path).run(ctx, "top pods").Status }).Should(BeZero())
	return user(path)
}

const (
	podsOnly = `[{apiGroups: [""], resources: [pods], verbs: [get, list]}]`
	viewer   = `[{apiGroups: ["", resource.k8s.io], resources: [pods, events, resourceclaims], verbs: [get, list]}]`
)

// result has the spec's own name as OWN, and one space for several.
type result struct {
	Out, Err string
	Status   int
	raw      string
}

func (u user) run(ctx context.Context, line string) result { return u.pipe(ctx, "", line) }

func (u user) pipe(ctx context.Context, input, line string) result {
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(owned(input))
	status := cli.Run(ctx, append([]string{"kubectl-tensorfusion", "--kubeconfig=" + string(u), "--namespace=" + own}, strings.Fields(owned(line))...), streams)
	GinkgoWriter.Printf("$ kubectl tensorfusion %s\n%s%s\n", line, out, errOut)
	plain := func(text string) string {
		return regexp.MustCompile(` +`).ReplaceAllString(strings.ReplaceAll(text, own, "OWN"), " ")
	}
	return result{plain(out.String()), plain(errOut.String()), status, out.String()}
}

// eventually repeats a command for as long as the cluster may take to settle.
func (u user) eventually(ctx context.Context, line string) AsyncAssertion {
	GinkgoHelper()
	return Eventually(func() result { return u.run(ctx, line) })
}

func all(texts []string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, text := range texts {
		matchers = append(matchers, ContainSubstring(text))
	}
	return And(matchers...)
}

func prints(texts ...string) types.GomegaMatcher { return HaveField("Out", all(texts)) }

func notes(texts ...string) types.GomegaMatcher {
	return And(HaveField("Status", 0), HaveField("Err", all(texts)))
}

func fails(texts ...string) types.GomegaMatcher {
	return And(HaveField("Status", 1), HaveField("Err", all(texts)))
}
