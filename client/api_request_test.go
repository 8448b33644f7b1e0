package client_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// dialOnly takes every address to the server at url.
func dialOnly(url string, note func(addr string)) func(context.Context, string, string) (net.Conn, error) {
	_, server, _ := strings.Cut(url, "://")
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		note(addr)
		return dialLoopback(ctx, network, server)
	}
}

func TestURLForms(t *testing.T) {
	each(t, fewModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host, " ", req.RequestURI) })
		scheme, port := "HTTP://", "80"
		if r.TLS {
			scheme, port = "https://", "443"
		}
		for _, tt := range []struct{ url, dialled, seen string }{
			{"a.test/a%2Fb//c", "a.test:" + port, "a.test /a%2Fb//c"},
			{"a.test//x/./../%2e%7e;p?a=%zz&b={}#fragment", "a.test:" + port, "a.test //x/./../%2e%7e;p?a=%zz&b={}"},
			{"a.test/a b/é?c d=é", "a.test:" + port, "a.test /a%20b/%C3%A9?c%20d=%C3%A9"},
			{"A.Test:8080", "a.test:8080", "a.test:8080 /"},
			{"a.test:?q", "a.test:" + port, "a.test /?q"},
			{"Bücher.test#f", "xn--bcher-kva.test:" + port, "xn--bcher-kva.test /"},
			{"[::1]/", "[::1]:" + port, "[::1] /"},
			{"[fe80::1%25Eth0]:81/", "[fe80::1%Eth0]:81", "[fe80::1]:81 /"},
			{"user:p%40ss@a.test/@b", "a.test:" + port, "a.test /@b"},
		} {
			dialled := make(chan string, 4)
			r.client(client.Config{DialContext: dialOnly(url, func(addr string) { dialled <- addr })}).want(get(scheme+tt.url), 200, tt.seen)
			if addr := <-dialled; addr != tt.dialled {
				r.Errorf("%s: dialled %s, want %s", tt.url, addr, tt.dialled)
			}
		}
	})
}

func TestUserinfoBecomesCredentials(t *testing.T) {
	each(t, fewModes, doWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Header["Authorization"]) })
		url, c := strings.Replace(url, "://", "://user:p%40ss@", 1), r.client(client.Config{})
		header := http.Header{}
		if c.want(client.Request{URL: url, Header: header}, 200, "[Basic dXNlcjpwQHNz]"); len(header) > 0 {
			r.Errorf("the caller's header became %v", header)
		}
		c.want(client.Request{URL: url, Header: http.Header{"authorization": {"mine"}}}, 200, "[mine]")
	})
}

func TestBadRequestsAreRefusedUnsent(t *testing.T) {
	each(t, fewModes[1:], allWays, func(r *rig) {
		const url = "https://a.test/"
		requests := []client.Request{
			{URL: url, Header: http.Header{"A": {"secret\r\nB: c"}}},
			{URL: url, Header: http.Header{"A": {"ok", "secret\n"}}},
			{URL: url, Header: http.Header{"A": {"secret\r"}}},
			{URL: url, Header: http.Header{"A": {"secret\x00"}}},
			{URL: url, Header: http.Header{"A\r\nB": {"c"}}},
			{URL: url, Header: http.Header{"A: b": {"c"}}},
			{URL: url, Header: http.Header{":path": {"/"}}},
			{URL: url, Header: http.Header{"": {"c"}}},
			{URL: url, Trailer: http.Header{"A\r\nB": nil}},
			{URL: url, Trailer: http.Header{"Content-Length": nil}},
			{URL: url, Method: "GET / HTTP/1.1\r\nA:"},
			{URL: url, Host: "a\r\nB: c"},
			{URL: url, Host: "a b"},
			{URL: url, Host: "a/b"},
			{URL: "ftp://user:secret@a.test/?secret"},
			{URL: "/relative?secret"},
			{URL: "https:///path"},
			{URL: "https://a.test:65536/"},
		}
		if !r.roundTrip { // package url refuses these
			for _, url := range []string{"", url + "\r\nA: b", url + "?secret\n", url + "%zz", "https://a b/", "https://[::1/", "https://user:secret/x@a.test/", "user:secret@a.test"} {
				requests = append(requests, get(url))
			}
		}
		c := r.client(client.Config{})
		for _, req := range requests {
			body := watched("x")
			req.Body = body
			_, _, err := c.fetch(req)
			r.wantError(err, client.PhaseRequest, false)
			r.wantClosed(body)
		}
		_, _, err := c.fetch(client.Request{URL: url, ContentLength: 1})
		r.wantError(err, client.PhaseRequest, false)
		_, err = c.Do(r.ctx(), nil)
		r.wantError(err, client.PhaseRequest, false)
		_, err = c.RoundTrip(&http.Request{})
		r.wantError(err, client.PhaseRequest, false)
		r.wantDials(0)
	})
}

func TestTrailerValueCannotInject(t *testing.T) {
	each(t, fewModes, allWays, func(r *rig) {
		req := client.Request{Method: "POST", URL: r.serve(echo), Body: watched("x"), Trailer: http.Header{"A": {"secret\r\nB: c"}}}
		_, _, err := r.client(client.Config{}).fetch(req)
		r.wantError(err, client.PhaseSend, true)
	})
}

func TestTLSSessionsAreResumed(t *testing.T) {
	each(t, fewModes[1:], allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Connection", "close")
			fmt.Fprint(w, req.TLS.DidResume)
		})
		for _, resumes := range []bool{true, false} {
			config := servertest.ClientTLS()
			config.SessionTicketsDisabled = !resumes
			c := r.client(client.Config{TLSConfig: config})
			c.want(client.Request{URL: url, Header: http.Header{"Connection": {"close"}}}, 200, "false")
			c.want(get(url), 200, fmt.Sprint(resumes))
			if config.ClientSessionCache != nil || len(config.NextProtos) != 1 {
				r.Error("the caller's TLSConfig was changed")
			}
		}
	})
}
