package main

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// publicFiles is the part of a folder that may be served: regular files, and
// folders with an index page, with no dot name on the way to them. Nothing
// else exists as far as a client can tell.
//
// It is an http.FileSystem and not an fs.FS because http.FS wraps each file,
// which hides the descriptor that sendfile needs.
type publicFiles struct {
	root *os.Root
}

// Open opens name, which http.FileServer has cleaned and begun with a slash.
func (p publicFiles) Open(name string) (http.File, error) {
	if strings.Contains(name, "/.") {
		return nil, fs.ErrNotExist
	}
	local := "."
	if name != "/" {
		var err error
		if local, err = filepath.Localize(strings.TrimPrefix(name, "/")); err != nil {
			return nil, fs.ErrNotExist
		}
	}

	// Look before opening: opening a named pipe would block.
	info, err := p.root.Stat(local)
	if err == nil && info.IsDir() {
		info, err = p.root.Stat(filepath.Join(local, "index.html"))
	}
	if err != nil {
		return nil, conceal(err)
	}
	if !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	f, err := p.root.Open(local)
	if err != nil {
		return nil, conceal(err)
	}
	if info, err := f.Stat(); err == nil && !info.IsDir() {
		return f, nil
	}
	return unlistable{f}, nil
}

// unlistable is an open folder. http.FileServer lists a folder whenever its
// index page fails to open, as one without read permission does.
type unlistable struct{ http.File }

func (unlistable) Readdir(int) ([]fs.FileInfo, error) { return nil, fs.ErrPermission }

// conceal reports a name that cannot be resolved, such as a link that leaves
// the root, as missing. A refusal or a passing failure keeps its own status.
func conceal(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && (errno.Temporary() || errno.Is(fs.ErrPermission)) {
		return err
	}
	return fs.ErrNotExist
}
