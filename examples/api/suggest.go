package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"time"

	promclient "github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/prometheus"
)

// A suggestion is what the upstream service answers.
type suggestion struct {
	Title string `json:"title"`
}

// A suggester asks the upstream service for something to do. All requests share its client.
type suggester struct {
	client *client.Client
	url    string
}

func newSuggester(upstream string, registry promclient.Registerer) (suggester, error) {
	if u, err := url.Parse(upstream); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return suggester{}, fmt.Errorf("-upstream must be an http or https URL, not %q", upstream)
	}
	c, err := prometheus.NewClient(registry, "suggestions", client.Config{
		Timeout: 5 * time.Second, // for all the attempts together
		Retry:   &retry.Config{MaxRetries: 2},
		Cache:   &cache.Config{}, // for as long as the upstream's Cache-Control allows
	})
	return suggester{c, upstream}, err
}

func (s suggester) suggest(c *ramjet.Context) error {
	var idea suggestion
	// With the request's context, the call ends if the caller leaves.
	if err := s.client.GetJSON(c.Context(), s.url, &idea); err != nil {
		return &ramjet.Error{Status: http.StatusBadGateway, Message: "the suggestion service failed", Err: err}
	}
	return c.JSON(http.StatusOK, idea)
}

// startStandIn plays the upstream service on 127.0.0.1; a real program has no need of it.
// Every other call fails and answers keep for a minute, so /metrics shows retries and cache hits.
func startStandIn() *httptest.Server {
	var calls atomic.Int64
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		n := calls.Add(1)
		if n%2 == 1 {
			return &ramjet.Error{Status: http.StatusServiceUnavailable}
		}
		c.SetHeader("Cache-Control", "max-age=60")
		return c.JSON(http.StatusOK, suggestion{fmt.Sprintf("Read chapter %d", n/2)})
	})
	return httptest.NewServer(r)
}
