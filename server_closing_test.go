package ramjet_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// opaqueListener hides all but net.Conn's methods.
type opaqueListener struct{ net.Listener }

func (l opaqueListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return struct{ net.Conn }{c}, nil
}

func TestUnreadBodyCostsNoResponseBytesWithoutHalfClose(t *testing.T) {
	t.Parallel()
	content := st.Payload(1_000_000)
	ln := st.Listen(t)
	s := st.New(t, st.Mode{Impl: st.Auto}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { say(w, content) }))
	s.Start(opaqueListener{ln})
	c := s.Dial()
	c.Send(st.Head("POST", "/", "Content-Length: 300000") + st.Payload(20_000))
	time.Sleep(100 * time.Millisecond) // a slow reader
	c.Expect(http.StatusOK, content)
}

func TestCutResponseThatEndsByClosingIsReset(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(http.ResponseWriter, *ramjet.Server){
		"write deadline": func(w http.ResponseWriter, _ *ramjet.Server) {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
		},
		"Close": func(_ http.ResponseWriter, s *ramjet.Server) { _ = s.Close() },
		"abort": func(http.ResponseWriter, *ramjet.Server) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
				c := st.Start(t, m, nil, func(s *ramjet.Server) {
					s.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
						say(w, "half")
						flushNow(w)
						cut(w, s)
						say(w, "and the rest")
					})
				}).Dial()
				c.Send("GET / HTTP/1.0\r\n\r\n")
				if got, err := io.ReadAll(c); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("read %q and then %v; want a reset", got, err)
				}
			})
		})
	}
}

func TestCompleteLargeResponseLeavesBeforeItsHandlerReturns(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		defer gate.Open()
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "20000")
			say(w, st.Payload(20000))
			gate.Hold()
		})).Dial()
		c.Send(st.Get("/"))
		c.Expect(http.StatusOK, st.Payload(20000))
	})
}

// Under the race detector this sets the writing of held responses against handlers.
func TestDeepPipelines(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayPath).Dial()
		for range 20 {
			c.Send(strings.Repeat(st.Get("/a")+st.Get("/b"), 50))
			for range 50 {
				c.Expect(http.StatusOK, "/a")
				c.Expect(http.StatusOK, "/b")
			}
		}
	})
}
