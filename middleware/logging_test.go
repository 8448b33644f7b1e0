package middleware_test

import (
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func TestRequestID(t *testing.T) {
	show := func(c *ramjet.Context) error { return c.String(http.StatusOK, middleware.RequestIDFrom(c.Context())) }
	r := ramjet.NewRouter()
	r.GET("/", show, middleware.RequestID(middleware.RequestIDOptions{}), middleware.Timeout(time.Hour))
	r.GET("/trusting", show, middleware.RequestID(middleware.RequestIDOptions{TrustIncoming: true}))
	r.GET("/named", show, middleware.RequestID(middleware.RequestIDOptions{Header: "trace", TrustIncoming: true}))
	fresh := regexp.MustCompile(`^[0-9a-f]{32}$`)
	var seen sync.Map
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		c.Do(st.Call{Send: "GET /named", Header: lines("Trace: Root=1-a_b.c:+/"), Want: "Root=1-a_b.c:+/", WantHeader: lines("Trace: Root=1-a_b.c:+/")})
		for _, tt := range [][2]string{{"/", "theirs"}, {"/trusting", ""}, {"/trusting", "a\tb"}, {"/trusting", `"é`}, {"/trusting", strings.Repeat("a", 129)}} {
			res := c.Do(st.Call{Send: "GET " + tt[0], Header: lines("X-Request-Id: " + tt[1])})
			if _, repeated := seen.LoadOrStore(res.Body, true); repeated || !fresh.MatchString(res.Body) || res.Header.Get("X-Request-Id") != res.Body {
				t.Errorf("%q: got\n%v", tt, res)
			}
		}
	})
}

func TestRecover(t *testing.T) {
	r := routerWith(middleware.RequestID(middleware.RequestIDOptions{TrustIncoming: true}), middleware.Recover())
	r.GET("/early/{name}", func(c *ramjet.Context) error {
		c.Attachment("a")
		panic([]string{"a secret"})
	})
	r.GET("/begun", func(c *ramjet.Context) error { _ = c.Flush(); panic("begun") })
	r.GET("/abort", func(*ramjet.Context) error { panic(http.ErrAbortHandler) })
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		if c.Do(st.Call{Send: "GET /abort", Cut: true}); c.Log.String() != "" {
			t.Errorf("an abort logged %s", c.Log)
		}
		c.Check(
			st.Call{Send: "GET /early/a%0Ab", Header: lines("X-Request-Id: id7"), Status: 500, Want: "Internal Server Error\n", WantHeader: lines("X-Request-Id: id7", "Content-Disposition: ")},
			st.Call{Send: "GET /begun", Cut: true},
		)
		for _, part := range lines("a secret", "id7", "logging_test.go", `"/early/a\nb"`) {
			c.Log.Await(t, part)
		}
	})
}

func TestAccessLog(t *testing.T) {
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		log := new(st.Log)
		logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == "time" || a.Key == "duration" && a.Value.Kind() == slog.KindDuration {
				return slog.Attr{}
			}
			return a
		}}))
		r := routerWith(middleware.AccessLog(logger), middleware.TrustProxies(middleware.ProxyOptions{Proxies: lines("127.0.0.1")}))
		r.GET("/users/{id}", text("hello"), middleware.RequestID(middleware.RequestIDOptions{TrustIncoming: true}))
		r.GET("/silent", func(*ramjet.Context) error { return nil })
		r.POST("/error", func(c *ramjet.Context) error { return errors.New(c.Header("X-Why")) })
		r.POST("/panic", func(*ramjet.Context) error { panic("lost") })
		r.POST("/cut", func(c *ramjet.Context) error { _ = c.Flush(); panic("lost") }, middleware.Recover())
		c := st.Start(t, m, r).Caller()
		const info, failed, peer = "level=INFO msg=request method=", "level=ERROR msg=request method=", " client=127.0.0.1"
		want := ""
		for _, tt := range []struct {
			call st.Call
			line string
		}{
			{
				st.Call{Send: "GET /users/7?token=secret", Header: lines("X-Request-Id: a", "X-Forwarded-For: 192.0.2.1")},
				info + "GET path=/users/7 route=/users/{id} status=200 bytes=5 client=192.0.2.1 request_id=a",
			},
			{st.Call{Send: "HEAD /none"}, info + `HEAD path=/none route="" status=404 bytes=0` + peer},
			{st.Call{Send: "GET /silent"}, info + "GET path=/silent route=/silent status=200 bytes=0" + peer},
			{st.Call{Send: "GET /a%0D%0Astatus=1%20%22%1B%00"}, info + `GET path="/a\r\nstatus=1 \"\x1b\x00" route="" status=404 bytes=10` + peer},
			{st.Call{Send: strings.Repeat("M", 3000) + " /" + strings.Repeat("p", 3000)}, info + strings.Repeat("M", 2048) + " path=/" + strings.Repeat("p", 2047) + ` route="" status=404 bytes=10` + peer},
			{st.Call{Send: "POST /error", Header: lines("X-Why: a\tb\u0085")}, failed + "POST path=/error route=/error status=500 bytes=22" + peer + ` error="a\tb\u0085"`},
			{st.Call{Send: "POST /panic", Cut: true}, failed + "POST path=/panic route=/panic status=500 bytes=0" + peer + " error=panic"},
			{st.Call{Send: "POST /cut", Cut: true}, info + "POST path=/cut route=/cut status=200 bytes=0" + peer + ` error="500 Internal Server Error"`},
		} {
			c.Do(tt.call)
			want += tt.line + "\n"
			log.Await(t, want)
		}
	})
}
