package app

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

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

func onNetHTTP(cfg Config, h http.Handler) error {
	return listenAndServe(cfg, &http.Server{Addr: cfg.Addr, Handler: h})
}

func newMux(cfg Config) http.Handler {
	pool := backend.NewPool(cfg.Backend)
	hello := func(w http.ResponseWriter, err error) {
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", TextType)
		_, _ = io.WriteString(w, Hello)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+PlainPath, func(w http.ResponseWriter, _ *http.Request) { hello(w, nil) })
	mux.HandleFunc("GET "+JSONPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", JSONType)
		_ = json.NewEncoder(w).Encode(message{Hello})
	})
	mux.HandleFunc("GET "+paramsPattern, func(w http.ResponseWriter, r *http.Request) {
		if !paramsOK(r.PathValue("user"), r.PathValue("post"), r.Header.Get("Accept-Language")) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		hello(w, nil)
	})
	mux.HandleFunc("GET "+WaitPath, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(wait)
		hello(w, nil)
	})
	mux.HandleFunc("GET "+BackendPath, func(w http.ResponseWriter, _ *http.Request) { hello(w, pool.Call()) })
	mux.HandleFunc("POST "+UploadPath, func(w http.ResponseWriter, r *http.Request) { hello(w, consume(r.Body)) })
	mux.HandleFunc("GET "+DownloadPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", BlobType)
		w.Header().Set("Content-Length", strconv.Itoa(TransferSize))
		_, _ = io.Copy(w, Transfer())
	})
	return mux
}
