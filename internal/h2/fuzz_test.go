package h2

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

// A script is a list of records: a type, flags, a stream and a size in a byte each,
// and then the payload. Most stand for the peer's frames, in a form that mutation
// seldom spoils. These types do not.
const (
	rawInput frameType = 0xf8 + iota // the payload arrives as it is
	doRequest
	doSend // flags KiB; the stream ends if that is odd
	doTrailers
	doConsume
	doReset
	doGoAway

	// A size from here up stands for that many KiB more than it, of zeros.
	bulk = 0xef
)

func record(kind frameType, flags, stream uint8, payload string) string {
	return string([]byte{byte(kind), flags, stream, byte(len(payload))}) + payload
}

func bulkData(stream, kib uint8) string {
	return string([]byte{byte(frameData), 0, stream, bulk + kib})
}

var zeros = make([]byte, 256<<10)

// A trial plays a script to one end.
type trial struct {
	*end
	ledger *ledger
	unread int
	log    []string
}

// play returns all that happened, with the input arriving step bytes at a time.
func play(t *testing.T, client bool, script string, step int) []string {
	r := trial{end: &end{halves: map[uint32]*half{}}, ledger: newLedger(t)}
	r.Init(NewConfig(&http.HTTP2Config{MaxReceiveBufferPerStream: 20000, MaxReceiveBufferPerConnection: 70000}, 1000, client))
	if r.settle(); !client {
		r.inbound = []byte(Preface)
	}
	for len(script) >= 4 {
		kind, flags, id, size := frameType(script[0]), script[1], uint32(script[2]), int(script[3])
		var payload []byte
		if script = script[4:]; size > bulk {
			payload = zeros[:(size-bulk)<<10]
		} else {
			payload, script = []byte(script[:min(size, len(script))]), script[min(size, len(script)):]
		}
		switch {
		case kind < rawInput:
			r.inbound = append(appendFrameHeader(r.inbound, len(payload), kind, flags, id), payload...)
		case kind == rawInput:
			r.inbound = append(r.inbound, payload...)
		case !r.deliver(step):
			return r.log
		default:
			r.act(kind, flags, r.halves[id])
			r.settle()
		}
	}
	r.deliver(step)
	return r.log
}

// deliver reports whether the connection survives its waiting input.
func (r *trial) deliver(step int) bool {
	for {
		var e Event[*half]
		n, err := r.Next(r.inbound[:r.arrived:r.arrived], &e)
		switch {
		case err != nil:
			r.log = append(r.log, err.Reason)
			return false
		case n == 0 && r.arrived == len(r.inbound):
			return true
		case n == 0:
			r.arrived += min(step, len(r.inbound)-r.arrived)
			continue
		case string(r.inbound[:n]) != Preface:
			r.ledger.received(&r.Conn, r.inbound[:n], &e)
		}
		r.inbound, r.arrived = r.inbound[n:], r.arrived-n
		r.log = append(r.log, fmt.Sprint(e.Kind, e.ID, e.End, e.TooLarge, e.Err, crc32.ChecksumIEEE(e.Data)))
		r.react(&e)
		r.settle()
	}
}

func (r *trial) react(e *Event[*half]) {
	switch {
	case e.Kind == Data:
		e.Stream.Owner.unread += len(e.Data)
		r.unread += len(e.Data)
	case e.Kind != Headers:
	case e.Stream != nil:
		var reply message.Reply
		if err := r.ReadResponse(&reply, e, http.MethodPost); err != nil {
			r.Reset(e.Stream, err.Code)
			return
		}
		r.noteHead(&reply.Head, reply.Status, reply.ContentLength)
	case e.TooLarge:
		r.log = append(r.log, r.Method())
		r.Refuse(e, Cancel)
	default:
		var request message.Request
		urgency, err := r.ReadRequest(&request, e)
		if err != nil {
			r.Refuse(e, err.Code)
			return
		}
		if _, err := message.ParseTarget(request.Method(), request.Text(request.Target)); err != nil {
			r.ledger.t.Fatalf("we accept a target that has no URL: %v", err)
		}
		r.noteHead(&request.Head, request.Method(), request.Text(request.Path), request.ContentLength)
		h := new(half)
		h.state.Owner, r.halves[e.ID] = h, h
		r.Accept(&h.state, e, request.ContentLength)
		h.state.Urgency = urgency
		r.WriteResponse(&h.state, &message.Response{Status: 200, Length: -1, Type: "a/b"}, "", false)
	}
}

// noteHead holds that an accepted head could be passed on in HTTP/1.
func (r *trial) noteHead(h *message.Head, rest ...any) {
	for _, f := range h.Fields {
		if name := h.View(f.Name); !message.IsToken(name) || isConnectionSpecific(name) || !message.IsValue(h.View(f.Value)) {
			r.ledger.t.Fatalf("we accept %q: %q", name, h.View(f.Value))
		}
	}
	r.log = append(r.log, fmt.Sprint("head ", rest, h.Map()))
}

func (r *trial) act(kind frameType, amount uint8, h *half) {
	switch {
	case kind == doRequest && r.cfg.Client:
		h = new(half)
		h.state.Owner = h
		r.WriteRequest(&h.state, &message.Outgoing{Method: "POST", Authority: "h", Target: "/", Length: -1}, amount%2 == 1)
		r.halves[h.state.ID] = h
	case kind == doGoAway:
		r.GoAway(NoError, "")
	case h == nil:
	case kind == doConsume:
		n := h.unread >> (amount % 4)
		h.unread, r.unread = h.unread-n, r.unread-n
		r.Consume(&h.state, n)
	case kind == doReset:
		r.Reset(&h.state, Cancel)
	case !h.state.Open() || h.state.Sending() || h.state.SentAll():
	case kind == doSend:
		r.Send(&h.state, zeros[:int(amount)<<10], amount%2 == 1)
	case kind == doTrailers:
		r.WriteTrailers(&h.state, &message.Header{Lines: []message.Line{{Name: "Sum", Value: "1"}}})
	}
}

// settle sends all that can be sent, and checks the accounts.
func (r *trial) settle() {
	for {
		for r.Resume(); r.Sent() != nil; {
		}
		out := r.TakeOutput(nil)
		if len(out) == 0 {
			r.ledger.balance(&r.Conn, r.unread)
			return
		}
		r.ledger.sent(out)
		r.log = append(r.log, fmt.Sprint("sent ", len(out)))
	}
}

func checkScript(t *testing.T, client bool, script string, step int) []string {
	whole, split := play(t, client, script, MaxWindow), play(t, client, script, step)
	if !slices.Equal(whole, split) {
		t.Fatalf("whole %q\nsplit %q", whole, split)
	}
	return whole
}

// records returns a valid life of a stream, and things that may happen to it.
func records(client bool, id uint8) (life, others []string) {
	head := "\x83\x86\x04\x04/a?b\x41\x01h\x0f\x11\x03a=1\x0f\x11\x03b=2\x40\x08priority\x03u=1\x0f\x14\x0c100-continue"
	if client {
		head = "\x88\x5f\x03a/b\x0f\x0b\x02br"
	}
	life = []string{
		record(doRequest, 0, 0, "") + record(frameHeaders, flagPadded|flagPriority, id, "\x01\x00\x00\x00\x00\x07"+head[:5]+"\x00") +
			record(frameContinuation, flagEndHeaders, id, head[5:]),
		record(frameData, flagPadded, id, "\x02content\x00\x00"), bulkData(id, 9), record(doConsume, 0, id, ""),
		record(doSend, 70, id, ""), record(frameWindowUpdate, 0, id, "\x00\x01\x00\x00"), record(frameWindowUpdate, 0, 0, "\x00\x02\x00\x00"),
		record(doTrailers, 0, id, ""), record(frameHeaders, flagEndHeaders|flagEndStream, id, "\x00\x03sum\x011"),
	}
	others = []string{
		record(frameSettings, flagAck, 0, ""), record(frameSettings, 0, 0, "\x00\x04\x00\x00\x01\x00\x00\x01\x00\x00\x00\x40"),
		record(frameSettings, 0, 0, "\x00\x04\x00\x02\x00\x00\x00\x05\x00\x00\x80\x00"), record(framePing, 0, 0, "12345678"),
		record(framePriority, 0, id, "\x00\x00\x00\x00\x01"), record(frameReset, 0, id, "\x00\x00\x00\x08"),
		record(frameData, flagEndStream, id, "end"), bulkData(id, 16), record(0x20, 0, id, "unknown"),
		record(doSend, 201, id, ""), record(doConsume, 1, id, ""), record(doReset, 0, id, ""),
		record(framePriorityUpdate, 0, 0, "\x00\x00\x00"+string(rune(id))+"u=0, i"),
		record(frameGoAway, 0, 0, "\x00\x00\x00\x01\x00\x00\x00\x00why"), record(doGoAway, 0, 0, ""),
		record(rawInput, 0, 0, "\x00\x00\x00\x04\x00\x80\x00\x00\x00"),
		record(frameHeaders, flagEndHeaders, id+2, "\x02\x07CONNECT\x01\x03h:1\x0f\x17\x03h:1\x0f\x0d\x013\x00\x02te\x08trailers"),
		record(doRequest, 1, 0, "") + record(frameHeaders, flagEndHeaders, id+2, "\x08\x03103") +
			record(frameHeaders, flagEndHeaders, id+2, "\x88\x0f\x0d\x013") + record(frameData, flagEndStream, id+2, "abc"),
	}
	return life, others
}

var greeting = record(frameSettings, 0, 0, "")

// fuzzRole holds that no input panics, depends on its split, is read otherwise by
// x/net, or unbalances a window.
func fuzzRole(f *testing.F, client bool) {
	life, others := records(client, 1)
	for i, other := range others {
		script := greeting
		for _, r := range slices.Insert(slices.Clone(life), 1+i%len(life), other) {
			script += r
		}
		f.Add(script, uint8(i))
	}
	f.Fuzz(func(t *testing.T, script string, step uint8) { checkScript(t, client, script, int(step)+1) })
}

func FuzzServer(f *testing.F) { fuzzRole(f, false) }
func FuzzClient(f *testing.F) { fuzzRole(f, true) }

func TestRandomScriptsBalanceHoweverSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, client := range []bool{false, true} {
		events := 0
		for range 40 {
			script := greeting
			var lives [][]string
			for id := uint8(1); id < 8; id += 2 {
				life, _ := records(client, id)
				script, lives = script+life[0], append(lives, life[1:])
			}
			for range 60 {
				i := random.IntN(len(lives))
				if _, others := records(client, uint8(2*i+1)); len(lives[i]) == 0 || random.IntN(3) == 0 {
					script += others[random.IntN(12)] // those that the connection survives
				} else {
					script, lives[i] = script+lives[i][0], lives[i][1:]
				}
			}
			events += len(checkScript(t, client, script, 1+random.IntN(1<<random.IntN(12))))
		}
		if events < 40*60 {
			t.Errorf("client %t: the connections ended early, after %d events in all", client, events)
		}
	}
}
