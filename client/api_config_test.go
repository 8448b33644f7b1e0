package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
)

type wrappers = []func(http.RoundTripper) http.RoundTripper

func TestNewNamesTheBadField(t *testing.T) {
	for field, cfg := range map[string]client.Config{
		"Timeout":                   {Timeout: -1},
		"ConnectTimeout":            {ConnectTimeout: -1},
		"IdleConnTimeout":           {IdleConnTimeout: -1},
		"MaxConnsPerHost":           {MaxConnsPerHost: -1},
		"MaxIdleConnsPerHost":       {MaxIdleConnsPerHost: -1},
		"MaxResponseHeaderBytes":    {MaxResponseHeaderBytes: -1},
		"MaxResponseHeaderBytes is": {MaxResponseHeaderBytes: 1<<30 + 1},
		"MaxResponseBytes":          {MaxResponseBytes: -1},
		"Protocols":                 {Protocols: new(http.Protocols)},
		"TLSConfig":                 {TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, MaxVersion: tls.VersionTLS12}},
		"Middleware[0] is nil":      {Middleware: wrappers{nil}},
		"Middleware[0] returned":    {Middleware: wrappers{func(http.RoundTripper) http.RoundTripper { return nil }}},
	} {
		if c, err := client.New(cfg); c != nil || err == nil || !strings.Contains(err.Error(), "Config."+field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestMiddlewareWrapsEachAttemptInOrder(t *testing.T) {
	tag := func(name string) func(http.RoundTripper) http.RoundTripper {
		return func(next http.RoundTripper) http.RoundTripper {
			return tripper(func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				req.Header.Set("Other", req.Header.Get("Other")+name)
				return next.RoundTrip(req)
			})
		}
	}
	each(t, fewModes, allWays, func(r *rig) {
		url, c := r.serve(redirector), r.client(client.Config{Middleware: wrappers{tag("outer,"), tag("inner")}})
		c.want(get(url), 200, "GET / outer,inner")
		if !r.roundTrip {
			c.want(get(url+redirection(302, "/x")), 200, "GET /x outer,inner")
		}
	})
}

func TestConfigTransport(t *testing.T) {
	failure := errors.New("failure")
	each(t, plainModes[:1], allWays, func(r *rig) {
		var last context.Context
		c := r.client(client.Config{Timeout: time.Minute, Transport: tripper(func(req *http.Request) (*http.Response, error) {
			switch last = req.Context(); req.URL.Path {
			case "/error":
				return nil, failure
			case "/nothing":
				return nil, nil
			case "/moved":
				return &http.Response{StatusCode: 307, Header: http.Header{"Location": {"/x"}}}, nil
			}
			text := fmt.Sprint(req.Method, " ", req.URL, " ", req.ContentLength, " ")
			return &http.Response{StatusCode: 201, Body: io.NopCloser(io.MultiReader(strings.NewReader(text), req.Body))}, nil
		})})
		c.want(post("https://a.test/a%2Fb?q", strings.NewReader("data")), 201, "POST https://a.test/a%2Fb?q 4 data")
		if r.wantDials(0); r.roundTrip {
			return
		}
		if last.Err() == nil {
			r.Error("the context of Timeout outlives the response")
		}
		c.want(post("https://a.test/moved", strings.NewReader("data")), 201, "POST https://a.test/x 4 data")
		_, _, err := c.fetch(get("https://a.test/error?secret"))
		if r.wantError(err, client.PhaseTransport, true); !errors.Is(err, failure) {
			r.Errorf("got %v", err)
		}
		_, _, err = c.fetch(get("https://a.test/nothing"))
		r.wantError(err, client.PhaseTransport, true)
	})
}
