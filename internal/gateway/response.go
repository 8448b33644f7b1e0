package gateway

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/layer"
)

// fail answers a request for which no upstream has.
func (g *Gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusBadGateway
	switch {
	case errors.Is(err, errInbound):
		status = http.StatusBadRequest
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // the client has gone
	case errors.Is(err, ratelimit.ErrLimited):
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	case errors.Is(err, breaker.ErrOpen):
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "5")
	case errors.Is(err, context.DeadlineExceeded):
		status = http.StatusGatewayTimeout
	case layer.Describe(r, err).Phase == client.PhaseRequest:
		status = http.StatusBadRequest
	}
	if status == http.StatusBadGateway || status == http.StatusGatewayTimeout {
		g.cfg.Logger.Warn("gateway: no response", "status", status, "error", err)
	}
	http.Error(w, http.StatusText(status), status)
}

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// A piece is the outcome of one read.
type piece struct {
	data []byte
	err  error
}

func (b *buffer) fill(r io.Reader) piece {
	n, err := r.Read(b[:])
	return piece{b[:n], err}
}

// relay sends resp on, each piece as it comes.
func (g *Gateway) relay(w http.ResponseWriter, r *http.Request, resp *http.Response) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	// A head with a length goes out with the first piece, so until that comes it is not
	// too late for a 502. Any other may begin a stream that has nothing to say yet.
	var first piece
	if resp.ContentLength > 0 {
		if first = buf.fill(resp.Body); len(first.data) == 0 && first.err != nil && first.err != io.EOF {
			g.fail(w, r, first.err)
			return
		}
	}
	layer.StripHopByHop(resp.Header)
	delete(resp.Header, "Alt-Svc") // it is about the upstream's ports, and clients would take it for ours
	h := w.Header()
	h["Content-Type"] = nil // keeps the server from guessing one
	maps.Copy(h, resp.Header)
	if len(resp.Trailer) > 0 {
		h.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", "))
		delete(h, "Content-Length") // HTTP/1 has trailers only after chunks
	}
	w.WriteHeader(resp.StatusCode)
	if resp.Body != http.NoBody {
		if err := stream(w, resp, buf, first); err != nil {
			if r.Context().Err() == nil {
				g.cfg.Logger.Warn("gateway: a response was cut short", "method", r.Method, "path", r.URL.Path, "error", err)
			}
			panic(http.ErrAbortHandler) // so that it does not pass for whole
		}
	}
	layer.StripHopByHop(resp.Trailer)
	for name, values := range resp.Trailer {
		delete(h, name) // or a header of that name would be sent again
		h[http.TrailerPrefix+name] = values
	}
}

// stream sends p and then the rest of the body.
func stream(w http.ResponseWriter, resp *http.Response, buf *buffer, p piece) error {
	for left := resp.ContentLength; ; p = buf.fill(resp.Body) {
		if len(p.data) > 0 {
			if _, err := w.Write(p.data); err != nil {
				return err
			}
		}
		if p.err == io.EOF {
			return nil
		} else if p.err != nil {
			return p.err
		}
		// The last piece goes out with the end, unless that may be far behind, as in HTTP/2.
		if left -= int64(len(p.data)); left != 0 || resp.ProtoMajor > 1 && resp.ContentLength > 0 {
			if err := http.NewResponseController(w).Flush(); err != nil {
				return err
			}
		}
	}
}
