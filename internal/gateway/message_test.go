package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestRequestHasOnlyEndToEndFieldsAndTheGatewaysOwn(t *testing.T) {
	servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
		seen := make(chan http.Header, 1)
		c := serve(t, m, gateway.Config{}, origin(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header })).Dial()
		c.Send("GET / HTTP/1.1\r\n" + strings.Join([]string{
			"Host: shop.test", "Authorization: Bearer a", "Many: 1", "Many: 2", "Via: 1.1 edge",
			"Connection: keep-alive, x-hop", "Connection: X-Forwarded-For", "X-Hop: 1", "Keep-Alive: timeout=5", "TE: gzip",
			"Proxy-Authorization: Basic a", "Proxy-Connection: keep-alive", "Upgrade: websocket",
			"Forwarded: for=192.0.2.1", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Host: a.test", "X-Forwarded-Proto: ftp",
			"X-Forwarded-Port: 1", "X_Forwarded_For: 192.0.2.1", "X-Real-IP: 192.0.2.1", "True-Client-IP: 192.0.2.1", "X-Client-IP: 192.0.2.1",
		}, "\r\n") + "\r\n\r\n")
		c.Expect(200, "")
		want := http.Header{
			"Authorization": {"Bearer a"}, "Many": {"1", "2"}, "Via": {"1.1 edge", "1.1 ramjet"},
			"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {"shop.test"}, "X-Forwarded-Proto": {"http"},
		}
		if m.TLS {
			want.Set("X-Forwarded-Proto", "https")
		}
		if got := <-seen; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("the upstream got\n%v, want\n%v", got, want)
		}
	})
}

func TestResponseHasOnlyEndToEndFields(t *testing.T) {
	c := serve(t, plain, gateway.Config{}, canned(t, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"+
		"HTTP/1.1 200 OK\r\nConnection: close, x-hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nProxy-Authenticate: Basic\r\nAlt-Svc: h3=\":1\"\r\nUpgrade: h2\r\n"+
		"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 6\r\n\r\n<html>")).Dial()
	c.Send(servertest.Get("/"))
	got := c.Expect(200, "<html>").Header
	if got.Get("Date") == "" { // RFC 9110, 6.6.1
		t.Error("no Date was added")
	}
	got.Del("Date")
	if want := (http.Header{"Set-Cookie": {"a=1", "b=2"}, "Content-Length": {"6"}}); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTrailersHaveOnlyEndToEndFields(t *testing.T) {
	c := serve(t, plain, gateway.Config{}, canned(t,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nSum: 1\r\nConnection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: 1\r\n\r\n")).Dial()
	c.Send(servertest.Get("/"))
	if got := c.Expect(200, "a").Trailer; fmt.Sprint(got) != "map[Sum:[1]]" {
		t.Errorf("got %v", got)
	}
}

func TestRequestWithoutAHostIsForwardedWithNone(t *testing.T) {
	c := serve(t, plain, gateway.Config{}, origin(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q %s", r.Header["X-Forwarded-Host"], r.Header.Get("Via"))
	})).Dial()
	c.Send("GET / HTTP/1.0\r\n\r\n")
	c.Expect(200, "[] 1.0 ramjet")
}

func TestHostIsTheUpstreamsUnlessPreserved(t *testing.T) {
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) })
	for preserve, want := range map[bool]string{false: strings.TrimPrefix(upstream, "http://"), true: "shop.test"} {
		s := serve(t, plain, gateway.Config{PreserveHost: preserve}, upstream)
		req := s.request("GET /", nil)
		req.Host = "shop.test"
		if _, got := s.expect(req, 200); got != want {
			t.Errorf("PreserveHost %t: got %q, want %q", preserve, got, want)
		}
	}
}

func TestEncodingsAndRedirectsAreLeftAlone(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		s := r.to(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusFound)
			_, _ = io.WriteString(w, "not gzip, for "+r.Header.Get("Accept-Encoding"))
		})
		resp, body := s.expect(s.request("GET /", nil, "Accept-Encoding: br, gzip"), 302)
		expectFields(t, resp.Header, map[string]string{"Content-Encoding": "gzip", "Location": "/elsewhere"})
		if body != "not gzip, for br, gzip" {
			t.Errorf("got %q", body)
		}
	})
}

func TestResponsesWithoutContentKeepTheirFields(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		s := r.to(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", `"1"`)
			switch r.URL.Path {
			case "/sized":
				w.Header().Set("Content-Length", "1234")
			case "/same":
				w.WriteHeader(http.StatusNotModified)
			case "/none":
				w.WriteHeader(http.StatusNoContent)
			}
		})
		for _, tt := range []struct {
			request, length string
			status          int
		}{{"HEAD /sized", "1234", 200}, {"HEAD /unsized", "", 200}, {"GET /same", "", 304}, {"DELETE /none", "", 204}, {"GET /empty", "0", 200}} {
			resp, _ := s.expect(s.request(tt.request, nil), tt.status)
			expectFields(t, resp.Header, map[string]string{"Content-Length": tt.length, "Etag": `"1"`})
		}
	})
}

func TestTargetIsSentAsItCame(t *testing.T) {
	upstream := origin(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	same := []string{"/", "/a%2Fb", "/a%2fb%41", "//a//b/", "/./a", "/a;b=c", "/a?", "/a?b=1;c=%zz&b=+", "/%E2%82%AC", "/a[1]!'()*", "/..a"}
	for _, base := range []string{"", "/v%2F1"} {
		c := serve(t, plain, layered(), upstream+base+"/").Dial()
		for _, target := range same {
			c.Send(servertest.Get(target))
			c.Expect(200, base+target)
		}
		for target, want := range map[string]string{"/a%2Fb|c": "/a%2Fb%7Cc", "http://other.test/a?b": "/a?b", "http://other.test": "/"} {
			c.Send(servertest.Get(target))
			c.Expect(200, base+want)
		}
		for _, target := range []string{"/../a", "/a/%2e%2E/b", "/a%2F..%2Fb", "/..;/a", "/..%5Ca"} {
			if c.Send(servertest.Get(target)); base == "" {
				c.Expect(200, target)
			} else {
				c.Expect(400, "Bad Request\n")
			}
		}
	}
}

func TestRequestsThatGoNoFurther(t *testing.T) {
	s := serve(t, plain, gateway.Config{}, origin(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "left: "+r.Header.Get("Max-Forwards"))
	}))
	for _, tt := range []struct {
		method, target, field string
		status                int
		body                  string
	}{
		{"CONNECT", "other.test:443", "Accept: */*", 501, "Not Implemented\n"},
		{"GET", "/", "Via: " + strings.Repeat("1.1 ramjet, ", 9) + "2 ramjet", 508, "Loop Detected\n"},
		{"GET", "/", "Via: 1.1 ramjet, 2 ramjet", 200, "left: "},
		{"OPTIONS", "/", "Max-Forwards: 0", 200, "OK\n"},
		{"TRACE", "/", "Max-Forwards: 0", 501, "Not Implemented\n"},
		{"OPTIONS", "/", "Max-Forwards: 3", 200, "left: 2"},
		{"TRACE", "/", "Max-Forwards: 1", 200, "left: 0"},
		{"OPTIONS", "/", "Max-Forwards: few", 200, "left: few"},
		{"GET", "/", "Max-Forwards: 0", 200, "left: 0"},
	} {
		c := s.Dial()
		c.Send(servertest.Head(tt.method, tt.target, tt.field))
		c.Expect(tt.status, tt.body)
	}
}
