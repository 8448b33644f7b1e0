package files

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Unchanged takes one system call. That may follow a link out of the root, but only to confirm a
// file that was found inside it. Every write, rename and change of mode moves the time compared.
func (f *folder) Unchanged(name string, was fs.FileInfo) bool {
	var now unix.Stat_t
	old, ok := was.Sys().(*syscall.Stat_t)
	return ok && f.root.Load() != nil && unix.Stat(f.path+name, &now) == nil &&
		now.Ino == old.Ino && uint64(now.Dev) == uint64(old.Dev) && now.Size == old.Size && now.Ctim.Nano() == old.Ctim.Nano()
}

// lastChange returns when anything about a file last changed.
func lastChange(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}
