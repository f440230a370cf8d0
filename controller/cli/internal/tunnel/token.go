package tunnel

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Token returns the bearer token that requests carry, be it from the kubeconfig, a file
// or a plugin. It is empty for a certificate, and with --as, whose user the token is not.
func Token(ctx context.Context, config *rest.Config) (string, error) {
	if config.Impersonate.UserName != "" {
		return "", nil
	}
	var seen tokenCatcher
	transport, err := rest.HTTPWrappersForConfig(config, &seen)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("get your token: %w", err)
	}
	return seen.token, response.Body.Close()
}

// tokenCatcher takes the place of the network.
type tokenCatcher struct{ token string }

func (c *tokenCatcher) RoundTrip(request *http.Request) (*http.Response, error) {
	if token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer "); isBearer {
		c.token = token
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// SignIn returns a link that leads to the console with the token, once. The token itself must
// not be printed, or be a browser's argument, which the machine's other users can read.
func SignIn(ctx context.Context, console, token string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	path, routes := "/"+rand.Text(), http.NewServeMux()
	var spent atomic.Bool
	routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		if spent.Swap(true) {
			http.Error(w, "This link has been used. Run kubectl tensorfusion console again.", http.StatusGone)
			return
		}
		w.Header().Set("Location", console+"#token="+url.QueryEscape(token))
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusFound)
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends by Close
	return "http://" + listener.Addr().String() + path, nil
}
