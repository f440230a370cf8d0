package console

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAMissingCertificateDoesNotStopTheOperator(t *testing.T) {
	g := NewWithT(t)
	server := Server{Address: "127.0.0.1:0", CertDir: t.TempDir()}
	g.Expect(server.serve(t.Context())).To(MatchError(ContainSubstring("console.tlsSecret")))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	g.Expect(server.Start(ctx)).To(Succeed())
}
