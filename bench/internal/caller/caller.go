// Package caller makes one kind of request over and over with each client under
// test, in that client's own idiom, and reads and checks every response.
package caller

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
)

// Config says what to ask for, and how.
type Config struct {
	URL      string
	Callers  int
	Headers  bool // send app.Headers, and look each up in the response
	Fresh    bool // the response may be cached
	H2       bool // in cleartext
	Duration time.Duration
}

// A call makes one request. Each caller has its own, and so its own buffers.
type call func() error

// A setup makes a client.
type setup func(Config) (newCall func() call, err error)

// Clients maps a name to the function that sets that client up.
var Clients = map[string]setup{
	"ramjet":                 native(client.Config{}),
	"ramjet-roundtrip":       roundTrip,
	"ramjet-cache":           native(client.Config{Cache: new(cache.Config)}),
	"ramjet-cache-roundtrip": direct(client.Config{Cache: new(cache.Config)}),
	"ramjet-direct":          direct(client.Config{}),
	"ramjet-layers": direct(client.Config{
		Retry: new(retry.Config), Breaker: new(breaker.Config),
		RateLimit: &ratelimit.Config{Rate: 1e9}, // never reached
	}),
	"fasthttp": fast,
	"nethttp": func(cfg Config) (func() call, error) {
		return standard(cfg, &http.Transport{MaxIdleConnsPerHost: cfg.Callers, Protocols: cfg.protocols()}), nil
	},
}

func (cfg Config) protocols() *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(!cfg.H2)
	p.SetUnencryptedHTTP2(cfg.H2)
	return p
}

func (cfg Config) fields() [][2]string {
	if cfg.Headers {
		return app.Headers
	}
	return nil
}

func (cfg Config) header() http.Header {
	h := http.Header{}
	for _, f := range cfg.fields() {
		h.Set(f[0], f[1])
	}
	return h
}

// check reads a body to its end. has reports whether the response has a field.
func (cfg Config) check(status int, body io.ReadCloser, buf []byte, has func(name, value string) bool) error {
	defer body.Close()
	size := 0
	for {
		n, err := body.Read(buf[size:])
		if size += n; err == io.EOF || size == len(buf) {
			return cfg.checkBytes(status, buf[:size], has)
		} else if err != nil {
			return err
		}
	}
}

func (cfg Config) checkBytes(status int, body []byte, has func(name, value string) bool) error {
	if status != http.StatusOK || string(body) != app.Hello {
		return fmt.Errorf("got %d %q", status, body)
	}
	for _, f := range cfg.fields() {
		if !has(f[0], f[1]) {
			return fmt.Errorf("wrong %s in the response", f[0])
		}
	}
	return nil
}

func native(layers client.Config) setup {
	return func(cfg Config) (func() call, error) {
		layers.Protocols = cfg.protocols()
		c, err := client.New(layers)
		return func() call {
			req, buf := &client.Request{URL: cfg.URL, Header: cfg.header()}, make([]byte, 64)
			return func() error {
				resp, err := c.Do(context.Background(), req)
				if err != nil {
					return err
				}
				return cfg.check(resp.StatusCode(), resp, buf, func(name, value string) bool { return resp.Header(name) == value })
			}
		}, err
	}
}

// direct calls RoundTrip with no http.Client above it, whose cost would hide the layers'.
func direct(layers client.Config) setup {
	return func(cfg Config) (func() call, error) {
		layers.Protocols = cfg.protocols()
		c, err := client.New(layers)
		return repeat(cfg, c.RoundTrip), err
	}
}

func roundTrip(cfg Config) (func() call, error) {
	c, err := client.New(client.Config{Protocols: cfg.protocols()})
	return standard(cfg, c), err
}

func standard(cfg Config, transport http.RoundTripper) func() call {
	return repeat(cfg, (&http.Client{Transport: transport}).Do)
}

func repeat(cfg Config, send func(*http.Request) (*http.Response, error)) func() call {
	return func() call {
		req, err := http.NewRequest(http.MethodGet, cfg.URL, nil)
		if err != nil {
			return func() error { return err }
		}
		req.Header = cfg.header()
		buf := make([]byte, 64)
		return func() error {
			resp, err := send(req)
			if err != nil {
				return err
			}
			return cfg.check(resp.StatusCode, resp.Body, buf, func(name, value string) bool { return resp.Header.Get(name) == value })
		}
	}
}

// fast keeps a request and a response for each caller, which is fasthttp's best case.
func fast(cfg Config) (func() call, error) {
	c := &fasthttp.Client{}
	return func() call {
		req, resp := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
		req.SetRequestURI(cfg.URL)
		for _, f := range cfg.fields() {
			req.Header.Set(f[0], f[1])
		}
		return func() error {
			if err := c.Do(req, resp); err != nil {
				return err
			}
			return cfg.checkBytes(resp.StatusCode(), resp.Body(), func(name, value string) bool { return string(resp.Header.Peek(name)) == value })
		}
	}, nil
}
