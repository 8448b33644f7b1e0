package http3_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"testing"

	"github.com/quic-go/quic-go"
	quichttp "github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet/http3"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// tickets reports when a session can be resumed.
type tickets struct {
	tls.ClientSessionCache
	stored chan struct{}
}

func (c tickets) Put(key string, session *tls.ClientSessionState) {
	c.ClientSessionCache.Put(key, session)
	select {
	case c.stored <- struct{}{}:
	default:
	}
}

func dialQUIC(t *testing.T, s *st.Server, config *tls.Config) *quic.Conn {
	conn, err := quic.DialAddrEarly(t.Context(), s.Addr.String(), config, nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseWithError(0, "") })
	st.Receive(t, conn.HandshakeComplete(), "the handshake")
	return conn
}

// resumable returns a configuration that holds a ticket of s.
func resumable(t *testing.T, s *st.Server) *tls.Config {
	config, cache := st.H3TLS(), tickets{tls.NewLRUClientSessionCache(1), make(chan struct{}, 1)}
	config.ClientSessionCache = cache
	conn := dialQUIC(t, s, config)
	st.Receive(t, cache.stored, "a ticket")
	must(t, conn.CloseWithError(0, ""))
	return config
}

func TestEarlyDataIsOffUnlessAllowed(t *testing.T) {
	for _, opts := range []*http3.Options{nil, {QUICConfig: new(quic.Config)}, {QUICConfig: &quic.Config{Allow0RTT: true}}} {
		s := startWith(t, st.H3(), sayProto, opts)
		if state := dialQUIC(t, s, resumable(t, s)).ConnectionState(); !state.TLS.DidResume || state.Used0RTT != (opts != nil && opts.QUICConfig.Allow0RTT) {
			t.Errorf("%+v: resumed %t, with 0-RTT %t", opts, state.TLS.DidResume, state.Used0RTT)
		}
	}
}

// A gatedSocket receives nothing until its gate opens, so no handshake on it can end.
type gatedSocket struct {
	net.PacketConn
	gate *st.Gate
}

func (s gatedSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	s.gate.Hold()
	return s.PacketConn.ReadFrom(p)
}

func TestUnsafeEarlyRequestWaitsForTheHandshake(t *testing.T) {
	served := make(chan string, 2)
	s := startWith(t, st.H3(), handler(func(_ http.ResponseWriter, r *http.Request) { served <- r.Method }), &http3.Options{QUICConfig: &quic.Config{Allow0RTT: true}})
	_, udp := st.ListenPair(t)
	gate := st.NewGate(t)
	conn, err := quic.DialEarly(t.Context(), gatedSocket{udp, gate}, net.UDPAddrFromAddrPort(s.Addr.(*net.TCPAddr).AddrPort()), resumable(t, s), nil)
	must(t, err)
	client := new(quichttp.Transport).NewClientConn(conn)
	for i, method := range []string{http.MethodPost, http.MethodGet} {
		stream, err := client.OpenRequestStream(t.Context())
		must(t, err)
		req, _ := http.NewRequest(method, s.URL("/"), nil)
		must(t, stream.SendRequestHeader(req))
		st.Eventually(t, "the request to arrive", func() bool { return s.Ramjet.Stats().Requests > uint64(i) })
	}
	if first := st.Receive(t, served, "the GET"); first != http.MethodGet || len(served) > 0 {
		t.Fatal("the POST was served before the handshake")
	}
	gate.Open()
	st.Receive(t, served, "the POST")
}
