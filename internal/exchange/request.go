package exchange

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// standard is the exchange as net/http's types, in one allocation. A handler may
// keep any of it, so it is never reused.
type standard struct {
	request http.Request
	url     url.URL
	ctx     Context
	writer  Writer
}

// noRequest is only ever copied: WithContext is the one way to set a context.
var noRequest http.Request

// HTTP presents the exchange as net/http would. It is called at most once, and
// afterwards the response must be written only through the Writer.
func (e *Exchange) HTTP() (*Writer, *http.Request) {
	s := new(standard)
	if e.ctx == nil {
		e.ctx = s.ctx.init(e.stream)
	}
	in, conn, r := &e.Request, e.Conn(), &s.request
	*r = *noRequest.WithContext(e.ctx)
	r.Method = in.Method()
	r.RequestURI = in.Text(in.Target)
	r.URL = parseURL(in, &s.url)
	r.Proto, r.ProtoMajor, r.ProtoMinor = message.Proto(in.Major, in.Minor), int(in.Major), int(in.Minor)
	if r.Host = r.URL.Host; r.Host == "" {
		r.Host = in.Text(in.Host)
	}
	if r.Header = in.Map(); in.Major == 1 {
		modernizePragma(r.Header)
	}
	r.ContentLength, r.Close = in.ContentLength, in.Close
	r.RemoteAddr, r.TLS = conn.RemoteAddr, conn.TLS
	if in.Chunked {
		r.TransferEncoding = []string{"chunked"}
	}
	if in.Chunked || in.Major > 1 {
		r.Trailer = message.TakeTrailer(r.Header)
	}
	if r.Body = e.Body(); e.body != nil {
		e.body.mu.Lock()
		e.body.request = r
		e.body.mu.Unlock()
	}
	e.writer = s.writer.init(e, r)
	return e.writer, r
}

// plainInPath has the bytes that package url neither decodes nor would encode.
var plainInPath = func() (t [256]bool) {
	for c := range t {
		path := "/" + string([]byte{byte(c)})
		t[c] = (&url.URL{Path: path}).EscapedPath() == path
	}
	return t
}()

// parseURL fills u if the target is of the everyday kind, and else makes a URL.
func parseURL(r *message.Request, u *url.URL) *url.URL {
	path := r.Text(r.Path)
	plain := r.Path.Start == r.Target.Start && strings.HasPrefix(path, "/")
	for i := 0; plain && i < len(path); i++ {
		plain = plainInPath[path[i]]
	}
	if plain {
		u.Path, u.RawQuery = path, r.Text(r.Query)
		u.ForceQuery = r.Query.Len() == 0 && r.Path.End != r.Target.End
		return u
	}
	if parsed, err := message.ParseTarget(r.KnownMethod, r.Text(r.Target)); err == nil {
		return parsed
	}
	return u // not reached: the protocol has refused such a target
}

// modernizePragma gives HTTP/1.0's Pragma its present meaning, as net/http does.
func modernizePragma(h http.Header) {
	if pragma := h["Pragma"]; len(pragma) > 0 && pragma[0] == "no-cache" && h["Cache-Control"] == nil {
		h["Cache-Control"] = []string{"no-cache"}
	}
}
