package middleware_test

import (
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func showClient(c *ramjet.Context) error { return c.String(http.StatusOK, middleware.ClientIP(c)) }

func TestClientIPLooksOnlyBehindTrustedProxies(t *testing.T) {
	const peer = "127.0.0.1"
	ours := lines(peer, "10.0.0.0/8", "fd00::/8")
	r := ramjet.NewRouter()
	r.GET("/bare", showClient)
	r.GET("/none", showClient, middleware.TrustProxies(middleware.ProxyOptions{}))
	r.GET("/others", showClient, middleware.TrustProxies(middleware.ProxyOptions{Proxies: lines("10.0.0.0/8", "unix")}))
	r.GET("/xff", showClient, middleware.TrustProxies(middleware.ProxyOptions{Proxies: ours}))
	r.GET("/rfc", showClient, middleware.TrustProxies(middleware.ProxyOptions{Proxies: ours, Header: "forwarded"}))
	const xff, rfc = "X-Forwarded-For: ", "Forwarded: "
	var calls []st.Call
	for _, tt := range [][]string{ // path, client, header lines
		{"/bare", peer, xff + "192.0.2.1", rfc + "for=192.0.2.1", "X-Real-Ip: 192.0.2.1"},
		{"/none", peer, xff + "192.0.2.1"},
		{"/others", peer, xff + "192.0.2.1"},
		{"/xff", peer, rfc + "for=192.0.2.1"},
		{"/xff", "192.0.2.1", xff + "192.0.2.66, 192.0.2.1,10.1.1.1"},
		{"/xff", "192.0.2.1", xff + "192.0.2.66", xff + "192.0.2.1:4711", xff + "fd00::1"},
		{"/xff", "192.0.2.1", xff + "::ffff:192.0.2.1, ::ffff:10.0.0.1"},
		{"/xff", "2001:db8::1", xff + "[2001:DB8::1]:80"},
		{"/xff", "10.0.0.2", xff + "10.0.0.2, 10.0.0.1"},
		{"/xff", "10.0.0.1", xff + "192.0.2.66, unknown, 10.0.0.1"},
		{"/rfc", peer, xff + "192.0.2.1"},
		{"/rfc", "192.0.2.1", rfc + `for=192.0.2.66, proto=https;For=192.0.2.1;host="a.test", for=10.0.0.1`},
		{"/rfc", "2001:db8::1", rfc + `for="[2001:db8::1]:4711"`},
		{"/rfc", "2001:db8::1", rfc + `for="unclosed, for="[2001:db8::1]"`},
		{"/rfc", peer, rfc + "for=192.0.2.66, for=_hidden"},
		{"/rfc", peer, rfc + `for=192.0.2.1;host="a,for=192.0.2.66;b="`},
		{"/rfc", peer, rfc + `for=192.0.2.1;host=a;for=192.0.2.66`},
	} {
		calls = append(calls, st.Call{Send: "GET " + tt[0], Header: tt[2:], Want: tt[1]})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestProxyOnAUnixSocket(t *testing.T) {
	r := routerWith(middleware.TrustProxies(middleware.ProxyOptions{Proxies: lines("unix")}))
	r.GET("/", showClient)
	for _, m := range cleartext {
		if m.H2 {
			continue
		}
		ln, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
		if err != nil {
			t.Skipf("no Unix sockets here: %v", err)
		}
		s := st.New(t, m, r)
		s.Start(ln)
		conn := s.Dial()
		conn.Send(st.Get("/", "X-Forwarded-For: 192.0.2.1"))
		conn.Expect(http.StatusOK, "192.0.2.1")
	}
}
