//go:build linux

package drive

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// The first bytes of whole frames.
const (
	binaryFrame = 0x82
	pingFrame   = 0x89
	pongFrame   = 0x8a
)

// A message is random bytes after a serial number, so that no reply can pass for another.
type message struct {
	payload []byte
	frame   []byte // payload as a client sends it
}

const serialSize = 8

func newMessage(size int) *message {
	m := &message{payload: make([]byte, size)}
	_, _ = rand.Read(m.payload) // it never fails
	m.frame = clientFrame(binaryFrame, m.payload)
	return m
}

var maskKey = [4]byte{0x37, 0xa1, 0x5c, 0xe9}

// clientFrame frames a payload of under 64 KiB.
func clientFrame(first byte, payload []byte) []byte {
	frame := []byte{first, 0x80 | byte(len(payload))}
	if len(payload) >= 126 {
		frame = binary.BigEndian.AppendUint16([]byte{first, 0x80 | 126}, uint16(len(payload)))
	}
	frame = append(frame, maskKey[:]...)
	for i, b := range payload {
		frame = append(frame, b^maskKey[i%4])
	}
	return frame
}

// numbered returns the frame with a serial number. It holds until the next call.
func (m *message) numbered(serial uint64) []byte {
	key := uint64(binary.BigEndian.Uint32(maskKey[:]))
	binary.BigEndian.PutUint64(m.frame[len(m.frame)-len(m.payload):], serial^(key<<32|key))
	return m.frame
}

// check compares a server's frame with the message of a serial number.
func (m *message) check(first byte, got []byte, serial uint64) error {
	if first != binaryFrame || len(got) != len(m.payload) || binary.BigEndian.Uint64(got) != serial || !bytes.Equal(got[serialSize:], m.payload[serialSize:]) {
		return fmt.Errorf("got frame %#x of %d bytes, %.16x; want message %#x of %d", first, len(got), got, serial, len(m.payload))
	}
	return nil
}

// cutFrame returns a server's first frame in b and what follows it, if all of it is there.
func cutFrame(b []byte) (first byte, payload, rest []byte, ok bool) {
	if len(b) < 2 {
		return 0, nil, b, false
	}
	start, size := 2, int(b[1])
	if size == 126 && len(b) >= 4 {
		start, size = 4, int(binary.BigEndian.Uint16(b[2:]))
	}
	if len(b) < start+size {
		return 0, nil, b, false
	}
	return b[0], b[start : start+size], b[start+size:], true
}

// OpenWebSocket connects and makes the handshake, with the key and answer of RFC 6455, 1.3.
func OpenWebSocket(addr string) (_ net.Conn, err error) {
	conn, err := dial(addr)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n", addr); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusSwitchingProtocols || resp.Header.Get("Sec-WebSocket-Accept") != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" {
		return nil, fmt.Errorf("the handshake got %s, %v", resp.Status, resp.Header)
	}
	return conn, nil
}

// EchoOnce has a WebSocket echo one message of 64 bytes.
func EchoOnce(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	m := newMessage(64)
	if _, err := conn.Write(m.numbered(1)); err != nil {
		return err
	}
	in := make([]byte, 2+len(m.payload))
	if _, err := io.ReadFull(conn, in); err != nil {
		return err
	}
	first, payload, _, _ := cutFrame(in)
	return m.check(first, payload, 1)
}

// webSocket opens one in the loop, and answers its pings.
func (lp *loop) webSocket(addr string, onFrame func(l *link, first byte, payload []byte) error) (*link, error) {
	conn, err := OpenWebSocket(addr)
	if err != nil {
		return nil, err
	}
	l, err := lp.adopt(conn)
	if err != nil {
		return nil, err
	}
	l.take = func(in []byte) (_ []byte, err error) {
		for err == nil {
			first, payload, rest, ok := cutFrame(in)
			if !ok {
				break
			}
			if in = rest; first == pingFrame {
				err = l.send(clientFrame(pongFrame, payload))
			} else {
				err = onFrame(l, first, payload)
			}
		}
		return in, err
	}
	return l, nil
}

func echo(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	m := newMessage(cfg.Size)
	var echoes int64
	for i := range cfg.Conns {
		serial := uint64(i) << 32
		l, err := lp.webSocket(cfg.Addr, func(l *link, first byte, payload []byte) error {
			if err := m.check(first, payload, serial); err != nil {
				return err
			}
			echoes++
			serial++
			return l.send(m.numbered(serial))
		})
		if err == nil {
			err = l.send(m.numbered(serial))
		}
		if err != nil {
			return Result{}, err
		}
	}
	// The first echoes were made, and their buffers grown, before the clock starts.
	if err := lp.until(func() bool { return echoes >= 2*int64(cfg.Conns) }); err != nil {
		return Result{}, err
	}
	return cfg.timed(func() (int64, error) {
		echoes = 0
		err := lp.until(after(cfg.Duration))
		return echoes, err
	})
}

// broadcast counts deliveries. The next message is sent when all have the last, so no
// server gains by writing several at once.
func broadcast(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	m := newMessage(cfg.Size)
	var (
		sender    *link
		sent, got int64
	)
	for range cfg.Conns {
		var next uint64
		sender, err = lp.webSocket(cfg.Addr, func(_ *link, first byte, payload []byte) error {
			got++
			next++
			return m.check(first, payload, next)
		})
		if err != nil {
			return Result{}, err
		}
	}
	// The sender was the last to connect, but a server may add members after it has answered them.
	time.Sleep(100 * time.Millisecond)
	deliver := func() error {
		sent++
		if err := sender.send(m.numbered(uint64(sent))); err != nil {
			return err
		}
		return lp.until(func() bool { return got >= sent*int64(cfg.Conns) })
	}
	if err := deliver(); err != nil {
		return Result{}, err
	}
	return cfg.timed(func() (n int64, err error) {
		for over := after(cfg.Duration); err == nil && !over(); n += int64(cfg.Conns) {
			err = deliver()
		}
		return n, err
	})
}
