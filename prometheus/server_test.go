package prometheus_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	promclient "github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/prometheus"
)

// measuredRouter returns a router whose figures, and those of srv, go to the registry.
func measuredRouter(t *testing.T, srv *ramjet.Server) (*ramjet.Router, figures) {
	t.Helper()
	f := figures{t, promclient.NewPedanticRegistry()}
	metrics, err := prometheus.Instrument(f.registry, srv)
	if err != nil {
		t.Fatal(err)
	}
	r := ramjet.NewRouter()
	r.Use(metrics)
	return r, f
}

// under returns the series whose names begin with prefix, without it.
func (f figures) under(prefix string) map[string]float64 {
	found := map[string]float64{}
	for name, value := range f.series() {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// await waits for a value, since a response can arrive before it has been counted.
func (f figures) await(name string, value float64) {
	f.t.Helper()
	servertest.Eventually(f.t, name+" to reach its value", func() bool {
		got, ok := f.series()[name]
		return ok && got == value
	})
}

// visit makes a request such as "GET /", whose outcome shows only in the metrics.
func visit(c *http.Client, s *servertest.Server, request string) {
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequest(method, s.URL(path), nil)
	if resp, err := c.Do(req); err == nil {
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func hello(c *ramjet.Context) error { return c.String(http.StatusOK, "hello") }

func TestRequestsAreCountedByRouteAndTrueStatus(t *testing.T) {
	panics := func(*ramjet.Context) error { panic("a fault") }
	servertest.Run(t, servertest.WithH2(servertest.Modes()), func(t *testing.T, m servertest.Mode) {
		r, f := measuredRouter(t, nil)
		r.GET("/users/{id}", hello)
		r.Group("/shops/:shop").GET("/files/*rest", hello)
		r.GET("/caf\xe9", hello)
		r.Mount("/old", http.RedirectHandler("", http.StatusNotModified))
		r.POST("/quiet", func(*ramjet.Context) error { return nil })
		r.POST("/refuses", func(*ramjet.Context) error { return &ramjet.Error{Status: http.StatusConflict} })
		r.POST("/fails", func(*ramjet.Context) error { return errors.New("a fault") })
		r.POST("/panics", panics)
		r.POST("/recovers", panics, middleware.Recover())
		r.POST("/hints", func(c *ramjet.Context) error {
			c.WriteHeader(http.StatusEarlyHints)
			return nil
		})
		r.POST("/breaks", func(c *ramjet.Context) error { return errors.Join(c.Flush(), io.ErrUnexpectedEOF) })
		r.POST("/slow", func(c *ramjet.Context) error {
			<-c.Context().Done()
			return c.Context().Err()
		}, middleware.Timeout(time.Millisecond))
		s := servertest.Start(t, m, r)
		c := s.Client()

		want := map[string]float64{}
		for request, labels := range map[string]string{
			"GET /users/1":           "GET /users/{id} 200",
			"GET /users/2?a=b":       "GET /users/{id} 200",
			"HEAD /users/3":          "HEAD /users/{id} 200",
			"DELETE /users/1":        "DELETE /users/{id} 405",
			"OPTIONS /users/1":       "OPTIONS /users/{id} 204",
			"GET /shops/a/files/b/c": "GET /shops/:shop/files/*rest 200",
			"GET /caf%E9":            "GET /caf? 200",
			"GET /old/a/b":           "GET /old 304",
			"GET /nowhere":           "GET unmatched 404",
			"POST /quiet":            "POST /quiet 200",
			"POST /refuses":          "POST /refuses 409",
			"POST /fails":            "POST /fails 500",
			"POST /panics":           "POST /panics 500",
			"POST /recovers":         "POST /recovers 500",
			"POST /hints":            "POST /hints 200",
			"POST /breaks":           "POST /breaks 200",
			"POST /slow":             "POST /slow 503",
		} {
			visit(c, s, request)
			want[labels]++
		}
		f.await("requests_in_flight", 0)
		if got := f.under("requests_total "); !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
		f.expect(map[string]float64{"response_bytes_total GET /users/{id}": 10, "response_bytes_total POST /quiet": 0})
	})
}

func TestClientsCannotAddSeries(t *testing.T) {
	servertest.Run(t, servertest.WithH2(servertest.Engines()), func(t *testing.T, m servertest.Mode) {
		r, f := measuredRouter(t, nil)
		r.GET("/users/{id}", hello)
		r.GET("/status/{n}", func(c *ramjet.Context) error {
			n, _ := strconv.Atoi(c.Param("n"))
			return c.String(n, "")
		})
		s := servertest.Start(t, m, r)
		c := s.Client()
		const n = 25
		var wg sync.WaitGroup
		for _, pattern := range []string{"GET /*", "* /*", "GET /users/*", "* /users/*", "GET /status/#"} {
			wg.Go(func() {
				for i := range n {
					visit(c, s, strings.NewReplacer("*", rand.Text(), "#", strconv.Itoa(600+i)).Replace(pattern))
				}
			})
		}
		wg.Wait()
		f.await("requests_in_flight", 0)
		want := map[string]float64{
			"GET unmatched 404": n, "other unmatched 404": n, "GET /users/{id} 200": n, "other /users/{id} 405": n, "GET /status/{n} other": n,
		}
		// Each has a count, a size and a duration, and one gauge serves them all.
		if all := f.series(); !maps.Equal(f.under("requests_total "), want) || len(all) != 3*len(want)+1 {
			t.Errorf("got %v, want the counts %v", all, want)
		}
	})
}

func TestHandlersAreTimedAndInFlightWhileTheyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, f := measuredRouter(t, nil)
		r.GET("/", func(*ramjet.Context) error {
			time.Sleep(2 * time.Second)
			return nil
		})
		for range 3 {
			go r.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
		}
		synctest.Wait()
		f.expect(map[string]float64{"requests_in_flight": 3})
		time.Sleep(time.Minute)
		f.expect(map[string]float64{"requests_in_flight": 0, "request_duration_seconds GET /": 6})
	})
}

func TestConnectionsAndErrorsAreThoseOfTheServer(t *testing.T) {
	servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
		var f figures
		s := servertest.Start(t, m, nil, func(srv *ramjet.Server) {
			var r *ramjet.Router
			r, f = measuredRouter(t, srv)
			r.GET("/", hello)
			r.GET("/fails", func(*ramjet.Context) error { return context.DeadlineExceeded })
			srv.Handler = r
		})
		f.expect(map[string]float64{"connections_total": 0, "open_connections": 0, "errors_total": 0})

		first, second := s.Dial(), s.Dial()
		first.Send(servertest.Get("/"))
		first.Expect(200, "hello")
		second.Send(servertest.Get("/fails"))
		second.Expect(500, "Internal Server Error\n")
		f.await("errors_total", 1)
		f.expect(map[string]float64{"connections_total": 2, "open_connections": 2})

		second.Send("not a request\r\n\r\n")
		second.Rest()
		second.Hangup()
		f.await("open_connections", 1)
		f.expect(map[string]float64{"connections_total": 2, "errors_total": 2})
	})
}

func TestServersShareARegistryOnlyUnderLabels(t *testing.T) {
	f := figures{t, promclient.NewPedanticRegistry()}
	instrument := func(name string) error {
		_, err := prometheus.Instrument(promclient.WrapRegistererWith(promclient.Labels{"server": name}, f.registry), new(ramjet.Server))
		return err
	}
	if err := errors.Join(instrument("a"), instrument("b")); err != nil {
		t.Fatal(err)
	}
	f.expect(map[string]float64{"open_connections a": 0, "open_connections b": 0})
	if err := instrument("a"); !errors.As(err, new(promclient.AlreadyRegisteredError)) {
		t.Errorf("a second server of one name gave %v", err)
	}
}
