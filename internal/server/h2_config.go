package server

import (
	"crypto/tls"
	"net/http"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/hpack"
)

const (
	defaultMaxStreams = 250

	// The connection's window is several times a stream's, so that a handler
	// which does not read its body leaves room for the others.
	defaultStreamWindow = 1 << 20
	defaultConnWindow   = 8 << 20

	maxTableSize       = 4 << 20
	defaultPingTimeout = 15 * time.Second
)

// h2Settings is an http.HTTP2Config with its defaults filled in.
type h2Settings struct {
	http.HTTP2Config
	core h2.Config
}

func newH2Settings(given *http.HTTP2Config, headLimit int) (s h2Settings) {
	if given != nil {
		s.HTTP2Config = *given
	}
	within := func(value, low, high, otherwise int) int {
		if value < low || value > high {
			return otherwise
		}
		return value
	}
	s.core = h2.Config{
		MaxStreams:       within(s.MaxConcurrentStreams, 1, h2.MaxWindow, defaultMaxStreams),
		MaxFrame:         within(s.MaxReadFrameSize, h2.MinFrameSize, h2.MaxFrameSize, h2.MinFrameSize),
		MaxHeaderList:    headLimit,
		StreamWindow:     within(s.MaxReceiveBufferPerStream, 1, h2.MaxWindow, defaultStreamWindow),
		ConnWindow:       within(s.MaxReceiveBufferPerConnection, h2.InitialWindow, h2.MaxWindow, defaultConnWindow),
		DecoderTableSize: within(s.MaxDecoderHeaderTableSize, 1, maxTableSize, hpack.DefaultTableSize),
		EncoderTableSize: within(s.MaxEncoderHeaderTableSize, 1, maxTableSize, hpack.DefaultTableSize),
	}
	if s.PingTimeout <= 0 {
		s.PingTimeout = defaultPingTimeout
	}
	return s
}

// adequate reports whether a connection's TLS meets RFC 9113, 9.2: version 1.2 at
// least, and then with an ephemeral key exchange and an AEAD cipher.
func (s *h2Settings) adequate(state *tls.ConnectionState) bool {
	if state.Version != tls.VersionTLS12 || s.PermitProhibitedCipherSuites {
		return state.Version >= tls.VersionTLS12
	}
	suite := tls.CipherSuiteName(state.CipherSuite)
	return strings.HasPrefix(suite, "TLS_ECDHE_") && (strings.Contains(suite, "_GCM_") || strings.Contains(suite, "_POLY1305"))
}
