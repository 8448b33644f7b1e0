package app

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/ramjet/ramjet/bench/internal/backend"
)

// server is what http.Server and ramjet.Server have in common.
type server interface {
	ListenAndServe() error
	ListenAndServeTLS(certFile, keyFile string) error
}

func listenAndServe(cfg Config, s server) error {
	if cfg.Cert != "" {
		return s.ListenAndServeTLS(cfg.Cert, cfg.Key)
	}
	return s.ListenAndServe()
}

// protocols returns nil, for a server's defaults, unless HTTP/2 is asked for.
func (cfg Config) protocols() *http.Protocols {
	if !cfg.HTTP2 {
		return nil
	}
	p := new(http.Protocols)
	p.SetHTTP1(true)
	p.SetHTTP2(true)
	p.SetUnencryptedHTTP2(true)
	return p
}

func onNetHTTP(cfg Config, h http.Handler) error {
	return listenAndServe(cfg, &http.Server{Addr: cfg.Addr, Protocols: cfg.protocols(), Handler: h})
}

func newMux(cfg Config) http.Handler {
	mux := http.NewServeMux()
	addRoutes(cfg, func(method, pattern string, h http.HandlerFunc) { mux.Handle(method+" "+pattern, h) })
	return mux
}

func newChi(cfg Config) http.Handler {
	r := chi.NewRouter()
	addRoutes(cfg, r.MethodFunc)
	return r
}

// addRoutes serves ServeMux and chi, which take the same patterns and handlers.
func addRoutes(cfg Config, handle func(method, pattern string, h http.HandlerFunc)) {
	pool := backend.NewPool(cfg.Backend)
	hello := func(w http.ResponseWriter, err error) {
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", TextType)
		_, _ = io.WriteString(w, Hello)
	}

	handle(http.MethodGet, PlainPath, func(w http.ResponseWriter, _ *http.Request) { hello(w, nil) })
	handle(http.MethodGet, JSONPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", JSONType)
		_ = json.NewEncoder(w).Encode(message{Hello})
	})
	handle(http.MethodGet, paramsPattern, func(w http.ResponseWriter, r *http.Request) {
		if !paramsOK(r.PathValue("user"), r.PathValue("post"), r.Header.Get("Accept-Language")) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		hello(w, nil)
	})
	handle(http.MethodGet, WaitPath, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(wait)
		hello(w, nil)
	})
	handle(http.MethodGet, BackendPath, func(w http.ResponseWriter, _ *http.Request) { hello(w, pool.Call()) })
	handle(http.MethodPost, UploadPath, func(w http.ResponseWriter, r *http.Request) { hello(w, consume(r.Body, cfg.Transfer)) })
	handle(http.MethodGet, DownloadPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", BlobType)
		w.Header().Set("Content-Length", strconv.FormatInt(cfg.Transfer, 10))
		_, _ = io.Copy(w, Zeros(cfg.Transfer))
	})
}
