package websocket_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func TestEcho(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := serve(t, m, compressing, echo)
		for _, opts := range []*websocket.Options{nil, compressing} {
			conn := dial(t, s, opts)
			for _, size := range []int{0, 1, 125, 126, 511, 512, 65535, 65536, 1 << 20} {
				expectEcho(t, conn, binary, servertest.Payload(size))
			}
			expectEcho(t, conn, text, strings.Repeat("aé€😀", 10_000))
			must(t, conn.Close(websocket.StatusNormalClosure, ""))
		}
	})
}

func TestFaultsCloseWithTheirCodes(t *testing.T) {
	half := strings.Repeat("x", 1<<19)
	tests := map[string]struct {
		input string
		code  int
	}{
		"unmasked":                 {"\x81\x01a", 1002},
		"unknown opcode":           {frame(3, ""), 1002},
		"stray continuation":       {frame(ws.Continuation, "a"), 1002},
		"more input after a fault": {frame(3, "") + frame(ws.Binary, half), 1002},
		"bad close code":           {frame(ws.Close, "\x03\xee"), 1002},
		"corrupt compression":      {compressed(ws.Binary, "\xff\xff"), 1002},
		"bad text":                 {frame(ws.Text, "\xff"), 1007},
		"text that ends too soon":  {frame(ws.Text, "\xe2\x82"), 1007},
		"bad text, unfinished":     {frame(ws.Text, "a\xf4\x90"+half)[:20], 1007},
		"bad compressed text":      {compressed(ws.Text, deflate("", "a\xff", false)), 1007},
		"bad close reason":         {frame(ws.Close, "\x03\xe8\xff"), 1007},
		"declared too long":        {frame(ws.Binary, half+half+"x")[:14], 1009},
		"fragments too long":       {fragment(ws.Binary, half) + fragment(ws.Continuation, half) + frame(ws.Continuation, "x"), 1009},
		"inflates by one too many": {compressed(ws.Binary, deflate("", half+half+"x", false)), 1009},
		"bomb, unfinished":         {masked(ws.Header{Opcode: ws.Binary, Compressed: true}, deflate("", strings.Repeat(half, 8), false)), 1009},
	}
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := serve(t, m, compressing, echo)
		for name, tt := range tests {
			t.Run(name, func(t *testing.T) {
				p := connect(t, s)
				p.Send(frame(ws.Text, "fine") + tt.input)
				p.expect(ws.Text, "fine")
				p.expectClose(tt.code)
				p.ExpectClosed()
			})
		}
	})
}

func TestMaxMessageSize(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := serve(t, m, &websocket.Options{MaxMessageSize: -1}, echo)
		conn := dial(t, s, &websocket.Options{MaxMessageSize: 2 << 20})
		expectEcho(t, conn, binary, strings.Repeat("x", 2<<20))
		must(t, conn.Write(patient(t), binary, make([]byte, 2<<20+1)))
		_, _, err := conn.Read(patient(t))
		expectStatus(t, err, websocket.StatusMessageTooBig)
	})
}

// RFC 7692, 7.2.1: a final block need not be a message's last.
func TestFinalDeflateBlocks(t *testing.T) {
	const line = "a line that is worth referring to. "
	conn, p := newSite(t, servertest.Mode{Impl: servertest.Auto}, compressing).scripted()
	for payload, want := range map[string]string{
		deflate("", line, true) + "\x00": line,
		deflate("", line, true):          line,
		"\x00":                           "",
		deflate("", line, true) + deflate("", "", true) + deflate(line, line+"end", false): line + line + "end",
	} {
		p.Send(compressed(ws.Text, payload))
		expectMessage(t, conn, text, want)
	}
}

func TestReaderStreams(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, compressing).scripted()
		p.Send(fragment(ws.Text, "one \xe2"))
		typ, r, err := conn.Reader(patient(t))
		must(t, err)
		start := make([]byte, 5)
		if _, err := io.ReadFull(r, start); err != nil || typ != text || string(start) != "one \xe2" {
			t.Fatalf("got type %d, %q, %v", typ, start, err)
		}
		p.Send(frame(ws.Ping, "p") + fragment(ws.Continuation, "\x82\xac two") + frame(ws.Continuation, ""))
		if rest, err := io.ReadAll(r); err != nil || string(rest) != "\x82\xac two" {
			t.Fatalf("got %q, %v", rest, err)
		}
		p.expect(ws.Pong, "p")

		p.Send(compressed(ws.Binary, deflate("", servertest.Payload(100_000), false)) + frame(ws.Text, "next") + fragment(ws.Text, "cut"))
		_, dropped, err := conn.Reader(patient(t))
		must(t, err)
		expectMessage(t, conn, text, "next")
		if n, err := dropped.Read(start); n != 0 || err == nil || err == io.EOF {
			t.Errorf("a dropped message gives %d, %v", n, err)
		}

		p.CloseWrite()
		_, r, err = conn.Reader(patient(t))
		must(t, err)
		_, err = io.ReadAll(r)
		if expectStatus(t, err, websocket.StatusAbnormalClosure); errors.Is(err, io.EOF) {
			t.Errorf("a cut message ends with %v", err)
		}
	})
}

func readBriefly(conn *websocket.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	_, _, err := conn.Read(ctx)
	return err
}

func expectReadsToSurviveTimeouts(t *testing.T, reader, writer *websocket.Conn) {
	t.Helper()
	for range 3 {
		if err := readBriefly(reader); err != context.DeadlineExceeded { //nolint:errorlint // not as the cause of a close
			t.Fatalf("got %v", err)
		}
		must(t, writer.Write(patient(t), text, []byte("still here")))
		expectMessage(t, reader, text, "still here")
	}
}

func TestContextEndsBetweenMessages(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, nil)
		client := dial(t, s.Server, nil)
		server := s.accepted()
		expectReadsToSurviveTimeouts(t, server, client)
		expectReadsToSurviveTimeouts(t, client, server)
	})
}

func TestContextEndsWithinAMessage(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		p.Send(fragment(ws.Text, "begun"))
		var err error
		servertest.Eventually(t, "the message to begin", func() bool { err = readBriefly(conn); return websocket.CloseStatus(err) != -1 })
		if expectStatus(t, err, websocket.StatusAbnormalClosure); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		p.ExpectClosed()
	})
}
