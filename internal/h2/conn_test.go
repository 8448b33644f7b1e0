package h2

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// A half is one end's view of a stream.
type half struct {
	state          Stream[*half]
	unsent         []byte
	sent, received []byte
	unread         int
	ending         bool // the end has been given to Send
	complete       bool // the peer's has arrived
}

// An end is a Conn, the streams on it, and the bytes on their way to it.
type end struct {
	Conn[*half]
	halves  map[uint32]*half
	inbound []byte
	arrived int // of inbound
}

func newEnd(client bool, given http.HTTP2Config) *end {
	e := &end{halves: map[uint32]*half{}}
	e.Init(NewConfig(&given, 1<<20, client))
	return e
}

func newHalf(random *rand.Rand) *half {
	h := &half{unsent: make([]byte, random.IntN(1<<random.IntN(18)+1))}
	for i := range h.unsent {
		h.unsent[i] = byte(random.Uint32())
	}
	h.state.Owner, h.sent = h, h.unsent
	return h
}

// receive lets up to n more bytes arrive, and acts on them as a caller must.
func (e *end) receive(t *testing.T, random *rand.Rand, n int) {
	e.arrived = min(e.arrived+n, len(e.inbound))
	for {
		var event Event[*half]
		used, err := e.Next(e.inbound[:e.arrived], &event)
		if err != nil {
			t.Fatal(err)
		}
		if used == 0 {
			return
		}
		e.inbound, e.arrived = e.inbound[used:], e.arrived-used
		switch {
		case event.Kind == Headers && event.Stream == nil:
			var r message.Request
			if _, err = e.ReadRequest(&r, &event); err == nil {
				h := newHalf(random)
				e.halves[event.ID] = h
				e.Accept(&h.state, &event, r.ContentLength)
				h.state.Urgency = uint8(random.IntN(urgencies))
				e.WriteResponse(&h.state, &message.Response{Status: 200, Length: int64(len(h.sent))}, "", false)
			}
		case event.Kind == Headers:
			err = e.ReadResponse(new(message.Reply), &event, http.MethodPost)
		case event.Kind == Data:
			h := event.Stream.Owner
			h.received, h.unread, h.complete = append(h.received, event.Data...), h.unread+len(event.Data), event.End
		case event.Kind == Reset && !event.Err.Remote:
			err = event.Err
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// advance has each stream read and write a little, and reports whether any could.
func (e *end) advance(random *rand.Rand, ids uint32) (moved bool) {
	for id := uint32(1); id <= ids; id += 2 {
		h := e.halves[id]
		if h == nil {
			continue
		}
		if h.unread > 0 {
			n := 1 + random.IntN(h.unread)
			e.Consume(&h.state, n)
			h.unread, moved = h.unread-n, true
		}
		if h.state.Open() && !h.state.Sending() && !h.ending {
			n := min(len(h.unsent), random.IntN(40000))
			h.ending, moved = n == len(h.unsent), true
			e.Send(&h.state, h.unsent[:n], h.ending)
			h.unsent = h.unsent[n:]
		}
		if random.IntN(400) == 0 {
			e.Reset(&h.state, Cancel)
		}
	}
	for e.Resume(); e.Sent() != nil; {
		moved = true
	}
	return moved
}

// A client and a server with odd windows exchange bodies, cut at random places and
// reset at random times. Nothing may stall, differ, or leak from a window.
func TestBothRolesKeepTheirAccounts(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := func() http.HTTP2Config {
			return http.HTTP2Config{
				MaxReceiveBufferPerStream:     500 + random.IntN(1<<random.IntN(19)),
				MaxReceiveBufferPerConnection: InitialWindow + random.IntN(1<<random.IntN(19)),
			}
		}
		client, server := newEnd(true, config()), newEnd(false, config())
		for busy := true; busy; {
			if busy = len(client.halves) < 30; busy {
				h := newHalf(random)
				client.WriteRequest(&h.state, &message.Outgoing{Method: "POST", Authority: "h", Target: "/", Length: int64(len(h.sent))}, false)
				client.halves[h.state.ID] = h
			}
			for _, pair := range [][2]*end{{client, server}, {server, client}} {
				from, to := pair[0], pair[1]
				busy = from.advance(random, client.lastOwnID) || busy
				to.inbound = append(to.inbound, from.TakeOutput(nil)...)
				busy = busy || len(to.inbound) > 0
				to.receive(t, random, 1+random.IntN(1<<random.IntN(19)))
			}
		}

		completed := 0
		for _, pair := range [][2]*end{{client, server}, {server, client}} {
			from, to := pair[0], pair[1]
			if from.streams.size != 0 || from.waiting.size != 0 {
				t.Fatalf("seed %d: %d streams have stalled", seed, from.streams.size)
			}
			if from.sendWindow != to.recv.available || int(to.recv.available+to.recv.consumed) != to.cfg.ConnWindow {
				t.Errorf("seed %d: the sender has %d, the receiver %+v, of %d", seed, from.sendWindow, to.recv, to.cfg.ConnWindow)
			}
			for id, h := range to.halves {
				if sent := from.halves[id].sent; !bytes.HasPrefix(sent, h.received) || h.complete && len(sent) != len(h.received) {
					t.Errorf("seed %d: stream %d got %d bytes of %d, or wrong ones", seed, id, len(h.received), len(sent))
				} else if h.complete {
					completed++
				}
			}
		}
		if completed < 20 {
			t.Errorf("seed %d: only %d of 60 bodies were completed", seed, completed)
		}
	}
}

// greeted returns a server that has had a client's preface.
func greeted(t testing.TB) *end {
	server := newEnd(false, http.HTTP2Config{})
	for in := newEnd(true, http.HTTP2Config{}).TakeOutput(nil); len(in) > 0; {
		n, err := server.Next(in, new(Event[*half]))
		if n == 0 {
			t.Fatal(err)
		}
		in = in[n:]
	}
	return server
}

func TestTimeRefillsTheAllowance(t *testing.T) {
	ping := append(appendFrameHeader(nil, 8, framePing, 0, 0), "12345678"...)
	for pause, floods := range map[time.Duration]bool{time.Second / allowancePerSecond: false, time.Millisecond: true} {
		server := greeted(t)
		var err *Error
		var owed time.Duration
		for i := 0; i < 10*baseAllowance && err == nil; i++ {
			owed = server.Elapse(owed + pause)
			_, err = server.Next(ping, new(Event[*half]))
			server.TakeOutput(nil)
		}
		if (err == errFlood) != floods {
			t.Errorf("a PING every %v gave %v", pause, err)
		}
	}
}
