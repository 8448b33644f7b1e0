package websocket_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

func TestBroadcastReachesEveryKindOfMember(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, compressing)
		var g websocket.Group
		var members, readers []*websocket.Conn
		for i, opts := range []*websocket.Options{nil, nil, compressing, compressing, nil, compressing} {
			reader := dial(t, s.Server, opts)
			member := s.accepted()
			if i >= 4 {
				member, reader = reader, member
			}
			g.Add(member)
			g.Add(member)
			members, readers = append(members, member), append(readers, reader)
		}
		for _, size := range []int{0, 10, 1000, 100_000} {
			msg := []byte(servertest.Payload(size))
			must(t, g.Broadcast(text, msg))
			clear(msg)
			for _, reader := range readers {
				expectMessage(t, reader, text, servertest.Payload(size))
			}
		}

		g.Remove(members[0])
		must(t, g.Broadcast(text, []byte("last")))
		for i, member := range members {
			if want := len(members) - max(i, 1); g.Len() != want {
				t.Errorf("there are %d members, want %d", g.Len(), want)
			}
			closed := async(func() error { return member.Close(4000, "") })
			if i > 0 {
				expectMessage(t, readers[i], text, "last")
			}
			_, _, err := readers[i].Read(patient(t))
			expectStatus(t, err, 4000)
			must(t, servertest.Receive(t, closed, "Close"))
			g.Add(member)
		}
	})
}

func numbered(i, size int) []byte { return append(fmt.Appendf(nil, "%8d", i), make([]byte, size)...) }

// readNumbered returns how many messages came in order, and what ended them.
func readNumbered(t testing.TB, conn *websocket.Conn, size int) (n int, err error) {
	var got []byte
	for ctx := patient(t); ; n++ {
		if _, got, err = conn.AppendRead(ctx, got[:0]); err != nil {
			return n, err
		} else if !bytes.Equal(got, numbered(n, size)) {
			return n, fmt.Errorf("got %.8q in place of %d", got, n)
		}
	}
}

func TestSlowReaderIsClosedAndOthersGoOn(t *testing.T) {
	const size = 32 << 10
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, nil)
		var g websocket.Group
		slow := dial(t, s.Server, nil)
		g.Add(s.accepted())
		quick := dial(t, s.Server, nil)
		g.Add(s.accepted())
		sent := 0
		for ; g.Len() == 2; sent++ {
			if sent*size > len(tooMuch) {
				t.Fatal("the queue has no bound")
			}
			must(t, g.Broadcast(binary, numbered(sent, size)))
			expectMessage(t, quick, binary, string(numbered(sent, size)))
		}
		n, err := readNumbered(t, slow, size)
		if expectStatus(t, err, websocket.StatusTryAgainLater); n >= sent {
			t.Errorf("the slow reader got %d messages of %d", n, sent)
		}
		must(t, g.Broadcast(text, []byte("more")))
		expectMessage(t, quick, text, "more")
	})
}

// It runs alone, since a member must not be kept from the processor for long.
func TestBurstLargerThanTheQueue(t *testing.T) {
	const count, size = 5000, 100
	for _, m := range servertest.Engines() {
		t.Run(m.String(), func(t *testing.T) {
			servertest.Timed(t, func(t testing.TB, _ time.Duration) {
				s := newSite(t, m, nil)
				reader := dial(t, s.Server, nil)
				member := s.accepted()
				g := websocket.Group{MaxQueuedBytes: 16 << 10}
				g.Add(member)
				sent := async(func() error {
					for i := range count {
						if err := g.Broadcast(binary, numbered(i, size)); err != nil {
							return err
						}
					}
					return member.Close(websocket.StatusNormalClosure, "")
				})
				if n, err := readNumbered(t, reader, size); n != count || websocket.CloseStatus(err) != websocket.StatusNormalClosure {
					t.Fatalf("got %d messages and %v", n, err)
				}
				must(t, servertest.Receive(t, sent, "the burst"))
			})
		})
	}
}
