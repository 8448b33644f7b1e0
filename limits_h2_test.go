package ramjet_test

import (
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2AnnouncesTheLimitOnAHead(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		for given, want := range map[int]uint32{0: 1<<20 + 4096, math.MaxInt: 1<<30 + 4096} {
			p := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.MaxHeaderBytes = given }).Peer()
			if got := p.Settings[http2.SettingMaxHeaderListSize]; got != want {
				t.Errorf("MaxHeaderBytes %d gives %d, want %d", given, got, want)
			}
		}
	})
}

func TestH2Sends431ToHEADWithoutContent(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.MaxHeaderBytes = 4096 }).Peer()
		p.Open(true, st.Fields("HEAD", "/", "a: "+st.Payload(9000))...).Expect(431, "")
		askH2(p, "/")
	})
}

func TestH2KeepsTheLatestPriorityForAStreamNotYetOpen(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		// Stream 3 is open, as "a", and 5 is about to be.
		for ids, want := range map[string]string{"\x05": "b", "\x07\x05": "b", "\x05\x07": "a", "\x07": "a"} {
			got := dataOrder(t, m, func(p *st.Peer) {
				for _, id := range []byte(ids) {
					_ = p.Framer.WriteRawFrame(0x10, 0, 0, append([]byte{0, 0, 0, id}, "u=0"...))
				}
				p.Get("/", "priority: u=5").Await(0)
			}, "u=1")
			if got != strings.Repeat(want, 12) {
				t.Errorf("after updates for streams %d: got %s, want only %s", []byte(ids), got, want)
			}
		}
	})
}

// h2Requests returns a connection's input: wide windows, and n requests for path.
func h2Requests(n int, path string) string {
	var wire, block strings.Builder
	for _, f := range st.Fields("GET", path) {
		name, value, _ := strings.Cut(f, ": ")
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	framer := http2.NewFramer(&wire, nil)
	_ = framer.WriteSettings(streamWindow(1 << 30))
	_ = framer.WriteWindowUpdate(0, 1<<30)
	for i := range uint32(n) {
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: []byte(block.String()), EndStream: true, EndHeaders: true})
	}
	return http2.ClientPreface + wire.String()
}

func TestH2WaitsForTheClientsClose(t *testing.T) {
	for send, want := range map[string]time.Duration{
		h2Requests(0, "/") + strings.Repeat("\x00", 9): time.Second, // DATA on stream 0
		h2Requests(1, "/size/60000"):                   time.Second,
		h2Requests(1, "/size/70000"):                   30 * time.Second,
	} {
		onPipe(t, &ramjet.Server{Handler: h2Site(nil), MaxRequestsPerConn: 1}, send, closesAfter(want))
	}
}

func TestH2StartsNoHandlerWhileHeadsGoUnread(t *testing.T) {
	const requests, size = 50, 8 << 10
	var started atomic.Int32
	h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		started.Add(1)
		w.Header().Set("A", strings.Repeat("~", size)) // which Huffman coding cannot shrink
	})
	onPipe(t, &ramjet.Server{Handler: h}, h2Requests(0, "/"), func(t *testing.T, c net.Conn) {
		for i := range requests {
			synctest.Wait()
			say(c, strings.TrimPrefix(h2Requests(i+1, "/"), h2Requests(i, "/")))
		}
		if synctest.Wait(); started.Load() != 128<<10/size {
			t.Errorf("%d handlers have started", started.Load())
		}
		go func() { _, _ = io.Copy(io.Discard, c) }()
		if synctest.Wait(); started.Load() != requests {
			t.Errorf("once all is read, %d handlers have started", started.Load())
		}
	})
}

func TestH2BoundsOutputThatGoesUnread(t *testing.T) {
	const bound = 2*128<<10 + 2*20<<10
	var written atomic.Int64
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", strings.Repeat("~", 2000))
		for range 1000 {
			if r.URL.Path == "/hints" {
				w.WriteHeader(http.StatusEarlyHints)
			} else if n, err := w.Write(make([]byte, 2000)); err == nil {
				written.Add(int64(n))
			}
		}
	})
	onPipe(t, &ramjet.Server{Handler: h}, h2Requests(1, "/content"), func(t *testing.T, _ net.Conn) {
		if synctest.Wait(); written.Load() < 128<<10 || written.Load() > bound {
			t.Errorf("the handler waits after %d bytes", written.Load())
		}
	})
	onPipe(t, &ramjet.Server{Handler: h, MaxRequestsPerConn: 1}, h2Requests(1, "/hints"), func(t *testing.T, c net.Conn) {
		synctest.Wait()
		if n, _ := io.Copy(io.Discard, c); n < 128<<10 || n > bound {
			t.Errorf("%d bytes of hints were kept", n)
		}
	})
}
