package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

// echo sends each piece of the request's body back as it comes.
func echo(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	buf := make([]byte, 32<<10)
	for {
		n, err := r.Body.Read(buf)
		if flush(w, string(buf[:n])); err != nil {
			return
		}
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	large := servertest.Payload(200 << 10)
	everyRoute(t, func(t *testing.T, r route) {
		s := r.to(t, echo)
		from, to := io.Pipe()
		defer to.Close()
		send := func(text string) { _, _ = io.WriteString(to, text) }
		go send("first")
		resp := s.open(s.request("PUT /", from))
		expectText(t, resp.Body, "first")
		for _, text := range []string{"second", large} {
			go send(text)
			expectText(t, resp.Body, text)
		}
		to.Close()
		expectEnd(t, resp.Body)
	})
}

func TestEachPieceArrivesBeforeTheNextIsSent(t *testing.T) {
	const event = "data: tick\n\n"
	for name, header := range map[string]http.Header{
		"events":       {"Content-Type": {"text/event-stream"}, "Cache-Control": {"max-age=60"}},
		"cacheable":    {"Cache-Control": {"max-age=60"}},
		"known length": {"Content-Length": {strconv.Itoa(3 * len(event))}},
	} {
		t.Run(name, func(t *testing.T) {
			everyRoute(t, func(t *testing.T, r route) {
				next := make(chan bool, 3)
				s := r.to(t, func(w http.ResponseWriter, r *http.Request) {
					maps.Copy(w.Header(), header)
					for flush(w, ""); <-next; {
						flush(w, event)
					}
				})
				defer close(next)
				// A head with a length waits to go out with the first piece; any other goes alone.
				early := header["Content-Length"] != nil
				if early {
					next <- true
				}
				resp := s.open(s.request("GET /", nil))
				for i := range 3 {
					if i > 0 || !early {
						next <- true
					}
					expectText(t, resp.Body, event)
				}
				next <- false
				expectEnd(t, resp.Body)
			})
		})
	}
}

func TestClientThatLeavesEndsTheUpstreamsRequest(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		ended := make(chan bool, 1)
		s := r.to(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			flush(w, "data: 1\n\n")
			<-r.Context().Done()
			ended <- true
		})
		s.open(s.request("GET /", nil)).Body.Close()
		servertest.Receive(t, ended, "the end of the upstream's request")
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		s := r.to(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "Announced")
			flush(w, string(body))
			w.Header().Set("Announced", r.Trailer.Get("Sum")+r.Trailer.Get("X-Forwarded-For"))
			w.Header().Set(http.TrailerPrefix+"Unannounced", r.Header.Get("Te"))
		})
		req := s.request("PUT /", io.MultiReader(strings.NewReader("content")), "TE: trailers")
		req.Trailer = http.Header{"Sum": {"42"}, "X-Forwarded-For": {"192.0.2.1"}}
		resp, body := s.expect(req, 200)
		if body != "content" {
			t.Errorf("got %q", body)
		}
		expectFields(t, resp.Trailer, map[string]string{"Announced": "42", "Unannounced": "trailers"})
		expectFields(t, resp.Header, map[string]string{"Announced": "", "Unannounced": ""})
	})
}

func TestCutResponseNeverPassesForWhole(t *testing.T) {
	for name, length := range map[string][]string{"known length": {"100"}, "unknown length": nil} {
		t.Run(name, func(t *testing.T) {
			everyRoute(t, func(t *testing.T, r route) {
				cut := make(chan bool, 1)
				s := r.to(t, func(w http.ResponseWriter, _ *http.Request) {
					w.Header()["Content-Length"], w.Header()["Cache-Control"] = length, []string{"max-age=60"}
					flush(w, "part")
					<-cut
					panic(http.ErrAbortHandler)
				})
				defer close(cut)
				for range 2 { // the second would show a stored one
					resp := s.open(s.request("GET /", nil))
					expectText(t, resp.Body, "part")
					cut <- true
					if _, err := io.ReadAll(resp.Body); err == nil {
						t.Fatal("the body ended cleanly")
					}
				}
				s.log.Await(t, "cut short")
			})
		})
	}
}

// HTTP/1.0 ends such a body by closing, so only a reset can say that it was cut.
func TestCutResponseResetsAnHTTP10Connection(t *testing.T) {
	c := serve(t, plain, gateway.Config{}, canned(t, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")).Dial()
	c.Send("GET / HTTP/1.0\r\n\r\n")
	if got, err := io.ReadAll(c); err == nil {
		t.Errorf("%q ended cleanly", got)
	}
}

func TestCutRequestNeverPassesForWhole(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		results := make(chan error, 2)
		s := r.to(t, func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadFull(r.Body, make([]byte, 4))
			results <- err
			_, err = io.ReadAll(r.Body)
			results <- err
		})
		from, to := io.Pipe()
		req := s.request("POST /", from)
		go func() { _, _, _ = s.fetch(req) }()
		_, _ = io.WriteString(to, "part")
		must(t, servertest.Receive(t, results, "the first piece"))
		to.CloseWithError(io.ErrNoProgress)
		if servertest.Receive(t, results, "the body's end") == nil {
			t.Error("the upstream read a clean end")
		}
	})
}

func TestUpstreamDecidesOnContinue(t *testing.T) {
	for name, cfg := range map[string]gateway.Config{"bare": {}, "layered": layered()} {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
				upstream := origin(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/full" {
						w.WriteHeader(http.StatusRequestEntityTooLarge)
						return
					}
					body, _ := io.ReadAll(r.Body)
					fmt.Fprintf(w, "%s %s", r.Header.Get("Expect"), body)
				})
				s := serve(t, m, cfg, upstream)
				c := s.Dial()
				c.Send(servertest.Head("PUT", "/", "Expect: 100-continue", "Content-Length: 4"))
				c.Expect(100, "")
				c.Send("body")
				c.Expect(200, "100-continue body")
				c.Send(servertest.Head("PUT", "/full", "Expect: 100-continue", "Content-Length: 4"))
				c.Expect(413, "")
			})
		})
	}
}

func TestAnswerBeforeTheEndOfAnUploadArrives(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		s := r.to(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			http.Error(w, "no", http.StatusForbidden)
		})
		from, to := io.Pipe()
		defer to.Close()
		go func() { _, _ = io.WriteString(to, "part") }()
		resp := s.open(s.request("POST /", from))
		if expectText(t, resp.Body, "no\n"); resp.StatusCode != http.StatusForbidden {
			t.Errorf("got %d", resp.StatusCode)
		}
	})
}
