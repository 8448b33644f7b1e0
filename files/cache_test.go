package files

import (
	"strconv"
	"testing"
	"testing/fstest"
	"time"
)

// SettleTime is for the tests that stand outside the package.
const SettleTime = settleTime

func TestCacheIsBounded(t *testing.T) {
	content := make([]byte, maxHeld+1)
	fsys := fstest.MapFS{"large": {Data: content}, "fresh": {ModTime: time.Now().Add(time.Hour)}}
	const count = maxCached/maxHeld + 20
	for i := range count {
		fsys[strconv.Itoa(i)] = &fstest.MapFile{Data: content[:maxHeld]}
	}
	s, err := FS(fsys, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name := range fsys {
		if f, err := s.find(name); err != nil || (f.content == nil) != (name == "large") {
			t.Fatalf("%s: got %v, or the wrong content held", name, err)
		}
	}
	if _, err := s.find("none"); err == nil {
		t.Error("a missing file was found")
	}
	held := 0
	for _, f := range s.cache.files {
		held += f.cost()
	}
	if held != s.cache.size || held > maxCached || held < maxCached/2 {
		t.Errorf("%d bytes are held and %d counted, with a bound of %d", held, s.cache.size, maxCached)
	}
	if s.cache.get("fresh") != nil || s.cache.get("none") != nil {
		t.Error("a file that is missing or has not settled was remembered")
	}
}
