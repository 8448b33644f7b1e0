package files

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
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
	// Look before opening: opening a named pipe would block.
	info, err := s.source.Stat(name)
	f := &file{name: strings.Clone(name), info: info}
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
	if time.Since(lastChange(f.info)) > settleTime {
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

func (s *Server) examine(f *file) error {
	opened, err := s.source.Open(f.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	if f.info, err = opened.Stat(); err != nil {
		return err
	}
	const sniffSize = 512
	size := f.info.Size()
	if size > maxHeld {
		size = sniffSize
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
	// Embedded files have no time, and reproducible builds give all theirs the first second or two.
	if f.info.ModTime().Unix() > 1 {
		f.setValidators()
		return nil
	}
	digest := sha256.New()
	digest.Write(start)
	_, err = io.Copy(digest, opened)
	f.etag = fmt.Sprintf(`"%x"`, digest.Sum(nil)[:12])
	return err
}

func (f *file) setValidators() {
	f.modified = f.info.ModTime().UTC().Format(http.TimeFormat)
	f.etag = fmt.Sprintf(`"%x-%x"`, f.info.ModTime().UnixNano(), f.info.Size())
}
