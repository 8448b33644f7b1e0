package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
)

// A source is where files come from. Names are valid in the sense of package fs.
type source interface {
	Stat(name string) (fs.FileInfo, error)
	Open(name string) (fs.File, error)

	// Unchanged reports whether name is still the file that had this info, and as it was.
	Unchanged(name string, was fs.FileInfo) bool
	Close() error
}

type folder struct {
	path string // absolute, and ends with a separator

	mu   sync.Mutex              // for changing root
	root atomic.Pointer[os.Root] // nil once closed
}

func openFolder(dir string) (*folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	f := &folder{path: dir + string(filepath.Separator)}
	f.root.Store(root)
	return f, nil
}

func (f *folder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if root := f.root.Swap(nil); root != nil {
		return root.Close()
	}
	return nil
}

// current returns the folder that is at the path now, since a build or a deployment may put a new
// one there. The old one may still be in use, and closes when it is collected.
func (f *folder) current() (*os.Root, error) {
	now, err := os.Stat(f.path)
	root := f.root.Load()
	if root == nil {
		return nil, fs.ErrClosed
	} else if err != nil {
		return nil, err
	}
	if was, err := root.Stat("."); err == nil && os.SameFile(now, was) {
		return root, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root.Load() == nil {
		return nil, fs.ErrClosed
	}
	if root, err = os.OpenRoot(f.path); err == nil {
		f.root.Store(root)
	}
	return root, err
}

func (f *folder) Stat(name string) (fs.FileInfo, error) {
	root, err := f.current()
	if err != nil {
		return nil, err
	}
	return inRoot(name, root.Stat)
}

// Open does not wait, should a named pipe have taken the place of a file.
func (f *folder) Open(name string) (fs.File, error) {
	root := f.root.Load()
	if root == nil {
		return nil, fs.ErrClosed
	}
	return inRoot(name, func(local string) (fs.File, error) { return root.OpenFile(local, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
}

// inRoot reports a name that the root refuses, such as a link that leaves it, as missing.
func inRoot[T any](name string, call func(string) (T, error)) (result T, err error) {
	local, err := filepath.Localize(name)
	if err == nil {
		result, err = call(local)
	}
	if _, bySystem := errors.AsType[syscall.Errno](err); err != nil && !bySystem && !errors.Is(err, fs.ErrClosed) {
		err = fs.ErrNotExist
	}
	return result, err
}

func sameState(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && lastChange(a).Equal(lastChange(b))
}

type fileSystem struct{ fs.FS }

func (fileSystem) Close() error { return nil }

func (f fileSystem) Stat(name string) (fs.FileInfo, error) {
	links, hasLinks := f.FS.(fs.ReadLinkFS)
	for end := 1; hasLinks && end <= len(name); end++ {
		if end == len(name) || name[end] == '/' {
			if info, err := links.Lstat(name[:end]); err != nil {
				return nil, err
			} else if info.Mode()&fs.ModeSymlink != 0 {
				return nil, fs.ErrNotExist
			}
		}
	}
	return fs.Stat(f.FS, name)
}

func (f fileSystem) Unchanged(name string, was fs.FileInfo) bool {
	now, err := f.Stat(name)
	return err == nil && sameState(now, was)
}
