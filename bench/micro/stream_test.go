package micro

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"testing"

	"golang.org/x/net/http2"
	xhpack "golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
)

// A streamCycle is the server's side of a connection whose client sends the same
// GET again and again, from the second time on as indexes.
type streamCycle struct {
	conn   h2.Conn[struct{}]
	stream h2.Stream[struct{}]
	event  h2.Event[struct{}]
	req    message.Request
	resp   message.Response

	first, repeat []byte // HEADERS frames
	id            uint32
	body, out     []byte
}

// streamsPerConn keeps a connection's window, which is never topped up, from running out.
const streamsPerConn = 100_000_000

func newStreamCycle(tb testing.TB) *streamCycle {
	blocks := encodeTwice([]xhpack.HeaderField{
		{Name: ":method", Value: "GET"},
		{Name: ":scheme", Value: "https"},
		{Name: ":authority", Value: "example.com"},
		{Name: ":path", Value: "/hello"},
		{Name: "user-agent", Value: "micro/1.0"},
	})
	headers := func(block []byte) []byte {
		var frame bytes.Buffer
		_ = http2.NewFramer(&frame, nil).WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block, EndStream: true, EndHeaders: true})
		return frame.Bytes()
	}
	c := &streamCycle{first: headers(blocks[0]), repeat: headers(blocks[1]), body: []byte(hello)}
	c.resp.Status, c.resp.Type, c.resp.Length = http.StatusOK, "text/plain; charset=utf-8", int64(len(hello))
	c.connect(tb)
	return c
}

func (c *streamCycle) connect(tb testing.TB) {
	c.conn.Init(h2.Config{
		MaxStreams: 250, MaxFrame: h2.MinFrameSize, MaxHeaderList: 1 << 20,
		StreamWindow: h2.InitialWindow, ConnWindow: h2.InitialWindow,
		DecoderTableSize: hpack.DefaultTableSize, EncoderTableSize: hpack.DefaultTableSize,
	})
	opening := bytes.NewBufferString(h2.Preface)
	framer := http2.NewFramer(opening, nil)
	_ = framer.WriteSettings()
	_ = framer.WriteWindowUpdate(0, h2.MaxWindow-h2.InitialWindow)
	for opening.Len() > 0 {
		n, err := c.conn.Next(opening.Bytes(), &c.event)
		if n == 0 {
			tb.Fatalf("the opening was not taken: %v", err)
		}
		opening.Next(n)
	}
	c.id = 1
	c.serve(tb, c.first)
}

// run opens one stream, answers it and so closes it.
func (c *streamCycle) run(tb testing.TB) {
	if c.id += 2; c.id > 2*streamsPerConn {
		c.connect(tb)
		return
	}
	binary.BigEndian.PutUint32(c.repeat[5:], c.id)
	c.serve(tb, c.repeat)
}

func (c *streamCycle) serve(tb testing.TB, frame []byte) {
	if _, err := c.conn.Next(frame, &c.event); err != nil || c.event.Kind != h2.Headers {
		tb.Fatalf("got event %v, %v", c.event.Kind, err)
	}
	c.req.Reset()
	if _, err := c.conn.ReadRequest(&c.req, &c.event); err != nil {
		tb.Fatal(err)
	}
	c.conn.Accept(&c.stream, &c.event, c.req.ContentLength)
	c.conn.WriteResponse(&c.stream, &c.resp, "Mon, 02 Jan 2006 15:04:05 GMT", false)
	c.conn.Send(&c.stream, c.body, true)
	if c.out = c.conn.TakeOutput(c.out); c.stream.Open() || !bytes.HasSuffix(c.out, c.body) {
		tb.Fatalf("stream %d did not end with its body: %q", c.id, c.out)
	}
}

// BenchmarkStream takes an HTTP/2 stream from its HEADERS frame to the bytes of
// its response. No peer exposes this step.
func BenchmarkStream(b *testing.B) {
	c := newStreamCycle(b)
	b.ReportAllocs()
	for b.Loop() {
		c.run(b)
	}
}

func TestAStreamAllocatesNothing(t *testing.T) {
	c := newStreamCycle(t)
	// AllocsPerRun rounds down, so a single run of many streams hides nothing.
	if n := testing.AllocsPerRun(1, func() {
		for range 1000 {
			c.run(t)
		}
	}); n != 0 {
		t.Errorf("%v allocations in 1000 streams", n)
	}
}
