package ramjet_test

import (
	"io"
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2ReverseProxyStreamsWithHintsAndTrailers(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		payload := st.Payload(200_000)
		s := startProxy(t, m, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			_, _ = io.CopyN(w, r.Body, 5)
			flushNow(w)
			_, _ = io.Copy(w, r.Body)
			w.Header().Set(http.TrailerPrefix+"Proto", r.Proto)
		}).Peer().Post("/")
		res := s.Send("first").Await(5).Send(payload).End().Expect(200, "first"+payload)
		if len(s.Interim) != 1 || res.Trailer.Get("Proto") != "HTTP/2.0" {
			t.Errorf("got\n%v", s)
		}
	})
}

func TestH2ReverseProxyDoesNotPassACutBodyAsWhole(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		startProxy(t, m, func(w http.ResponseWriter, _ *http.Request) {
			say(w, "half")
			flushNow(w)
			panic(http.ErrAbortHandler)
		}).Peer().Get("/").ExpectReset(http2.ErrCodeInternal)
	})
}

func TestH2ReverseProxyPassesCancellationUpstream(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		ended := make(chan struct{})
		startProxy(t, m, func(w http.ResponseWriter, r *http.Request) {
			flushNow(w)
			<-r.Context().Done()
			close(ended)
		}).Peer().Get("/").Await(0).Cancel()
		st.Receive(t, ended, "the upstream context to end")
	})
}
