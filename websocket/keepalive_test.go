package websocket_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func TestSilentPeerIsGivenUp(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		servertest.Timed(t, func(t testing.TB, d time.Duration) {
			conn, p := newSite(t, m, &websocket.Options{PingInterval: d}).scripted()
			for range 6 {
				p.expect(ws.Ping, "")
				p.Send(frame(ws.Pong, ""))
			}
			p.expect(ws.Ping, "")
			if err := expectEnd(t, conn, websocket.StatusAbnormalClosure); !strings.Contains(err.Error(), "not answered a ping") {
				t.Errorf("got %v", err)
			}
		})
	})
}

func TestPeerThatDoesNotReadIsGivenUp(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, &websocket.Options{PingInterval: 200 * time.Millisecond}).scripted()
		p.Send(frame(ws.Text, "left unread, so that silence proves nothing"))
		if err := writeUntilError(patient(t), conn); !strings.Contains(err.Error(), "stopped reading") {
			t.Errorf("got %v", err)
		}
	})
}

func TestUnreadMessageIsNotTakenForSilence(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		servertest.Timed(t, func(t testing.TB, d time.Duration) {
			conn, p := newSite(t, m, &websocket.Options{PingInterval: d}).scripted()
			p.Send(frame(ws.Text, "waiting"))
			for range 6 {
				p.expect(ws.Ping, "")
				p.Send(frame(ws.Pong, ""))
			}
			expectMessage(t, conn, text, "waiting")
		})
	})
}

func TestHandlerThatOnlyWrites(t *testing.T) {
	for name, reads := range map[string]int{"from the start": 0, "after a message": 1, "after several": 3} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, m servertest.Mode) {
				ended := make(chan error, 1)
				p := connect(t, serve(t, m, &websocket.Options{PingInterval: -1}, func(ctx context.Context, conn *websocket.Conn) error {
					for range reads {
						_, _, _ = conn.Read(ctx) // a failure shows in the write
					}
					err := conn.Write(ctx, text, []byte("news"))
					<-ctx.Done()
					ended <- err
					return nil
				}))
				p.Send(strings.Repeat(frame(ws.Text, "subscribe"), reads))
				p.expect(ws.Text, "news")
				p.Send(frame(ws.Ping, "p"))
				p.expect(ws.Pong, "p")
				p.Send(closeFrame(1000, ""))
				p.expectClose(1000)
				must(t, servertest.Receive(t, ended, "the context to end"))
			})
		})
	}
}

func TestPingWaitsForItsPong(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		ctx := patient(t)
		first := async(func() error { return conn.Ping(ctx) })
		p.next()
		second := async(func() error { return conn.Ping(ctx) })
		_, latest := p.next()
		p.Send(frame(ws.Pong, "unasked") + frame(ws.Ping, "p"))
		p.expect(ws.Pong, "p")
		expectPending(t, first, "Ping")
		p.Send(frame(ws.Pong, latest))
		must(t, servertest.Receive(t, first, "the first Ping"))
		must(t, servertest.Receive(t, second, "the second Ping"))
	})
}

func TestPongsDoNotPileUp(t *testing.T) {
	const pings = 20_000
	var flood strings.Builder
	for i := range pings {
		flood.WriteString(frame(ws.Ping, strconv.Itoa(i+1)))
	}
	conn, p := newSite(t, servertest.Mode{Impl: servertest.Auto}, nil).scripted()
	ctx := patient(t)
	written := async(func() error { return conn.Write(ctx, binary, tooMuch) })
	_, err := p.Reader.Peek(1)
	must(t, err)
	sent := async(func() error { _, err := p.Write([]byte(flood.String() + frame(ws.Text, "end"))); return err })
	expectMessage(t, conn, text, "end")
	p.next()
	must(t, <-sent)
	must(t, <-written)
	for pongs := 1; ; pongs++ {
		if _, payload := p.next(); payload == strconv.Itoa(pings) {
			return
		} else if pongs > pings/10 {
			t.Fatal("the pongs were all kept")
		}
	}
}
