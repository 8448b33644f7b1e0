package files_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

// A meteredFS counts the bytes that are read from its files into the process.
type meteredFS struct {
	dir  string
	read atomic.Int64
}

func (m *meteredFS) Open(name string) (fs.File, error) {
	f, err := os.Open(filepath.Join(m.dir, name))
	if err != nil {
		return nil, err
	}
	return meteredFile{f, &m.read}, nil
}

type meteredFile struct {
	*os.File
	read *atomic.Int64
}

func (f meteredFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.read.Add(int64(n))
	return n, err
}

func TestKernelSendsLargeFiles(t *testing.T) {
	content := st.Payload(500_000)
	dir := write(t, t.TempDir(), map[string]string{"a.png": content, "a.txt": content})
	compress, gzip := middleware.Compress(middleware.CompressOptions{}), "Accept-Encoding: gzip"
	st.Run(t, []st.Mode{{Impl: st.EventLoop}, {Impl: st.Portable}, {Impl: st.NetHTTP}}, func(t *testing.T, m st.Mode) {
		for i, stack := range [][]ramjet.Middleware{nil, {compress}, {compress, middleware.ETag()}, {middleware.ETag(), compress, middleware.Timeout(time.Hour)}} {
			r, fsys := ramjet.NewRouter(), &meteredFS{dir: dir}
			r.Use(stack...)
			mount(t, r, "", fsys, nil)
			st.Start(t, m, r).Caller().Check(
				st.Call{Send: "GET /a.png", Header: lines(gzip), Status: 200, Want: content},
				st.Call{Send: "GET /a.txt", Status: 200, Want: content},
				st.Call{Send: "GET /a.txt", Header: lines(gzip, "Range: bytes=10-"), Status: 206, Want: content[10:]},
			)
			if n := fsys.read.Load(); n > 10_000 {
				t.Errorf("stack %d: %d bytes passed through the process", i, n)
			}
		}
	})
}
