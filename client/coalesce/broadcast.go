package coalesce

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/ramjet/ramjet/internal/layer"
)

// chunkSize is how much of a shared body is read at once.
const chunkSize = 32 << 10

var seed = maphash.MakeSeed()

// A broadcast is a body with several readers. The flight's goroutine reads it as fast
// as the fastest wants it, into chunks that are kept until the slowest has had them.
type broadcast struct {
	t      *Transport
	resp   *http.Response
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	changed sync.Cond // for readers
	wanted  sync.Cond // for the pump
	readers map[*reader]bool
	hungry  bool // some reader has had everything

	chunks     [][]byte
	start, end int64        // the part of the body that chunks hold
	dropped    maphash.Hash // of what came before start
	err        error        // how the body has ended
	trailer    http.Header
}

// A reader is one caller's body.
type reader struct {
	b    *broadcast
	req  *http.Request
	resp *http.Response

	// The rest is guarded by b.mu.
	stop   func() bool
	unread []byte // of the chunk that ends at offset
	offset int64
	index  int // of the next chunk in b.chunks
	err    error

	// A reader that has been left behind goes on with a call of its own.
	behind bool
	sum    uint64 // of the body up to offset
	cancel context.CancelFunc
	own    *http.Response
}

func (f *flight) broadcast(resp *http.Response, waiters []*waiter) {
	b := &broadcast{t: f.t, resp: resp, cancel: f.cancel, readers: map[*reader]bool{}}
	b.changed.L, b.wanted.L = &b.mu, &b.mu
	b.dropped.SetSeed(seed)
	b.mu.Lock()
	for _, w := range waiters {
		own := *resp
		own.Header, own.Trailer, own.Request = resp.Header.Clone(), resp.Trailer.Clone(), f.requestFor(w, resp)
		if resp.Body != http.NoBody {
			ctx := w.req.Context()
			r := &reader{b: b, req: w.req, resp: &own}
			r.stop = context.AfterFunc(ctx, func() { _ = r.end(layer.Interruption(ctx)) })
			b.readers[r], own.Body = true, r
		}
		f.answer(w, answer{resp: &own})
	}
	b.mu.Unlock()
	b.pump()
}

func (b *broadcast) pump() {
	defer b.cancel(nil)
	defer b.resp.Body.Close()
	life := b.t.next.Life
	defer context.AfterFunc(life, func() { b.add(nil, context.Cause(life)); b.cancel(nil) })()
	var space []byte
	for b.awaitHunger() {
		if len(space) == 0 {
			size := int64(chunkSize)
			if left := b.resp.ContentLength - b.end; left >= 0 && left < size {
				size = left + 1 // with room to find the end
			}
			space = make([]byte, size)
		}
		n, err := b.resp.Body.Read(space)
		b.add(space[:n], err)
		if space = space[n:]; err != nil {
			return
		}
	}
}

func (b *broadcast) awaitHunger() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.hungry && len(b.readers) > 0 && b.err == nil {
		b.wanted.Wait()
	}
	return len(b.readers) > 0 && b.err == nil
}

func (b *broadcast) add(chunk []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	if len(chunk) > 0 {
		b.trim()
		b.chunks, b.end, b.hungry = append(b.chunks, chunk), b.end+int64(len(chunk)), false
	}
	if b.err = err; err == io.EOF {
		b.trailer = b.resp.Trailer
	}
	b.wanted.Signal()
	b.changed.Broadcast()
}

// chunkCost is what a chunk takes beside its bytes.
const chunkCost = 24

// trim drops the chunks that all have read, and any beyond the bound.
func (b *broadcast) trim() {
	slowest := len(b.chunks)
	for r := range b.readers {
		slowest = min(slowest, r.index)
	}
	n := 0
	for ; n < len(b.chunks) && (n < slowest || b.end-b.start+int64(len(b.chunks)-n)*chunkCost > b.t.cfg.MaxBufferBytes); n++ {
		if n >= slowest {
			b.leaveBehind(n)
		}
		_, _ = b.dropped.Write(b.chunks[n]) // it cannot fail
		b.start += int64(len(b.chunks[n]))
	}
	clear(b.chunks[:n])
	b.chunks = b.chunks[n:]
	for r := range b.readers {
		r.index -= n
	}
}

// leaveBehind gives up on the readers that still need a chunk, which is now the oldest.
func (b *broadcast) leaveBehind(index int) {
	for r := range b.readers {
		if r.index == index {
			r.behind, r.sum = true, b.dropped.Sum64()
			delete(b.readers, r)
		}
	}
}

func (r *reader) Read(p []byte) (int, error) {
	b := r.b
	b.mu.Lock()
	for r.err == nil && len(r.unread) == 0 && len(p) > 0 {
		switch {
		case r.behind:
			b.mu.Unlock()
			return r.readAlone(p)
		case r.index < len(b.chunks):
			r.unread = b.chunks[r.index]
			r.index, r.offset = r.index+1, r.offset+int64(len(r.unread))
		case b.err != nil:
			r.err = b.err
			r.stop()
			r.takeTrailer(b.trailer)
		default:
			b.hungry = true
			b.wanted.Signal()
			b.changed.Wait()
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	err := r.err
	b.mu.Unlock()
	return n, err
}

func (r *reader) takeTrailer(trailer http.Header) {
	if r.resp.Trailer == nil {
		r.resp.Trailer = trailer.Clone()
	} else {
		maps.Copy(r.resp.Trailer, trailer.Clone())
	}
}

var errDiffers = errors.New("the body has changed since it was first asked for")

func (r *reader) readAlone(p []byte) (int, error) {
	if r.own == nil {
		if err := r.catchUp(); err != nil {
			return 0, r.end(fmt.Errorf("fell too far behind others that share the response: %w", err))
		}
	}
	n, err := r.own.Body.Read(p)
	if err == io.EOF {
		r.takeTrailer(r.own.Trailer)
	}
	return n, err
}

// catchUp makes the request again, and skips what the caller has had. That is checked
// by its hash, so the caller never gets parts of two bodies.
func (r *reader) catchUp() error {
	b := r.b
	ctx, cancel := context.WithCancel(r.req.Context())
	b.mu.Lock()
	if r.cancel = cancel; r.err != nil {
		cancel()
	}
	b.mu.Unlock()
	resp, err := b.t.send(ctx, r.req)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = resp.Body.Close() })
	// The caller has the first head, and a cache above would store this body under it.
	if !sameContent(resp, b.resp) || b.t.audienceOf(r.req, resp).nobody {
		return errDiffers
	}
	var skipped maphash.Hash
	skipped.SetSeed(seed)
	if _, err := io.CopyN(&skipped, resp.Body, r.offset); err != nil && err != io.EOF {
		return err
	} else if err != nil || skipped.Sum64() != r.sum {
		return errDiffers
	}
	r.own = resp
	return nil
}

// sameContent reports whether two heads describe their bodies alike.
func sameContent(a, b *http.Response) bool {
	for _, name := range [...]string{"Etag", "Last-Modified", "Content-Type", "Content-Encoding", "Content-Range"} {
		if !slices.Equal(a.Header[name], b.Header[name]) {
			return false
		}
	}
	return a.StatusCode == b.StatusCode && a.ContentLength == b.ContentLength
}

func (r *reader) Close() error {
	_ = r.end(http.ErrBodyReadAfterClose)
	return nil
}

// end takes r out of the broadcast, and returns what its reads now fail with.
func (r *reader) end(cause error) error {
	b := r.b
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.stop(); r.err == nil {
		r.err, r.unread = cause, nil
	}
	if r.cancel != nil {
		r.cancel()
	}
	if delete(b.readers, r); len(b.readers) == 0 {
		b.cancel(nil)
		b.wanted.Signal()
	}
	b.changed.Broadcast()
	return r.err
}
