package ramjet_test

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// These are rows of docs/compatibility.md. Each has a part of the transcript that
// only Ramjet's has.
func TestServerDiffersFromNetHTTPAsDocumented(t *testing.T) {
	t.Parallel()
	for ours, d := range map[string]dialogue{
		`Connection: "close"`: {
			name: "a body cut short is answered with close", halfClose: true,
			send: st.Head("POST", "/", "Content-Length: 9") + "body", handle: func(c *call) { c.read() },
		},
		"open\n" + `handler: read "body" over 4`: {
			name: "MaxBytesReader does not end the connection", send: sized("body and more"),
			handle: func(c *call) { c.r.Body = http.MaxBytesReader(c.ResponseWriter, c.r.Body, 4); c.read() },
		},
		`read "a" <nil>`: {
			name: "space before a chunk extension", send: chunked("1 ;x\r\na\r\n" + lastChunk), handle: func(c *call) { c.read() },
		},
	} {
		t.Run(d.name, func(t *testing.T) {
			st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
				if got := d.play(t, m); strings.Contains(got, ours) != (m.Impl != st.NetHTTP) {
					t.Errorf("only Ramjet should have %q; got\n%s", ours, got)
				}
			})
		})
	}
}

// pipeListener accepts one end of a pipe, on which time can be simulated.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if c, ok := <-l; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestServerBoundsABegunHeadByDefault(t *testing.T) {
	const never = time.Hour
	for _, c := range []struct {
		name, send    string
		tls           bool
		timeout, want time.Duration
	}{
		{name: "half a head", send: "GET / HT", want: time.Minute},
		{name: "no handshake", tls: true, want: time.Minute},
		{name: "silence", want: never},
		{name: "half a head, limit lifted", send: "GET / HT", timeout: -1, want: never},
		{name: "no handshake, limit lifted", tls: true, timeout: -1, want: never},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &ramjet.Server{
				Engine: ramjet.EnginePortable, ReadHeaderTimeout: c.timeout,
				TLSConfig: st.ServerTLS(), Logger: slog.New(slog.DiscardHandler),
			}
			synctest.Test(t, func(t *testing.T) {
				ln := make(pipeListener)
				if c.tls {
					go func() { _ = s.ServeTLS(ln, "", "") }()
				} else {
					go func() { _ = s.Serve(ln) }()
				}
				defer s.Close()
				client, accepted := net.Pipe()
				ln <- accepted
				start := time.Now()
				_ = client.SetDeadline(start.Add(never))
				if c.send != "" {
					say(client, c.send)
				}
				_, _ = io.ReadAll(client)
				if got := time.Since(start); got != c.want {
					t.Errorf("open for %v, want %v", got, c.want)
				}
			})
		})
	}
}
