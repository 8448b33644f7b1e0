package ramjet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// echoStream sends each piece of the request's body back as it arrives.
var echoStream = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	flushNow(w)
	for p := make([]byte, 100); ; {
		n, err := r.Body.Read(p)
		say(w, string(p[:n]))
		if flushNow(w); err != nil {
			return
		}
	}
})

// expectEchoStream sends each chunk only once the one before has come back.
func expectEchoStream(t *testing.T, c *st.Conn) {
	t.Helper()
	c.Send(chunked(chunk("first")))
	if res, err := st.ReadHead(c.Reader); err != nil || res.Status != 200 {
		t.Fatalf("got %v, %v", res, err)
	}
	c.ExpectBytes(chunk("first"))
	for _, piece := range []string{chunk("second"), chunk("third"), lastChunk} {
		c.Send(piece)
		c.ExpectBytes(piece)
	}
}

func TestServerStreamsBothWays(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, echoStream).Dial()
		expectEchoStream(t, c)
		expectEchoStream(t, c)
	})
}

func TestServerReadsAndWritesOnSeparateGoroutines(t *testing.T) {
	t.Parallel()
	payload := st.Payload(2 << 20)
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			pr, pw := io.Pipe()
			go func() { _, err := io.Copy(pw, r.Body); pw.CloseWithError(err) }()
			_, _ = io.Copy(w, pr)
		})).Dial()
		for _, request := range []string{sized(payload), chunked(chunk(payload) + lastChunk)} {
			go say(c, request)
			c.Expect(200, payload)
		}
	})
}

func TestServerSendsUnflushedOutputPast32KiB(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for range 40 {
				say(w, st.Payload(1024))
			}
			gate.Hold()
		})).Dial()
		c.Send(st.Get("/"))
		if _, err := st.ReadHead(c.Reader); err != nil {
			t.Fatal(err)
		}
		if _, err := io.CopyN(io.Discard, httputil.NewChunkedReader(c.Reader), 8<<10); err != nil {
			t.Fatal(err)
		}
	})
}

// sleepyReader is slower than any server.
type sleepyReader struct{ io.Reader }

func (r sleepyReader) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return r.Reader.Read(p[:min(len(p), 16<<10)])
}

func TestServerDeliversEveryByteBeforeClosing(t *testing.T) {
	t.Parallel()
	payload := st.Payload(1e6)
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(payload)))
			say(w, payload)
		})).Dial()
		c.Send(st.Get("/", "Connection: close"))
		got, err := io.ReadAll(sleepyReader{c})
		if err != nil || !strings.HasSuffix(string(got), "\r\n\r\n"+payload) {
			t.Errorf("read %s, %v", st.Abridge(string(got)), err)
		}
	})
}

// Socket buffers hold a few megabytes. A sender that gets this far past a
// receiver that is not reading is being buffered without bound.
const unbounded = 128 << 20

// awaitStall waits until sent stops growing. A busy machine can make it return
// early, which passes.
func awaitStall(t *testing.T, sent *atomic.Int64) {
	t.Helper()
	for last := int64(0); last == 0 || sent.Load() != last; time.Sleep(100 * time.Millisecond) {
		if last = sent.Load(); last >= unbounded {
			t.Fatalf("%d bytes were accepted with nobody reading", last)
		}
	}
}

// pump writes block until told to stop, counting what was accepted.
func pump(w io.Writer, block string, sent *atomic.Int64, stop *atomic.Bool) {
	for !stop.Load() && sent.Load() < unbounded {
		sent.Add(int64(len(block)))
		if _, err := io.WriteString(w, block); err != nil {
			return
		}
	}
}

func TestServerSlowReaderSlowsTheHandler(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var sent atomic.Int64
		var stop atomic.Bool
		block := st.Payload(20_000)
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { pump(w, block, &sent, &stop) })).Dial()
		c.Send(st.Get("/"))
		_, _ = c.Reader.Peek(1)
		awaitStall(t, &sent)
		stop.Store(true)
		if res := c.Response(); res.Cut || res.Body != strings.Repeat(block, int(sent.Load())/len(block)) {
			t.Errorf("%d bytes were written, got\n%v", sent.Load(), res)
		}
	})
}

func TestServerSlowHandlerSlowsTheSender(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var sent atomic.Int64
		var stop atomic.Bool
		gate, block := st.NewGate(t), chunk(st.Payload(20_000))
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = r.Context().Done() // watching for a hang-up must not mean reading on
			gate.Hold()
			n, err := io.Copy(io.Discard, r.Body)
			say(w, n, err)
		})).Dial()
		c.Send(chunked(""))
		go func() { pump(c, block, &sent, &stop); say(c, lastChunk) }()
		awaitStall(t, &sent)
		stop.Store(true)
		gate.Open()
		if res := c.Response(); res.Body != fmt.Sprint(int(sent.Load())/len(block)*20_000, nil) {
			t.Errorf("%d bytes were sent, got\n%v", sent.Load(), res)
		}
	})
}

func TestServerUnreadResponsesSlowAPipeline(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var sent atomic.Int64
		block := st.Payload(2000)
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			sent.Add(int64(len(block)))
			_, _ = io.WriteString(w, block)
		})).Dial()
		go say(c, strings.Repeat(st.Get("/"), unbounded/len(block)+1))
		_, _ = c.Reader.Peek(1)
		awaitStall(t, &sent)
	})
}
