package exchange

import (
	"net/http"
	"net/url"
	"strconv"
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
	r.Proto, r.ProtoMajor, r.ProtoMinor = protoName(in), int(in.Major), int(in.Minor)
	if r.Host = r.URL.Host; r.Host == "" {
		r.Host = in.Text(in.Host)
	}
	r.Header = buildHeader(&in.Head)
	r.ContentLength, r.Close = in.ContentLength, in.Close
	r.RemoteAddr, r.TLS = conn.RemoteAddr, conn.TLS
	if in.Chunked {
		r.TransferEncoding = []string{"chunked"}
	}
	if in.Chunked || in.Major > 1 {
		announceTrailers(r)
	}
	if r.Body = e.Body(); e.body != nil {
		e.body.mu.Lock()
		e.body.request = r
		e.body.mu.Unlock()
	}
	e.writer = s.writer.init(e, r)
	return e.writer, r
}

func protoName(r *message.Request) string {
	switch [2]uint8{r.Major, r.Minor} {
	case [2]uint8{1, 1}:
		return "HTTP/1.1"
	case [2]uint8{1, 0}:
		return "HTTP/1.0"
	case [2]uint8{2, 0}:
		return "HTTP/2.0"
	}
	return "HTTP/" + strconv.Itoa(int(r.Major)) + "." + strconv.Itoa(int(r.Minor))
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

func buildHeader(head *message.Head) http.Header {
	h := make(http.Header, len(head.Fields))
	var values []string // shared by all the fields
	for i, f := range head.Fields {
		name := head.Text(f.Name)
		if !message.IsCanonical(name) {
			name = http.CanonicalHeaderKey(name)
		}
		if name == "Host" || name == "Transfer-Encoding" {
			continue // they have fields of their own in http.Request
		}
		if values == nil {
			values = make([]string, len(head.Fields)-i)
		}
		values[0] = head.Text(f.Value)
		// Names seldom repeat, so one map operation usually does.
		size := len(h)
		if h[name] = values[:1:1]; len(h) == size {
			return buildRepeatedHeader(head)
		}
		values = values[1:]
	}
	return finishHeader(h)
}

func buildRepeatedHeader(head *message.Head) http.Header {
	h := http.Header{}
	for _, f := range head.Fields {
		h.Add(head.Text(f.Name), head.Text(f.Value))
	}
	delete(h, "Host")
	delete(h, "Transfer-Encoding")
	if lengths := h["Content-Length"]; len(lengths) > 1 {
		h["Content-Length"] = lengths[:1:1] // they are known to be equal
	}
	return finishHeader(h)
}

// finishHeader gives HTTP/1.0's Pragma its modern meaning, as net/http does.
func finishHeader(h http.Header) http.Header {
	if pragma := h["Pragma"]; len(pragma) > 0 && pragma[0] == "no-cache" && h["Cache-Control"] == nil {
		h["Cache-Control"] = []string{"no-cache"}
	}
	return h
}

// announceTrailers turns the Trailer field into keys of r.Trailer.
func announceTrailers(r *http.Request) {
	lists, ok := r.Header["Trailer"]
	if !ok {
		return
	}
	delete(r.Header, "Trailer")
	for _, name := range trailerNames(nil, lists) {
		if r.Trailer == nil {
			r.Trailer = http.Header{}
		}
		r.Trailer[name] = nil
	}
}

// trailerNames appends the names in the values of a Trailer field.
func trailerNames(names, lists []string) []string {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			if name = message.TrimSpace(name); name != "" && !message.IsFramingField(name) {
				names = append(names, http.CanonicalHeaderKey(name))
			}
		}
	}
	return names
}
