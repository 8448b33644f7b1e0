package server

import (
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet/internal/h2"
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
	s.core = h2.NewConfig(&s.HTTP2Config, headLimit, false)
	if s.PingTimeout <= 0 {
		s.PingTimeout = h2.DefaultPingTimeout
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
