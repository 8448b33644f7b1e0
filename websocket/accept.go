package websocket

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/origin"
	"github.com/ramjet/ramjet/internal/ws"
)

// Upgrade accepts a request for a WebSocket. Headers that have been set are sent with
// the answer. If it refuses, it returns a [*ramjet.Error] for the handler to return.
//
// The connection may outlive the handler. The request's context ends with the connection or
// the handler, whichever is first. Ramjet's server, and no other, closes the connection with
// StatusInternalError if the handler returns an error or panics, and with StatusGoingAway
// on Shutdown, which waits for that.
func Upgrade(c *ramjet.Context, opts *Options) (*Conn, error) {
	w, r := c.HTTP()
	conn, leased, refusal := accept(w, r, opts.orDefault())
	if refusal != nil {
		return nil, refusal
	}
	if !leased {
		ctx, cancel := context.WithCancel(c.Context())
		c.SetContext(ctx)
		conn.cancelWhenClosed(cancel)
	}
	return conn, nil
}

// Accept is Upgrade for an http.Handler, under any server. If it refuses, it has
// answered the request. Servers other than Ramjet's do not end the request's context with
// the connection, so wait for [Conn.Done].
func Accept(w http.ResponseWriter, r *http.Request, opts *Options) (*Conn, error) {
	conn, _, refusal := accept(w, r, opts.orDefault())
	if refusal == nil {
		return conn, nil
	}
	if refusal.Status != 0 {
		http.Error(w, cmp.Or(refusal.Message, http.StatusText(refusal.Status)), refusal.Status)
	}
	return nil, refusal
}

func checkRequest(h http.Header, r *http.Request, opts *Options) *ramjet.Error {
	refuse := func(status int, text string) *ramjet.Error { return &ramjet.Error{Status: status, Message: text} }
	if err := opts.check(); err != nil {
		return &ramjet.Error{Status: http.StatusInternalServerError, Err: err}
	}
	keys, origins := r.Header["Sec-Websocket-Key"], r.Header["Origin"]
	switch {
	case r.ProtoMajor != 1 || r.ProtoMinor == 0:
		return refuse(http.StatusBadRequest, "WebSocket needs HTTP/1.1")
	case !message.HasItem(r.Header["Connection"], "upgrade") || !message.HasItem(r.Header["Upgrade"], "websocket"):
		h["Connection"], h["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
		return refuse(http.StatusUpgradeRequired, "this address serves only WebSocket")
	case r.Method != http.MethodGet:
		h.Set("Allow", http.MethodGet)
		return refuse(http.StatusMethodNotAllowed, "a WebSocket begins with a GET")
	case r.Header.Get("Sec-Websocket-Version") != "13":
		h["Connection"], h["Upgrade"], h["Sec-Websocket-Version"] = []string{"Upgrade"}, []string{"websocket"}, []string{"13"}
		return refuse(http.StatusUpgradeRequired, "Sec-WebSocket-Version must be 13")
	case len(keys) != 1 || !ws.IsKey(keys[0]):
		return refuse(http.StatusBadRequest, "Sec-WebSocket-Key must be 16 bytes in base64")
	case r.ContentLength != 0:
		return refuse(http.StatusBadRequest, "a request for a WebSocket cannot have a body")
	case len(origins) > 1,
		len(origins) == 1 && !origin.IsSame(origins[0], r.Host, r.TLS != nil) && !origin.Matches(opts.Origins, origins[0]):
		return refuse(http.StatusForbidden, "this origin may not open a WebSocket")
	}
	return nil
}

// accept reports whether the server still looks after the connection. Its refusal has no
// status if it is too late to answer.
func accept(w http.ResponseWriter, r *http.Request, opts *Options) (_ *Conn, leased bool, _ *ramjet.Error) {
	if refusal := checkRequest(w.Header(), r, opts); refusal != nil {
		return nil, false, refusal
	}
	head, subprotocol, deflate := answer(w.Header(), r, opts)
	moveIn := exchange.Let(r.Context())
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, false, &ramjet.Error{Status: http.StatusInternalServerError, Err: fmt.Errorf("websocket: taking over the connection: %w", err)}
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // that much cannot fail
	_ = socket.SetDeadline(time.Now().Add(closeTimeout))  // on a closed connection, the write fails
	if _, err := socket.Write(head); err != nil {
		_ = socket.Close()
		return nil, false, &ramjet.Error{Err: fmt.Errorf("websocket: answering the request: %w", err)}
	}
	_ = socket.SetDeadline(time.Time{})
	c := newConn(socket, false, deflate, opts)
	c.subprotocol, c.in.unread = subprotocol, bytes.Clone(early)
	c.start()
	if moveIn != nil {
		moveIn((*tenant)(c))
	}
	return c, moveIn != nil, nil
}

// ownFields are those of a handler's that have no place in the answer.
var ownFields = map[string]bool{
	"Connection": true, "Upgrade": true, "Content-Length": true, "Content-Type": true, "Content-Encoding": true, "Transfer-Encoding": true,
	"Sec-Websocket-Accept": true, "Sec-Websocket-Extensions": true, "Sec-Websocket-Protocol": true,
}

func answer(h http.Header, r *http.Request, opts *Options) (head []byte, subprotocol string, deflate ws.Deflate) {
	b := bytes.NewBufferString("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
	line := func(name, value string) {
		if value != "" {
			b.WriteString(name + ": " + value + "\r\n")
		}
	}
	line("Sec-WebSocket-Accept", ws.Accept(r.Header.Get("Sec-Websocket-Key")))
	offered := slices.Collect(message.Items(r.Header["Sec-Websocket-Protocol"]))
	if i := slices.IndexFunc(opts.Subprotocols, func(name string) bool { return slices.Contains(offered, name) }); i >= 0 {
		subprotocol = opts.Subprotocols[i]
	}
	line("Sec-WebSocket-Protocol", subprotocol)
	if opts.Compression {
		var extensions string
		deflate, extensions = ws.Answer(r.Header["Sec-Websocket-Extensions"])
		line("Sec-WebSocket-Extensions", extensions)
	}
	_ = h.WriteSubset(b, ownFields) // a Buffer cannot fail
	b.WriteString("\r\n")
	return b.Bytes(), subprotocol, deflate
}

// A tenant is a Conn as its server sees it.
type tenant Conn

func (t *tenant) Drain()   { (*Conn)(t).beginClose(StatusGoingAway, "the server is shutting down") }
func (t *tenant) Abandon() { go (*Conn)(t).Close(StatusInternalError, "") }
func (t *tenant) Kill()    { _ = (*Conn)(t).abort(http.ErrServerClosed) }
