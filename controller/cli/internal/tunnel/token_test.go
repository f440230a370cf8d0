package tunnel

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestTokenIsTheUsersOwn(t *testing.T) {
	plugin := &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo",
		Args: []string{`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "made"}}`},
	}
	for name, c := range map[string]struct {
		config rest.Config
		want   string
	}{
		"token":         {rest.Config{BearerToken: "kept"}, "kept"},
		"plugin":        {rest.Config{ExecProvider: plugin}, "made"},
		"password":      {rest.Config{Username: "u", Password: "p"}, ""},
		"impersonation": {rest.Config{BearerToken: "kept", Impersonate: rest.ImpersonationConfig{UserName: "other"}}, ""},
	} {
		if got, err := Token(t.Context(), &c.config); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestSignInGivesTheTokenOnce(t *testing.T) {
	link, err := SignIn(t.Context(), "http://127.0.0.1:8083/", "a+b")
	if err != nil || strings.Contains(link, "token") {
		t.Fatal(link, err)
	}
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for _, step := range [][2]string{{link + "x", ""}, {link, "http://127.0.0.1:8083/#token=a%2Bb"}, {link, ""}} {
		response, err := browser.Get(step[0])
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.Header.Get("Location") != step[1] {
			t.Errorf("%s leads to %q, want %q", step[0], response.Header.Get("Location"), step[1])
		}
	}
}
