package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"tensor-fusion.ai/dra/controller/internal/autoscaling/usage"
)

func TestUsageKeepsWhatSomeNodesSayAndNamesTheRest(t *testing.T) {
	plugin := func(node string) string {
		return fmt.Sprintf(`{"metadata": {"namespace": "sys", "name": %q, "ownerReferences": [{"kind": "DaemonSet", "name": %q, "controller": true}]},
			"spec": {"nodeName": %[1]q, "serviceAccountName": %[2]q, "containers": [{"ports": [{"name": "health", "containerPort": 8081}]}]},
			"status": {"phase": "Running", "podIP": "127.0.0.1"}}`, node, Plugin)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/namespaces/sys/pods", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "PodList", "items": [%s, %s]}`, plugin("up"), plugin("down"))
	})
	routes.HandleFunc("GET /api/v1/namespaces/sys/pods/http:up:8081/proxy/metrics", func(w http.ResponseWriter, _ *http.Request) {
		const labels = `{claim_namespace="n",claim="c",gpu="GPU-1"}`
		fmt.Fprintf(w, "tensor_fusion_claim_used_tflops%s 12.5\ntensor_fusion_claim_used_vram_bytes%[1]s 1024\n", labels)
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	cluster, err := New(&rest.Config{Host: server.URL}, "sys")
	if err != nil {
		t.Fatal(err)
	}
	got, err := cluster.Usage(t.Context(), sets.New("up", "down"))
	share := usage.Share{Namespace: "n", Claim: "c", GPU: "GPU-1"}
	if got.TFLOPS[share] != 12.5 || got.VRAMBytes[share] != 1024 || !strings.HasPrefix(fmt.Sprint(err), "no answer from down:") {
		t.Errorf("got %v, %v", got, err)
	}
}
