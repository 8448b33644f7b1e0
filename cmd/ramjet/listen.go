package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/http3"
)

// idleTimeout keeps clients that have gone quiet from holding descriptors for ever.
const idleTimeout = 2 * time.Minute

// listenFlags are the flags of every command that runs a server.
type listenFlags struct {
	addr, cert, key string
	http3           bool
	alsoAnnounce    string // lines to print after the server's URL
}

func (l *listenFlags) declare(flags *flag.FlagSet) {
	flags.StringVar(&l.addr, "addr", "127.0.0.1:8080", "listen on `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&l.cert, "cert", "", "serve HTTPS with the PEM certificate chain in `FILE`")
	flags.StringVar(&l.key, "key", "", "the certificate's PEM private key is in `FILE`")
	flags.BoolVar(&l.http3, "http3", false, "also serve HTTP/3, on the same port number; needs --cert and --key")
}

// tlsConfig returns nil when the flags ask for cleartext.
func (l *listenFlags) tlsConfig() (*tls.Config, error) {
	if l.cert == "" && l.key == "" {
		if l.http3 {
			return nil, usageError("--http3 needs --cert and --key")
		}
		return nil, nil
	}
	if l.cert == "" || l.key == "" {
		return nil, usageError("--cert and --key must be given together")
	}
	cert, err := tls.LoadX509KeyPair(l.cert, l.key)
	if err != nil {
		return nil, fmt.Errorf("cannot load the certificate: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}}, nil
}

// serve announces what it serves and where, then runs h until a signal stops it.
func (l *listenFlags) serve(what string, h http.Handler) error {
	config, err := l.tlsConfig()
	if err != nil {
		return err
	}
	var udp net.PacketConn
	ln, err := listenBy("--addr", l.addr, func(addr string) (ln net.Listener, err error) {
		if !l.http3 {
			return net.Listen("tcp", addr)
		}
		ln, udp, err = http3.Listen(addr)
		return ln, err
	})
	if err != nil {
		return err
	}

	// Whoever has read the URL may send a signal, so catch them first.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	fmt.Printf("Serving %s at %s\n%s", what, baseURL(ln.Addr().(*net.TCPAddr), config != nil), l.alsoAnnounce)

	srv := &ramjet.Server{Handler: h, TLSConfig: config, ReadHeaderTimeout: time.Minute, IdleTimeout: idleTimeout}
	// TLS negotiates the version; in cleartext the client's first bytes tell.
	srv.Protocols = new(http.Protocols)
	srv.Protocols.SetHTTP1(true)
	srv.Protocols.SetHTTP2(true)
	srv.Protocols.SetUnencryptedHTTP2(true)

	failed := make(chan error, 1)
	go func() {
		switch {
		case l.http3:
			failed <- http3.ServeTLS(srv, ln, udp, "", "", nil)
		case config != nil:
			failed <- srv.ServeTLS(ln, "", "")
		default:
			failed <- srv.Serve(ln)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-signals:
		return drain(srv, signals)
	}
}

// listen listens on the address that a flag has given.
func listen(flag, addr string) (net.Listener, error) {
	return listenBy(flag, addr, func(addr string) (net.Listener, error) { return net.Listen("tcp", addr) })
}

func listenBy(flag, addr string, open func(string) (net.Listener, error)) (net.Listener, error) {
	// An empty address, as from an unset shell variable, would listen on every interface.
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, usageError(fmt.Sprintf("%s must be HOST:PORT, not %q", flag, addr))
	}
	ln, err := open(addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", addr, rootCause(err))
	}
	return ln, nil
}

// drain waits for the requests in progress, unless another signal comes first.
func drain(srv *ramjet.Server, signals <-chan os.Signal) error {
	fmt.Fprintln(stderr, "Finishing open requests; interrupt again to stop at once")
	drained := make(chan error, 1)
	go func() { drained <- srv.Shutdown(context.Background()) }()
	select {
	case err := <-drained:
		return err
	case <-signals:
		srv.Close()
		return errors.New("stopped before every request had finished")
	}
}

// baseURL returns a URL at which this machine reaches a listener.
func baseURL(addr *net.TCPAddr, secure bool) string {
	u := url.URL{Scheme: "http", Host: addr.String(), Path: "/"}
	if secure {
		u.Scheme = "https"
	}
	if addr.IP.IsUnspecified() {
		u.Host = "localhost:" + strconv.Itoa(addr.Port)
	}
	return u.String()
}

// rootCause strips the names of system calls, which tell a user nothing.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
