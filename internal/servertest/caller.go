package servertest

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

// A Call is a request and what must come of it. Expectations that are empty, other than Cut, are
// not checked.
type Call struct {
	Send   string   // such as "GET /a"
	Header []string // each "Name: value"
	Body   string

	Status     int
	Want       string   // the whole body
	WantHeader []string // "Name: all, its, values", or "Name: " if it must be absent
	Cut        bool     // the connection or stream ends before the response does
}

// A Caller is a client of one server that follows no redirect and undoes no encoding.
type Caller struct {
	*Server
	HTTP *http.Client
}

// Caller returns a Caller with connections of its own.
func (s *Server) Caller() *Caller {
	client := s.Client()
	client.Transport.(*http.Transport).DisableCompression = true
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Caller{s, client}
}

// Everywhere runs f under net/http and on each engine, over HTTP/1.1 and HTTP/2, with and
// without TLS.
func Everywhere(t *testing.T, f func(*testing.T, Mode)) {
	t.Helper()
	Run(t, WithH2(Modes()), f)
}

// CheckEverywhere serves h in every mode, and checks the calls on each.
func CheckEverywhere(t *testing.T, h http.Handler, calls ...Call) {
	t.Helper()
	Everywhere(t, func(t *testing.T, m Mode) { Start(t, m, h).Caller().Check(calls...) })
}

// Begin makes a call and leaves its response's body to be read.
func (c *Caller) Begin(call Call) (*http.Response, error) {
	method, target, _ := strings.Cut(call.Send, " ")
	req, err := http.NewRequest(method, c.URL(target), strings.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	for _, line := range call.Header {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return c.HTTP.Do(req)
}

// Do makes a call, checks its response and returns that. Any goroutine may use it.
func (c *Caller) Do(call Call) *Response {
	c.t.Helper()
	got := &Response{Header: http.Header{}}
	resp, err := c.Begin(call)
	if err == nil {
		var body []byte
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close() // reading has told all
		got = &Response{Status: resp.StatusCode, Header: resp.Header, Body: string(body), Trailer: resp.Trailer}
	}
	if got.Cut = err != nil; got.Cut != call.Cut || os.IsTimeout(err) {
		c.t.Errorf("%s %q: status %d and error %v, want a cut: %t", Abridge(call.Send), call.Header, got.Status, err, call.Cut)
	}
	if call.Status != 0 && got.Status != call.Status || call.Want != "" && got.Body != call.Want {
		c.t.Errorf("%s %q: got %d %s, want %d %s", Abridge(call.Send), call.Header, got.Status, Abridge(got.Body), call.Status, Abridge(call.Want))
	}
	for _, line := range call.WantHeader {
		name, want, _ := strings.Cut(line, ": ")
		if value := strings.Join(got.Header.Values(name), ", "); value != want {
			c.t.Errorf("%s %q: %s is %q, want %q", Abridge(call.Send), call.Header, name, value, want)
		}
	}
	return got
}

// Check makes the calls in order.
func (c *Caller) Check(calls ...Call) {
	c.t.Helper()
	for _, call := range calls {
		c.Do(call)
	}
}
