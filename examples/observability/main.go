// Observability traces a server and its client with OpenTelemetry, and serves pprof.
// It is a module of its own, so that Ramjet does not depend on OpenTelemetry.
//
//	cd examples/observability && go run .
//	curl http://127.0.0.1:8080/orders/7
//	go tool pprof http://127.0.0.1:8080/debug/pprof/heap
//
// An order's handler calls a stock service, which this same server plays. Every
// other such call fails, so the trace shows a retry.
//
// Spans are printed, and sent nowhere. To collect them, put another exporter in
// the place of stdouttrace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ramjet/ramjet"
)

const drainTimeout = 10 * time.Second

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "listen on `host:port`; whoever can reach it can read the profiles")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then kills the process

	ln, err := net.Listen("tcp", *addr)
	if err == nil {
		fmt.Fprintf(os.Stderr, "Try: curl http://%s/orders/7\n", ln.Addr())
		err = run(ctx, ln, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "observability:", err)
		os.Exit(1)
	}
}

// run serves ln until ctx ends, and prints each span to out as a line of JSON.
func run(ctx context.Context, ln net.Listener, out io.Writer) error {
	exporter, err := stdouttrace.New(stdouttrace.WithWriter(out))
	if err != nil {
		return err
	}
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Second)))
	stock, err := newClient(traces)
	if err != nil {
		return err
	}
	defer stock.Close()

	srv := &ramjet.Server{Handler: newRouter(traces, stock, "http://"+ln.Addr().String())}
	defer srv.Close()
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(ln) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// The server stops first, so that the spans of its last requests are exported.
	drainCtx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(err, srv.Shutdown(drainCtx), traces.Shutdown(drainCtx))
}
