// Api is a small JSON API that keeps a to-do list in memory.
//
//	go run ./examples/api
//	curl --json '{"title": "Try Ramjet"}' http://127.0.0.1:8080/todos
//	curl http://127.0.0.1:8080/todos
//	curl --http2-prior-knowledge http://127.0.0.1:8080/todos
//
// It holds at most 1,000 items, each with a title of up to 200 characters, and
// forgets them when it stops.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ramjet/ramjet"
)

const (
	maxTodos     = 1000
	drainTimeout = 10 * time.Second
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "listen on `host:port`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then kills the process

	if err := run(ctx, *addr, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends, then lets the requests in progress finish.
func run(ctx context.Context, addr string, out io.Writer) error {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Listening on http://%s\n", ln.Addr())

	srv := &ramjet.Server{
		Handler:      newRouter(newStore(maxTodos)),
		ReadTimeout:  30 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
	}
	defer srv.Close()

	// Over TLS, HTTP/2 is on by default. In cleartext it has to be asked for.
	srv.Protocols = new(http.Protocols)
	srv.Protocols.SetHTTP1(true)
	srv.Protocols.SetUnencryptedHTTP2(true)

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
