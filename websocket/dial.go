package websocket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/ws"
)

// DialOptions are a client's settings. nil and the zero value are good defaults.
type DialOptions struct {
	Options

	// Header is sent with the request.
	Header http.Header

	// TLSConfig is for wss URLs, unless there is a Transport.
	TLSConfig *tls.Config

	// Transport, if not nil, makes the request. A *client.Client will do. Otherwise it is
	// made through the environment's proxy, if any.
	Transport http.RoundTripper
}

// handshakeTimeout bounds a Dial whose context has no deadline.
const handshakeTimeout = 30 * time.Second

// Dial opens a WebSocket to a ws or wss URL, whose user and password become Basic
// credentials. ctx governs only the handshake. Redirects are not followed.
//
// The response is returned whenever there was one. If it is a refusal, its Body has the
// first 4 KiB. It need not be closed.
func Dial(ctx context.Context, url string, opts *DialOptions) (*Conn, *http.Response, error) {
	opts = cmp.Or(opts, new(DialOptions))
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
	}
	var beneath atomic.Pointer[net.Conn]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { beneath.Store(&info.Conn) }})
	req, err := newRequest(ctx, url, opts)
	if err != nil {
		return nil, nil, err
	}
	fail := func(err error) error { return fmt.Errorf("websocket: dialling %s: %w", layer.SafeURL(req.URL), err) }
	transport := opts.Transport
	if transport == nil {
		own := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: cmp.Or(opts.TLSConfig.Clone(), new(tls.Config))}
		own.TLSClientConfig.NextProtos = nil
		defer own.CloseIdleConnections()
		transport = own
	}
	resp, err := layer.NewNext(transport).RoundTrip(req)
	if err != nil {
		return nil, nil, fail(err)
	}
	body := resp.Body
	resp.Body = http.NoBody
	if resp.StatusCode != http.StatusSwitchingProtocols {
		defer body.Close()
		start, _ := io.ReadAll(io.LimitReader(body, 4<<10)) // the status says enough
		resp.Body = io.NopCloser(bytes.NewReader(start))
		return nil, resp, fail(fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	}
	deflate, err := checkAnswer(req, resp, opts)
	stream, writable := body.(io.ReadWriteCloser)
	if err == nil && !writable {
		err = errors.New("the Transport does not hand the connection over")
	}
	if err != nil {
		_ = body.Close()
		return nil, resp, fail(err)
	}
	c := newConn(upgraded{stream, *cmp.Or(beneath.Load(), new(net.Conn))}, true, deflate, &opts.Options)
	c.subprotocol = resp.Header.Get("Sec-Websocket-Protocol")
	c.start()
	return c, resp, nil
}

func newRequest(ctx context.Context, rawURL string, opts *DialOptions) (*http.Request, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	u, err := url.Parse(rawURL)
	if err != nil || !slices.Contains([]string{"ws", "wss", "http", "https"}, u.Scheme) || u.Host == "" {
		return nil, errors.New("websocket: the URL must be like ws://host/path or wss://host/path")
	}
	u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	h := layer.Canonical(opts.Header).Clone()
	if h == nil {
		h = http.Header{}
	}
	req := (&http.Request{Method: http.MethodGet, URL: u, Host: h.Get("Host"), Header: h}).WithContext(ctx)
	if password, _ := u.User.Password(); u.User != nil && h["Authorization"] == nil {
		req.SetBasicAuth(u.User.Username(), password)
	}
	var nonce [16]byte
	rand.Read(nonce[:])
	h.Set("Connection", "Upgrade")
	h.Set("Upgrade", "websocket")
	h.Set("Sec-Websocket-Version", "13")
	h.Set("Sec-Websocket-Key", base64.StdEncoding.EncodeToString(nonce[:]))
	if h.Del("Sec-Websocket-Extensions"); opts.Compression {
		h.Set("Sec-Websocket-Extensions", ws.Offer)
	}
	if len(opts.Subprotocols) > 0 {
		h.Set("Sec-Websocket-Protocol", strings.Join(opts.Subprotocols, ", "))
	}
	return req, nil
}

// checkAnswer does what RFC 6455, 4.1, asks of a client.
func checkAnswer(req *http.Request, resp *http.Response, opts *DialOptions) (ws.Deflate, error) {
	h := resp.Header
	deflate, valid := ws.Agreed(h["Sec-Websocket-Extensions"])
	chosen, offered := h["Sec-Websocket-Protocol"], slices.Collect(message.Items(req.Header["Sec-Websocket-Protocol"]))
	switch {
	case !message.HasItem(h["Connection"], "upgrade") || !message.EqualFold(h.Get("Upgrade"), "websocket"):
		return deflate, errors.New("the server switched to another protocol")
	case h.Get("Sec-Websocket-Accept") != ws.Accept(req.Header.Get("Sec-Websocket-Key")):
		return deflate, errors.New("the server's Sec-WebSocket-Accept is wrong")
	case !valid || deflate.WindowBits != 0 && !opts.Compression:
		return deflate, errors.New("the server chose an extension that was not offered")
	case len(chosen) > 1 || len(chosen) == 1 && chosen[0] != "" && !slices.Contains(offered, chosen[0]):
		return deflate, errors.New("the server chose a subprotocol that was not offered")
	}
	return deflate, nil
}

// An upgraded is the body of a 101 response, and the connection beneath it, if the
// transport has shown that.
type upgraded struct {
	io.ReadWriteCloser
	beneath net.Conn
}

func (u upgraded) SetReadDeadline(t time.Time) error {
	if u.beneath == nil {
		return errors.ErrUnsupported
	}
	return u.beneath.SetReadDeadline(t)
}
