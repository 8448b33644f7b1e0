// Grpc serves a grpc-go service, a connect-go procedure and an ordinary route on
// one port. It is a module of its own, so run it from its folder:
//
//	go run .
//	curl http://127.0.0.1:8080/hello/Ann
//	curl --json '"Ann"' http://127.0.0.1:8080/example.Greeter/Greet
//
// Any gRPC client can call grpc.health.v1.Health there, in plaintext.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ramjet/ramjet"
)

const drainTimeout = 10 * time.Second

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "listen on `host:port`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then kills the process

	ln, err := net.Listen("tcp", *addr)
	if err == nil {
		fmt.Printf("Listening on http://%s\n", ln.Addr())
		err = serve(ctx, ln)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "grpc:", err)
		os.Exit(1)
	}
}

// serve runs until ctx ends, then lets the calls in progress finish.
func serve(ctx context.Context, ln net.Listener) error {
	// gRPC needs HTTP/2, which in cleartext has to be asked for. There is no read
	// or write time-out, since either would cut long streams off.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	srv := &ramjet.Server{Handler: newRouter(), Protocols: &protocols, IdleTimeout: 2 * time.Minute}
	defer srv.Close()

	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(ln) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// The connections are Ramjet's, so this takes the place of grpc-go's GracefulStop.
	drainCtx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return srv.Shutdown(drainCtx)
}
