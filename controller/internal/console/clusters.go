package console

import (
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"tensor-fusion.ai/dra/controller/internal/console/access"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
)

// Each report is a write to the API server.
const reportsPerSecond, reportsAtOnce = 2, 10

func (c *Console) visibleClusters(ctx context.Context, viewer *access.Viewer) ([]string, error) {
	return permitted(ctx, viewer, c.Clusters, func(name string) access.Right { return c.clusterRight("get", name) })
}

func (c *Console) clusters(request *http.Request, viewer *access.Viewer) ([]summary.Report, error) {
	names, err := c.visibleClusters(request.Context(), viewer)
	if err != nil {
		return nil, err
	}
	return c.Store.Get(request.Context(), names, time.Now()), nil
}

type receipt struct {
	Received time.Time `json:"received"`
}

// receiver returns what takes summaries. A summary does not say whose it is: the path does, and RBAC judges that.
func (c *Console) receiver() func(*http.Request, *access.Viewer) (receipt, error) {
	limits := map[string]*rate.Limiter{}
	for _, name := range c.Clusters {
		limits[name] = rate.NewLimiter(reportsPerSecond, reportsAtOnce)
	}
	return func(request *http.Request, viewer *access.Viewer) (receipt, error) {
		name := request.PathValue("name")
		// One answer for both causes, so that it tells nobody which clusters there are.
		forbidden := refuse(http.StatusForbidden, "%s may not report as cluster %q: it must be in the receiver's console.clusters, and this must be its token", viewer.Name(), name)
		if limits[name] == nil {
			return receipt{}, forbidden
		}
		switch may, err := viewer.May(request.Context(), c.clusterRight("report", name)); {
		case err != nil:
			return receipt{}, err
		case !may[0]:
			return receipt{}, forbidden
		case !limits[name].Allow():
			return receipt{}, refuse(http.StatusTooManyRequests, "cluster %q reports too often", name)
		}

		body, err := io.ReadAll(io.LimitReader(request.Body, summary.MaxBytes+1))
		if err != nil {
			return receipt{}, refuse(http.StatusBadRequest, "read the summary: %v", err)
		}
		if len(body) > summary.MaxBytes {
			return receipt{}, refuse(http.StatusRequestEntityTooLarge, "a summary may have %d bytes", summary.MaxBytes)
		}
		parsed, err := summary.Parse(body)
		if err != nil {
			return receipt{}, refuse(http.StatusBadRequest, "%v", err)
		}
		now := time.Now()
		return receipt{Received: now}, c.Store.Put(request.Context(), name, parsed, now)
	}
}
