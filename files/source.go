package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
	root *os.Root
	self *os.File // the root again, for quick looks
}

func openFolder(dir string) (folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return folder{}, err
	}
	self, err := root.Open(".")
	if err != nil {
		return folder{}, errors.Join(err, root.Close())
	}
	return folder{root, self}, nil
}

func (f folder) Close() error { return errors.Join(f.self.Close(), f.root.Close()) }

func (f folder) Stat(name string) (fs.FileInfo, error) { return inRoot(name, f.root.Stat) }

func (f folder) Open(name string) (fs.File, error) {
	return inRoot(name, func(local string) (fs.File, error) { return f.root.Open(local) })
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
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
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
