package ramjet_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
)

var (
	errRouteSecret = errors.New("the password is swordfish")
	errRouteTeapot = &ramjet.Error{Status: http.StatusTeapot, Message: "no coffee"}
)

func failWith(err error) ramjet.Handler { return func(*ramjet.Context) error { return err } }

// failAfter begins a response before it fails.
func failAfter(begin func(*ramjet.Context) error) ramjet.Handler {
	return func(c *ramjet.Context) error { return errors.Join(begin(c), errRouteTeapot) }
}

func flushPart(c *ramjet.Context) error {
	fmt.Fprint(c, "part")
	return c.Flush()
}

func TestRouterRendersErrorsByDefault(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/error", failWith(errRouteTeapot))
	r.GET("/wrapped", failWith(fmt.Errorf("brewing: %w", errRouteTeapot)))
	r.GET("/cause", failWith(&ramjet.Error{Status: http.StatusForbidden, Message: "keep out", Err: errRouteSecret}))
	r.GET("/unworded", failWith(&ramjet.Error{Status: http.StatusConflict, Err: errRouteSecret}))
	r.GET("/large", failWith(fmt.Errorf("reading: %w", &http.MaxBytesError{Limit: 1})))
	r.GET("/other", failWith(errRouteSecret))
	r.GET("/prepared", func(c *ramjet.Context) error {
		c.SetHeader("Content-Type", "text/html")
		c.SetHeader("Content-Length", "1000")
		c.SetHeader("Retry-After", "5")
		return errRouteTeapot
	})
	const plain = "Content-Type: text/plain; charset=utf-8"
	checkCalls(t, r, []routerCall{
		{send: "GET /error", status: 418, want: "no coffee\n", wantHeader: []string{plain}},
		{send: "HEAD /error", status: 418},
		{send: "GET /wrapped", status: 418, want: "no coffee\n"},
		{send: "GET /cause", status: 403, want: "keep out\n"},
		{send: "GET /unworded", status: 409, want: "Conflict\n"},
		{send: "GET /large", status: 413},
		{send: "GET /other", status: 500, want: "Internal Server Error\n", wantHeader: []string{plain}},
		{send: "GET /prepared", status: 418, want: "no coffee\n", wantHeader: []string{plain, "Retry-After: 5"}},
		{send: "GET /nowhere", status: 404, wantHeader: []string{plain}},
	})
}

func TestRouterErrorUnwrapsToItsCause(t *testing.T) {
	var err error = &ramjet.Error{Status: http.StatusForbidden, Message: "keep out", Err: errRouteSecret}
	if !errors.Is(err, errRouteSecret) || !strings.Contains(err.Error(), "keep out") {
		t.Errorf("%q hides its message or its cause", err)
	}
}

func TestRouterLogsOnlyUnexpectedErrors(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/expected", failWith(errRouteTeapot))
	r.GET("/unexpected", failWith(errRouteSecret))
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		p := serve(r)
		p.check(routerCall{send: "GET /expected", status: 418})
		p.check(routerCall{send: "GET /unexpected", status: 500})
		p.check(routerCall{send: "GET /nowhere", status: 404}) // the request before is now over
		if logs := p.server.Log.String(); strings.Count(logs, errRouteSecret.Error()) != 1 || strings.Contains(logs, errRouteTeapot.Message) {
			t.Errorf("the log should hold the unexpected error once, and no other:\n%s", logs)
		}
	})
}

// renderAs is an OnError that signs its work.
func renderAs(name string) func(*ramjet.Context, error) {
	return func(c *ramjet.Context, err error) {
		status := http.StatusBadGateway
		if e, ok := errors.AsType[*ramjet.Error](err); ok {
			status = e.Status
		}
		_ = c.String(status, name)
	}
}

func TestRouterUsesTheNearestOnError(t *testing.T) {
	r := ramjet.NewRouter()
	r.OnError(renderAs("root"))
	r.GET("/fail", failWith(errRouteSecret))
	r.Group("/plain").GET("/fail", failWith(errRouteTeapot))
	own := r.Group("/own")
	own.OnError(renderAs("group"))
	own.GET("/fail", failWith(errRouteTeapot))
	own.Group("/nested").GET("/fail", failWith(errRouteTeapot))
	own.Group("/guarded", func(ramjet.Handler) ramjet.Handler { return failWith(errRouteSecret) }).GET("/x", showRoute())
	checkCalls(t, r, []routerCall{
		{send: "GET /fail", status: 502, want: "root"},
		{send: "GET /nowhere", status: 404, want: "root"},
		{send: "PUT /fail", status: 405, want: "root", wantHeader: []string{"Allow: GET, HEAD, OPTIONS"}},
		{send: "GET /plain/fail", status: 418, want: "root"},
		{send: "GET /own/fail", status: 418, want: "group"},
		{send: "PUT /own/fail", status: 405, want: "group"},
		{send: "GET /own/nested/fail", status: 418, want: "group"},
		{send: "GET /own/guarded/x", status: 502, want: "group"},
	})
}

// statusSpy is the writer that logging middleware for net/http substitutes.
type statusSpy struct {
	http.ResponseWriter
	status int
}

func (w *statusSpy) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusSpy) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func TestRouterRendersAnErrorOnceBeforeOuterMiddlewareResumes(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		events := make(chan string, 16)
		observe := func(name string) ramjet.Middleware {
			return func(next ramjet.Handler) ramjet.Handler {
				return func(c *ramjet.Context) error {
					err := next(c)
					status, size := c.Written()
					events <- fmt.Sprintf("%s %d %d %t", name, status, size, err != nil)
					if err != nil {
						return fmt.Errorf("%s: %w", name, err)
					}
					return nil
				}
			}
		}
		r := ramjet.NewRouter()
		r.OnError(func(c *ramjet.Context, err error) {
			events <- "OnError"
			renderAs("oops")(c, err)
		})
		r.Use(observe("outer"), ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				spy := &statusSpy{ResponseWriter: w}
				next.ServeHTTP(spy, r)
				events <- fmt.Sprint("wrapped ", spy.status)
			})
		}), observe("inner"))
		r.GET("/handler", failWith(errRouteTeapot))
		r.GET("/middleware", showRoute(), func(ramjet.Handler) ramjet.Handler { return failWith(errRouteSecret) })
		r.GET("/swallowed", failWith(errRouteTeapot), func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				_ = next(c)
				return nil
			}
		})

		p := serve(r)
		for send, status := range map[string]int{"GET /handler": 418, "GET /middleware": 502, "GET /nowhere": 404, "PUT /handler": 405, "GET /swallowed": 418} {
			p.check(routerCall{send: send, status: status, want: "oops"})
			failed := send != "GET /swallowed"
			for _, want := range []string{
				"OnError",
				fmt.Sprintf("inner %d 4 %t", status, failed),
				fmt.Sprint("wrapped ", status),
				fmt.Sprintf("outer %d 4 %t", status, failed),
			} {
				if got := routerAwait(t, events); got != want {
					t.Fatalf("%s: got %q, want %q", send, got, want)
				}
			}
		}
	})
}

func TestRouterAbortsAResponseThatHadBegun(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/ok", showRoute())
	r.GET("/status", failAfter(func(c *ramjet.Context) error {
		c.WriteHeader(http.StatusOK)
		return nil
	}))
	r.GET("/buffered", failAfter(func(c *ramjet.Context) error {
		_, err := c.Write([]byte("part"))
		return err
	}))
	r.GET("/flushed", failAfter(flushPart))
	r.GET("/sized", failAfter(func(c *ramjet.Context) error {
		c.SetHeader("Content-Length", "14") // the part and the error's message would fill it
		return flushPart(c)
	}))
	r.GET("/bridged", failAfter(flushPart), ramjet.WrapMiddleware(upperCaseBodies))
	r.GET("/held", failAfter(func(c *ramjet.Context) error {
		_, err := c.Write([]byte("part"))
		return err
	}), ramjet.WrapMiddleware(func(next http.Handler) http.Handler { return http.TimeoutHandler(next, time.Hour, "") }))
	r.GET("/swallowed", failAfter(flushPart), func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			_ = next(c)
			return nil
		}
	})
	r.GET("/abort", func(c *ramjet.Context) error {
		_ = flushPart(c)
		panic(http.ErrAbortHandler)
	})
	r.GET("/panic", func(*ramjet.Context) error { panic("boom") })
	checkCalls(t, r, []routerCall{
		{send: "GET /status", cut: true},
		{send: "GET /buffered", cut: true},
		{send: "GET /held", cut: true},
		{send: "GET /flushed", cut: true, status: 200, want: "part"},
		{send: "GET /sized", cut: true, status: 200, want: "part"},
		{send: "GET /bridged", cut: true, status: 200, want: "PART"},
		{send: "GET /swallowed", cut: true, status: 200, want: "part"},
		{send: "GET /abort", cut: true, status: 200, want: "part"},
		{send: "GET /panic", cut: true},
		{send: "GET /ok", status: 200},
	})
}

func TestRouterOnErrorOnlyObservesAResponseThatHadBegun(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		seen := make(chan string, 2)
		r := ramjet.NewRouter()
		r.OnError(func(c *ramjet.Context, err error) {
			status, size := c.Written()
			seen <- fmt.Sprint(status, size, errors.Is(err, errRouteTeapot))
			fmt.Fprint(c, "too late")
			_ = c.Flush()
		})
		r.GET("/", failAfter(flushPart), traceAs("outer"))
		serve(r).check(routerCall{send: "GET /", cut: true, status: 200, want: "part"})
		if got := routerAwait(t, seen); got != "200 4 true" || len(seen) != 0 {
			t.Errorf("OnError saw %q, and was called %d more times", got, len(seen))
		}
	})
}
