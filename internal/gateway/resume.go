package gateway

import (
	"context"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// catchUpTime is how long another upstream has to get as far as the one that failed.
const catchUpTime = 10 * time.Second

// bodyFields are those that go with one body, and so must agree between two responses.
var bodyFields = [...]string{
	"Cache-Control", "Content-Digest", "Content-Encoding", "Content-Language", "Content-Length", "Content-Range",
	"Content-Security-Policy", "Content-Type", "Etag", "Last-Modified", "Repr-Digest", "Set-Cookie", "Vary",
}

// A resumingBody outlives the upstream that began it, when it is too late for a retry.
// It asks one other upstream, and goes on only if that response is the same up to where
// the first was cut. What the client gets is then the second response, whole.
type resumingBody struct {
	balancer *balancer
	from     *upstream // nil once no other is to be asked
	req      *http.Request
	resp     *http.Response
	second   *http.Response

	seen maphash.Hash // of the head and of the bytes read
	read int64

	mu     sync.Mutex // Close may be called during a Read
	body   io.ReadCloser
	cancel context.CancelFunc // ends the second request
	closed bool
}

func (b *balancer) canResume(req *http.Request, resp *http.Response) bool {
	return b.cfg.Retry != nil && len(b.upstreams) > 1 && req.Method == http.MethodGet && !layer.HasBody(req) &&
		resp.StatusCode/100 == 2 && resp.Body != http.NoBody && !layer.IsEventStream(resp)
}

func newResumingBody(b *balancer, from *upstream, req *http.Request, resp *http.Response) *resumingBody {
	r := &resumingBody{balancer: b, from: from, req: req, resp: resp, body: resp.Body}
	hashHead(&r.seen, resp)
	return r
}

func hashHead(h *maphash.Hash, resp *http.Response) {
	status := strconv.AppendInt(make([]byte, 0, 512), int64(resp.StatusCode), 10)
	_, _ = h.Write(layer.AppendFields(status, resp.Header, bodyFields[:])) // it cannot fail
}

func (r *resumingBody) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if r.from == nil {
		if err == io.EOF && r.second != nil {
			r.resp.Trailer = r.second.Trailer
		}
		return n, err
	}
	_, _ = r.seen.Write(p[:n])
	if r.read += int64(n); err != nil && err != io.EOF && r.resume() {
		return n, nil
	}
	return n, err
}

// resume reports whether r.body now has the rest.
func (r *resumingBody) resume() bool {
	ctx, cancel := context.WithCancel(r.req.Context())
	r.mu.Lock()
	failed, closed := r.from, r.closed
	r.from, r.cancel = nil, cancel
	r.mu.Unlock()
	if closed || ctx.Err() != nil {
		cancel()
		return false
	}
	other := r.balancer.standIn(failed)
	if other == nil {
		return false
	}
	defer time.AfterFunc(catchUpTime, cancel).Stop()
	out, _ := r.balancer.address(r.req.WithContext(ctx), other.url)
	if out == nil {
		return false
	}
	second, err := r.balancer.next.RoundTrip(out)
	if err != nil {
		return false
	}
	same := r.catchUp(second)
	unwanted := second.Body
	r.mu.Lock()
	if same = same && !r.closed; same {
		unwanted, r.body, r.second = r.body, second.Body, second
	}
	r.mu.Unlock()
	_ = unwanted.Close()
	return same
}

// catchUp reads as much of second as has been read of the first response, and reports
// whether the two are alike so far.
func (r *resumingBody) catchUp(second *http.Response) bool {
	var seen maphash.Hash
	seen.SetSeed(r.seen.Seed())
	hashHead(&seen, second)
	_, err := io.CopyN(&seen, second.Body, r.read)
	return err == nil && seen.Sum64() == r.seen.Sum64()
}

func (r *resumingBody) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.cancel != nil {
		defer r.cancel()
	}
	return r.body.Close()
}

// standIn notes that failed has cut a body, and returns an upstream that is well and has
// not done so lately, if there is one. So when all cut their bodies, no load is added.
func (b *balancer) standIn(failed *upstream) *upstream {
	failed.report(false)
	failed.cutAt.Store(new(time.Now()))
	u := b.choose(map[*upstream]bool{failed: true})
	if cutAt := u.cutAt.Load(); u.restUntil.Load() != nil || cutAt != nil && time.Since(*cutAt) < restTime {
		return nil
	}
	return u
}
