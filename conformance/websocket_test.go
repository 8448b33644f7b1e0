package conformance

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	coder "github.com/coder/websocket"
	gorilla "github.com/gorilla/websocket"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

// A socket is a WebSocket of any library's. Message types have their numbers on the wire.
type socket struct {
	read  func() (int, []byte, error)
	write func(int, []byte) error
	close func(code int) error
	code  func(error) int // of the peer's close frame
}

// A library opens sockets with compression and the subprotocol "echo".
type library struct {
	accept func(http.ResponseWriter, *http.Request) (socket, error)
	dial   func(ctx context.Context, url string) (socket, *http.Response, error)
}

var subprotocols = []string{"echo"}

func ramjetLibrary() library {
	opts := websocket.Options{Compression: true, Subprotocols: subprotocols}
	wrap := func(ctx context.Context, c *websocket.Conn) socket {
		return socket{
			read:  func() (int, []byte, error) { typ, p, err := c.Read(ctx); return int(typ), p, err },
			write: func(typ int, p []byte) error { return c.Write(ctx, websocket.MessageType(typ), p) },
			close: func(code int) error { return c.Close(websocket.StatusCode(code), "") },
			code:  func(err error) int { return int(websocket.CloseStatus(err)) },
		}
	}
	return library{
		func(w http.ResponseWriter, r *http.Request) (socket, error) {
			c, err := websocket.Accept(w, r, &opts)
			return wrap(r.Context(), c), err
		},
		func(ctx context.Context, url string) (socket, *http.Response, error) {
			c, resp, err := websocket.Dial(ctx, url, &websocket.DialOptions{Options: opts, TLSConfig: servertest.ClientTLS()})
			return wrap(ctx, c), resp, err
		},
	}
}

func gorillaLibrary() library {
	wrap := func(c *gorilla.Conn) socket {
		code := func(err error) int {
			if e, ok := errors.AsType[*gorilla.CloseError](err); ok {
				return e.Code
			}
			return -1
		}
		return socket{read: c.ReadMessage, write: c.WriteMessage, code: code, close: func(want int) error {
			defer c.Close()
			if err := c.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(want, "")); err != nil {
				return err
			}
			if _, _, err := c.ReadMessage(); code(err) != want {
				return err
			}
			return nil
		}}
	}
	return library{
		func(w http.ResponseWriter, r *http.Request) (socket, error) {
			c, err := (&gorilla.Upgrader{EnableCompression: true, Subprotocols: subprotocols}).Upgrade(w, r, nil)
			return wrap(c), err
		},
		func(ctx context.Context, url string) (socket, *http.Response, error) {
			dialer := gorilla.Dialer{EnableCompression: true, Subprotocols: subprotocols, TLSClientConfig: servertest.ClientTLS()}
			c, resp, err := dialer.DialContext(ctx, url, nil)
			return wrap(c), resp, err
		},
	}
}

// As a server, it refers to its earlier messages.
func coderLibrary() library {
	wrap := func(ctx context.Context, c *coder.Conn) socket {
		if c != nil {
			c.SetReadLimit(1 << 20)
		}
		return socket{
			read:  func() (int, []byte, error) { typ, p, err := c.Read(ctx); return int(typ), p, err },
			write: func(typ int, p []byte) error { return c.Write(ctx, coder.MessageType(typ), p) },
			close: func(code int) error { return c.Close(coder.StatusCode(code), "") },
			code:  func(err error) int { return int(coder.CloseStatus(err)) },
		}
	}
	return library{
		func(w http.ResponseWriter, r *http.Request) (socket, error) {
			c, err := coder.Accept(w, r, &coder.AcceptOptions{CompressionMode: coder.CompressionContextTakeover, Subprotocols: subprotocols})
			return wrap(r.Context(), c), err
		},
		func(ctx context.Context, url string) (socket, *http.Response, error) {
			c, resp, err := coder.Dial(ctx, url, &coder.DialOptions{
				CompressionMode: coder.CompressionContextTakeover, Subprotocols: subprotocols,
				HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: servertest.ClientTLS()}},
			})
			return wrap(ctx, c), resp, err
		},
	}
}

// echo returns a handler, and the codes with which its clients close.
func (l library) echo(t *testing.T) (http.Handler, <-chan int) {
	codes := make(chan int, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, err := l.accept(w, r)
		if err != nil {
			t.Errorf("accepting: %v", err)
			return
		}
		defer func() { _ = s.close(1000) }() // it only frees the socket
		for {
			typ, p, err := s.read()
			if err == nil {
				err = s.write(typ, p)
			}
			if err != nil {
				codes <- s.code(err)
				return
			}
		}
	}), codes
}

func (l library) converse(t *testing.T, url string, codes <-chan int) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s, resp, err := l.dial(ctx, strings.Replace(url, "http", "ws", 1))
	must(t, err)
	if h := resp.Header; !strings.HasPrefix(h.Get("Sec-Websocket-Extensions"), "permessage-deflate") || h.Get("Sec-Websocket-Protocol") != "echo" {
		t.Errorf("compression or the subprotocol is missing from %v", h)
	}
	for i, size := range []int{0, 1, 125, 126, 1000, 1000, 65535, 65536, 300_000, 1000} {
		typ, sent := 1+i%2, servertest.Payload(size)
		must(t, s.write(typ, []byte(sent)))
		if gotType, got, err := s.read(); err != nil || gotType != typ || string(got) != sent {
			t.Fatalf("%d bytes of type %d came back as %d of type %d, %v", size, typ, len(got), gotType, err)
		}
	}
	must(t, s.close(4321))
	if code := await(t, codes, "the server to see the close frame"); code != 4321 {
		t.Errorf("the server saw the code %d", code)
	}
}

func TestWebSocketLibraries(t *testing.T) {
	libraries := map[string]library{"ramjet": ramjetLibrary(), "gorilla": gorillaLibrary(), "coder": coderLibrary()}
	for serverName, server := range libraries {
		for clientName, client := range libraries {
			t.Run(clientName+" to "+serverName, func(t *testing.T) {
				servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
					h, codes := server.echo(t)
					client.converse(t, servertest.Start(t, m, h).URL("/"), codes)
				})
			})
		}
	}
}

func TestWebSocketThroughProxy(t *testing.T) {
	ramjet := buildRamjet(t)
	h, codes := ramjetLibrary().echo(t)
	upstream := servertest.Start(t, servertest.Mode{Impl: servertest.Auto}, h).URL("")
	for name, flags := range map[string][]string{"plain": nil, "every layer": {"--cache", "--retry", "2", "--breaker", "--rate", "1000"}} {
		t.Run(name, func(t *testing.T) {
			proxy := startProxy(t, ramjet, append(flags, upstream)...).String()
			ramjetLibrary().converse(t, proxy, codes)
			gorillaLibrary().converse(t, proxy, codes)
		})
	}
}
