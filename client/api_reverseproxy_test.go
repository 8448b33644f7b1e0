package client_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// inFrontOf starts a ReverseProxy, and returns its URL and a caller of it.
func (r *rig) inFrontOf(backend string) (string, caller) {
	target, _ := url.Parse(backend)
	front := &rig{T: r.T, Mode: plainModes[0]}
	return servertest.Start(r.T, front.Mode, &httputil.ReverseProxy{
		Rewrite:   func(pr *httputil.ProxyRequest) { pr.SetURL(target) },
		Transport: r.client(client.Config{}),
		ErrorLog:  log.New(io.Discard, "", 0),
	}).URL(""), front.client(client.Config{})
}

func TestUnderReverseProxy(t *testing.T) {
	each(t, allModes, roundTripWays, func(r *rig) {
		seen := make(chan struct{})
		front, c := r.inFrontOf(r.serve(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path != "/stream" && req.URL.Path != "/cut" {
				redirector(w, req)
				return
			}
			w.Header().Set("Trailer", "Sum")
			fmt.Fprint(w, "one")
			http.NewResponseController(w).Flush()
			if r.await(seen); req.URL.Path == "/cut" {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Sum", "1")
		}))
		large := strings.Repeat("a", 100<<10)
		c.want(get(front+"/a%2Fb//c?q"), 200, "GET /a%2Fb//c?q")
		c.want(post(front, strings.NewReader(large)), 200, "POST / "+large)
		c.want(post(front, watched(large)), 200, "POST / "+large)

		resp := c.open(get(front + "/stream"))
		r.wantRead(resp, "one")
		close(seen)
		if _, err := io.ReadAll(resp); err != nil || resp.trailer("Sum") != "1" {
			r.Errorf("got %v and trailer %q", err, resp.trailer("Sum"))
		}
		if _, _, err := c.fetch(get(front + "/cut")); err == nil {
			r.Error("a cut body looks whole")
		}
	})
}

func TestUpgradeUnderReverseProxy(t *testing.T) {
	each(t, plainModes, roundTripWays, func(r *rig) {
		front, c := r.inFrontOf(r.script(func(s scripted) { s.head(); s.send(switched + "hello"); _, _ = io.Copy(s.Conn, s.in) }))
		resp := c.open(upgrade(front))
		defer resp.Close()
		r.wantRead(resp, "hello")
		_, _ = io.WriteString(resp.ReadCloser.(io.Writer), "ping")
		r.wantRead(resp, "ping")
	})
}
