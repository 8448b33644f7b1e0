//go:build linux

package drive

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"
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

// EchoOnce has a WebSocket echo one message of 64 bytes, and answers pings that come before it.
func EchoOnce(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	m := newMessage(64)
	if _, err := conn.Write(m.numbered(1)); err != nil {
		return err
	}
	for in := make([]byte, 2+math.MaxUint8); ; {
		if _, err := io.ReadFull(conn, in[:2]); err != nil {
			return err
		}
		payload := in[2 : 2+int(in[1])]
		if _, err := io.ReadFull(conn, payload); err != nil {
			return err
		}
		if in[0] != pingFrame {
			return m.check(in[0], payload, 1)
		}
		if _, err := conn.Write(clientFrame(pongFrame, payload)); err != nil {
			return err
		}
	}
}
