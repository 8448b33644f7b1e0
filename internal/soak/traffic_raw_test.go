package soak

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

// A wire is an HTTP/1.1 connection with no client library in the way.
type wire struct {
	net.Conn
	socket net.Conn
	in     *bufio.Reader
}

func dial(addr string, secure bool) (*wire, error) {
	socket, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: socket, socket: socket}
	if secure {
		config := st.ClientTLS()
		config.ServerName = "localhost"
		w.Conn = tls.Client(socket, config)
	}
	w.in = bufio.NewReader(w.Conn)
	return w, socket.SetDeadline(time.Now().Add(patience))
}

func (j job) bytes() []byte {
	var b bytes.Buffer
	_ = j.request("http://localhost").Write(&b) // neither side can fail
	return b.Bytes()
}

func (w *wire) send(j job) (err error) {
	p := j.bytes()
	switch j.trick {
	case slowWrite: // the first pieces split the head
		for _, n := range []int{1 + rand.N(40), 1 + rand.N(40), len(p) / 4} {
			if _, err := w.Write(p[:n]); err != nil {
				return err
			}
			p = p[n:]
			time.Sleep(slowPause)
		}
	case resetEarly:
		_, _ = w.Write(p[:rand.N(len(p))]) // it is given up either way
		return errSabotage
	}
	if _, err = w.Write(p); err == nil && j.trick == halfClose {
		_ = w.Conn.(interface{ CloseWrite() error }).CloseWrite() // reading shows a failure
		_ = w.socket.(*net.TCPConn).CloseWrite()
	}
	return err
}

func (w *wire) receive(j job) error {
	resp, err := http.ReadResponse(w.in, nil)
	if err != nil {
		return err
	}
	return j.check(resp.StatusCode, resp.Header.Get(echoHeader), resp.Body)
}

func (w *wire) exchange(j job) error {
	if err := w.send(j); err != nil {
		return err
	}
	return w.receive(j)
}

var wireTricks = append([]trick{halfClose, halfClose}, allTricks...)

// visitRaw makes requests in turn on a new connection, until one ends it.
func visitRaw(v *visit) {
	w, err := dial(v.door.Addr.String(), v.door.Mode.TLS)
	if err != nil {
		v.record(job{trick: plain}, err)
		return
	}
	defer w.Close()
	for range 8 {
		j := newJob(wireTricks)
		err := w.exchange(j)
		if v.record(j, err); err != nil {
			reset(w.socket)
		}
		if err != nil || j.trick == halfClose {
			return
		}
	}
}

// visitPipelined sends requests without waiting. Only the last may end the connection.
func visitPipelined(v *visit) {
	w, err := dial(v.door.Addr.String(), v.door.Mode.TLS)
	if err != nil {
		v.record(job{trick: plain}, err)
		return
	}
	var jobs []job
	var batch []byte
	for range 1 + rand.N(10) {
		j := newJob(harmless)
		jobs, batch = append(jobs, j), append(batch, j.bytes()...)
	}
	last := newJob([]trick{resetLate, panicEarly, panicLate})
	jobs, batch = append(jobs, last), append(batch, last.bytes()...)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer reset(w.socket)
	writing.Go(func() { _, _ = w.Write(batch) }) // reading shows a failure
	for _, j := range jobs {
		err := w.receive(j)
		if v.record(j, err); err != nil {
			return
		}
	}
}

// visitWebSocket has messages echoed, and ends by a close frame, a reset or a panic.
func visitWebSocket(v *visit) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	sockets := make(chan net.Conn, 1)
	tr := &http.Transport{TLSClientConfig: st.ClientTLS(), DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, addr)
		sockets <- socket
		return socket, err
	}}
	defer tr.CloseIdleConnections()
	opts := &websocket.DialOptions{Transport: tr, Options: websocket.Options{Compression: rand.N(2) == 0}}
	conn, _, err := websocket.Dial(ctx, "ws"+strings.TrimPrefix(v.door.URL("/echo"), "http"), opts)
	if err != nil {
		v.record(job{trick: plain}, err)
		return
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	for range 6 {
		j := newJob([]trick{plain, plain, slowRead, slowRead, resetLate, panicEarly})
		j.down = min(j.down, 1<<17)
		err := echoMessage(ctx, conn, j)
		if v.record(j, err); err != nil {
			reset(<-sockets)
			return
		}
	}
}

func echoMessage(ctx context.Context, conn *websocket.Conn, j job) error {
	typ, want := websocket.MessageBinary, j.download()
	if j.trick == panicEarly {
		want = []byte(plannedPanic)
	} else if j.std {
		typ, want = websocket.MessageText, hex.AppendEncode(nil, want)
	}
	if err := conn.Write(ctx, typ, want); err != nil {
		return err
	}
	if j.trick == resetLate {
		return errSabotage
	}
	gotType, r, err := conn.Reader(ctx)
	if err != nil {
		return err
	}
	if gotType != typ {
		return fmt.Errorf("%w: a message of type %v", errWrong, gotType)
	}
	if j.trick == slowRead {
		r = &slowReader{r, len(want)/4 + 1, 0}
	}
	got, err := io.ReadAll(r)
	return compare(got, err, want)
}

func smallJob(up int) job { return job{id: lastID.Add(1), trick: plain, up: up, down: 100} }

// postOnce makes one request on a connection of its own, and never tries again.
func postOnce(addr string) error {
	w, err := dial(addr, false)
	if err != nil {
		return err
	}
	defer reset(w.socket) // which leaves no port in TIME-WAIT
	return w.exchange(smallJob(100))
}
