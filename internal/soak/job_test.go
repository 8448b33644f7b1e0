package soak

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

// A trick is something unusual that a client or a handler does with one request.
type trick string

const (
	plain       trick = "plain"
	cached      trick = "cached"
	slowRead    trick = "slow-read"
	slowWrite   trick = "slow-write"
	slowHandler trick = "slow-handler"
	halfClose   trick = "half-close"
	resetEarly  trick = "reset-early" // in the request's body
	resetLate   trick = "reset-late"  // in the response's body
	panicEarly  trick = "panic-early" // before the response
	panicLate   trick = "panic-late"  // in its body
)

var (
	harmless  = []trick{cached, cached, cached, slowRead, slowWrite, slowHandler}
	allTricks = append([]trick{resetEarly, resetLate, panicEarly, panicLate}, harmless...)
)

// A job is a request. Its id alone decides the content in both directions.
type job struct {
	id       uint64
	trick    trick
	up, down int  // the lengths of the bodies
	chunked  bool // neither length is announced
	std      bool // an http.Handler serves it
}

var lastID atomic.Uint64

// newJob returns a plain job, or as often one with one of the tricks.
func newJob(tricks []trick) job {
	j := job{id: lastID.Add(1), trick: plain, down: someSize(), chunked: rand.N(3) == 0, std: rand.N(2) == 0}
	if rand.N(2) == 0 {
		j.trick = tricks[rand.N(len(tricks))]
	}
	switch {
	case j.trick == cached: // a few are popular at a time
		id := 1<<62 + j.id/500 + rand.Uint64N(8)
		return job{id: id, trick: cached, down: int(id%23) * 1500, chunked: id%3 == 0, std: id%2 == 0}
	case j.trick == slowRead && rand.N(4) == 0:
		j.down = 1 << 20
	case j.trick == slowWrite, j.trick == resetEarly, rand.N(3) == 0:
		j.up = someSize()
	}
	return j
}

func someSize() int { return 2 + rand.N(1<<rand.N(18)) }

func (j job) target() string {
	return fmt.Sprintf("/job?id=%d&trick=%s&up=%d&down=%d&chunked=%t&std=%t", j.id, j.trick, j.up, j.down, j.chunked, j.std)
}

// parseJob undoes target. What it cannot read comes out as another job, which check notices.
func parseJob(query string) job {
	q, _ := url.ParseQuery(query)
	j := job{trick: trick(q.Get("trick")), chunked: q.Get("chunked") == "true", std: q.Get("std") == "true"}
	j.id, _ = strconv.ParseUint(q.Get("id"), 10, 64)
	j.up, _ = strconv.Atoi(q.Get("up"))
	j.down, _ = strconv.Atoi(q.Get("down"))
	return j
}

func content(id uint64, n int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], id)
	p := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(p) // it cannot fail
	return p
}

func (j job) upload() []byte   { return content(^j.id, j.up) }
func (j job) download() []byte { return content(j.id, j.down) }

func (j job) request(base string) *http.Request {
	req, err := http.NewRequest(http.MethodGet, base+j.target(), nil)
	if err != nil {
		panic(err)
	}
	if j.up > 0 {
		req.Method, req.Body = http.MethodPost, io.NopCloser(bytes.NewReader(j.upload()))
		if !j.chunked {
			req.ContentLength = int64(j.up)
		}
	}
	return req
}

// errWrong marks an outcome that nothing excuses. Any other error is a loss.
var errWrong = errors.New("wrong")

var errSabotage = errors.New("given up on purpose")

// check reads a response to j, as j's trick says.
func (j job) check(status int, echo string, body io.Reader) error {
	if status == http.StatusBadGateway && echo == "" {
		_, _ = io.Copy(io.Discard, body) // it is a loss either way
		return errors.New("status 502")
	}
	if status != http.StatusOK || echo != j.target() {
		return fmt.Errorf("%w: status %d, for %q", errWrong, status, echo)
	}
	switch j.trick {
	case slowRead:
		body = &slowReader{body, j.down/4 + 1, 0}
	case resetLate:
		body = cut(body, j.down/2)
	}
	got, err := io.ReadAll(body)
	if err := compare(got, err, j.download()); err != nil {
		return err
	}
	if j.trick == panicEarly || j.trick == panicLate || j.trick == resetEarly {
		return fmt.Errorf("%w: a whole response", errWrong)
	}
	return nil
}

// compare judges what was read until err: it may fall short only if there was an error.
func compare(got []byte, err error, want []byte) error {
	if !bytes.HasPrefix(want, got) || err == nil && len(got) != len(want) {
		return fmt.Errorf("%w: %d bytes that are not the %d expected (error: %v)", errWrong, len(got), len(want), err)
	}
	return err
}

const slowPause = 5 * time.Millisecond

// A slowReader pauses before every piece.
type slowReader struct {
	io.Reader
	piece, left int
}

func (s *slowReader) Read(p []byte) (int, error) {
	if s.left == 0 {
		time.Sleep(slowPause)
		s.left = s.piece
	}
	n, err := s.Reader.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

// cut fails with errSabotage after n bytes.
func cut(r io.Reader, n int) io.Reader {
	return io.MultiReader(io.LimitReader(r, int64(n)), sabotage{})
}

type sabotage struct{}

func (sabotage) Read([]byte) (int, error) { return 0, errSabotage }
