package files

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// siblings are the precompressed forms of a file, the best first.
var siblings = [...]struct{ coding, suffix string }{{"br", ".br"}, {"zstd", ".zst"}, {"gzip", ".gz"}}

// precompressed returns the form of f that suits the client, and its coding.
func (s *Server) precompressed(c *ramjet.Context, f *file) (best *file, coding string) {
	c.AddHeader("Vary", "Accept-Encoding")
	best, accept, most := f, c.HeaderValues("Accept-Encoding"), 0.0
	for _, sibling := range siblings {
		if weight := message.Weight(accept, sibling.coding); weight > most {
			if other, err := s.findFile(f.name + sibling.suffix); err == nil && !isOlder(other.info.ModTime(), f.info.ModTime()) {
				best, coding, most = other, sibling.coding, weight
			}
		}
	}
	return best, coding
}

func isOlder(sibling, original time.Time) bool {
	if sibling.Nanosecond() == 0 { // some compressors copy the time without its fraction
		return sibling.Unix() < original.Unix()
	}
	return sibling.Before(original)
}

func (s *Server) send(c *ramjet.Context, f *file) error {
	contentType, coding, rule := f.contentType, "", s.opts.CacheControl
	if rule == "" || path.Base(f.name) == s.opts.Index {
		rule = "no-cache"
	}
	if s.opts.Precompressed {
		f, coding = s.precompressed(c, f)
	}
	var content io.Reader
	if f.content == nil {
		opened, now, err := s.open(f)
		if err != nil {
			return failure(err)
		}
		defer opened.Close()
		content, f = opened, now
	}
	etag := f.etag
	if coding != "" {
		etag = etag[:len(etag)-1] + "-" + coding + `"`
	}
	c.SetHeader("Cache-Control", rule)
	c.SetHeader("Etag", etag)

	_, seeks := content.(io.Seeker)
	seeks = seeks || content == nil
	special := seeks && c.Header("Range") != "" || c.Header("If-Match") != "" || c.Header("If-Unmodified-Since") != ""
	if !special && unmodified(c, f, etag) {
		c.WriteHeader(http.StatusNotModified)
		return nil
	}
	if c.SetHeader("Content-Type", contentType); coding != "" {
		c.SetHeader("Content-Encoding", coding)
	}
	if f.modified != "" {
		c.SetHeader("Last-Modified", f.modified)
	}
	if special {
		sendSpecial(c, f, content)
		return nil
	} else if seeks {
		c.SetHeader("Accept-Ranges", "bytes")
	}
	if content != nil {
		return sendWhole(c, content, f.info.Size())
	} else if c.Method() == http.MethodHead { // for which other servers work out no length
		c.SetHeader("Content-Length", strconv.Itoa(len(f.content)))
	}
	return c.Blob(http.StatusOK, "", f.content)
}

// sendSpecial leaves ranges and the rarer conditions to net/http. content is nil if f holds it.
func sendSpecial(c *ramjet.Context, f *file, content io.Reader) {
	w, r := c.HTTP()
	seeker, seeks := content.(io.ReadSeeker)
	if content == nil {
		seeker = bytes.NewReader(f.content)
	} else if !seeks {
		seeker, r = measured{content, f.info.Size()}, r.Clone(r.Context())
		r.Header.Del("Range")
	}
	http.ServeContent(w, r, "", modTime(f), seeker)
}

// A measured is content that cannot seek, but can tell its size as if it could.
type measured struct {
	io.Reader
	size int64
}

func (m measured) Seek(_ int64, whence int) (int64, error) {
	if whence == io.SeekEnd {
		return m.size, nil
	}
	return 0, nil
}

// open opens a large file. If that has just been replaced, it also returns what it now is.
func (s *Server) open(f *file) (fs.File, *file, error) {
	opened, info, err := s.openRegular(f.name)
	if err != nil {
		return nil, nil, err
	}
	if !sameState(info, f.info) {
		f = &file{name: f.name, info: info}
		f.setValidators()
	}
	return opened, f, nil
}

func modTime(f *file) time.Time {
	if f.modified == "" {
		return time.Time{}
	}
	return f.info.ModTime()
}

// unmodified reports whether the client has f already (RFC 9110, 13.2.2).
func unmodified(c *ramjet.Context, f *file, etag string) bool {
	if c.Header("If-None-Match") != "" {
		return message.MatchesETag(strings.Join(c.HeaderValues("If-None-Match"), ","), etag)
	}
	if c.Header("If-Modified-Since") == "" || f.modified == "" {
		return false
	}
	since, err := http.ParseTime(c.Header("If-Modified-Since"))
	return err == nil && f.info.ModTime().Unix() <= since.Unix()
}

func sendWhole(c *ramjet.Context, content io.Reader, size int64) error {
	c.SetHeader("Content-Length", strconv.FormatInt(size, 10))
	if c.WriteHeader(http.StatusOK); c.Method() == http.MethodHead {
		return nil
	}
	n, err := c.ReadFrom(io.LimitReader(content, size))
	if err == nil && n < size {
		return io.ErrUnexpectedEOF // the file has shrunk
	}
	return err
}
