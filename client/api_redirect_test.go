package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func redirection(status int, to string) string {
	return fmt.Sprintf("/dir/page?status=%d&to=%s", status, url.QueryEscape(to))
}

// redirector obeys a redirection, and otherwise describes the request.
func redirector(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	query := req.URL.Query()
	w.Header()["Set-Cookie"] = query["set"]
	var status int
	if _, _ = fmt.Sscan(query.Get("status"), &status); status != 0 {
		w.Header().Set("Location", query.Get("to"))
		w.WriteHeader(status)
		fmt.Fprint(w, "moved")
		return
	}
	h := req.Header
	fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(req.Method, req.RequestURI, h.Get("Content-Type"), string(body), h.Get("Authorization"), h.Get("Cookie"), h.Get("Other"))), " "))
}

func TestRedirectMethodsAndBodies(t *testing.T) {
	each(t, fewModes, doWays, func(r *rig) {
		base, c := r.serve(redirector), r.client(client.Config{})
		header := http.Header{"Content-Type": {"a/b"}, "Other": {"kept"}}
		for status, want := range map[int]string{301: "GET /x kept", 302: "GET /x kept", 303: "GET /x kept", 307: "POST /x a/b data kept", 308: "POST /x a/b data kept"} {
			c.want(client.Request{Method: "POST", URL: base + redirection(status, "/x"), Header: header, Body: strings.NewReader("data")}, 200, want)
		}
		c.want(post(base+redirection(303, redirection(307, "/x")), strings.NewReader("data")), 200, "GET /x")
		c.want(post(base+redirection(307, redirection(308, "/x")), strings.NewReader("data")), 200, "POST /x data")
		c.want(client.Request{Method: "HEAD", URL: base + redirection(303, "/x")}, 200, "")
		c.want(post(base+redirection(307, "/x"), watched("once only")), 307, "moved")
		c.want(get(base+redirection(302, "")), 302, "moved")
		c.want(get(base+redirection(300, "/x")), 300, "moved")

		again := watched("again")
		req := post(base+redirection(308, "/x"), watched("first"))
		req.GetBody = func() (io.ReadCloser, error) { return again, nil }
		c.want(req, 200, "POST /x again")
		r.wantClosed(again)
	})
}

func TestRedirectLocations(t *testing.T) {
	each(t, fewModes[:1], doWays, func(r *rig) {
		base, c := r.serve(redirector), r.client(client.Config{})
		for to, want := range map[string]string{
			"next": "/dir/next", "../up?a=b": "/up?a=b", "?q": "/dir/page?q", "/a%2Fb//c": "/a%2Fb//c", "/a b/é%2F": "/a%20b/%C3%A9%2F",
			strings.TrimPrefix(base, "http:") + "/x": "/x", base + "/x": "/x",
		} {
			resp := c.want(get(base+redirection(302, to)), 200, "GET "+want)
			if got := resp.ReadCloser.(*client.Response).URL(); got != base+want {
				r.Errorf("%s: URL is %s", to, got)
			}
		}
		for _, to := range []string{"ftp://user:secret@a.test/", "file:///secret", "http://[?secret", "/%zz?secret"} {
			_, _, err := c.fetch(get(base + redirection(302, to)))
			r.wantError(err, client.PhaseRedirect, true)
		}
		_, _, err := c.fetch(post(base+redirection(303, "http://undialled.test/"), nil))
		r.wantError(err, client.PhaseDial, true)
		r.wantDials(2)
	})
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	each(t, plainModes[:1], doWays, func(r *rig) {
		plain, secure := r.serve(redirector), servertest.Start(r.T, plainModes[1], http.HandlerFunc(redirector))
		var upgraded atomic.Bool // so that only the scheme differs
		c := r.client(client.Config{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			if upgraded.Load() {
				return dialLoopback(ctx, network, secure.Addr.String())
			}
			return dialLoopback(ctx, network, strings.TrimPrefix(plain, "http://"))
		}})
		for _, tt := range []struct {
			to   string
			kept bool
		}{
			{"/x", true}, {"http://A.test:80/x", true},
			{"http://a.test:81/x", false}, {"http://b.test/x", false}, {"http://sub.a.test/x", false},
			{"http://b.test" + redirection(302, "http://a.test/x"), false}, {"https://a.test:80/x", false},
		} {
			upgraded.Store(strings.HasPrefix(tt.to, "https"))
			given, inURL := "GET /x other", "GET /x"
			if tt.kept {
				given, inURL = "GET /x token a=1 other", "GET /x Basic dTpw"
			}
			header := http.Header{"authorization": {"token"}, "Cookie": {"a=1"}, "Other": {"other"}}
			if c.want(client.Request{URL: "http://a.test" + redirection(307, tt.to), Header: header}, 200, given); len(header) != 3 {
				r.Errorf("the caller's header became %v", header)
			}
			c.want(get("http://u:p@a.test"+redirection(302, tt.to)), 200, inURL)
		}
	})
}

func TestRedirectLimit(t *testing.T) {
	each(t, fewModes[:1], allWays, func(r *rig) {
		var requests atomic.Int32
		base := r.serve(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/?secret")
			w.WriteHeader(302)
		})
		for limit, want := range map[int]int32{0: 11, 2: 3, -1: 1} {
			if c := r.client(client.Config{MaxRedirects: limit}); limit < 0 || r.roundTrip {
				c.want(get(base), 302, "")
				want = 1
			} else {
				_, _, err := c.fetch(get(base))
				if r.wantError(err, client.PhaseRedirect, true); !errors.Is(err, client.ErrTooManyRedirects) {
					r.Errorf("got %v", err)
				}
			}
			if got := requests.Swap(0); got != want {
				r.Errorf("MaxRedirects %d: %d requests, want %d", limit, got, want)
			}
		}
	})
}

func TestJar(t *testing.T) {
	each(t, fewModes, allWays, func(r *rig) {
		server := r.serve(redirector)
		scheme, _, _ := strings.Cut(server, ":")
		jar, _ := cookiejar.New(nil)
		base, c := scheme+"://a.test", r.client(client.Config{Jar: jar, DialContext: dialOnly(server, func(string) {})})
		login := get(base + redirection(302, "/dir/x") + "&set=a=1&set=b=2%3BPath=/")
		if r.roundTrip { // which leaves cookies to the http.Client
			c.want(login, 302, "moved")
			c.want(get(base+"/dir/x"), 200, "GET /dir/x")
			return
		}
		c.want(login, 200, "GET /dir/x a=1; b=2")
		c.want(client.Request{URL: base + redirection(302, "/x"), Header: http.Header{"Cookie": {"own=1"}}}, 200, "GET /x own=1; b=2")
		c.want(client.Request{URL: base, Header: http.Header{"Cookie": {"own=1", "own=2"}}}, 200, "GET / own=1; own=2; b=2")
		c.want(get(base+redirection(302, scheme+"://b.test/x")), 200, "GET /x")
		c.want(get(base+redirection(302, "/x")+"&set=b=%3BPath=/%3BMax-Age=0"), 200, "GET /x")
	})
}
