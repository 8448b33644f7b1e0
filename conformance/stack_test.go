package conformance

import (
	"errors"
	"io"
	"log"
	"net/http"
	"runtime"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
)

var quiet = log.New(io.Discard, "", 0)

// A protocol is what a client speaks. Every server offers both versions on its port.
type protocol string

const (
	http1 protocol = "http1" // in cleartext
	h2c   protocol = "h2c"   // HTTP/2 in cleartext, by prior knowledge
	h2    protocol = "h2"    // HTTP/2 over TLS
)

var protocols = []protocol{http1, h2c, h2}

// A stack is one way to serve a handler and to reach it.
type stack struct {
	protocol protocol
	engine   ramjet.Engine // zero: net/http
	mounted  bool          // in a Router
	http2    *http.HTTP2Config
}

func (s stack) String() string {
	name := map[ramjet.Engine]string{0: "nethttp", ramjet.EnginePortable: "portable", ramjet.EngineEventLoop: "eventloop"}[s.engine]
	if s.mounted {
		name += "-mounted"
	}
	return name + "-" + string(s.protocol)
}

// engines returns each engine that this system has, with each protocol.
func engines(over ...protocol) (all []stack) {
	for _, p := range over {
		all = append(all, stack{protocol: p, engine: ramjet.EnginePortable})
		if runtime.GOOS == "linux" {
			all = append(all, stack{protocol: p, engine: ramjet.EngineEventLoop})
		}
	}
	return all
}

// servers returns the engines and net/http.
func servers(over ...protocol) []stack {
	all := engines(over...)
	for _, p := range over {
		all = append(all, stack{protocol: p})
	}
	return all
}

// stacks returns each server, running a handler both directly and mounted in a Router.
func stacks(over ...protocol) []stack {
	all := servers(over...)
	for _, s := range servers(over...) {
		s.mounted = true
		all = append(all, s)
	}
	return all
}

// A site is a running server and a client that hides nothing it sends.
type site struct {
	protocol  protocol
	addr, url string
	client    *http.Client
}

func (s stack) newServer(h http.Handler) servertest.Methods {
	if s.mounted {
		r := ramjet.NewRouter()
		r.Mount("/", h)
		h = r
	}
	var all http.Protocols
	all.SetHTTP1(true)
	all.SetHTTP2(true)
	all.SetUnencryptedHTTP2(true)
	if s.engine == 0 {
		return &http.Server{Handler: h, ErrorLog: quiet, Protocols: &all, HTTP2: s.http2, TLSConfig: servertest.ServerTLS()}
	}
	return &ramjet.Server{Handler: h, ErrorLog: quiet, Protocols: &all, HTTP2: s.http2, TLSConfig: servertest.ServerTLS(), Engine: s.engine}
}

func (s stack) newTransport() *http.Transport {
	var only http.Protocols
	only.SetHTTP1(s.protocol == http1)
	only.SetUnencryptedHTTP2(s.protocol == h2c)
	only.SetHTTP2(s.protocol == h2)
	config := servertest.ClientTLS()
	config.NextProtos = nil
	return &http.Transport{Protocols: &only, HTTP2: s.http2, TLSClientConfig: config, DisableCompression: true, ExpectContinueTimeout: patience}
}

func (p protocol) scheme() string {
	if p == h2 {
		return "https"
	}
	return "http"
}

// start serves h on a free port of 127.0.0.1 until the test ends.
func (s stack) start(t *testing.T, h http.Handler) site {
	t.Helper()
	ln, srv := servertest.Listen(t), s.newServer(h)
	done := make(chan error, 1)
	go func() {
		if s.protocol == h2 {
			done <- srv.ServeTLS(ln, "", "")
		} else {
			done <- srv.Serve(ln)
		}
	}()

	client := &http.Client{
		Transport:     s.newTransport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       patience,
	}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		srv.Close()
		if err := <-done; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve: %v", err)
		}
	})
	addr := ln.Addr().String()
	return site{s.protocol, addr, s.protocol.scheme() + "://" + addr, client}
}
