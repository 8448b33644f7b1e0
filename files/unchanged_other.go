//go:build !linux

package files

import (
	"io/fs"
	"os"
	"time"
)

func (f *folder) Unchanged(name string, was fs.FileInfo) bool {
	now, err := f.Stat(name)
	return err == nil && os.SameFile(now, was) && sameState(now, was)
}

func lastChange(info fs.FileInfo) time.Time { return info.ModTime() }
