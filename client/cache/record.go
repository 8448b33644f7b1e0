package cache

import (
	"bytes"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
)

// mayRecord reports whether the body of resp could be stored and known to be whole. It
// also spares most responses that will not be stored the cost of finding out.
func (q *query) mayRecord(resp *http.Response) bool {
	h := resp.Header
	if h["Cache-Control"] == nil && h["Expires"] == nil && h["Etag"] == nil && h["Last-Modified"] == nil && q.ttl <= 0 && q.cfg.TTL == 0 {
		return false
	}
	// A body that only the connection's close ends looks the same when it is cut. One
	// that has been decoded has been checked for an end of its own.
	endedByClose := resp.ContentLength < 0 && resp.ProtoMajor == 1 && resp.Close && len(resp.TransferEncoding) == 0 && !resp.Uncompressed
	return !endedByClose && resp.ContentLength <= q.cfg.MaxEntryBytes && len(resp.Trailer) == 0 && !layer.IsEventStream(resp)
}

// admit returns resp, with the header h and no body yet, if it may be stored (RFC 9111,
// 3) and that is of any use. sent is the request as it left the last RoundTripper.
func (q *query) admit(resp *http.Response, h http.Header, requested time.Time, sent *http.Request) (*stored, []string) {
	s := newStored(resp, h, requested, time.Now())
	vary, varyKnown := varyOf(h)
	_, hasLifetime := s.ownLifetime(q.cfg.Private)
	switch {
	case !varyKnown, !storableStatus(s.status), !hasLifetime && !s.cacheableByDefault(), q.retention(s) <= 0:
	case s.cc.Has(cachecontrol.MustUnderstand) && http.StatusText(s.status) == "":
	case s.cc.Has(cachecontrol.NoStore) && !s.cc.Has(cachecontrol.MustUnderstand):
	case !q.cfg.Private && (!q.safeInShared(s, h, sent) || q.variesUnseen(vary, sent)):
	case q.cfg.Condition != nil && !q.cfg.Condition(q.req, resp):
	default:
		return s, vary
	}
	return nil, nil
}

func (q *query) safeInShared(s *stored, h http.Header, sent *http.Request) bool {
	switch {
	case s.cc.Has(cachecontrol.Private):
		return false
	case s.shareable():
		return true
	case q.foreign(sent):
		return false
	case q.user == "":
		return h["Set-Cookie"] == nil // the body may belong with the cookie
	}
	return q.header["Authorization"] == nil || q.imposedTTL(s) > 0 // 3.5
}

// foreign reports whether something beneath a shared cache has sent q with other
// credentials. Whose the response is cannot then be told.
func (q *query) foreign(sent *http.Request) bool {
	return !q.cfg.Private && layer.Credentials(sent, q.cfg.CredentialHeaders) != q.user
}

// variesUnseen reports whether a response was chosen by a field that was set beneath
// the cache. Whatever sets Accept-Encoding there also decodes.
func (q *query) variesUnseen(vary []string, sent *http.Request) bool {
	return slices.ContainsFunc(vary, func(name string) bool {
		return name != "Accept-Encoding" && !slices.Equal(layer.Canonical(sent.Header)[name], q.header[name])
	})
}

// storableStatus leaves out what answers a condition or a range, and what RFC 6585
// forbids caches to store.
func storableStatus(status int) bool {
	switch status {
	case 206, 304, 412, 416, 417, 428, 429, 431, 511:
		return false
	}
	return status >= http.StatusOK
}

// minRecording is the least that bodies still arriving may hold together. It is more if
// four of the largest would not fit. Past it, a body passes through.
const minRecording = 64 << 20

// A recorder is a body that is stored once it has been read to its end.
type recorder struct {
	body io.ReadCloser
	resp *http.Response
	q    *query
	s    *stored
	vary []string

	length  int64 // as declared
	reading sync.Mutex

	mu      sync.Mutex
	content []byte
	over    bool
	share   *share
	cleanup runtime.Cleanup
}

// A share is a recorder's part of a Transport's count of bytes. It is apart from the
// recorder so that a body which is dropped without being closed gives it back too.
type share struct {
	total *atomic.Int64
	own   atomic.Int64
}

// grow returns the new total.
func (s *share) grow(n int) int64 {
	s.own.Add(int64(n))
	return s.total.Add(int64(n))
}

func (s *share) release() { s.total.Add(-s.own.Swap(0)) }

func (q *query) record(resp *http.Response, s *stored, vary []string) {
	if resp.Body == http.NoBody {
		if resp.ContentLength <= 0 {
			s.setBody(nil)
			q.put(s, vary)
		}
		return
	}
	r := &recorder{body: resp.Body, resp: resp, q: q, s: s, vary: vary, length: resp.ContentLength, share: &share{total: &q.recording}}
	r.cleanup = runtime.AddCleanup(r, (*share).release, r.share)
	resp.Body = r
}

func (r *recorder) Read(p []byte) (int, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	n, err := r.body.Read(p)
	if content, whole := r.add(p[:n], err); whole {
		if cap(content)-len(content) > len(content)/8 {
			content = bytes.Clone(content)
		}
		r.s.setBody(content)
		r.q.put(r.s, r.vary)
	}
	return n, err
}

// add takes in the result of a read, and returns the body if that has completed it.
func (r *recorder) add(p []byte, err error) (content []byte, whole bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return nil, false
	}
	limit, size := r.q.cfg.MaxEntryBytes, int64(len(r.content)+len(p))
	r.content = append(r.content, p...)
	held := r.share.grow(len(p))
	fits := size <= limit && held <= max(minRecording, 4*limit)
	if fits && err == nil {
		return nil, false
	}
	content = r.content
	r.stop()
	return content, fits && err == io.EOF && (r.length < 0 || r.length == size) && len(r.resp.Trailer) == 0
}

// stop ends the recording. r.mu is held.
func (r *recorder) stop() {
	r.cleanup.Stop()
	r.share.release()
	r.content, r.over = nil, true
}

// Close first looks for the end of the body, which a decoder seldom reads up to.
func (r *recorder) Close() error {
	r.mu.Lock()
	over := r.over
	r.mu.Unlock()
	if !over && r.reading.TryLock() {
		r.reading.Unlock()
		layer.Drain(r)
	}
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	return r.body.Close()
}
