// Package http3 adds HTTP/3 to Ramjet's server and client, on quic-go.
//
// [ListenAndServeTLS] has a ramjet.Server speak HTTP/3 beside HTTP/1.1 and HTTP/2, on one
// port number. A [Transport] uses HTTP/3 with origins that announce it.
package http3

import (
	"cmp"
	"fmt"
	"net"

	"github.com/quic-go/quic-go"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/server"
)

// Options are a server's settings for HTTP/3. nil and the zero value are good defaults.
type Options struct {
	// QUICConfig, if not nil, tunes QUIC. Its Allow0RTT lets clients send requests before
	// the handshake has ended. An attacker can replay those, so any with an unsafe method
	// waits for the handshake. A KeepAlivePeriod of 0 means 15 seconds.
	QUICConfig *quic.Config

	// Port, if not 0, is the UDP port to announce, for a server behind address translation.
	Port int
}

// ListenAndServeTLS is like the server's own, and also serves HTTP/3 on the UDP port of the
// same number. Responses over TCP announce that by Alt-Svc. The server's Shutdown and Close
// stop all three protocols.
//
// Handler, TLSConfig, the time-outs, MaxHeaderBytes, BaseContext and the logger apply
// to HTTP/3 too. ConnState, ConnContext, ReusePort, MaxRequestsPerConn and
// SetKeepAlivesEnabled do not, and Stats counts its requests but not its connections. With no
// IdleTimeout or ReadTimeout, an idle connection is closed after 2 minutes. Shutdown closes one
// that its client has left open 5 seconds after its last handler has returned, or 30 after
// a response of more than 64 KiB.
//
// A request with no Content-Length has a ContentLength of -1, even a GET with no body.
func ListenAndServeTLS(srv *ramjet.Server, certFile, keyFile string, opts *Options) error {
	tcp, udp, err := Listen(cmp.Or(srv.Addr, ":https"))
	if err != nil {
		return err
	}
	return ServeTLS(srv, tcp, udp, certFile, keyFile, opts)
}

// Listen listens on a TCP and a UDP port of the same number. For port 0 it finds one that is
// free for both.
func Listen(addr string) (net.Listener, net.PacketConn, error) {
	for tries := 1; ; tries++ {
		tcp, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, nil, err
		}
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err == nil {
			return tcp, udp, nil
		}
		_ = tcp.Close() // there is an error to report already
		if _, port, _ := net.SplitHostPort(addr); port != "0" && port != "" || tries == 16 {
			return nil, nil, err
		}
	}
}

// ServeTLS is ListenAndServeTLS on sockets of the caller's. It closes both: udp when the
// last connection on it has ended, which after Shutdown is later than its return.
func ServeTLS(srv *ramjet.Server, tcp net.Listener, udp net.PacketConn, certFile, keyFile string, opts *Options) error {
	opts = cmp.Or(opts, new(Options))
	started := false
	defer func() {
		if !started {
			_, _ = tcp.Close(), udp.Close() // there is an error to report already
		}
	}()
	port := opts.Port
	if addr, ok := udp.LocalAddr().(*net.UDPAddr); ok && port == 0 {
		port = addr.Port
	}
	if port < 1 || port > 65535 {
		return fmt.Errorf("http3: Options.Port must be from 1 to 65535, not %d", port)
	}
	return srv.ServeTLS(&server.Paired{
		Listener: tcp, AltSvc: fmt.Sprintf(`h3=":%d"; ma=86400`, port),
		New: func(settings server.Settings) server.Companion {
			started = true
			return newCompanion(udp, settings, opts.QUICConfig)
		},
	}, certFile, keyFile)
}
