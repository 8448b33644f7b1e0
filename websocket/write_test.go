package websocket_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func stream(ctx context.Context, conn *websocket.Conn, msg []byte, piece int) error {
	w, err := conn.Writer(ctx, text)
	if err != nil {
		return err
	}
	for p := range slices.Chunk(msg, piece) {
		if _, err := w.Write(p); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestWriterStreams(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := serve(t, m, compressing, echo)
		for _, opts := range []*websocket.Options{nil, compressing} {
			conn := dial(t, s, opts)
			for _, size := range []int{0, 10, 16 << 10, 150_000} {
				for _, piece := range []int{1001, 16 << 10, 100_000} {
					msg := strings.ReplaceAll(servertest.Payload(size), "0.", "é")
					must(t, stream(patient(t), conn, []byte(msg), piece))
					expectMessage(t, conn, text, msg)
				}
			}
		}
	})
}

func TestOnlyControlFramesComeBetweenFragments(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		w, err := conn.Writer(patient(t), binary)
		must(t, err)
		first := servertest.Payload(16 << 10)
		_, err = io.WriteString(w, first)
		must(t, err)
		p.expect(ws.Binary, first)

		var g websocket.Group
		g.Add(conn)
		must(t, g.Broadcast(text, []byte("broadcast")))
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := conn.Write(ctx, text, []byte("impatient")); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a write during another gives %v", err)
		}
		p.Send(frame(ws.Ping, "p"))
		p.expect(ws.Pong, "p")
		must(t, w.Close())
		p.expect(ws.Continuation, "")
		p.expect(ws.Text, "broadcast")
	})
}

func TestConcurrentWriters(t *testing.T) {
	const writers, each = 6, 12
	message := func(writer, i int) string { return strings.Repeat(fmt.Sprintf("%d %2d ", writer, i), 1+i*1500) }
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, compressing)
		for _, opts := range []*websocket.Options{nil, compressing} {
			client := dial(t, s.Server, opts)
			server, ctx := s.accepted(), patient(t)
			var g websocket.Group
			g.MaxQueuedBytes = 1 << 30
			g.Add(server)
			ways := []func([]byte) error{
				func(p []byte) error { return server.Write(ctx, text, p) },
				func(p []byte) error { return stream(ctx, server, p, 7000) },
				func(p []byte) error { return g.Broadcast(text, p) },
			}
			var wg sync.WaitGroup
			defer wg.Wait()
			for writer := range writers {
				wg.Go(func() {
					for i := range each {
						if err := ways[(writer+i)%len(ways)]([]byte(message(writer, i))); err != nil {
							t.Errorf("writing: %v", err)
						}
					}
				})
			}
			var next [writers]int
			for range writers * each {
				_, got, err := client.Read(ctx)
				must(t, err)
				writer := int(got[0] - '0')
				if string(got) != message(writer, next[writer]) {
					t.Fatalf("got %.20q (%d bytes), want number %d", got, len(got), next[writer])
				}
				next[writer]++
			}
		}
	})
}

func TestInvalidMessagesAreNotSent(t *testing.T) {
	conn, p := newSite(t, servertest.Mode{Impl: servertest.Auto}, nil).scripted()
	if conn.Write(patient(t), text, []byte("\xff")) == nil || conn.Write(patient(t), 9, nil) == nil || new(websocket.Group).Broadcast(text, []byte("\xff")) == nil {
		t.Error("an invalid message gave no error")
	}
	must(t, conn.Write(patient(t), text, []byte("fine")))
	p.expect(ws.Text, "fine")
	if stream(patient(t), conn, []byte("\xe2\x82"), 1) == nil {
		t.Error("a text that ends within a character gave no error")
	}
	p.finishClose(1011)
}

func TestWriterStopsWithItsContext(t *testing.T) {
	conn, p := newSite(t, servertest.Mode{Impl: servertest.Auto}, nil).scripted()
	ctx, cancel := context.WithCancel(t.Context())
	w, err := conn.Writer(ctx, text)
	cancel()
	must(t, err)
	if _, err := io.WriteString(w, "late"); !errors.Is(err, context.Canceled) || !errors.Is(w.Close(), context.Canceled) {
		t.Errorf("got %v", err)
	}
	p.finishClose(1011)
}

// writeUntilError is for a peer that does not read.
func writeUntilError(ctx context.Context, conn *websocket.Conn) error {
	for msg := make([]byte, 1<<20); ; {
		if err := conn.Write(ctx, binary, msg); err != nil {
			return err
		}
	}
}

func TestContextEndsDuringAWrite(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		written := async(func() error { return conn.Write(ctx, binary, tooMuch) })
		p.ExpectBytes("\x82")
		cancel()
		if err := servertest.Receive(t, written, "the write"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		_ = expectEnd(t, conn, websocket.StatusAbnormalClosure)
	})
}

// tooMuch is more than the buffers of a socket hold.
var tooMuch = make([]byte, 32<<20)
