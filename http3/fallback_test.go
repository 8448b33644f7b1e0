package http3_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/http3"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// announcing returns a server with no HTTP/3 of its own, that announces the port of udp.
func announcing(t *testing.T, udp net.Addr, h handler) *st.Server {
	_, port, _ := net.SplitHostPort(udp.String())
	return st.Start(t, st.Mode{Impl: st.Auto, TLS: true}, handler(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Alt-Svc", `h3=":`+port+`"`)
		h(w, r)
	}))
}

func TestSilentUDPLeavesRequestsToTCP(t *testing.T) {
	t.Parallel()
	_, silent := st.ListenPair(t)
	c := newCaller(t, announcing(t, silent.LocalAddr(), echo(nil)), http3.TransportConfig{QUICConfig: &quic.Config{HandshakeIdleTimeout: time.Hour}})
	for range 3 {
		c.expect(c.request("POST /", once(t, strings.NewReader("!"))), "HTTP/2.0!")
	}
	must(t, silent.SetReadDeadline(time.Now().Add(st.Patience)))
	if _, _, err := silent.ReadFrom(make([]byte, 2048)); err != nil {
		t.Errorf("QUIC was not tried: %v", err)
	}
}

// A blockable socket hears nothing once it is blocked.
type blockable struct {
	net.PacketConn
	blocked atomic.Bool
}

func (b *blockable) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		if n, addr, err := b.PacketConn.ReadFrom(p); err != nil || !b.blocked.Load() {
			return n, addr, err
		}
	}
}

func TestPathThatFallsSilentIsGivenUp(t *testing.T) {
	t.Parallel()
	tcp, udp := st.ListenPair(t)
	s, path := st.New(t, st.H3(), echo(nil)), &blockable{PacketConn: udp}
	s.StartH3(tcp, path, nil)
	c := newCaller(t, s, http3.TransportConfig{QUICConfig: &quic.Config{MaxIdleTimeout: 2 * time.Second}})
	c.upgrade()
	path.blocked.Store(true)
	c.expect(c.request("GET /", nil), "HTTP/2.0")
	c.expect(c.request("POST /", once(t, strings.NewReader("!"))), "HTTP/2.0!")
}

func TestOnlyASafeRequestIsRepeatedOnceItWasSent(t *testing.T) {
	for name, tt := range map[string]struct {
		method string
		fail   func()
		want   string
	}{
		"GET, connection lost":  {"GET", runtime.Goexit, "HTTP/2.0!"},
		"POST, connection lost": {"POST", runtime.Goexit, ""},
		"GET, stream reset":     {"GET", func() { panic(http.ErrAbortHandler) }, ""},
		"POST, stream reset":    {"POST", func() { panic(http.ErrAbortHandler) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := upgraded(t, func(http.ResponseWriter, *http.Request) { tt.fail() })
			got, err := c.fetch(c.request(tt.method+" /special", strings.NewReader("!")))
			if failure, failed := errors.AsType[*client.Error](err); got != tt.want || tt.want == "" && (!failed || !failure.Sent) {
				t.Errorf("got %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}

func TestEveryPOSTArrivesOnceWhileTheServerGoesAway(t *testing.T) {
	t.Parallel()
	var seen sync.Map
	var overQUIC, overTCP atomic.Int64
	record := handler(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			if _, twice := seen.LoadOrStore(string(body), true); twice {
				t.Errorf("%q came twice", body)
			}
			map[bool]*atomic.Int64{true: &overQUIC, false: &overTCP}[r.ProtoMajor == 3].Add(1)
		}
		sayProto(w, r)
	})
	going := st.Start(t, st.H3(), record)
	c := newCaller(t, announcing(t, going.Addr, record), http3.TransportConfig{})
	c.upgrade()
	var senders sync.WaitGroup
	defer senders.Wait()
	for i := range 8 {
		senders.Go(func() {
			for n := 0; overTCP.Load() < 50; n++ {
				if _, err := c.fetch(c.request("POST /", strings.NewReader(fmt.Sprint(i, n)))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	st.Eventually(t, "load", func() bool { return overQUIC.Load() > 100 })
	shutDown(t, going)()
}
