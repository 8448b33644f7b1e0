package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// maxReplayed is the largest body that is read ahead so that it can be retried.
const maxReplayed = 64 << 10

// An outbound is a request to send on and its parts, in one allocation.
type outbound struct {
	request http.Request
	url     url.URL
	values  [5]string
}

// outgoing returns the request to send for r, or a status to answer it with. It takes
// over r's header.
func (g *Gateway) outgoing(w http.ResponseWriter, r *http.Request) (*http.Request, int) {
	if status := admit(r); status != 0 {
		return nil, status
	}
	o := &outbound{request: *r, url: url.URL{Scheme: "http", Host: anyUpstream, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}}
	o.url.Path, o.url.RawPath = cmp.Or(r.URL.Path, "/"), validRawPath(r.URL.RawPath)
	if r.TLS != nil {
		o.url.Scheme = "https"
	}
	out, h := &o.request, r.Header
	out.URL, out.RequestURI, out.Close, out.TransferEncoding = &o.url, "", false, nil

	upgrade, takesTrailers := upgradeOf(h), message.HasItem(h["Te"], "trailers")
	layer.StripHopByHop(h)
	stripForwarding(h)
	if upgrade != "" && r.ProtoMajor == 1 && r.ProtoMinor > 0 && !message.HasToken(upgrade, "h2c") {
		h["Connection"], h["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if takesTrailers {
		h["Te"] = []string{"trailers"}
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	o.values = [...]string{address, r.Host, o.url.Scheme, via(r), ""}
	h["X-Forwarded-For"], h["X-Forwarded-Host"], h["X-Forwarded-Proto"] = o.values[0:1:1], o.values[1:2:2], o.values[2:3:3]
	if r.Host == "" { // as HTTP/1.0 allows
		delete(h, "X-Forwarded-Host")
	}
	if h["Via"] == nil {
		h["Via"] = o.values[3:4:4]
	} else {
		h.Add("Via", o.values[3])
	}
	if h["User-Agent"] == nil {
		h["User-Agent"] = o.values[4:] // keeps the client from adding its own
	}

	if hidesEmptyBody(r) {
		body := bufio.NewReaderSize(r.Body, 0)
		if _, err := body.Peek(1); err == io.EOF {
			out.Body, out.ContentLength = nil, 0
			return out, 0
		} else if err != nil {
			return nil, http.StatusBadRequest
		}
		out.Body = inboundBody{body, r.Trailer}
		return out, 0
	}
	switch {
	case !layer.HasBody(r) || r.ContentLength == 0 && r.Trailer == nil:
		out.Body = nil
	case g.cfg.Retry != nil && r.ContentLength > 0 && r.ContentLength <= maxReplayed && h["Expect"] == nil && layer.IsIdempotent(r):
		content, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, http.StatusBadRequest
		}
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
		out.Body, _ = out.GetBody()
	default:
		_ = http.NewResponseController(w).EnableFullDuplex() // where it is unsupported it is the rule
		out.Body = inboundBody{r.Body, r.Trailer}
	}
	return out, 0
}

// hidesEmptyBody reports whether r most likely has no body, though only reading can tell:
// HTTP/3 does not mark a head as the whole of its request. Methods that are meant to have
// one are not waited for, since their senders may want the response to begin first.
func hidesEmptyBody(r *http.Request) bool {
	return r.ProtoMajor == 3 && r.ContentLength < 0 && layer.HasBody(r) && (layer.IsSafe(r.Method) || r.Method == http.MethodDelete)
}

// maxPasses is how many gateways a request may pass before it is taken to be going round.
const maxPasses = 10

// admit returns the status of a request that goes no further, or counts this hop
// against its Max-Forwards (RFC 9110, 7.6.2) and returns 0.
func admit(r *http.Request) int {
	passes := 0
	for _, line := range r.Header["Via"] {
		passes += strings.Count(line, " ramjet")
	}
	switch {
	case r.Method == http.MethodConnect:
		return http.StatusNotImplemented
	case r.URL.Opaque != "" || r.URL.Path != "" && r.URL.Path[0] != '/':
		return http.StatusBadRequest
	case passes >= maxPasses:
		return http.StatusLoopDetected
	case r.Method != http.MethodOptions && r.Method != http.MethodTrace:
		return 0
	}
	switch left, err := strconv.ParseUint(r.Header.Get("Max-Forwards"), 10, 64); {
	case err != nil:
	case left > 0:
		r.Header.Set("Max-Forwards", strconv.FormatUint(left-1, 10))
	case r.Method == http.MethodOptions:
		return http.StatusOK
	default:
		return http.StatusNotImplemented // an echo would show the request's credentials
	}
	return 0
}

// validRawPath escapes the bytes that would make package url encode a path afresh, and
// so turn its %2F into a slash.
func validRawPath(raw string) string {
	if raw == "" {
		return ""
	}
	var b strings.Builder
	for _, c := range []byte(raw) {
		if c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func via(r *http.Request) string {
	switch {
	case r.ProtoMajor == 3:
		return "3 ramjet"
	case r.ProtoMajor == 2:
		return "2 ramjet"
	case r.ProtoMinor == 0:
		return "1.0 ramjet"
	}
	return "1.1 ramjet"
}

func stripForwarding(h http.Header) {
	for name := range h {
		if isForwarding(name) {
			delete(h, name)
		}
	}
}

// isForwarding reports whether a field claims to say where a request has come from.
// Many servers read an underscore in a name as a hyphen.
func isForwarding(name string) bool {
	if strings.Contains(name, "_") {
		name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	}
	switch name {
	case "Forwarded", "X-Forwarded", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip":
		return true
	}
	return strings.HasPrefix(name, "X-Forwarded-")
}

// upgradeOf returns the protocols that a message would switch to, or "".
func upgradeOf(h http.Header) string {
	if !message.HasItem(h["Connection"], "upgrade") {
		return ""
	}
	return strings.Join(h["Upgrade"], ", ")
}

// An inboundBody marks its errors as the sender's. It leaves closing to the server.
type inboundBody struct {
	io.Reader
	trailer http.Header // which the server fills at the end
}

var errInbound = errors.New("reading the request")

func (b inboundBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err == io.EOF {
		layer.StripHopByHop(b.trailer)
		stripForwarding(b.trailer)
	} else if err != nil {
		err = fmt.Errorf("%w: %w", errInbound, err)
	}
	return n, err
}

func (inboundBody) Close() error { return nil }
