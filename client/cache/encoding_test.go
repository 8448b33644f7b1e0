package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/cache"
)

// Stores hold entries like these, so the files must never change. The response arrived
// as a synctest bubble began, and the signpost varies by Accept-Language.
const responseFixture, signpostFixture = "testdata/response.v1", "testdata/signpost.v1"

func readFixture(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// A fixedStore has one entry for every resource, and another below each.
type fixedStore struct{ top, below *cache.Entry }

func (s fixedStore) Get(_ context.Context, key string) *cache.Entry {
	if strings.HasPrefix(key, "#") {
		return s.below
	}
	return s.top
}

func (fixedStore) Set(context.Context, string, *cache.Entry, time.Duration) {}
func (fixedStore) Delete(context.Context, string)                           {}

func TestFormat1KeepsOpening(t *testing.T) {
	var stored, signpost cache.Entry
	for path, e := range map[string]*cache.Entry{responseFixture: &stored, signpostFixture: &signpost} {
		data := readFixture(t, path)
		if err := e.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		if again, err := e.MarshalBinary(); err != nil || !bytes.Equal(again, data) {
			t.Errorf("%s is written back as %q, %v", path, again, err)
		}
		clear(data) // the entry must not depend on it
	}
	hit := step{after: 10 * second, want: "200 Hello, World!", has: `Age: 15 | Etag: "v1" | Link: </a>, </b> | Content-Length: 14`, status: "hit"}
	runScripts(t, []script{
		{"a response", cache.Config{Store: fixedStore{top: &stored}}, []step{hit}},
		{"a signpost", cache.Config{Store: fixedStore{&signpost, &stored}}, []step{hit}},
		{"a signpost to nothing", cache.Config{Store: fixedStore{top: &signpost}}, []step{{reply: "200", status: "fwd=vary-miss; fwd-status=200"}}},
	})
}

func sealed(content []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(content), crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}

func TestDamagedEntriesAreRefused(t *testing.T) {
	for _, path := range []string{responseFixture, signpostFixture} {
		data := readFixture(t, path)
		content := data[:len(data)-crc32.Size]
		future := slices.Clone(content)
		future[3]++
		bad := [][]byte{sealed(future), sealed(append(slices.Clone(content), 0))}
		for i := range data {
			flipped := slices.Clone(data)
			flipped[i] ^= 1
			bad = append(bad, flipped, data[:i], sealed(content[:i%len(content)]))
		}
		for _, data := range bad {
			if new(cache.Entry).UnmarshalBinary(data) == nil {
				t.Errorf("%q was taken for an entry", data)
			}
		}
	}
}

// The input is given a true checksum, or little would get past that.
func FuzzEntry(f *testing.F) {
	for _, path := range []string{responseFixture, signpostFixture} {
		data := readFixture(f, path)
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Add([]byte("RJC\x01\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, content []byte) {
		var e, again cache.Entry
		if e.UnmarshalBinary(sealed(content)) != nil {
			return
		}
		data, _ := e.MarshalBinary()
		if err := again.UnmarshalBinary(data); err != nil {
			t.Fatalf("%q: %v", data, err)
		}
		if stable, _ := again.MarshalBinary(); !bytes.Equal(stable, data) {
			t.Fatalf("%q became %q", data, stable)
		}
		synctest.Test(t, func(t *testing.T) {
			origin := originFunc(func(req *http.Request) (*http.Response, error) { return response(req, "304", ""), nil })
			c := newCache(t, origin, cache.Config{Store: fixedStore{&e, &e}})
			for _, ask := range []string{"", "Range: bytes=1-2", `If-None-Match: "v1" | Cookie: ann`} {
				mustFetch(t, c, "GET", site, ask)
			}
		})
	})
}
