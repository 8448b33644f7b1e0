package ramjet_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
)

type bridgeKey struct{}

type upperCaseWriter struct{ http.ResponseWriter }

func (w upperCaseWriter) Write(p []byte) (int, error) {
	return w.ResponseWriter.Write(bytes.ToUpper(p))
}
func (w upperCaseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func upperCaseBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(upperCaseWriter{w}, r) })
}

// changeRequest wraps net/http middleware that passes on what change returns.
func changeRequest(change func(*http.Request) *http.Request) ramjet.Middleware {
	return ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, change(r)) })
	})
}

func TestWrapMiddlewareBuildsItsMiddlewareOnce(t *testing.T) {
	var built atomic.Int32
	r := ramjet.NewRouter()
	r.Use(ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
		built.Add(1)
		return next
	}))
	r.GET("/a", showRoute())
	r.Group("/g").GET("/b", showRoute())
	checkCalls(t, r, []routerCall{
		{send: "GET /a", status: 200, want: "/a"},
		{send: "GET /g/b", status: 200, want: "/g/b"},
		{send: "PUT /a", status: 405},
		{send: "GET /nowhere", status: 404},
	})
	if n := built.Load(); n != 1 {
		t.Errorf("built %d times", n)
	}
}

func TestWrapMiddlewareWriterGovernsAllInside(t *testing.T) {
	r := ramjet.NewRouter()
	r.Use(traceAs("outer"), ramjet.WrapMiddleware(upperCaseBodies), traceAs("inner"))
	calls := []routerCall{{send: "GET /error", status: 418, want: "NO COFFEE\n"}}
	r.GET("/error", failWith(errRouteTeapot))
	for name, h := range map[string]ramjet.Handler{
		"String": func(c *ramjet.Context) error { return c.String(200, `"text"`) },
		"Blob":   func(c *ramjet.Context) error { return c.Blob(200, "a/b", []byte(`"text"`)) },
		"JSON":   func(c *ramjet.Context) error { return c.JSON(200, "text") },
		"Write": func(c *ramjet.Context) error {
			fmt.Fprint(c, `"text"`)
			return c.Flush()
		},
		"ReadFrom": func(c *ramjet.Context) error {
			_, err := c.ReadFrom(strings.NewReader(`"text"`))
			return err
		},
		"Wrap": ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `"text"`) })),
	} {
		r.GET("/"+name, h)
		calls = append(calls, routerCall{send: "GET /" + name, status: 200, want: `"TEXT"`, wantHeader: []string{"Trace: outer, inner"}})
	}
	checkCalls(t, r, calls)
}

func TestWrapMiddlewareRequestGovernsAllInside(t *testing.T) {
	rewrite := func(r *http.Request) *http.Request {
		r.Method, r.Host, r.RemoteAddr = "PATCH", "new.test", "proxied"
		r.URL.Path, r.URL.RawQuery = "/new", "q=new"
		r.Header.Set("Name", "new")
		r.Header.Set("Cookie", "c=new")
		r.Body = io.NopCloser(strings.NewReader("new"))
		return r
	}
	show := func(c *ramjet.Context) error {
		body, err := c.BodyBytes()
		_, req := c.HTTP()
		return c.String(http.StatusOK, fmt.Sprintln(c.Method(), c.Host(), c.RemoteAddr(), c.Path(), c.RawQuery(), c.Query("q"),
			c.Header("Name"), c.Cookie("c"), string(body), err, req.Host, c.Param("id"), c.Context().Value(bridgeKey{})))
	}
	r := ramjet.NewRouter()
	r.POST("/edited/{id}", show, changeRequest(rewrite))
	r.POST("/cloned/{id}", show, changeRequest(func(r *http.Request) *http.Request {
		return rewrite(r.Clone(context.WithValue(r.Context(), bridgeKey{}, "value")))
	}))
	r.POST("/detached/{id}", show, changeRequest(func(r *http.Request) *http.Request {
		return rewrite(r.Clone(context.Background()))
	}))
	const want = "PATCH new.test proxied /new q=new new new new new <nil> new.test 7 "
	old := []string{"Name: old", "Cookie: c=old"}
	checkCalls(t, r, []routerCall{
		{send: "POST /edited/7?q=old", header: old, body: "old", status: 200, want: want + "<nil>\n"},
		{send: "POST /cloned/7?q=old", header: old, body: "old", status: 200, want: want + "value\n"},
		{send: "POST /detached/7?q=old", header: old, body: "old", status: 200, want: want + "<nil>\n"},
	})
}

func TestWrapMiddlewareMayLimitRefuseOrRepeat(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/limited", echoBodyBytes, ramjet.WrapMiddleware(func(next http.Handler) http.Handler { return http.MaxBytesHandler(next, 4) }))
	r.GET("/refused", showRoute(), ramjet.WrapMiddleware(func(http.Handler) http.Handler { return http.RedirectHandler("/login", http.StatusFound) }))
	r.GET("/twice/{id}", func(c *ramjet.Context) error {
		_, err := fmt.Fprint(c, c.Param("id"))
		return err
	}, ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			next.ServeHTTP(upperCaseWriter{w}, r)
		})
	}))
	checkCalls(t, r, []routerCall{
		{send: "POST /limited", body: "1234", status: 200, want: "1234"},
		{send: "POST /limited", body: "12345", status: 413},
		{send: "GET /refused", status: 302, wantHeader: []string{"Location: /login"}},
		{send: "GET /twice/a", status: 200, want: "aA"},
	})
}

func TestWrapMiddlewareInnerContextOutlivesATimeout(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		resume, seen := make(chan struct{}), make(chan string, 1)
		r := ramjet.NewRouter()
		r.GET("/other/{id}", showRoute("id"))
		r.GET("/slow/{id}", func(c *ramjet.Context) error {
			<-resume
			err := c.String(http.StatusOK, "late")
			seen <- fmt.Sprintln(c.Route(), c.Param("id"), c.Query("q"), c.Header("Name"), c.Context().Err(), err)
			return err
		}, ramjet.WrapMiddleware(func(next http.Handler) http.Handler { return http.TimeoutHandler(next, time.Millisecond, "too slow") }))

		p := serve(r)
		p.check(routerCall{send: "GET /slow/first?q=first", header: []string{"Name: first"}, status: 503, want: "too slow"})
		later := routerCall{send: "GET /other/later?q=later", header: []string{"Name: later"}, status: 200, want: "/other/{id} id=later"}
		p.check(later)
		close(resume)
		want := fmt.Sprintln("/slow/{id} first first first", context.DeadlineExceeded, http.ErrHandlerTimeout)
		if got := routerAwait(t, seen); got != want {
			t.Errorf("the inner handler saw %q, want %q", got, want)
		}
		p.check(later)
	})
}

func TestWrappedAndNativeCodeShareOneState(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/mixed", func(c *ramjet.Context) error {
		c.SetHeader("Before", "native")
		first := make([]byte, 2)
		if _, err := io.ReadFull(c.Body(), first); err != nil {
			return err
		}
		w, req := c.HTTP()
		rest, err := io.ReadAll(req.Body)
		w.Header().Add("Before", "wrapped")
		c.AddHeader("After", "native")
		w.Header().Add("After", "wrapped")
		_, again := c.HTTP()

		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintf(w, "%s|", first)
		fmt.Fprintf(c, "%s|", rest)
		status, size := c.Written()
		fmt.Fprint(w, status, size, req == again)
		return err
	})
	showValue := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Value(bridgeKey{})) })
	r.GET("/context/{when}", func(c *ramjet.Context) error {
		if c.Param("when") == "late" {
			c.HTTP()
		}
		c.SetContext(context.WithValue(c.Context(), bridgeKey{}, "value"))
		return ramjet.Wrap(showValue)(c)
	})
	checkCalls(t, r, []routerCall{
		{send: "POST /mixed", body: "abcd", status: 202, want: "ab|cd|202 6 true", wantHeader: []string{"Before: native, wrapped", "After: native, wrapped"}},
		{send: "GET /context/early", status: 200, want: "value"},
		{send: "GET /context/late", status: 200, want: "value"},
	})
}

func TestWrappedHandlersCanHijack(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 202 Accepted\r\nConnection: close\r\n\r\nraw")
	})), traceAs("outer"))
	checkCalls(t, r, []routerCall{{send: "GET /", h1Only: true, status: 202, want: "raw"}})
}
