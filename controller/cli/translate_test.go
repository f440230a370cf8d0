package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"tensor-fusion.ai/dra/controller/cli"
)

// run has no cluster.
func run(t *testing.T, input string, args ...string) (stdout, stderr string, status int) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(input)
	status = cli.Run(t.Context(), args, streams)
	return out.String(), errOut.String(), status
}

func translate(t *testing.T, input string, flags ...string) (stdout, stderr string, status int) {
	return run(t, input, append([]string{"kubectl-tensorfusion", "translate", "-f", "-"}, flags...)...)
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTranslateKeepsTheRestOfAFileHoweverItIsSaved(t *testing.T) {
	input, want := read(t, "annotated.yaml"), read(t, "native.yaml")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(input)
	for name, saved := range map[string]string{
		"as it is": input, "CRLF": strings.ReplaceAll(input, "\n", "\r\n"), "CR": strings.ReplaceAll(input, "\n", "\r"), "byte-order mark": "\uFEFF" + input, "UTF-16": wide,
		"no last newline": strings.TrimSuffix(input, "\n"), "empty documents": "---\n---\n" + input + "...\n---\n", "translated already": want,
	} {
		if got, stderr, _ := translate(t, saved); got != want {
			t.Errorf("%s: %s%s", name, stderr, cmp.Diff(want, got))
		}
	}
}

func pod(labels, annotations string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {tensor-fusion.ai/enabled: "true", ` + labels + `}, annotations: {` +
		strings.ReplaceAll(annotations, "~", "tensor-fusion.ai/") + `}}, spec: {containers: [{name: main, image: i, futureField: 9007199254740993}]}}`
}

func TestTranslateKeepsTheCommentsOfWhatItRemoves(t *testing.T) {
	const input = `apiVersion: v1
kind: Pod
metadata:
  name: p
  labels:
    app: p
    # opted in
    tensor-fusion.ai/enabled: "true"
  annotations:
    # measured in May
    tensor-fusion.ai/vram-request: 1Gi
spec:
  containers:
  - name: main
`
	if got, stderr, _ := translate(t, input); !strings.Contains(got, "# opted in") || !strings.Contains(got, "# measured in May") || strings.Contains(got, "annotations") {
		t.Error(stderr, got)
	}
}

func TestTranslateReadsListsAndJSON(t *testing.T) {
	one := pod("", `~vram-request: 1Gi, note: "yes"`)
	data, _ := yaml.YAMLToJSON([]byte(one))
	want, _, _ := translate(t, one, "-o", "json")
	if !strings.Contains(want, "9007199254740993") || !strings.Contains(want, `"note": "yes"`) || !strings.Contains(want, "resourceClaimTemplateName") {
		t.Fatalf("the pod became %s", want)
	}
	for _, input := range []string{string(data), "[" + string(data) + "]", `{"apiVersion": "v1", "kind": "List", "items": [` + string(data) + "]}", "apiVersion: v1\nkind: List\nitems:\n- " + one} {
		if got, stderr, _ := translate(t, input, "-o", "json"); got != want {
			t.Errorf("%s: %s%s", input, stderr, cmp.Diff(want, got))
		}
	}
}

const scalingPool = `
---
{apiVersion: tensor-fusion.ai/v1, kind: GPUPool, metadata: {name: big}, spec: {schedulingConfigTemplate: rules}}
---
{apiVersion: tensor-fusion.ai/v1, kind: SchedulingConfigTemplate, metadata: {name: rules},
  spec: {verticalScalingRules: [{selector: {matchLabels: {app: scaled}}, autoScaling: {autoSetResources: {enable: true}}}]}}`

func TestTranslateWarnsOfWhatElseChanges(t *testing.T) {
	plain := pod("", "~vram-request: 1Gi, ~gpupool: big")
	if got, stderr, _ := translate(t, plain+scalingPool); !strings.Contains(got, "resourceClaimTemplateName") || stderr != "" {
		t.Errorf("with nothing to lose: %s%s", stderr, got)
	}
	for says, input := range map[string]string{
		"the label tensor-fusion.ai/workload": plain + "\n---\n{apiVersion: v1, kind: Service, spec: {selector: {tensor-fusion.ai/workload: p}}}",
		"one NUMA node":                       pod("", `~vram-request: 1Gi, ~gpu-count: "2", ~require-gpu-topology: "true"`),
		"reads metadata.annotations['tensor-fusion.ai/gpu-ids']": strings.Replace(plain, "image: i",
			`env: [{name: IDS, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['tensor-fusion.ai/gpu-ids']"}}}]`, 1),
	} {
		if got, stderr, _ := translate(t, input); !strings.Contains(got, "resourceClaimTemplateName") || !strings.Contains(stderr, says) {
			t.Errorf("%s: %s%s", says, stderr, got)
		}
	}
}

func TestTranslatePutsTemplatesAfterTheListThatMakesTheirNamespace(t *testing.T) {
	input := "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: team}}, " + pod("", "~vram-request: 1Gi") + "]}"
	got, stderr, _ := translate(t, input)
	if _, after, _ := strings.Cut(got, "kind: Namespace"); !strings.Contains(after, "kind: ResourceClaimTemplate") {
		t.Error(stderr, got)
	}
}

func TestTranslateLeavesWhatHasNoNativeEquivalent(t *testing.T) {
	for _, c := range []struct{ input, flags, says string }{
		{pod("", `~vram-request: 1Gi, ~is-local-gpu: "false"`), "", "remote GPU"},
		{pod("", `~vram-request: 1Gi, ~sidecar-worker: "true"`), "", "sidecar"},
		{pod("", `~vram-request: 1Gi, ~enabled-replicas: "1"`), "", "only some replicas"},
		{pod("", `~vram-request: 1Gi, ~autoscale: "True"`), "", "autoscaled"},
		{pod("", `~vram-request: 1Gi, ~gang-enabled: "true", ~gang-shared-claim: "true"`), "", "one claim for each gang"},
		{pod("tensor-fusion.ai/host-port: auto", `~vram-request: 1Gi`), "", "host-port"},
		{pod("", `~vram-request: 1Gi`) + "\n---\n" + `{apiVersion: v1, kind: Service, spec: {selector: {tensor-fusion.ai/enabled: "true"}}}`, "", "a selector"},
		{pod("", `~vram-request: 1Gi`) + "\n---\n" + `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {matchLabels: {tensor-fusion.ai/enabled: "true"}}}}`, "", "a selector"},
		{pod("", `~vram-request: 1Gi`) + "\n---\n" + `{apiVersion: a/v1, kind: A, spec: [{labelSelector: {matchExpressions: [{key: tensor-fusion.ai/enabled, operator: Exists}]}}]}`, "", "a selector"},
		{pod("app: scaled", `~vram-request: 1Gi, ~gpupool: big`) + scalingPool, "", "a rule of its pool"},
		{pod("", `~vram-request: 20Gi`), "--kubernetes-version 1.34 --card L4=22Gi", "more slots"},
		{pod("", `~vram-request: 1Gi, ~gpu-count: "2"`), "--kubernetes-version 1.34 --card L4=22Gi", "several GPUs"},
	} {
		got, stderr, status := translate(t, c.input, strings.Fields(c.flags)...)
		if got != c.input+"\n" || status != 0 || !strings.Contains(stderr, "no native equivalent") || !strings.Contains(stderr, c.says) {
			t.Errorf("%s: status %d, %s%s", c.input, status, stderr, got)
		}
	}
}

func TestTranslateRefusesByNameAndPrintsNothing(t *testing.T) {
	good := pod("", "~vram-request: 1Gi")
	for _, c := range []struct{ input, flags, says string }{
		{good + "\n---\n" + pod("", "~vram-request: 4GB"), "", "stdin:3: Pod p: metadata.annotations[tensor-fusion.ai/vram-request]"},
		{pod("", "~tflops-request: 10"), "", `must be in quotes, as in "10"`},
		{pod("", "~workload-profile: small"), "", "WorkloadProfile small of namespace default is not among the files"},
		{pod("", `~vram-percent: "25"`), "", "--card MODEL=VRAM"},
		{pod("", "~isolation: partitioned, ~partition-id: 1g.10gb"), "", "--from-cluster"},
		{good, "--kubernetes-version 1.33", "--card MODEL=VRAM"},
		{good, "--kubernetes-version 1.20", "1.32 or later"},
		{good, "--card L4", "such as L4=22Gi"},
		{good + "\n---\nkind: A\nkind: B\n", "", `line 4: mapping key "kind" already defined`},
		{good + "\n" + good, "", "stdin: yaml:"},
		{"some prose", "", "not a Kubernetes object"},
		{"# nothing\n", "", "no object"},
	} {
		if got, stderr, status := translate(t, c.input, strings.Fields(c.flags)...); got != "" || status != 1 || !strings.Contains(stderr, c.says) {
			t.Errorf("%s: status %d, %s%s", c.input, status, stderr, got)
		}
	}
}

func TestTranslateTakesADevicePluginsPodsOnlyWhenAsked(t *testing.T) {
	const plain = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}}\n"
	if got, stderr, _ := translate(t, plain); got != plain || !strings.Contains(stderr, "--whole-gpus") {
		t.Errorf("unasked: %s%s", stderr, got)
	}
	if got, stderr, _ := translate(t, plain, "--whole-gpus"); !strings.Contains(got, "shared.tensor-fusion.ai") || !strings.Contains(got, "count: 2") || strings.Contains(got, "nvidia.com/gpu") {
		t.Errorf("asked: %s%s", stderr, got)
	}
}

func TestKubectlCompletesThroughTheSecondName(t *testing.T) {
	if got, _, _ := run(t, "", "/usr/local/bin/kubectl_complete-tensorfusion", "top", "poo"); !strings.HasPrefix(got, "pools\t") {
		t.Errorf("it offers %q", got)
	}
}
