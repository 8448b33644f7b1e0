package coalesce_test

import (
	"errors"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/internal/servertest"
)

func pair(t *testing.T, o *origin, cfg coalesce.Config) (a, b caller) {
	c := newLayer(t, o, cfg)
	return start(c, request(t.Context(), "GET", site)), start(c, request(t.Context(), "GET", site))
}

func TestSlowReader(t *testing.T) {
	const had = 20_000
	payload := servertest.Payload(1 << 20)
	for _, tt := range []struct {
		name   string
		buffer int64
		again  string      // the body of a second call
		header http.Header // and its header
		calls  int64
		fails  bool
	}{
		{name: "within the buffer", calls: 1},
		{name: "left behind", buffer: 100_000, again: payload, calls: 2},
		{name: "with hardly a buffer", buffer: 1, again: payload, calls: 2},
		{name: "what it had has changed", buffer: 100_000, again: "x" + payload[1:], calls: 2, fails: true},
		{name: "the body is now shorter", buffer: 100_000, again: payload[:9], calls: 2, fails: true},
		{name: "the tag has changed", buffer: 100_000, again: payload, header: header("Etag", `"2"`), calls: 2, fails: true},
		{name: "the date has changed", buffer: 100_000, again: payload, header: header("Last-Modified", "now"), calls: 2, fails: true},
		{name: "the response is now private", buffer: 100_000, again: payload, header: header("Cache-Control", "private"), calls: 2, fails: true},
	} {
		inBubble(t, tt.name, func(t *testing.T) {
			o := &origin{body: func(call int64) io.Reader { return strings.NewReader([]string{payload, tt.again}[call-1]) }}
			o.onSend = func(_ *http.Request, call int64, resp *http.Response) {
				if call == 2 {
					resp.Header = tt.header
				}
			}
			slow, fast := pair(t, o, coalesce.Config{MaxBufferBytes: tt.buffer})
			if _, err := io.ReadFull(fast.response(t).Body, make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			begun := make([]byte, had)
			if _, err := io.ReadFull(slow.response(t).Body, begun); err != nil {
				t.Fatal(err)
			}
			fast.expect(t, payload[1:])
			rest, err := slow.finish()
			if got := string(begun) + rest; (err != nil) != tt.fails || !strings.HasPrefix(payload, got) || err == nil && got != payload {
				t.Errorf("got %d bytes and %v", len(got), err)
			}
			o.expect(t, tt.calls)
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAbsentReaderCostsBoundedMemory(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		o := &origin{body: func(int64) io.Reader { return endless{} }}
		absent, fast := pair(t, o, coalesce.Config{MaxBufferBytes: 1 << 20})
		before := heap()
		if _, err := io.CopyN(io.Discard, fast.response(t).Body, 64<<20); err != nil {
			t.Fatal(err)
		}
		if grown := heap() - before; grown > 2<<20 {
			t.Errorf("the heap has grown by %d bytes", grown)
		}
		fast.response(t).Body.Close()
		o.expect(t, 1)
		absent.response(t).Body.Close()
	})
}

func TestCutBodyFailsEveryReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &origin{body: func(int64) io.Reader {
			return io.MultiReader(strings.NewReader("part"), iotest.ErrReader(io.ErrUnexpectedEOF))
		}}
		a, b := pair(t, o, coalesce.Config{})
		for _, each := range []caller{a, b} {
			if got, err := each.finish(); got != "part" || !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %q, %v", got, err)
			}
		}
		o.expect(t, 1)
	})
}

func TestSharedBodyStreamsAndCloseEndsARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		o := &origin{body: func(int64) io.Reader { return r }}
		a, b := pair(t, o, coalesce.Config{})
		go func() { _, _ = io.WriteString(w, "one") }()
		waiting := a.response(t).Body
		if _, err := io.ReadFull(waiting, make([]byte, 3)); err != nil {
			t.Fatal(err)
		}
		go func() {
			synctest.Wait()
			waiting.Close()
		}()
		if _, err := waiting.Read(make([]byte, 1)); !errors.Is(err, http.ErrBodyReadAfterClose) {
			t.Errorf("got %v", err)
		}
		_, _ = io.WriteString(w, "two")
		w.Close()
		b.expect(t, "onetwo")
		o.expect(t, 1)
	})
}

func TestReadersAtEveryPaceGetTheWholeBody(t *testing.T) {
	payload := servertest.Payload(300_000)
	synctest.Test(t, func(t *testing.T) {
		o := &origin{body: func(int64) io.Reader { return iotest.DataErrReader(strings.NewReader(payload)) }}
		c := newLayer(t, o, coalesce.Config{MaxBufferBytes: 20_000})
		var wg sync.WaitGroup
		for range 40 {
			each := start(c, request(t.Context(), "GET", site))
			wg.Go(func() { each.expect(t, payload) })
		}
		wg.Wait()
		o.expect(t, o.calls.Load())
	})
}

func TestBodyKnownToExceedTheBufferIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &origin{onSend: func(_ *http.Request, _ int64, resp *http.Response) { resp.ContentLength = 4 }}
		a, b := pair(t, o, coalesce.Config{MaxBufferBytes: 3})
		a.expect(t, "body")
		b.expect(t, "body")
		o.expect(t, 2)
	})
}
