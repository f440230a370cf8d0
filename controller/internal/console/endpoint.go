package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tensor-fusion.ai/dra/controller/internal/console/access"
)

const answerTimeout = 20 * time.Second

// refusalError is the caller's fault.
type refusalError struct {
	status  int
	message string
}

func (r refusalError) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return refusalError{status: status, message: fmt.Sprintf(format, args...)}
}

// endpoint answers the holder of a bearer token in JSON, and anyone else with an error in plain text.
func endpoint[T any](gate *access.Gate, answer func(*http.Request, *access.Viewer) (T, error)) http.Handler {
	respond := func(request *http.Request) ([]byte, error) {
		scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
			return nil, refuse(http.StatusUnauthorized, "send a Kubernetes token in the header Authorization, as Bearer TOKEN")
		}
		viewer, err := gate.Admit(request.Context(), token)
		if err != nil {
			return nil, err
		}
		result, err := answer(request, viewer)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), answerTimeout)
		defer cancel()
		body, err := respond(request.WithContext(ctx))
		if err != nil {
			fail(request.Context(), w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // a viewer that has left asks again
	})
}

func fail(ctx context.Context, w http.ResponseWriter, err error) {
	refusal := refusalError{message: err.Error()}
	switch {
	case errors.As(err, &refusal):
	case errors.Is(err, access.ErrUnknownToken):
		refusal.status = http.StatusUnauthorized
	case errors.Is(err, access.ErrBusy):
		refusal.status = http.StatusTooManyRequests
	default:
		// The cause may name what the caller has no right to know.
		refusal = refusalError{status: http.StatusServiceUnavailable, message: "the operator cannot answer now; its log says why"}
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "The console could not answer")
		}
	}
	if refusal.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	http.Error(w, refusal.message, refusal.status)
}
