package client

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// RoundTrip implements [http.RoundTripper]. Like any, it leaves redirects, cookies,
// a URL's credentials and the overall time-out to the http.Client above it. The body
// of a 101 response is an [io.ReadWriteCloser].
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.transport.Closed() {
		return builtIn{c}.RoundTrip(req)
	}
	return c.stack.top.RoundTrip(req)
}

// builtIn is the client's own transport, beneath any middleware.
type builtIn struct{ *Client }

func (c builtIn) RoundTrip(req *http.Request) (*http.Response, error) {
	r := Request{
		Method: cmp.Or(req.Method, http.MethodGet), Host: req.Host, Header: req.Header,
		ContentLength: req.ContentLength, GetBody: req.GetBody, Trailer: req.Trailer,
	}
	if req.Body != nil && req.Body != http.NoBody {
		if r.Body = req.Body; r.ContentLength <= 0 || slices.Contains(req.TransferEncoding, "chunked") {
			r.ContentLength = -1
		}
	}
	call := transport.NewCall()
	defer call.Release()
	phase := PhaseRequest
	d, err := destinationOf(req)
	if err == nil {
		err = describe(call, &r, &d)
	}
	if err == nil && c.cfg.Proxy != nil {
		phase, err = PhaseProxy, c.chooseProxy(call, req)
	}
	if err != nil {
		r.closeBody()
		return nil, newError(r.Method, req.URL.Redacted(), phase, false, err)
	}
	if req.Close && !call.Close {
		call.Close = true
		call.Request.Header.Add("Connection", "close")
	}
	decodes := c.askForCompression(call, req.Header)
	if failure := c.transport.Do(req.Context(), call); failure != nil {
		return nil, fromTransport(r.Method, req.URL.Redacted(), failure)
	}
	return newStandardResponse(req, call, decodes), nil
}

func destinationOf(req *http.Request) (d destination, err error) {
	u := req.URL
	if u == nil {
		return d, errors.New("nil URL")
	}
	host := strings.Replace(u.Host, "%", "%25", 1) // a zone, as a URL's text has it
	if err := d.setOrigin(u.Scheme, host); err != nil {
		return d, err
	}
	target := u.RequestURI()
	if rest, ok := strings.CutPrefix(target, u.Scheme+"://"); ok && u.Opaque != "" {
		target = rest[authorityEnd(rest):] // Opaque has the form "//host/path"
	}
	if !strings.HasPrefix(target, "/") && target != "*" && (u.Opaque == "" || req.Method != http.MethodConnect) {
		target = "/" + target
	}
	d.target, err = escapeTarget(target)
	return d, err
}

// standardResponse is an http.Response and its Body, in one allocation.
type standardResponse struct {
	public http.Response
	native *Response
	ended  bool
}

func newStandardResponse(req *http.Request, call *transport.Call, decodes bool) *http.Response {
	reply := &call.Reply
	if reply.Major > 1 {
		for _, f := range reply.Fields {
			message.Canonicalize(f.Name.Of(reply.Buf))
		}
	}
	r := newResponse(call, decodes)
	s := &standardResponse{native: r}
	s.public = http.Response{
		Status: r.head.Text(reply.StatusText), StatusCode: reply.Status,
		Proto: r.Proto(), ProtoMajor: int(reply.Major), ProtoMinor: int(reply.Minor),
		Header: r.head.Map(), Body: s, ContentLength: r.length,
		Close: reply.Close && reply.Status != http.StatusSwitchingProtocols, Request: req, TLS: call.TLS,
	}
	resp := &s.public
	if _, resp.Uncompressed = r.body.(*decodedBody); reply.Major > 1 {
		resp.Status = layer.StatusText(reply.Status)
	}
	for at := r.head.Find("Host", 0); at >= 0; at = r.head.Find("Host", at+1) {
		resp.Header.Add("Host", r.head.Text(r.head.Fields[at].Value)) // Map leaves it out, as for a request
	}
	if reply.Chunked || reply.Bodiless && reply.Minor > 0 && message.EqualFold(r.head.Get("Transfer-Encoding"), "chunked") {
		resp.TransferEncoding = []string{"chunked"}
		delete(resp.Header, "Content-Length")
	}
	if reply.Chunked || reply.Major > 1 {
		resp.Trailer = message.TakeTrailer(resp.Header)
	}
	switch {
	case reply.Tunnel:
		resp.Body = call.Body
	case r.body == nil && len(r.content) == 0:
		resp.Body = http.NoBody
	}
	if reply.Close && reply.Minor > 0 && len(resp.Header["Connection"]) == 1 && message.EqualFold(resp.Header.Get("Connection"), "close") {
		delete(resp.Header, "Connection") // Close says it; beside other tokens, a proxy needs it
	}
	return resp
}

// Read gives errors bare, since callers of net/http compare them.
func (s *standardResponse) Read(p []byte) (int, error) {
	n, err := s.native.read(p)
	if body, ok := s.native.body.(transport.Body); ok && err == io.EOF && !s.ended {
		s.ended = true
		body.Trailer().AddTo(&s.public.Trailer)
	}
	return n, err
}

func (s *standardResponse) Close() error { return s.native.Close() }
