package client_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

const (
	proxyUser     = "alice"
	proxyPassword = "s3cret:/@ %"

	// proxyOrigin is a name that only the proxies know.
	proxyOrigin = "origin.test:8443"
)

var proxyToken = base64.StdEncoding.EncodeToString([]byte(proxyUser + ":" + proxyPassword))

// A proxyServer wants credentials, and leads to one origin whatever it is asked for.
type proxyServer struct {
	url    *url.URL // with the credentials
	origin string   // if empty, the proxy refuses

	mu    sync.Mutex
	asked []string
}

func proxyStart(t testing.TB, scheme, origin string) *proxyServer {
	p := &proxyServer{origin: origin}
	serve := p.serveHTTP
	if scheme == "socks5" || scheme == "socks5h" {
		serve = p.serveSOCKS
	}
	p.url = proxyListen(t, scheme, serve)
	return p
}

func proxyListen(t testing.TB, scheme string, serve func(net.Conn)) *url.URL {
	ln := servertest.Listen(t)
	if scheme == "https" {
		config := servertest.ServerTLS()
		config.NextProtos = []string{"h2", "http/1.1"}
		ln = tls.NewListener(ln, config)
	}
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return &url.URL{Scheme: scheme, Host: ln.Addr().String(), User: url.UserPassword(proxyUser, proxyPassword)}
}

func (p *proxyServer) note(request string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, request)
}

func (p *proxyServer) wantAsked(t testing.TB, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.asked, want) {
		t.Errorf("the proxy was asked for %q, want %q", p.asked, want)
	}
}

func (p *proxyServer) serveHTTP(conn net.Conn) {
	onward := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return poolDial(ctx, network, p.origin)
	}}
	defer onward.CloseIdleConnections()
	for in := bufio.NewReader(conn); ; {
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		p.note(r.Method + " " + r.RequestURI)
		resp := &http.Response{StatusCode: http.StatusForbidden, ProtoMajor: 1, ProtoMinor: 1}
		switch {
		case !slices.Equal(r.Header["Proxy-Authorization"], []string{"Basic " + proxyToken}):
			resp.StatusCode = http.StatusProxyAuthRequired
		case p.origin == "", r.Method == http.MethodConnect && r.Header.Get("Authorization") != "":
		case r.Method == http.MethodConnect:
			p.tunnel(conn, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 Connected\r\nContent-Length: 5\r\n\r\n") // RFC 9110, 9.3.6: the length is ignored
			return
		default:
			r.Header.Del("Proxy-Authorization")
			if resp, err = onward.RoundTrip(r); err != nil {
				return
			}
		}
		if resp.Write(conn) != nil {
			return
		}
	}
}

// serveSOCKS follows RFC 1928 and RFC 1929, for names only.
func (p *proxyServer) serveSOCKS(conn net.Conn) {
	read := func(n int) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(conn, b) // zeros are refused
		return b
	}
	counted := func(skip int) string { return string(read(int(read(skip + 1)[skip]))) }
	counted(1) // the methods
	_, _ = conn.Write([]byte{5, 2})
	if user, password := counted(1), counted(0); user != proxyUser || password != proxyPassword {
		_, _ = conn.Write([]byte{1, 1})
		return
	}
	_, _ = conn.Write([]byte{1, 0})
	p.note(fmt.Sprintf("SOCKS %s:%d", counted(4), binary.BigEndian.Uint16(read(2))))
	if p.origin == "" {
		_, _ = conn.Write([]byte{5, 2, 0, 1, 0, 0, 0, 0, 0, 0})
		return
	}
	p.tunnel(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
}

func (p *proxyServer) tunnel(conn net.Conn, success string) {
	origin, err := poolDial(context.Background(), "tcp", p.origin)
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, success)
	go func() {
		defer origin.Close()
		_, _ = io.Copy(origin, conn)
	}()
	_, _ = io.Copy(conn, origin)
}
