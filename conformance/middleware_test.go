package conformance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	chimw "github.com/go-chi/chi/v5/middleware"

	"github.com/ramjet/ramjet"
)

type middleware = func(http.Handler) http.Handler

// plainSite and nativeSite do the same things, with net/http's types and with Ramjet's.
func plainSite(mw ...middleware) http.Handler {
	mux := http.NewServeMux()
	text := func(w http.ResponseWriter, s string) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, s)
	}
	mux.HandleFunc("GET /hello/{name}", func(w http.ResponseWriter, r *http.Request) {
		text(w, fmt.Sprintln(r.PathValue("name"), chimw.GetReqID(r.Context()), chimw.GetClientIP(r.Context()), r.Header.Get("If-None-Match")))
	})
	mux.HandleFunc("GET /long", func(w http.ResponseWriter, _ *http.Request) {
		text(w, longText)
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "end")
	})
	mux.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err != nil {
			http.Error(w, "too large", http.StatusRequestEntityTooLarge)
		} else {
			text(w, string(body))
		}
	})
	mux.HandleFunc("GET /error", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no tea", http.StatusTeapot) })
	mux.HandleFunc("GET /panic", func(http.ResponseWriter, *http.Request) { panic("boom") })
	mux.HandleFunc("GET /abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("GET /slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

	var h http.Handler = mux
	for i := range mw {
		h = mw[len(mw)-1-i](h)
	}
	return h
}

func nativeSite(mw ...middleware) http.Handler {
	r := ramjet.NewRouter()
	for _, m := range mw {
		r.Use(ramjet.WrapMiddleware(m))
	}
	r.GET("/hello/{name}", func(c *ramjet.Context) error {
		return c.String(http.StatusOK, fmt.Sprintln(c.Param("name"), chimw.GetReqID(c.Context()), chimw.GetClientIP(c.Context()), c.Header("If-None-Match")))
	})
	r.GET("/long", func(c *ramjet.Context) error {
		c.SetHeader("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(c, longText)
		err := c.Flush()
		fmt.Fprint(c, "end")
		return err
	})
	r.POST("/echo", func(c *ramjet.Context) error {
		body, err := c.BodyBytes()
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return &ramjet.Error{Status: http.StatusRequestEntityTooLarge, Message: "too large"}
		}
		return c.String(http.StatusOK, string(body))
	})
	r.GET("/error", func(*ramjet.Context) error { return &ramjet.Error{Status: http.StatusTeapot, Message: "no tea"} })
	r.GET("/panic", func(*ramjet.Context) error { panic("boom") })
	r.GET("/abort", func(*ramjet.Context) error { panic(http.ErrAbortHandler) })
	r.GET("/slow", func(c *ramjet.Context) error {
		<-c.Context().Done()
		return nil
	})
	return r
}

func TestChiMiddlewareWorksAroundNativeHandlers(t *testing.T) {
	for _, tt := range []struct {
		name      string
		mw        []middleware
		exchanges []exchange
	}{
		{"context values", []middleware{chimw.RequestID, chimw.ClientIPFromRemoteAddr}, []exchange{
			{name: "reach the handler", request: "GET /hello/ann", header: []string{"X-Request-Id: r1"}, status: 200, contains: "ann r1 127.0.0.1"},
		}},
		{"headers", []middleware{chimw.NoCache, chimw.SetHeader("X-App", "1")}, []exchange{
			{name: "are set and removed", request: "GET /hello/ann", header: []string{"If-None-Match: *"}, status: 200, contains: "ann   \n"},
			{name: "stay on errors", request: "GET /error", status: 418, contains: "no tea"},
		}},
		{"Compress", []middleware{chiLogger, chimw.Compress(5)}, []exchange{
			{name: "whole response", request: "POST /echo", header: acceptGzip, body: longText[:900], status: 200, contains: longText[:900]},
			{name: "stream", request: "GET /long", header: acceptGzip, status: 200, contains: longText + "end"},
			{name: "error", request: "GET /error", header: acceptGzip, status: 418, contains: "no tea"},
			{name: "not accepted", request: "GET /long", status: 200, contains: longText + "end"},
		}},
		{"Recoverer", []middleware{chiSilence, chimw.Recoverer}, []exchange{
			{name: "panic", request: "GET /panic", status: 500},
			{name: "abort", request: "GET /abort"},
			{name: "afterwards", request: "GET /hello/ann", status: 200, contains: "ann"},
		}},
		{"Timeout", []middleware{chimw.Timeout(shortTimeout)}, []exchange{
			{name: "passes", request: "GET /slow", status: 504},
		}},
		{"BasicAuth", []middleware{chimw.BasicAuth("app", map[string]string{"ann": "pw"})}, []exchange{
			{name: "refuses", request: "GET /hello/ann", status: 401},
			{name: "guards unknown paths", request: "GET /nowhere", status: 401},
			{name: "admits", request: "GET /hello/ann", header: annLogsIn, status: 200, contains: "ann"},
		}},
		{"Heartbeat", []middleware{chimw.Heartbeat("/ping")}, []exchange{
			{name: "answers without a route", request: "GET /ping", status: 200, contains: "."},
		}},
		{"body checks", []middleware{chimw.AllowContentType("application/json"), chimw.RequestSize(bodyLimit), chimw.Throttle(100)}, []exchange{
			{name: "wrong type", request: "POST /echo", header: formBody, body: "a=b", status: 415},
			{name: "at the limit", request: "POST /echo", header: jsonBody, body: longText[:bodyLimit], status: 200, contains: longText[:bodyLimit]},
			{name: "past the limit", request: "POST /echo", header: jsonBody, body: longText[:bodyLimit+1], status: 413},
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			compare(t, plainSite(tt.mw...), servers(protocols...), func() http.Handler { return nativeSite(tt.mw...) }, tt.exchanges)
		})
	}
}

func TestChiLoggerSeesWhatWasSent(t *testing.T) {
	for _, s := range servers(protocols...) {
		t.Run(s.String(), func(t *testing.T) {
			logged := make(chan [2]int, 1)
			site := s.start(t, nativeSite(chimw.RequestLogger(logFormatter(func(status, size int) { logged <- [2]int{status, size} }))))
			for _, request := range []string{"GET /hello/ann", "GET /long", "GET /error", "GET /nowhere", "PUT /echo"} {
				sent := site.ask(t, exchange{request: request})
				if got, want := await(t, logged, "the log entry"), [2]int{sent.status, len(sent.body)}; got != want {
					t.Errorf("%s: logged status and size %v, want %v", request, got, want)
				}
			}
		})
	}
}
