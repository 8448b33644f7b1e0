package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// A file is what is known of one, or of a folder. It never changes.
type file struct {
	name string
	info fs.FileInfo

	contentType, etag, modified string
	content                     []byte // nil unless the file is small
}

const (
	// maxHeld is the largest file whose content is kept in memory.
	maxHeld = 64 << 10

	// maxCached bounds all that a Server keeps.
	maxCached = 32 << 20

	// settleTime is how long a file must have been left alone to be remembered. A second change
	// within one tick of the file system's clock would not show.
	settleTime = 2 * time.Second
)

// A cache remembers files. Each is checked against its source before each use.
type cache struct {
	mu    sync.RWMutex
	files map[string]*file
	size  int
}

func (f *file) cost() int { return 512 + len(f.name) + cap(f.content) }

func (c *cache) get(name string) *file {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.files[name]
}

// set replaces what is known of name with f, which may be nil.
func (c *cache) set(name string, f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(name)
	if f == nil {
		return
	}
	for other := range c.files { // in no order
		if c.size+f.cost() <= maxCached {
			break
		}
		c.drop(other)
	}
	if c.files == nil {
		c.files = map[string]*file{}
	}
	c.files[f.name], c.size = f, c.size+f.cost()
}

func (c *cache) drop(name string) {
	if f := c.files[name]; f != nil {
		c.size -= f.cost()
		delete(c.files, name)
	}
}

// find returns a regular file or a folder as it is now.
func (s *Server) find(name string) (*file, error) {
	if f := s.cache.get(name); f != nil {
		if s.source.Unchanged(name, f.info) {
			return f, nil
		}
		s.cache.set(name, nil)
	}
	name, began := strings.Clone(name), time.Now() // name may be part of a request's whole head
	// Look before opening: opening a named pipe or a device has effects.
	info, err := s.source.Stat(name)
	f := &file{name: name, info: info}
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		if err := s.examine(f); err != nil {
			return nil, err
		}
	case !info.IsDir():
		return nil, fs.ErrNotExist
	}
	if began.Sub(lastChange(f.info)) > settleTime {
		s.cache.set(name, f)
	}
	return f, nil
}

func (s *Server) findFile(name string) (*file, error) {
	f, err := s.find(name)
	if err == nil && f.info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return f, err
}

func (s *Server) openRegular(name string) (fs.File, fs.FileInfo, error) {
	opened, err := s.source.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err := opened.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, nil, errors.Join(err, opened.Close())
	}
	return opened, info, nil
}

func (s *Server) examine(f *file) error {
	opened, info, err := s.openRegular(f.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	f.info = info
	size := f.info.Size()
	if size > maxHeld {
		size = message.SniffSize
	}
	start := make([]byte, size)
	n, err := io.ReadFull(opened, start)
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF { // it may be being written
		return err
	}
	if start = start[:n]; f.info.Size() <= maxHeld {
		f.content = start
	}
	if f.contentType = mime.TypeByExtension(path.Ext(f.name)); f.contentType == "" {
		f.contentType = http.DetectContentType(start)
	}
	if f.setValidators(); f.content == nil && isDated(f.info) {
		return nil
	}
	digest := sha256.New()
	if digest.Write(start); f.content == nil {
		if _, err := io.Copy(digest, opened); err != nil {
			return err
		}
	}
	f.etag = fmt.Sprintf(`"%x"`, digest.Sum(nil)[:12])
	return nil
}

// isDated reports whether a file's time means anything. Embedded files have none, and reproducible
// builds give all theirs the first second or two.
func isDated(info fs.FileInfo) bool { return info.ModTime().Unix() > 1 }

// setValidators makes them without reading the file. The tag goes by its last change, since
// copying tools keep or set the time of modification.
func (f *file) setValidators() {
	// RFC 9110, 8.8.2.1: a time in the future would vouch for changes still to come.
	if at := f.info.ModTime(); isDated(f.info) && at.Unix() <= time.Now().Unix() {
		f.modified = at.UTC().Format(http.TimeFormat)
	}
	f.etag = fmt.Sprintf(`"%x-%x"`, lastChange(f.info).UnixNano(), f.info.Size())
}
