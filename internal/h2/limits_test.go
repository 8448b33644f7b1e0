package h2

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

func frameOf(kind frameType, flags uint8, id uint32, payload string) []byte {
	return append(appendFrameHeader(nil, len(payload), kind, flags, id), payload...)
}

// feed gives e a frame, and returns the error that follows, at once or by the next.
func (e *end) feed(frame []byte) *Error {
	_, err := e.Next(frame, new(Event[*half]))
	if err == nil {
		_, err = e.Next(nil, new(Event[*half]))
	}
	return err
}

func TestBoundsOnFramesAreExact(t *testing.T) {
	const block = 2<<20 + 16<<10 // for a list of 1 MiB
	ping := frameOf(framePing, 0, 0, "12345678")
	continuation := func(size int) func(*end, int) *Error {
		return func(e *end, n int) *Error {
			if n == 1 {
				_ = e.feed(frameOf(frameHeaders, 0, 1, ""))
			}
			return e.feed(frameOf(frameContinuation, 0, 1, string(zeros[:size])))
		}
	}
	for _, c := range []struct {
		name  string
		bound int
		nth   func(e *end, n int) *Error
		want  *Error
	}{
		{"entries in SETTINGS", 64, func(e *end, n int) *Error { return e.feed(frameOf(frameSettings, 0, 0, string(zeros[:6*n]))) }, errFlood},
		{"size of a block", block / MinFrameSize, continuation(MinFrameSize), errBlockSize},
		{"frames of a block", block/MinFrameSize + 256, continuation(0), errBlockSize},
		{"idle frames, after two of the preface", 1000 + 2*250 - 2, func(e *end, _ int) *Error { return e.feed(ping) }, errFlood},
		{"queued replies, after one to SETTINGS", 10000 - 1, func(e *end, _ int) *Error { e.Forgive(); return e.feed(ping) }, errUnreadOutput},
	} {
		server := greeted(t)
		for n := 1; n <= c.bound; n++ {
			if err := c.nth(server, n); err != nil {
				t.Fatalf("%s: %v at %d", c.name, err, n)
			}
		}
		if err := c.nth(server, c.bound+1); err != c.want {
			t.Errorf("%s: past the bound, got %v", c.name, err)
		}
	}
}

func TestRequestsGivenUpCannotPileUpUnsent(t *testing.T) {
	for taken, want := range map[bool]*Error{true: nil, false: errUnreadOutput} {
		client := newEnd(true, http.HTTP2Config{})
		for range 10001 {
			var s Stream[*half]
			client.WriteRequest(&s, &message.Outgoing{Method: "GET", Authority: "h", Target: "/"}, true)
			if client.Reset(&s, Cancel); taken {
				client.TakeOutput(nil)
			}
		}
		if err := client.feed(frameOf(frameSettings, 0, 0, "")); err != want {
			t.Errorf("output taken %t: got %v, want %v", taken, err, want)
		}
	}
}

func TestLateFramesOfForgottenResetsAreIgnored(t *testing.T) {
	for resets, ignored := range map[uint32]bool{1024: false, 1025: true} {
		server := greeted(t)
		// Stream 1 ends without a reset of ours, so content on it is a fault until
		// it is older than what is remembered.
		for id := uint32(1); id <= 1+2*resets; id += 2 {
			if err := server.feed(frameOf(frameHeaders, flagEndHeaders, id, "")); err != nil {
				t.Fatal(err)
			} else if id > 1 {
				server.Refuse(&Event[*half]{ID: id}, RefusedStream)
			}
		}
		for id, ignored := range map[uint32]bool{1: ignored, 3: true, 1 + 2*resets: true} {
			server.TakeOutput(nil)
			err := server.feed(frameOf(frameData, 0, id, "late"))
			if out := server.TakeOutput(nil); err != nil || len(server.ignored.ids) > 1024 ||
				bytes.Equal(out, frameOf(frameReset, 0, id, "\x00\x00\x00\x05")) == ignored {
				t.Errorf("after %d resets, content on stream %d gave %v and %x", resets, id, err, out)
			}
		}
	}
}
