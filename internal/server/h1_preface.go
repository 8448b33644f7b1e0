package server

import (
	"bytes"
	"strings"

	"github.com/ramjet/ramjet/internal/h2"
)

// mayBeH2 reports whether the next bytes are the first on a connection that could
// speak HTTP/2 in cleartext (RFC 9113, 3.3).
func (s *h1Stream) mayBeH2() bool {
	return s.requests == 0 && s.info.TLS == nil && s.svc.protocols.UnencryptedHTTP2()
}

// readPreface reads until the input either is HTTP/2's preface or differs from it.
func (s *h1Stream) readPreface() outcome {
	for waited := false; ; waited = true {
		read := s.in.Unread()
		n := min(len(read), len(h2.Preface))
		switch matches := strings.HasPrefix(h2.Preface, string(read[:n])); {
		case !matches && s.svc.protocols.HTTP1():
			return proceed
		case !matches:
			s.counters.errors.Add(1)
			return closeGently
		case n == len(h2.Preface):
			return becomeH2
		case !waited:
			s.await(phaseHead, s.svc.headTimeout)
		}
		if s.in.Fill(s.io) != nil {
			return closeNow
		}
	}
}

// namesHTTP reports whether the first line of the input names a version of HTTP/1.
// If not, its sender may be an HTTP/2 client, to which an HTTP/1 error is noise.
func (s *h1Stream) namesHTTP() bool {
	line, _, whole := bytes.Cut(s.in.Unread(), []byte("\n"))
	return !whole || bytes.Contains(line, []byte("HTTP/"))
}
