package websocket_test

import (
	"context"
	"net/http"
	"runtime"
	"testing"

	"github.com/ramjet/ramjet/internal/race"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func TestEchoAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("pools drop what they are given under the race detector")
	}
	for _, m := range servertest.Modes() {
		if m.TLS {
			continue
		}
		t.Run(m.String(), func(t *testing.T) {
			conn, ctx := dial(t, serve(t, m, nil, echo), nil), patient(t)
			for _, size := range []int{64, 16 << 10} {
				buf := make([]byte, size)
				if n := testing.AllocsPerRun(500, func() {
					err := conn.Write(ctx, text, buf)
					if err == nil {
						_, buf, err = conn.AppendRead(ctx, buf[:0])
					}
					must(t, err)
				}); n != 0 || len(buf) != size {
					t.Errorf("%d bytes came back as %d, with %v allocations in client and server", size, len(buf), n)
				}
			}
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// expectLittleMemory echoes a message on each of many connections, and leaves them open.
func expectLittleMemory(t *testing.T, s *servertest.Server, most int64) {
	t.Helper()
	const count = 200
	msg, before := servertest.Payload(20_000), liveHeap()
	for range count {
		p := connect(t, s)
		p.Send(frame(ws.Binary, msg))
		p.expect(ws.Binary, msg)
	}
	if each := (liveHeap() - before) / count; each > most {
		t.Errorf("a connection takes %d bytes, with the test's end of it; want at most %d", each, most)
	}
}

func TestIdleConnectionHoldsNoBuffer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no event loop")
	}
	forgetfulEcho := func(ctx context.Context, conn *websocket.Conn) error {
		for {
			typ, msg, err := conn.Read(ctx)
			if err != nil || conn.Write(ctx, typ, msg) != nil {
				return err
			}
		}
	}
	m := servertest.Mode{Impl: servertest.EventLoop}
	expectLittleMemory(t, servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_ = forgetfulEcho(r.Context(), conn)
		}
	})), 9<<10)
	expectLittleMemory(t, serve(t, m, nil, forgetfulEcho), 9<<10)
}
