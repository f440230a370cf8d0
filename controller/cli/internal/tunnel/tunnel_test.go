package tunnel

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"tensor-fusion.ai/dra/controller/cli/internal/kube"
)

// forwardToPage answers each forwarded connection with a page that names its port.
func forwardToPage(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			defer stream.Close()
			if <-replied; stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				_, _ = stream.Read(make([]byte, 4096))
				fmt.Fprintf(stream, "HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\n%s", stream.Headers().Get(corev1.PortHeader))
			}
		}()
		return nil
	})
	<-connection.CloseChan()
}

func TestOpenReachesAReadyPodThroughAServerWithoutWebSockets(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v1/namespaces/sys/pods/ready/portforward", forwardToPage)
	routes.HandleFunc("GET /api/v1/namespaces/sys/pods", func(w http.ResponseWriter, _ *http.Request) {
		const spec = `"spec": {"containers": [{"ports": [{"name": "health", "containerPort": 8081}, {"name": "console", "containerPort": 8083}]}]}`
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"namespace": "sys", "name": "starting"}, %s},
			{"metadata": {"namespace": "sys", "name": "ready"}, %[1]s, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}]}`, spec)
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	cluster, err := kube.New(&rest.Config{Host: server.URL}, "sys")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	forward, err := Open(ctx, cluster, 0)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(forward.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if port, _ := io.ReadAll(response.Body); string(port) != "8083" {
		t.Errorf("it reached port %q", port)
	}
	cancel()
	if err := forward.Wait(); err != nil {
		t.Errorf("closing it: %v", err)
	}
}
