// Api is a service to copy: a to-do list with JSON, authentication, uploads,
// logs, metrics, health routes and a call to another service.
//
//	go run ./examples/api
//
// It prints a curl command to start with. Its routes are listed in newRouter.
// Those that change things need the bearer token from the environment variable
// API_TOKEN; without that, it makes one up and prints it.
//
// It keeps at most 1,000 items in memory, and forgets them when it stops.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	promclient "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/ramjet/ramjet"
)

const (
	maxTodos     = 1000
	drainTimeout = 10 * time.Second
)

type config struct {
	addr, token, upstream string
	log                   *slog.Logger
}

func main() {
	cfg := config{token: os.Getenv("API_TOKEN"), log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	flag.StringVar(&cfg.addr, "addr", "127.0.0.1:8080", "listen on `host:port`")
	flag.StringVar(&cfg.upstream, "upstream", "", "get suggestions from this `URL` (default: a built-in stand-in)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then kills the process

	if err := run(ctx, cfg, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends, then lets the requests in progress finish.
func run(ctx context.Context, cfg config, out io.Writer) error {
	if cfg.upstream == "" {
		standIn := startStandIn()
		defer standIn.Close()
		cfg.upstream = standIn.URL
	}
	shownToken := "$API_TOKEN" // a token that was given is never printed
	if cfg.token == "" {
		cfg.token = rand.Text()
		shownToken = cfg.token
	}

	srv := &ramjet.Server{
		Logger:       cfg.log,
		ReadTimeout:  30 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
		Protocols:    new(http.Protocols),
	}
	srv.Protocols.SetHTTP1(true)
	srv.Protocols.SetUnencryptedHTTP2(true) // only over TLS is HTTP/2 on by default

	registry := promclient.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	ideas, err := newSuggester(cfg.upstream, registry)
	if err != nil {
		return err
	}
	defer ideas.client.Close()
	if srv.Handler, err = newRouter(cfg, api{newStore(maxTodos), ideas}, registry, srv); err != nil {
		return err
	}

	ln, err := net.Listen("tcp", cfg.addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `Listening on http://%[1]s
Try: curl -H "Authorization: Bearer %[2]s" --json '{"title": "Try Ramjet"}' http://%[1]s/todos
`, ln.Addr(), shownToken)

	defer srv.Close()
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(ln) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drainCtx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return srv.Shutdown(drainCtx)
}
