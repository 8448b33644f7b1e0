package ramjet_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerAnswersAPipelineInOrder(t *testing.T) {
	t.Parallel()
	reply := func(i int) string { return fmt.Sprint(i, st.Payload([]int{0, 10, 3000, 0, 40_000}[i%5])) }
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var i int
			if _, _ = fmt.Fscan(r.Body, &i); i%31 == 0 {
				time.Sleep(time.Millisecond)
			}
			say(w, reply(i))
		})).Dial()
		var pipeline strings.Builder
		for i := range 300 {
			pipeline.WriteString(sized(fmt.Sprint(i), "Padding: "+st.Payload(i)))
		}
		go say(c, pipeline.String())
		for i := range 300 {
			c.Expect(200, reply(i))
		}
	})
}

func TestServerNeverHoldsAResponseForTheNextRequest(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]struct{ begun, rest, body string }{
		"half a head":       {"GET /next HTTP/1.1\r\nHo", "st: test\r\n\r\n", "/next"},
		"an empty line":     {"\r\n", st.Get("/next"), "/next"},
		"half a body":       {st.Head("POST", "/next", "Content-Length: 4") + "bo", "dy", "/next"},
		"a blocked handler": {st.Get("/hold"), "", "/hold"},
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
				gate := st.NewGate(t)
				c := st.Start(t, m, holdAt(gate)).Dial()
				c.Send(st.Get("/first") + sized("second") + next.begun)
				c.Expect(200, "/first")
				c.Expect(200, "/")
				gate.Open()
				c.Send(next.rest)
				c.Expect(200, next.body)
			})
		})
	}
}

func TestServerServesOthersWhileHandlersBlock(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.Start(t, m, holdAt(gate))
		bystander, held := s.Dial(), make([]*st.Conn, 64)
		for i := range held {
			held[i] = s.Dial()
		}
		for _, c := range held { // in a burst, so that they share batches
			c.Send(st.Get("/hold"))
		}
		gate.Await(len(held))
		askPath(t, bystander, "/")
		askPath(t, s.Dial(), "/")
		gate.Open()
		for _, c := range held {
			c.Expect(200, "/hold")
			askPath(t, c, "/")
		}
	})
}

// Not parallel: it takes every processor.
func TestServerServesOthersWhileHandlersSpin(t *testing.T) {
	for _, m := range st.Engines() {
		t.Run(m.String(), func(t *testing.T) {
			var spinning atomic.Int64
			var stop atomic.Bool
			defer stop.Store(true)
			s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/spin" {
					for spinning.Add(1); !stop.Load(); {
						continue
					}
				}
				sayPath(w, r)
			}))
			n := runtime.GOMAXPROCS(0) + 1
			conns := make([]*st.Conn, 2*n)
			for i := range conns {
				conns[i] = s.Dial()
			}
			for _, c := range conns[:n] {
				c.Send(st.Get("/spin") + st.Get("/"))
			}
			st.Eventually(t, "the handlers to spin", func() bool { return spinning.Load() == int64(n) })
			for _, c := range conns[n:] {
				c.Send(st.Get("/"))
			}
			for _, c := range conns[n:] {
				c.Expect(200, "/")
			}
		})
	}
}

func TestServerHandlerCanCallItsOwnServer(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var s *st.Server
		var client *http.Client
		s = st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/" {
				say(w, "bottom")
			} else {
				say(w, fetchText(client, s.URL(strings.TrimSuffix(r.URL.Path, "x")), ""))
			}
		}))
		client = s.Client()
		s.Start(st.Listen(t))
		if got := fetchText(client, s.URL("/xxxxxxxxxx"), ""); got != "bottom" {
			t.Errorf("got %q", got)
		}
	})
}

// fetchText posts body, and returns the response's body or the error's text.
func fetchText(client *http.Client, url, body string) string {
	res, err := client.Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer func() { _ = res.Body.Close() }()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Connections come and go, so descriptors and buffers change hands.
func TestServerKeepsConcurrentClientsApart(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch len(body) % 7 {
			case 0:
				w.Header().Set("Connection", "close")
			case 1:
				time.Sleep(time.Millisecond)
			}
			say(w, r.URL.Path, string(body))
		}))
		var wg sync.WaitGroup
		for id := range 8 {
			client := s.Client()
			wg.Go(func() {
				for i := range 50 {
					path := fmt.Sprintf("/%d/%d", id, i)
					body := strings.Repeat(path, i*i) + st.Payload(i)
					if got := fetchText(client, s.URL(path), body); got != path+body {
						t.Errorf("%s: got %s", path, st.Abridge(got))
						return
					}
				}
			})
		}
		wg.Wait()
	})
}
