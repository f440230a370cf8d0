// Package console serves a read-only page about the cluster's GPUs, and takes other clusters' summaries.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"strconv"

	"tensor-fusion.ai/dra/controller/internal/console/access"
	"tensor-fusion.ai/dra/controller/internal/console/summary"
	"tensor-fusion.ai/dra/controller/internal/console/view"
)

// With Trusted Types and no policy for them, the browser refuses to parse any string as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const maxSearch = 256

//go:embed web
var embedded embed.FS

// Console is the page and its API.
type Console struct {
	Gate     *access.Gate
	Snapshot func(context.Context) (*view.Snapshot, error)
	// Clusters may report here. Namespace is where the rights to them are granted.
	Clusters  []string
	Namespace string
	Store     summary.Store
}

// Handler returns the routes.
func (c *Console) Handler() http.Handler {
	files, _ := fs.Sub(embedded, "web") // the name is valid
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.Handle("GET /api/overview", endpoint(c.Gate, c.overview))
	routes.Handle("GET /api/nodes", list(c, (*view.Snapshot).Map))
	routes.Handle("GET /api/pods", list(c, (*view.Snapshot).Holders))
	routes.Handle("GET /api/waiting", list(c, (*view.Snapshot).Waiting))
	routes.Handle("GET /api/quotas", list(c, (*view.Snapshot).Quotas))
	routes.Handle("GET /api/cost", list(c, (*view.Snapshot).Cost))
	routes.Handle("GET /api/clusters", endpoint(c.Gate, c.clusters))
	routes.Handle("PUT "+summary.Path+"{name}", endpoint(c.Gate, c.receiver()))
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, request)
	})
}

// sight is one request's snapshot, and what it may and wants to see of that.
type sight struct {
	snapshot *view.Snapshot
	scope    view.Scope
	query    view.Query
	partial  bool
}

func (c *Console) look(request *http.Request, viewer *access.Viewer) (s sight, err error) {
	values := request.URL.Query()
	s.query = view.Query{Namespace: values.Get("namespace"), Pool: values.Get("pool"), Text: values.Get("q")}
	if len(s.query.Text) > maxSearch {
		return s, refuse(http.StatusBadRequest, "a search may have %d bytes", maxSearch)
	}
	if page := values.Get("page"); page != "" {
		if s.query.Page, err = strconv.Atoi(page); err != nil {
			return s, refuse(http.StatusBadRequest, "page is %q; it must be a number", page)
		}
	}
	if s.snapshot, err = c.Snapshot(request.Context()); err == nil {
		s.scope, s.partial, err = scopeOf(request.Context(), viewer, s.snapshot, s.query.Namespace)
	}
	return s, err
}

func list[T any](c *Console, of func(*view.Snapshot, view.Scope, view.Query) T) http.Handler {
	return endpoint(c.Gate, func(request *http.Request, viewer *access.Viewer) (answer T, _ error) {
		s, err := c.look(request, viewer)
		if err != nil {
			return answer, err
		}
		return of(s.snapshot, s.scope, s.query), nil
	})
}

type overview struct {
	view.Overview
	User string `json:"user"`
	// Partial says that the viewer may have rights in namespaces that were not tried.
	Partial      bool `json:"partial"`
	SeesNodes    bool `json:"seesNodes"`
	SeesAllPods  bool `json:"seesAllPods"`
	SeesClusters bool `json:"seesClusters"`
}

func (c *Console) overview(request *http.Request, viewer *access.Viewer) (overview, error) {
	s, err := c.look(request, viewer)
	if err != nil {
		return overview{}, err
	}
	clusters, err := c.visibleClusters(request.Context(), viewer)
	return overview{
		Overview: s.snapshot.Overview(s.scope, s.query), User: viewer.Name(),
		Partial: s.partial, SeesNodes: s.scope.Nodes, SeesAllPods: s.scope.Pods.All, SeesClusters: len(clusters) > 0,
	}, err
}
