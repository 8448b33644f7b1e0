// Package coalesce makes one call for identical requests that are under way together.
//
// Requests are identical if they are both GET or both HEAD, with no body, and have the
// same URL and headers, so different credentials never share. Each caller gets a
// response of its own. A caller that gives up affects no other, and the call is
// cancelled when the last does.
//
// A response that seems meant for one caller goes only to the first, and the others
// then make their own calls: one that sets a cookie, is a stream of events, or is
// marked private or no-store though its request had no credentials. So does one to a
// request whose headers a RoundTripper beneath this one has changed, since it might have
// changed the others' differently. User-Agent, Accept-Encoding and the headers that
// [Config] ignores do not count for that.
package coalesce

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// Config is the layer's settings. Its zero value is a good default.
type Config struct {
	// IgnoreHeaders names headers in which identical requests may differ, beside those
	// of tracing: Traceparent, Tracestate, X-Request-Id, X-Correlation-Id and B3's.
	// Credentials cannot be ignored.
	IgnoreHeaders []string

	// MaxBufferBytes bounds how much of a body is held for callers that read it more
	// slowly than others. 0 means 10 MiB. A caller that falls further behind makes a
	// call of its own, and fails unless that body begins with what it has read.
	MaxBufferBytes int64

	// Logger, if not nil, gets a debug record for each request that joins another.
	Logger *slog.Logger
}

// Stats are a Transport's counts since it was made.
type Stats struct {
	Calls  uint64 // made for requests that could have been joined
	Shared uint64 // requests that were answered by another's call
}

// A Transport is an [http.RoundTripper] that coalesces. It is safe for concurrent use.
// A shared call has the context values of the request that began it.
type Transport struct {
	cfg      Config
	next     layer.Next
	ignored  map[string]bool
	versions layer.Versions

	mu      sync.Mutex
	flights map[string]*flight // those that can be joined; each has a caller waiting

	calls, shared atomic.Uint64
}

var tracingFields = []string{
	"Traceparent", "Tracestate", "X-Request-Id", "X-Correlation-Id",
	"B3", "X-B3-Traceid", "X-B3-Spanid", "X-B3-Parentspanid", "X-B3-Sampled",
}

// addressFields say where a request has come from. Requests that differ only in these
// wait together, but share only a response that a shared cache could give them both.
var addressFields = []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip"}

// New returns a Transport around next, or around [http.DefaultTransport] if that is
// nil. An error names the field of cfg that is wrong.
func New(next http.RoundTripper, cfg Config) (*Transport, error) {
	if err := cmp.Or(
		layer.NoneNegative("coalesce", map[string]int64{"MaxBufferBytes": cfg.MaxBufferBytes}),
		layer.CheckNames("coalesce", "IgnoreHeaders", cfg.IgnoreHeaders),
	); err != nil {
		return nil, err
	}
	cfg.MaxBufferBytes = cmp.Or(cfg.MaxBufferBytes, 10<<20)
	t := &Transport{cfg: cfg, next: layer.NewNext(next), ignored: map[string]bool{}, flights: map[string]*flight{}}
	for _, name := range slices.Concat(tracingFields, addressFields, cfg.IgnoreHeaders) {
		if layer.IsCredential(name) {
			return nil, fmt.Errorf("coalesce: Config.IgnoreHeaders has %s, which is a credential", name)
		}
		t.ignored[http.CanonicalHeaderKey(name)] = true
	}
	return t, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, layer.ErrNoURL)
	}
	method, header := layer.Method(req), layer.Canonical(req.Header)
	if method != http.MethodGet && method != http.MethodHead || layer.HasBody(req) || header["Upgrade"] != nil {
		resp, err := t.next.RoundTrip(req)
		for changed := range layer.Changed(req, resp) {
			t.versions.Of(layer.Resource(changed)).Add(1) // what is under way is too old to join
		}
		return resp, err
	}
	if err := layer.Interruption(req.Context()); err != nil {
		return nil, layer.Refuse(req, layer.PhaseWait, err)
	}
	w := &waiter{req: req, header: header, answered: make(chan answer, 1)}
	return t.join(t.key(req, header), w).await(w)
}

func (t *Transport) key(req *http.Request, header http.Header) string {
	names := make([]string, 0, 16)
	for name := range header {
		if !t.ignored[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	resource := layer.Resource(req)
	b := binary.AppendUvarint(make([]byte, 0, 512), uint64(t.versions.Of(resource).Load()))
	b = layer.AppendText(layer.AppendText(layer.AppendText(b, layer.Method(req)), resource), req.URL.User.String())
	return string(layer.AppendFields(b, header, names))
}

// An audience is who may have a response that was made for a flight's request.
type audience struct {
	nobody bool     // but the caller that began the flight
	same   []string // fields in which others must be like that caller
}

// audienceOf judges resp. asked is the request as this layer saw it.
func (t *Transport) audienceOf(asked *http.Request, resp *http.Response) audience {
	cc := cachecontrol.Parse(resp.Header["Cache-Control"])
	personal := cc.Has(cachecontrol.Private | cachecontrol.NoStore)
	if resp.Header["Set-Cookie"] != nil || resp.StatusCode < http.StatusOK || resp.ContentLength > t.cfg.MaxBufferBytes && resp.Body != http.NoBody ||
		personal && layer.Credentials(asked, nil) == "" || layer.IsEventStream(resp) || layer.CredentialsAdded(asked, resp, nil) {
		return audience{nobody: true}
	}
	var a audience
	if personal || cc.Has(cachecontrol.NoCache) || cc.MaxAge+cc.SMaxAge == 0 && !cc.Has(cachecontrol.Public) {
		a.same = slices.Clip(addressFields)
	}
	for name := range message.Items(resp.Header["Vary"]) {
		a.nobody = a.nobody || name == "*"
		a.same = append(a.same, http.CanonicalHeaderKey(name))
	}
	before, after := layer.Canonical(asked.Header), layer.Canonical(resp.Request.Header)
	for _, h := range [...]http.Header{before, after} {
		for name := range h {
			harmless := name == "Accept-Encoding" || (name == "User-Agent" || t.ignored[name]) && !slices.Contains(a.same, name)
			a.nobody = a.nobody || !harmless && !slices.Equal(before[name], after[name])
		}
	}
	return a
}

func (a audience) admits(first, other http.Header) bool {
	return !a.nobody && !slices.ContainsFunc(a.same, func(name string) bool { return !slices.Equal(first[name], other[name]) })
}

// CloseIdleConnections passes the call on to the wrapped RoundTripper.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// Stats returns the current counts.
func (t *Transport) Stats() Stats { return Stats{Calls: t.calls.Load(), Shared: t.shared.Load()} }
