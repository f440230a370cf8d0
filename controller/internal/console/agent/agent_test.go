package agent

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"tensor-fusion.ai/dra/controller/internal/console/view"
)

func TestTheTokenGoesOnlyToTheTrustedConsole(t *testing.T) {
	g := NewWithT(t)
	var requests atomic.Int64
	console := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer console.Close()
	agent := &Agent{
		Settings: Settings{URL: console.URL, Cluster: "a", SecretDir: t.TempDir(), Interval: time.Minute},
		Snapshot: func(context.Context) (*view.Snapshot, error) { return view.Take(view.Objects{}, time.Now()), nil },
	}
	write := func(name string, content []byte) {
		g.Expect(os.WriteFile(filepath.Join(agent.SecretDir, name), content, 0o600)).To(Succeed())
	}

	g.Expect(agent.send(t.Context())).To(MatchError(ContainSubstring("clusterAgent.existingSecret")))
	write("token", []byte("secret"))
	g.Expect(agent.send(t.Context())).To(MatchError(ContainSubstring("certificate")))
	write("ca.crt", []byte("text"))
	g.Expect(agent.send(t.Context())).To(MatchError(ContainSubstring("no PEM certificate")))
	g.Expect(requests.Load()).To(BeZero())
	write("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: console.Certificate().Raw}))
	g.Expect(agent.send(t.Context())).To(MatchError(ContainSubstring("307")))
	g.Expect(requests.Load()).To(BeEquivalentTo(1))

	agent.URL = "http://127.0.0.1"
	g.Expect(agent.Validate()).To(MatchError(ContainSubstring("https")))
}
