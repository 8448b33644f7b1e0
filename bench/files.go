//go:build linux

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// fileAge is how old a file is before it is served. Deployed files are old,
// and a server may rightly not trust one that has just changed.
const fileAge = 2500 * time.Millisecond

func fileOf(size int) request {
	return request{path: "/" + strconv.Itoa(size) + ".bin", file: size, contentType: app.BlobType}
}

func fileContent(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

// deploy writes the file that r asks for, lets it age, and returns its folder.
func (h *harness) deploy(r request) (string, error) {
	root := filepath.Join(h.dir, "files")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(root+r.path, fileContent(r.file), 0o600); err != nil {
		return "", err
	}
	time.Sleep(fileAge)
	return root, nil
}
