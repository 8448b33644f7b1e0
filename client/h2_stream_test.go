package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// h2Echo returns content as it arrives, and then the request's trailer Sum.
func h2Echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Trailer", "Sum")
	buf := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		w.(http.Flusher).Flush()
		var n int
		n, err = r.Body.Read(buf)
		_, _ = w.Write(buf[:n])
	}
	w.Header().Set("Sum", r.Trailer.Get("Sum"))
}

func TestH2FullDuplexWithTrailers(t *testing.T) {
	servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, http.HandlerFunc(h2Echo))
		c := poolNew(t, m, client.Config{Timeout: servertest.Patience})
		body, w := poolPipe(t)
		trailer := http.Header{"Sum": nil}
		call := c.start(&client.Request{Method: "POST", URL: s.URL("/"), Body: body, Trailer: trailer})
		resp := call.head()
		for _, word := range []string{"one", "two", "three"} {
			_, _ = io.WriteString(w, word)
			got := make([]byte, len(word))
			if _, err := io.ReadFull(resp, got); string(got) != word {
				t.Fatalf("read %q, want %q: %v", got, word, err)
			}
		}
		trailer.Set("Sum", "11")
		_ = w.Close()
		if call.want(200, ""); resp.Trailer("Sum") != "11" {
			t.Errorf("the trailer is %q", resp.Trailer("Sum"))
		}

		req, err := http.NewRequestWithContext(t.Context(), "POST", s.URL("/"), strings.NewReader("x"))
		poolMust(t, err)
		req.Trailer = http.Header{"Sum": {"1"}}
		standard, err := (&http.Client{Transport: c, Timeout: servertest.Patience}).Do(req)
		poolMust(t, err)
		defer standard.Body.Close()
		if got, err := io.ReadAll(standard.Body); err != nil || string(got) != "x" || standard.Trailer.Get("Sum") != "1" {
			t.Errorf("RoundTrip gave %q, trailer %v, %v", got, standard.Trailer, err)
		}
	})
}

func TestH2EarlyResponseEndsTheUpload(t *testing.T) {
	servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusUnauthorized) }))
		c := poolNew(t, m, client.Config{})
		c.post(s.URL("/"), strings.NewReader(poolNoise())).want(401, "no\n")
		body, _ := poolPipe(t)
		c.post(s.URL("/"), body).want(401, "no\n")
		if _, err := body.Read(nil); err != io.ErrClosedPipe {
			t.Errorf("the body was not closed: %v", err)
		}
		c.wantDials(1)
	})
	for _, status := range []int{200, 413} {
		h2Run(t, "NO_ERROR after "+strconv.Itoa(status), client.Config{}, func(t *testing.T, s *h2Script) {
			call := s.post(s.url, poolOpaque(poolNoise()))
			p := s.accept()
			id := p.request()
			p.headers(id, false, ":status", strconv.Itoa(status))
			p.data(id, true, "enough")
			p.must(p.WriteRSTStream(id, http2.ErrCodeNo)) // RFC 9113, 8.1
			p.sync()
			call.want(status, "enough")
			p.answer(s.get(s.url))
		})
	}
}

func TestH2ExpectContinue(t *testing.T) {
	h2Run(t, "asked for", client.Config{}, func(t *testing.T, s *h2Script) {
		call := s.start(&client.Request{Method: "PUT", URL: s.url, Header: http.Header{"Expect": {"100-continue"}}, Body: strings.NewReader("x")})
		p := s.accept()
		id := p.request()
		p.headers(id, false, ":status", "100")
		p.wantContent(id, "x")
		p.ok(id, call)
	})
}

func TestH2GivingUpResetsOnlyTheStream(t *testing.T) {
	errBody := errors.New("the disk failed")
	begin := func(p *h2Peer, id uint32, call *poolCall) *client.Response {
		p.headers(id, false, ":status", "200")
		p.data(id, false, "o")
		return call.head()
	}
	cancel := func(phase client.Phase) func(*h2Peer, uint32, *poolCall) {
		return func(_ *h2Peer, _ uint32, call *poolCall) {
			call.cancel()
			_ = call.wantError(phase, context.Canceled)
		}
	}
	for _, tt := range []struct {
		name   string
		body   func(testing.TB) io.Reader
		giveUp func(*h2Peer, uint32, *poolCall)
	}{
		{"before the head", nil, cancel(client.PhaseResponse)},
		{"waiting for window", func(testing.TB) io.Reader { return strings.NewReader(poolNoise()) }, cancel(client.PhaseSend)},
		{"waiting for content", func(t testing.TB) io.Reader { r, _ := poolPipe(t); return r }, cancel(client.PhaseSend)},
		{"in the body", nil, func(p *h2Peer, id uint32, call *poolCall) {
			begin(p, id, call)
			cancel(client.PhaseBody)(p, id, call)
		}},
		{"by Close", nil, func(p *h2Peer, id uint32, call *poolCall) { p.must(begin(p, id, call).Close()) }},
		{"when the body fails", func(testing.TB) io.Reader { return iotest.ErrReader(errBody) }, func(_ *h2Peer, _ uint32, call *poolCall) {
			_ = call.wantError(client.PhaseSend, errBody)
		}},
	} {
		h2Run(t, tt.name, client.Config{}, func(t *testing.T, s *h2Script) {
			bystander := s.get(s.url)
			p := s.accept()
			other := p.request()
			var body io.Reader
			if tt.body != nil {
				body = tt.body(t)
			}
			call := s.post(s.url, body)
			id := p.request()
			tt.giveUp(p, id, call)
			p.wantReset(id, http2.ErrCodeCancel)
			p.headers(id, true, "late", "but in the table")
			p.headers(other, true, ":status", "200", "late", "but in the table")
			if bystander.want(200, ""); bystander.resp.Header("Late") != "but in the table" {
				t.Errorf("Late is %q", bystander.resp.Header("Late"))
			}
		})
	}
}
