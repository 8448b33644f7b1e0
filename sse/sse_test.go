package sse_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/sse"
)

func everyServer() []st.Mode { return append(st.WithH2(st.Modes()), st.H3()) }

// A site serves one stream at /.
type site struct {
	*st.Server
	t      testing.TB
	client *http.Client
	result chan error // of Serve
}

func start(t testing.TB, m st.Mode, opts *sse.Options, f func(*sse.Stream) error, configure ...func(*ramjet.Server)) *site {
	s := &site{t: t, result: make(chan error, 4)}
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		err := sse.Serve(c, opts, f)
		s.result <- err
		return err
	})
	r.GET("/plain", func(c *ramjet.Context) error { return c.String(http.StatusOK, "plain") })
	s.Server = st.Start(t, m, r, configure...)
	s.client = s.Client()
	return s
}

// open makes a request, with header names and values in pairs.
func (s *site) open(request string, header ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, _ := http.NewRequest(method, s.URL(path), nil)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := s.client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (s *site) expectQuietEnd() {
	s.t.Helper()
	if err := st.Receive(s.t, s.result, "Serve to return"); err != nil {
		s.t.Errorf("Serve: %v", err)
	}
}

func expectNext(t testing.TB, body io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(body, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func expectRest(t testing.TB, body io.Reader, want string) {
	t.Helper()
	if got, err := io.ReadAll(body); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q and the end", got, err, want)
	}
}

// relay sends each text as an event, until there are no more or the stream ends.
func relay(texts <-chan string) func(*sse.Stream) error {
	return func(s *sse.Stream) error {
		for {
			select {
			case text, more := <-texts:
				if !more {
					return nil
				} else if err := s.Send(sse.Event{Data: text}); err != nil {
					return err
				}
			case <-s.Context().Done():
				return s.Context().Err()
			}
		}
	}
}

func TestHeadAndEventsArriveAtOnce(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		texts := make(chan string, 1)
		s := start(t, m, nil, relay(texts))
		resp := s.open("GET /")
		if h := resp.Header; h.Get("Content-Type") != "text/event-stream" || h.Get("Cache-Control") != "no-cache" || resp.ContentLength != -1 {
			t.Errorf("the head is %v", h)
		}
		for _, text := range []string{"one", st.Payload(100_000), "three"} {
			texts <- text
			expectNext(t, resp.Body, "data: "+text+"\n\n")
		}
		close(texts)
		expectRest(t, resp.Body, "")
		s.expectQuietEnd()
	})
}

func TestLastEventIDIsTheClients(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		s := start(t, m, nil, func(s *sse.Stream) error { return s.Send(sse.Event{Data: s.LastEventID()}) })
		expectRest(t, s.open("GET /", "Last-Event-ID", "é 41").Body, "data: é 41\n\n")
		expectRest(t, s.open("GET /").Body, "data: \n\n")
	})
}

func TestHEADStartsNoStream(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		s := start(t, m, nil, func(*sse.Stream) error { return errors.New("started") })
		if resp := s.open("HEAD /"); resp.Header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("the head is %v", resp.Header)
		}
		s.expectQuietEnd()
	})
}

func TestQuietStreamHasHeartbeats(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		s := start(t, m, &sse.Options{Heartbeat: 5 * time.Millisecond}, relay(nil))
		expectNext(t, s.open("GET /").Body, ":\n\n:\n\n:\n\n")
	})
}

func TestConcurrentEventsAndHeartbeatsNeverMix(t *testing.T) {
	const senders, each = 4, 25
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		s := start(t, m, &sse.Options{Heartbeat: time.Microsecond}, func(s *sse.Stream) error {
			var all sync.WaitGroup
			errs := make([]error, senders)
			for i := range senders {
				all.Go(func() {
					for range each {
						errs[i] = errors.Join(errs[i], s.Send(sse.Event{Type: fmt.Sprint(i), Data: fmt.Sprint(i, "\n", i)}))
					}
				})
			}
			all.Wait()
			return errors.Join(errs...)
		})
		text, err := io.ReadAll(s.open("GET /").Body)
		events := parse(string(text))
		if err != nil || len(events) != senders*each {
			t.Fatalf("got %d events, %v", len(events), err)
		}
		for _, e := range events {
			if e.Data != e.Type+"\n"+e.Type {
				t.Fatalf("got %+v", e)
			}
		}
	})
}

func TestStreamOutlivesEveryTimeOut(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		st.Timed(t, func(t testing.TB, d time.Duration) {
			texts := make(chan string, 1)
			s := start(t, m, &sse.Options{Heartbeat: -1, WriteTimeout: d}, relay(texts), func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout = d, d })
			body := s.open("GET /").Body
			for range 2 {
				time.Sleep(2 * d)
				texts <- "late"
				expectNext(t, body, "data: late\n\n")
			}
			time.Sleep(2 * d)
			close(texts)
			expectRest(t, body, "")
		})
	})
}

func TestStreamLeavesNoDeadlineOnItsConnection(t *testing.T) {
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		st.Timed(t, func(t testing.TB, d time.Duration) {
			c := start(t, m, &sse.Options{WriteTimeout: d}, func(*sse.Stream) error { return nil }).Dial()
			c.Send(st.Get("/"))
			c.Expect(http.StatusOK, "")
			time.Sleep(2 * d)
			c.Send(st.Get("/plain"))
			c.Expect(http.StatusOK, "plain")
		})
	})
}

func TestStreamEndsWhenTheClientLeaves(t *testing.T) {
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		kept := make(chan *sse.Stream, 1)
		s := start(t, m, &sse.Options{Heartbeat: -1}, func(s *sse.Stream) error { kept <- s; return relay(nil)(s) })
		s.open("GET /").Body.Close()
		s.expectQuietEnd()
		if err := st.Receive(t, kept, "the stream").Send(sse.Event{Data: "late"}); err == nil {
			t.Error("Send succeeded after the end")
		}
	})
}

func TestStreamEndsWhenTheClientStopsReading(t *testing.T) {
	large := sse.Event{Data: strings.Repeat("x", 256<<10)}
	st.Run(t, append(st.WithH2(st.Engines()), st.H3()), func(t *testing.T, m st.Mode) {
		s := start(t, m, &sse.Options{WriteTimeout: time.Second}, func(s *sse.Stream) (err error) {
			for err == nil {
				err = s.Send(large)
			}
			return err
		})
		s.client.Timeout = 0
		body := s.open("GET /").Body
		s.expectQuietEnd()
		if _, err := io.Copy(io.Discard, body); err == nil {
			t.Error("the cut stream looks whole")
		}
	})
}

func TestStreamEndsWholeOnShutdown(t *testing.T) {
	st.Run(t, append(st.WithH2(st.Engines()), st.H3()), func(t *testing.T, m st.Mode) {
		s := start(t, m, nil, relay(nil))
		body := s.open("GET /").Body
		stopped := make(chan error, 1)
		go func() { stopped <- s.Shutdown(t.Context()) }()
		expectRest(t, body, "")
		s.expectQuietEnd()
		if err := st.Receive(t, stopped, "Shutdown"); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
	})
}

func TestHandlersOwnErrorCutsTheStream(t *testing.T) {
	failure := errors.New("the source has failed")
	st.Run(t, everyServer(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := start(t, m, nil, func(*sse.Stream) error { gate.Hold(); return failure })
		body := s.open("GET /").Body
		gate.Open()
		if _, err := bufio.NewReader(body).ReadByte(); err == nil || err == io.EOF {
			t.Errorf("read: %v, want a cut", err)
		}
		if err := st.Receive(t, s.result, "Serve to return"); !errors.Is(err, failure) {
			t.Errorf("Serve: %v", err)
		}
	})
}

func TestWriterThatCannotFlushIsAnError(t *testing.T) {
	w := struct{ http.ResponseWriter }{httptest.NewRecorder()}
	err := sse.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil), nil, func(*sse.Stream) error { return nil })
	if !errors.Is(err, http.ErrNotSupported) {
		t.Errorf("ServeHTTP: %v", err)
	}
}
