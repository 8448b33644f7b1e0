package cache

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/message"
)

// An Entry is what a [Store] keeps: a response, or a signpost to a resource's
// responses. It never changes. A store outside the process keeps its binary form.
type Entry struct {
	// generation is part of the key of every entry that is reached through this one.
	// So deleting a resource's entry puts all its variants out of reach at once.
	generation uint64

	// vary is the request fields that choose among the variants, if there are any.
	vary []string

	*stored // nil in a signpost

	lastBelow atomic.Pointer[child] // spares most look-ups a digest
}

// A stored is a response.
type stored struct {
	status              int
	major, minor        int
	uncompressed        bool
	fields              []field // sorted by name
	body                []byte
	requested, received time.Time

	// These follow from the above.
	statusText string
	cc         cachecontrol.Directives
	date       time.Time
	initialAge time.Duration
	expires    time.Duration // after date
	hasExpires bool
	heuristic  time.Duration

	lastAge atomic.Pointer[ageField] // spares most answers an allocation
	lastHit atomic.Pointer[hit]
}

type ageField struct {
	seconds int64
	text    string
}

// ageText returns the value of the Age field.
func (s *stored) ageText(now time.Time) string {
	seconds := int64(min(s.age(now), cachecontrol.Forever) / time.Second)
	last := s.lastAge.Load()
	if last == nil || last.seconds != seconds {
		last = &ageField{seconds, strconv.FormatInt(seconds, 10)}
		s.lastAge.Store(last)
	}
	return last.text
}

type field struct{ name, value string }

// maxBody keeps an entry's size within 32 bits.
const maxBody = 1 << 30

// newStored copies the head of resp, whose header is given apart.
func newStored(resp *http.Response, h http.Header, requested, received time.Time) *stored {
	s := &stored{
		status: resp.StatusCode, major: resp.ProtoMajor, minor: resp.ProtoMinor, uncompressed: resp.Uncompressed,
		requested: requested, received: received,
	}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		// A cookie was meant for one caller at one time. The length is the body's.
		if name != "Set-Cookie" && name != "Content-Length" {
			for _, value := range h[name] {
				s.fields = append(s.fields, field{strings.Clone(name), strings.Clone(value)})
			}
		}
	}
	s.derive(h)
	return s
}

// setBody completes s, before anybody else has it.
func (s *stored) setBody(body []byte) {
	if s.body = body; message.BodyAllowed(s.status) {
		at, _ := slices.BinarySearchFunc(s.fields, "Content-Length", func(f field, name string) int { return strings.Compare(f.name, name) })
		s.fields = slices.Insert(s.fields, at, field{"Content-Length", strconv.Itoa(len(body))})
	}
}

// header returns a copy of the fields, with room for the two that every answer adds,
// and storage for their values. It keeps all values in the slice given, if they fit.
func (s *stored) header(values []string) (h http.Header, spare []string) {
	size := len(s.fields) + 2
	if len(values) < size {
		values = make([]string, size)
	}
	h = make(http.Header, size)
	for start := 0; start < len(s.fields); {
		name, end := s.fields[start].name, start
		for ; end < len(s.fields) && s.fields[end].name == name; end++ {
			values[end] = s.fields[end].value
		}
		h[name], start = values[start:end:end], end
	}
	return h, values[len(s.fields):size:size]
}

func (s *stored) get(name string) string {
	for _, f := range s.fields {
		if f.name == name {
			return f.value
		}
	}
	return ""
}

func (s *stored) hasValidator() bool { return s.get("Etag") != "" || s.get("Last-Modified") != "" }

// size estimates the memory that e takes in a store.
func (e *Entry) size() int64 {
	const perEntry, perResponse, perString = 192, 576, 24
	size := perEntry + childSize
	for _, name := range e.vary {
		size += perString + len(name)
	}
	if e.stored == nil {
		return int64(size)
	}
	for _, f := range e.fields {
		size += 3*perString + 2*(len(f.name)+len(f.value)) // lastHit has them too
	}
	return int64(size+perResponse) + int64(cap(e.body))
}
