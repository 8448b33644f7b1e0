package prometheus_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	promclient "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/prometheus"
)

func ExampleInstrument() {
	r := ramjet.NewRouter()
	srv := &ramjet.Server{Handler: r}
	registry := promclient.NewRegistry()
	metrics, err := prometheus.Instrument(registry, srv)
	if err != nil {
		log.Fatal(err)
	}
	r.Use(metrics)
	r.GET("/users/{id}", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Param("id")) })
	r.GET("/metrics", ramjet.Wrap(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))

	// A program would now call srv.ListenAndServe.
	for _, path := range []string{"/users/1", "/users/2", "/nowhere"} {
		r.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", path, nil))
	}
	page := httptest.NewRecorder()
	r.ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "ramjet_server_requests_total") {
			fmt.Print(line)
		}
	}
	// Output:
	// ramjet_server_requests_total{method="GET",route="/users/{id}",status="200"} 2
	// ramjet_server_requests_total{method="GET",route="unmatched",status="404"} 1
}

func ExampleNewClient() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60")
	}))
	defer api.Close()

	registry := promclient.NewRegistry()
	c, err := prometheus.NewClient(registry, "api", client.Config{Cache: &cache.Config{}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for range 3 {
		resp, err := c.Get(context.Background(), api.URL)
		if err != nil {
			log.Fatal(err)
		}
		resp.Close()
	}

	// A program would serve this handler at /metrics.
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.Contains(line, `"hit"`) || strings.Contains(line, `"miss"`) {
			fmt.Print(line)
		}
	}
	// Output:
	// ramjet_client_cache_requests_total{client="api",result="hit"} 2
	// ramjet_client_cache_requests_total{client="api",result="miss"} 1
}
