package ramjet_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A workload sets up work of size n. What it returns does the work once, and says
// how long the part that counts took.
type workload func(b *testing.B, n int) func() time.Duration

// timeOf returns the process's CPU time, which a busy machine disturbs least.
func timeOf(f func()) time.Duration {
	var start, end unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &start) // this clock always exists
	f()
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &end)
	return time.Duration(end.Nano() - start.Nano())
}

// scale reports the cost of 10n over that of n, from the median of each.
func scale(b *testing.B, name string, n int, w workload) {
	b.Run(name, func(b *testing.B) {
		small, large := w(b, n), w(b, 10*n)
		var smalls, larges []time.Duration
		for b.Loop() {
			smalls, larges = append(smalls, small()), append(larges, large())
		}
		median := func(d []time.Duration) float64 { slices.Sort(d); return float64(d[len(d)/2]) }
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median(smalls)/1000, fmt.Sprint("µs/", n))
		b.ReportMetric(median(larges)/median(smalls), "ratio")
	})
}

// numbered returns n texts, each with its number in place of any "#".
func numbered(n int, format string) (texts []string) {
	for i := range n {
		texts = append(texts, strings.ReplaceAll(format, "#", fmt.Sprintf("%04d", i)))
	}
	return texts
}

// A scaledRequest has a body of so many one-byte chunks or frames.
type scaledRequest struct {
	fields, trailers []string
	chunks           int
}

// against returns the work of sending r to h.
func (r scaledRequest) against(b *testing.B, h2 bool, h http.Handler) func() time.Duration {
	s := st.Start(b, st.Mode{Impl: st.Auto, H2: h2}, h)
	if !h2 {
		trailer := strings.Join(append(r.trailers, "\r\n"), "\r\n")
		c, wire := s.Dial(), chunked(strings.Repeat(chunk("x"), r.chunks)+"0\r\n"+trailer, r.fields...)
		return func() time.Duration { return timeOf(func() { c.Send(wire); c.Expect(200, "") }) }
	}
	p := s.Peer()
	return func() time.Duration {
		var stream *st.Stream
		wire := p.Capture(func() {
			stream = p.Post("/", r.fields...)
			for range r.chunks {
				stream.Data("x", false)
			}
			stream.End(r.trailers...)
		})
		return timeOf(func() { p.Conn.Send(string(wire)); stream.Expect(200, "") })
	}
}

// scaledHandler reads all of a request and sets the named headers.
func scaledHandler(native bool, names []string, add bool) http.Handler {
	if !native {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			for _, name := range names {
				w.Header().Add(name, "v")
			}
		})
	}
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error {
		_, _ = c.HeaderValues("A"), c.Header("Cookie")
		set := c.SetHeader
		if add {
			set = c.AddHeader
		}
		for _, name := range names {
			set(name, "v")
		}
		_, err := io.Copy(io.Discard, c.Body())
		return err
	})
	return r
}

func BenchmarkScalingOfMessages(b *testing.B) {
	for _, c := range []struct {
		name                    string
		n                       int
		field, trailer, replied string
		chunks                  int
	}{
		{name: "distinct headers", n: 1000, field: "a#: v"},
		{name: "repeated header", n: 1000, field: "a: #"},
		{name: "cookie crumbs", n: 1000, field: "cookie: a#=v"},
		{name: "distinct response headers", n: 1000, replied: "A#"},
		{name: "repeated response header", n: 1000, replied: "A"},
		{name: "chunks", n: 1000, chunks: 1},
		{name: "trailers", n: 150, trailer: "a#: v"},
	} {
		for _, variant := range []string{"h1,native", "h1,nethttp", "h2,native", "h2,nethttp"} {
			scale(b, c.name+"/"+variant, c.n, func(b *testing.B, n int) func() time.Duration {
				some := func(format string) []string { return numbered(n*min(len(format), 1), format) }
				h := scaledHandler(strings.HasSuffix(variant, "native"), some(c.replied), c.replied == "A")
				return scaledRequest{some(c.field), some(c.trailer), n * c.chunks}.against(b, strings.HasPrefix(variant, "h2"), h)
			})
		}
	}
}

func BenchmarkScalingOfRoutes(b *testing.B) {
	register := func(patterns []string) *ramjet.Router {
		r := ramjet.NewRouter()
		for _, pattern := range patterns {
			r.GET(pattern, func(*ramjet.Context) error { return nil })
		}
		return r
	}
	const pattern = "/api/#/{id}/posts"
	scale(b, "registration", 1000, func(_ *testing.B, n int) func() time.Duration {
		patterns := numbered(n, pattern)
		return func() time.Duration { return timeOf(func() { register(patterns) }) }
	})
	scale(b, "matching each once", 1000, func(b *testing.B, n int) func() time.Duration {
		r, paths := register(numbered(n, pattern)), numbered(n, "/api/#/7/posts")
		w, request := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
		return func() time.Duration {
			return timeOf(func() {
				for _, request.URL.Path = range paths {
					if r.ServeHTTP(w, request); w.Body.Len() > 0 {
						b.Fatal(w.Body)
					}
				}
			})
		}
	})
}

func BenchmarkScalingOfStreams(b *testing.B) {
	dial := func(b *testing.B, h http.HandlerFunc) *st.Peer {
		return st.Start(b, st.Mode{Impl: st.Auto, H2: true}, h, withHTTP2(http.HTTP2Config{MaxConcurrentStreams: 100_000})).Peer()
	}
	open := func(p *st.Peer, n int) (streams []*st.Stream) {
		p.Batch(func() {
			for range n {
				streams = append(streams, p.Get("/"))
			}
		})
		return streams
	}
	scale(b, "all running at once", 500, func(b *testing.B, n int) func() time.Duration {
		var all sync.WaitGroup
		p := dial(b, func(http.ResponseWriter, *http.Request) { all.Done(); all.Wait() })
		return func() time.Duration {
			all = sync.WaitGroup{}
			all.Add(n)
			return timeOf(func() {
				for _, s := range open(p, n) {
					s.Expect(200, "")
				}
			})
		}
	})
	scale(b, "reset while waiting for window", 500, func(b *testing.B, n int) func() time.Duration {
		content := make([]byte, st.InitialWindow)
		p := dial(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
		p.KeepsCredit = true
		p.Get("/").Response() // takes all of the connection's window
		return func() time.Duration {
			waiting := map[*st.Stream]bool{} // for an order unlike that of the queue
			for _, s := range open(p, n) {
				waiting[s.Await(0)] = true
			}
			streams := slices.Collect(maps.Keys(waiting))
			return timeOf(func() {
				p.Batch(func() {
					for _, s := range streams {
						s.Cancel()
					}
				})
				p.Sync()
			})
		}
	})
}
