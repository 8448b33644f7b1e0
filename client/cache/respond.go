package cache

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// An answer is a response from the store and its body, in one allocation.
type answer struct {
	public  http.Response
	content bytes.Reader
	closed  atomic.Bool
	values  [16]string // of the header
}

func (a *answer) Read(p []byte) (int, error) {
	if a.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := a.content.Read(p)
	if a.content.Len() == 0 {
		err = io.EOF
	}
	return n, err
}

func (a *answer) Close() error {
	a.closed.Store(true)
	return nil
}

// respond answers q from s, heeding its conditions and range (RFC 9111, 4.3.2).
func (q *query) respond(s *stored, now time.Time, status string) *http.Response {
	a := new(answer)
	h, spare := s.header(a.values[:])
	spare[0] = s.ageText(now)
	if h["Age"] = spare[:1:1]; h["Cache-Status"] == nil {
		h["Cache-Status"] = spare[1:1]
	}
	a.public = http.Response{
		Status: s.statusText, StatusCode: s.status, Header: h, Body: http.NoBody, Uncompressed: s.uncompressed, Request: q.req,
		Proto: message.Proto(uint8(s.major), uint8(s.minor)), ProtoMajor: s.major, ProtoMinor: s.minor,
	}
	resp, content, isHead := &a.public, s.body, q.req.Method == http.MethodHead
	switch {
	case len(q.header) == 0:
	case s.status < http.StatusMultipleChoices && q.unmodified(s):
		resp.StatusCode, content = http.StatusNotModified, nil
		for _, name := range [...]string{"Content-Encoding", "Content-Language", "Content-Length", "Content-Type"} {
			delete(h, name)
		}
	case s.status == http.StatusOK && !isHead && q.wantsRange(s):
		content = cutRange(resp, q.header.Get("Range"), content)
	}
	if resp.StatusCode != s.status {
		resp.Status = layer.StatusText(resp.StatusCode)
	}
	if resp.ContentLength = int64(len(content)); len(content) > 0 && !isHead {
		a.content.Reset(content)
		resp.Body = a
	}
	return q.label(q.req, resp, status)
}

// unmodified reports whether the caller has s already (RFC 9110, 13.2.2).
func (q *query) unmodified(s *stored) bool {
	if tags := q.header["If-None-Match"]; tags != nil {
		return message.MatchesETag(strings.Join(tags, ","), s.get("Etag"))
	}
	if q.header["If-Modified-Since"] == nil {
		return false
	}
	since, err := http.ParseTime(q.header.Get("If-Modified-Since"))
	modified, missing := http.ParseTime(s.get("Last-Modified"))
	if missing != nil {
		modified = s.date
	}
	return err == nil && !modified.After(since)
}

// wantsRange reports whether there is a Range that applies to s (RFC 9110, 13.1.5).
func (q *query) wantsRange(s *stored) bool {
	if len(q.header["Range"]) != 1 {
		return false
	}
	condition := q.header.Get("If-Range")
	switch {
	case condition == "":
		return true
	case condition[0] == '"':
		return condition == s.get("Etag") && !s.uncompressed // the tag is that of other bytes
	}
	modified, err := http.ParseTime(condition)
	return err == nil && condition == s.get("Last-Modified") && s.date.Sub(modified) >= time.Second
}

// cutRange makes resp the answer to a Range, and returns its content. Anything but one
// valid range of bytes gets the whole, as RFC 9110, 14.2, allows.
func cutRange(resp *http.Response, field string, whole []byte) []byte {
	size := int64(len(whole))
	start, end, ok := message.ParseRange(field, size)
	switch {
	case !ok:
		return whole
	case start == end:
		resp.StatusCode = http.StatusRequestedRangeNotSatisfiable
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
		for _, name := range [...]string{"Cache-Control", "Expires", "Content-Encoding", "Content-Type"} {
			delete(resp.Header, name)
		}
	default:
		resp.StatusCode = http.StatusPartialContent
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, size))
	}
	resp.Header.Set("Content-Length", strconv.FormatInt(end-start, 10))
	return whole[start:end]
}
