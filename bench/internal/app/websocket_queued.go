package app

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	coder "github.com/coder/websocket"
	gorilla "github.com/gorilla/websocket"
)

// queues broadcast as the chat examples of gorilla and coder do: each connection has a
// channel, and a goroutine that writes what comes on it.
type queues[T any] struct{ room[chan T] }

func (q *queues[T]) subscribe(write func(T) error) (cancel func()) {
	queue := make(chan T, 16)
	q.join(queue)
	go func() {
		for msg := range queue {
			_ = write(msg) // the reader sees the failure too
		}
	}()
	return func() { q.leave(queue); close(queue) }
}

func (q *queues[T]) publish(msg T) {
	q.each(func(queue chan T) {
		select {
		case queue <- msg:
		default: // a slow reader; the load generator would miss the message
		}
	})
}

// eachMessage reads messages into one buffer, which spares a library's allocation for each.
func eachMessage[T any](next func() (T, io.Reader, error), handle func(T, []byte) error) {
	var buf bytes.Buffer
	for {
		typ, r, err := next()
		if err != nil {
			return
		}
		buf.Reset()
		if _, err := buf.ReadFrom(r); err != nil || handle(typ, buf.Bytes()) != nil {
			return
		}
	}
}

// serveGorilla pools its write buffers, as gorilla advises for many connections.
func serveGorilla(cfg Config) error {
	var all queues[*gorilla.PreparedMessage]
	upgrader := gorilla.Upgrader{WriteBufferPool: new(sync.Pool)}
	upgrade := func(w http.ResponseWriter, r *http.Request) (*gorilla.Conn, error) {
		return upgrader.Upgrade(w, r, nil)
	}
	return onUpgrade(cfg, upgrade, func(conn *gorilla.Conn) {
		defer conn.Close()
		if !cfg.Broadcast {
			eachMessage(conn.NextReader, conn.WriteMessage)
			return
		}
		defer all.subscribe(conn.WritePreparedMessage)()
		eachMessage(conn.NextReader, func(typ int, p []byte) error {
			msg, err := gorilla.NewPreparedMessage(typ, p)
			if err == nil {
				all.publish(msg)
			}
			return err
		})
	})
}

func serveCoder(cfg Config) error {
	var all queues[[]byte]
	ctx := context.Background()
	upgrade := func(w http.ResponseWriter, r *http.Request) (*coder.Conn, error) { return coder.Accept(w, r, nil) }
	return onUpgrade(cfg, upgrade, func(conn *coder.Conn) {
		defer conn.CloseNow() //nolint:errcheck // the peer has gone
		next := func() (coder.MessageType, io.Reader, error) { return conn.Reader(ctx) }
		if !cfg.Broadcast {
			eachMessage(next, func(typ coder.MessageType, p []byte) error { return conn.Write(ctx, typ, p) })
			return
		}
		defer all.subscribe(func(p []byte) error { return conn.Write(ctx, coder.MessageBinary, p) })()
		eachMessage(next, func(_ coder.MessageType, p []byte) error {
			all.publish(bytes.Clone(p))
			return nil
		})
	})
}
