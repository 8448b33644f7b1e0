package ramjet_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/internal/servertest"
)

// A routerPeer is a client that stays on one connection for as long as it can,
// so that whatever a request leaves behind meets the next one. It speaks the
// protocol of its server's mode.
type routerPeer struct {
	t      *testing.T
	server *servertest.Server
	conn   *servertest.Conn

	h2      *servertest.Peer
	current *servertest.Stream
	chunked bool

	h3   *servertest.H3Peer
	call *servertest.H3Call
}

func (p *routerPeer) speaksHTTP1() bool { return !p.server.Mode.H2 && !p.server.Mode.H3 }

func (p *routerPeer) localAddr() net.Addr {
	if p.h3 != nil {
		return p.h3.QUIC.LocalAddr()
	}
	return p.conn.LocalAddr()
}

func (p *routerPeer) connect() {
	p.t.Helper()
	switch {
	case p.conn != nil || p.h3 != nil:
	case p.server.Mode.H3:
		p.h3 = p.server.H3Peer()
	case p.server.Mode.H2:
		p.h2 = p.server.Peer(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 256 << 10})
		p.h2.Grant(256 << 10)
		p.conn = p.h2.Conn
	default:
		p.conn = p.server.Dial()
	}
}

func (p *routerPeer) disconnect() {
	if p.h3 != nil {
		p.h3.Hangup()
		p.h3 = nil
		return
	}
	p.conn.Raw.Close()
	p.conn = nil
}

// begin sends the head of call, for a body of this length: -1 if it is not known.
func (p *routerPeer) begin(call routerCall, length int) {
	p.t.Helper()
	p.connect()
	lines := slices.Clone(call.header)
	if length > 0 {
		lines = append(lines, fmt.Sprint("Content-Length: ", length))
	}
	if p.speaksHTTP1() {
		if p.chunked = length < 0; p.chunked {
			lines = append(lines, "Transfer-Encoding: chunked")
		}
		p.conn.Send(call.send + " HTTP/1.1\r\nHost: app.test\r\n" + strings.Join(append(lines, "\r\n"), "\r\n"))
		return
	}
	method, path, _ := strings.Cut(call.send, " ")
	host := "app.test"
	if rest, absolute := strings.CutPrefix(path, "http://"); absolute {
		host, path, _ = strings.Cut(rest, "/")
		path = "/" + path
	}
	if p.h3 != nil {
		p.call = p.h3.Begin(method, host, path, length, call.header...)
		return
	}
	fields := []string{":method: " + method, ":scheme: https", ":authority: " + host, ":path: " + path}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		fields = append(fields, strings.ToLower(name)+": "+strings.TrimSpace(value))
	}
	p.current = p.h2.Open(length == 0, fields...)
}

// write sends a part of the body. The server may refuse it.
func (p *routerPeer) write(s string) {
	switch {
	case p.h3 != nil:
		say(p.call.Body, s)
	case p.h2 != nil:
		p.current.Send(s)
	case p.chunked && s != "":
		say(p.conn, chunk(s))
	default:
		say(p.conn, s)
	}
}

// end follows the last part of a body.
func (p *routerPeer) end() {
	if p.h3 != nil {
		p.call.Body.Close()
	} else if p.h2 != nil {
		p.current.End()
	} else if p.chunked {
		say(p.conn, lastChunk)
	}
}

// stream reads a response's head and leaves its body to the caller.
func (p *routerPeer) stream() *http.Response {
	p.t.Helper()
	if p.h3 != nil {
		resp, err := p.call.Head()
		if err != nil {
			p.t.Fatal(err)
		}
		return resp
	}
	if p.h2 != nil {
		if p.current.Await(0).Head == nil {
			p.t.Fatalf("got\n%v", p.current)
		}
		return &http.Response{Header: p.current.Head.Header, Body: io.NopCloser(p.current)}
	}
	resp, err := http.ReadResponse(p.conn.Reader, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	return resp
}

// exchange sends all of call and reads all of its response.
func (p *routerPeer) exchange(call routerCall) *servertest.Response {
	p.t.Helper()
	length := len(call.body)
	if call.chunked {
		length = -1
	}
	p.begin(call, length)
	sendBody := func() {
		if length != 0 {
			p.write(call.body)
			p.end()
		}
	}
	if p.h2 != nil {
		sendBody()
		return p.current.Response()
	}
	var sending sync.WaitGroup
	sending.Go(sendBody)
	defer sending.Wait()
	if p.h3 != nil {
		return p.call.Response()
	}
	method, _, _ := strings.Cut(call.send, " ")
	res, err := servertest.ReadResponse(p.conn.Reader, method)
	if errors.Is(err, servertest.ErrNoResponse) {
		return &servertest.Response{Cut: true}
	} else if err != nil {
		p.t.Fatalf("%s: %v", call.send, err)
	}
	return res
}
