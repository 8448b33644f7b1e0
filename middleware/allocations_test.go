//go:build !race

package middleware_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

// allocations returns the count for one request over a real socket, in the whole process.
func allocations(t *testing.T, s *st.Server, path string) float64 {
	request := st.Get(path, acceptGzip[0], "Origin: https://a.test", "Authorization: Bearer t", "X-Forwarded-For: 192.0.2.1")
	conn := s.Dial()
	conn.Send(request + st.Get("/end", "Connection: close"))
	all := conn.Rest()
	if !strings.HasPrefix(all, "HTTP/1.1 2") && !strings.HasPrefix(all, "HTTP/1.1 304") {
		t.Fatalf("%s: got %q", path, all)
	}
	// Every response is as long as that one, so it can be read without allocating.
	conn, sent, reply := s.Dial(), []byte(request), make([]byte, strings.LastIndex(all, "HTTP/1.1 "))
	return testing.AllocsPerRun(50, func() {
		_, _ = conn.Raw.Write(sent)
		if _, err := io.ReadFull(conn.Raw, reply); err != nil {
			t.Fatal(err)
		}
	})
}

func TestWholeResponsesStayNative(t *testing.T) {
	blob, value := []byte(large), any(large)
	handlers := map[string]ramjet.Handler{
		"/string": text(large),
		"/json":   func(c *ramjet.Context) error { return c.JSON(http.StatusOK, value) },
		"/blob":   func(c *ramjet.Context) error { return c.Blob(http.StatusOK, "text/html", blob) },
		"/204":    func(c *ramjet.Context) error { return c.Blob(http.StatusNoContent, "", nil) },
		"/304":    func(c *ramjet.Context) error { c.WriteHeader(http.StatusNotModified); return nil },
	}
	cases := map[string]struct {
		mw   ramjet.Middleware
		most float64
	}{
		"AccessLog":             {middleware.AccessLog(slog.New(slog.NewTextHandler(io.Discard, nil))), 4},
		"BearerAuth":            {middleware.BearerAuth(middleware.BearerAuthOptions{Tokens: map[string]string{"a": "t"}}), 4},
		"BodyLimit":             {middleware.BodyLimit(1), 2},
		"Compress":              {compress, 3},
		"ConcurrencyLimit":      {middleware.ConcurrencyLimit(9), 0},
		"CORS":                  {middleware.CORS(middleware.CORSOptions{Origins: lines("https://a.test")}), 1},
		"CrossOriginProtection": {middleware.CrossOriginProtection(), 0},
		"Deadline":              {middleware.Deadline(time.Hour), 14},
		"ETag":                  {middleware.ETag(), 3},
		"RateLimit":             {middleware.RateLimit(middleware.RateLimitOptions{Rate: 1e9}), 1},
		"Recover":               {middleware.Recover(), 0},
		"RequestID":             {middleware.RequestID(middleware.RequestIDOptions{}), 2},
		"SecurityHeaders":       {middleware.SecurityHeaders(middleware.SecurityOptions{}), 0},
		"TrustProxies":          {middleware.TrustProxies(middleware.ProxyOptions{Proxies: lines("127.0.0.1")}), 7},
	}
	r := ramjet.NewRouter()
	for name, tt := range cases {
		g := r.Group("/"+name, tt.mw)
		g.GET("/bridged", func(c *ramjet.Context) error { c.HTTP(); return c.String(http.StatusOK, large) })
		for path, h := range handlers {
			g.GET(path, h)
		}
	}
	for _, m := range st.Engines() {
		if m.TLS {
			continue // crypto/tls allocates for each record that it reads
		}
		s := st.Start(t, m, r)
		for name, tt := range cases {
			if got := allocations(t, s, "/"+name+"/bridged"); got <= tt.most {
				t.Errorf("%v, %s: a bound of %v would let in net/http's types, which take %v", m, name, tt.most, got)
			}
			for path := range handlers {
				if got := allocations(t, s, "/"+name+path); got > tt.most {
					t.Errorf("%v, %s%s: %v allocations, want at most %v", m, name, path, got, tt.most)
				}
			}
		}
	}
}
