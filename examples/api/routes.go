package main

import (
	"cmp"
	"errors"
	"net/http"

	promclient "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/prometheus"
)

const (
	maxJSONBytes   = 4 << 10
	maxUploadBytes = 256 << 10
)

// api is what the handlers depend on.
type api struct {
	todos *store
	ideas suggester
}

// newRouter lays the service out. srv, which may be nil, adds its connections to the metrics.
func newRouter(cfg config, a api, registry *promclient.Registry, srv *ramjet.Server) (*ramjet.Router, error) {
	metrics, err := prometheus.Instrument(registry, srv)
	if err != nil {
		return nil, err
	}
	auth := middleware.BearerAuth(middleware.BearerAuthOptions{Tokens: map[string]string{"admin": cfg.token}})

	r := ramjet.NewRouter()
	r.OnError(renderError)
	r.Use(
		middleware.RequestID(middleware.RequestIDOptions{}),
		middleware.AccessLog(cfg.log),
		metrics,
		middleware.Recover(),
		middleware.SecurityHeaders(middleware.SecurityOptions{}),
		middleware.BodyLimit(maxJSONBytes),
	)

	r.GET("/", index)
	r.GET("/todos", a.list)
	r.POST("/todos", a.create, auth)
	r.GET("/todos/{id}", a.get)
	r.PUT("/todos/{id}", a.replace, auth)
	r.DELETE("/todos/{id}", a.remove, auth)
	r.GET("/todos/{id}/file", a.download)
	r.PUT("/todos/{id}/file", a.upload, auth, middleware.BodyLimit(maxUploadBytes))
	r.GET("/suggestion", a.ideas.suggest)

	r.GET("/livez", middleware.Liveness())
	r.GET("/readyz", middleware.Readiness())
	r.GET("/metrics", ramjet.Wrap(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
	return r, nil
}

func index(c *ramjet.Context) error {
	return c.JSON(http.StatusOK, []string{"/todos", "/suggestion", "/livez", "/readyz", "/metrics"})
}

// renderError answers every failure, the router's 404 and the middleware's 401
// included, with {"error": "..."}. Handlers only return errors, and the access
// log records their causes.
func renderError(c *ramjet.Context, err error) {
	status, message := http.StatusInternalServerError, ""
	if e, ok := errors.AsType[*ramjet.Error](err); ok {
		status, message = e.Status, e.Message
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status = http.StatusRequestEntityTooLarge // from Body or BodyBytes
	} else if errors.Is(err, errNotFound) || errors.Is(err, errNoFile) {
		status, message = http.StatusNotFound, err.Error()
	} else if errors.Is(err, errFull) {
		status, message = http.StatusConflict, err.Error()
	}
	// This fails only if the client has gone, or the response had begun and is aborted.
	_ = c.JSON(status, map[string]string{"error": cmp.Or(message, http.StatusText(status))})
}
