package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A site is the example on a socket, with its spans kept in memory.
type site struct {
	*servertest.Server
	t        *testing.T
	exporter *tracetest.InMemoryExporter
}

// onEachEngine runs test in cleartext, in which the example calls itself.
func onEachEngine(t *testing.T, test func(*testing.T, site)) {
	modes := slices.DeleteFunc(servertest.Engines(), func(m servertest.Mode) bool { return m.TLS })
	servertest.Run(t, servertest.WithH2(modes), func(t *testing.T, m servertest.Mode) {
		exporter := tracetest.NewInMemoryExporter()
		traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
		stock, err := newClient(traces)
		if err != nil {
			t.Fatal(err)
		}
		defer stock.Close()

		ln := servertest.Listen(t)
		r := newRouter(traces, stock, "http://"+ln.Addr().String())
		r.GET("/fails", func(*ramjet.Context) error { return errors.New("a fault") })
		r.GET("/panics", func(*ramjet.Context) error { panic("a fault") })
		r.Group("/shops/{shop}").GET("/quiet", func(*ramjet.Context) error { return nil })
		srv := servertest.New(t, m, r)
		srv.Start(ln)
		test(t, site{srv, t, exporter})
	})
}

func (s site) send(request string, header http.Header) (status int, body []byte) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequest(method, s.URL(path), nil)
	req.Header = header
	resp, err := s.Client().Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		s.t.Fatal(err)
	}
	return resp.StatusCode, body
}

// takeSpans waits for n spans, since a response can arrive before its span ends.
func (s site) takeSpans(n int) tracetest.SpanStubs {
	s.t.Helper()
	servertest.Eventually(s.t, "the spans", func() bool { return len(s.exporter.GetSpans()) >= n })
	defer s.exporter.Reset()
	return s.exporter.GetSpans()
}

func describe(span tracetest.SpanStub) string {
	attrs := attribute.NewSet(span.Attributes...)
	route, _ := attrs.Value("http.route")
	status, _ := attrs.Value("http.response.status_code")
	return fmt.Sprintf("%s %q route=%s %d %s", span.SpanKind, span.Name, route.AsString(), status.AsInt64(), span.Status.Code)
}

func TestServerSpansHaveTheRouteAndTheTrueStatus(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s site) {
		for _, tt := range []struct {
			request, name, route string
			status               int
			code                 string
		}{
			{"GET /stock/1", "GET /stock/{id}", "/stock/{id}", 503, "Error"},
			{"GET /stock/2", "GET /stock/{id}", "/stock/{id}", 200, "Unset"},
			{"GET /shops/a/quiet", "GET /shops/{shop}/quiet", "/shops/{shop}/quiet", 200, "Unset"},
			{"GET /orders/x", "GET /orders/{id}", "/orders/{id}", 400, "Unset"},
			{"GET /fails", "GET /fails", "/fails", 500, "Error"},
			{"GET /panics", "GET /panics", "/panics", 500, "Error"},
			{"GET /nowhere", "GET", "", 404, "Unset"},
			{"DELETE /orders/1", "DELETE /orders/{id}", "/orders/{id}", 405, "Unset"},
			{"OPTIONS /orders/1", "OPTIONS /orders/{id}", "/orders/{id}", 204, "Unset"},
		} {
			status, _ := s.send(tt.request, http.Header{})
			want := fmt.Sprintf("server %q route=%s %d %s", tt.name, tt.route, tt.status, tt.code)
			if got := describe(s.takeSpans(1)[0]); status != tt.status || got != want {
				t.Errorf("%s = %d with the span\n%s, want\n%s", tt.request, status, got, want)
			}
		}
	})
}

func TestEachAttemptHasASpanInTheCallersTrace(t *testing.T) {
	const traceID, callerID = "0123456789abcdef0123456789abcdef", "0123456789abcdef"
	onEachEngine(t, func(t *testing.T, s site) {
		status, body := s.send("GET /orders/7", http.Header{"Traceparent": {"00-" + traceID + "-" + callerID + "-01"}})
		if status != 200 || string(body) != `{"id":7,"stock":3}` {
			t.Fatalf("got %d %s", status, body)
		}
		spans := s.takeSpans(5)
		slices.SortStableFunc(spans, func(a, b tracetest.SpanStub) int { return a.StartTime.Compare(b.StartTime) })
		var got []string
		depth := map[string]int{callerID: 1}
		for _, span := range spans {
			if id := span.SpanContext.TraceID().String(); id != traceID {
				t.Errorf("%s is in the trace %s", describe(span), id)
			}
			d := depth[span.Parent.SpanID().String()]
			depth[span.SpanContext.SpanID().String()] = d + 1
			got = append(got, strings.Repeat(">", d)+" "+describe(span))
		}
		want := []string{
			`> server "GET /orders/{id}" route=/orders/{id} 200 Unset`,
			`>> client "HTTP GET" route= 503 Error`,
			`>>> server "GET /stock/{id}" route=/stock/{id} 503 Error`,
			`>> client "HTTP GET" route= 200 Unset`,
			`>>> server "GET /stock/{id}" route=/stock/{id} 200 Unset`,
		}
		if !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func TestProfilesAnswer(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s site) {
		for _, path := range []string{"/debug/pprof/", "/debug/pprof"} {
			if status, body := s.send("GET "+path, http.Header{}); status != 200 || !bytes.Contains(body, []byte("goroutine?debug=1")) {
				t.Errorf("%s = %d %s", path, status, body)
			}
		}
		status, body := s.send("GET /debug/pprof/heap", http.Header{})
		profile, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(profile)
		}
		if status != 200 || err != nil || !bytes.Contains(body, []byte("inuse_space")) {
			t.Errorf("the heap profile = %d with %d bytes, %v", status, len(body), err)
		}
	})
}

func TestRunPrintsEverySpanBeforeItReturns(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ln, out, done := servertest.Listen(t), new(servertest.Log), make(chan error, 1)
	go func() { done <- run(ctx, ln, out) }()
	conn := servertest.Dial(t, ln.Addr(), nil)
	conn.Send(servertest.Get("/orders/7"))
	conn.Expect(200, `{"id":7,"stock":3}`)
	stop()
	if err := servertest.Receive(t, done, "the end of run"); err != nil || strings.Count(out.String(), "\n") != 5 {
		t.Errorf("run returned %v, and printed %s; want five spans", err, out)
	}
}
