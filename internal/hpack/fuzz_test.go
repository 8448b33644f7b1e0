package hpack

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	oracle "golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet/internal/message"
)

// FuzzDecode holds that a run of blocks means the same to x/net; that a block past
// a small limit leaves the table in step; and that the fields survive our encoder.
func FuzzDecode(f *testing.F) {
	for wire := range badBlocks {
		block, _ := hex.DecodeString(wire)
		f.Add([]byte("\x40\x01a\x01b\x82"), block, uint8(40))
	}
	var e Encoder
	e.Init()
	e.SetTableSize(300)
	fill := func() []byte {
		block := e.Status(e.Begin(nil), 418)
		for _, name := range []string{"accept", "x-own", "cookie", "etag", "x-other", "x-own"} {
			block = e.Field(block, name, "text/plain; \xfe"+name)
		}
		return block
	}
	f.Add(fill(), fill(), uint8(200))
	f.Fuzz(func(t *testing.T, first, second []byte, limit uint8) {
		ours, limited, theirs := newDecoder(), newDecoder(), oracle.NewDecoder(DefaultTableSize, nil)
		var encoder Encoder
		encoder.Init()
		encoder.SetTableSize(4 * int(limit))
		reader := oracle.NewDecoder(DefaultTableSize, nil)
		for _, block := range [][]byte{first, second, first, second} {
			got, err := decode(t, ours, block)
			want, theirErr := oracleDecode(theirs, block)
			// The oracle allows late size updates while its table is empty, no
			// second one otherwise, and integers with more padding.
			if errors.Is(err, errLateResize) || errors.Is(err, errInteger) || errors.Is(err, ErrTooLarge) ||
				errors.Is(err, ErrFarTooLarge) || err == nil && theirErr != nil && block[0]&0xe0 == 0x20 {
				return
			}
			if (err == nil) != (theirErr == nil) || err == nil && !slices.Equal(got, want) {
				t.Fatalf("we read %q, %v; the oracle %q, %v", got, err, want, theirErr)
			}
			if err != nil {
				return
			}

			size := 0
			again := encoder.Begin(nil)
			for i, field := range got {
				size += len(field) - len(": ") + entryOverhead
				name, value, _ := strings.Cut(field, ": ")
				name = "x" + strings.ToLower(name)
				again, want[i] = encoder.Field(again, name, value), name+": "+value
			}
			if got, err := oracleDecode(reader, again); !slices.Equal(got, want) {
				t.Fatalf("we wrote %q; the oracle read %q, %v", want, got, err)
			}

			err = limited.Decode(new(message.Head), block, int(limit))
			if errors.Is(err, ErrFarTooLarge) {
				return
			}
			if errors.Is(err, ErrTooLarge) != (size > int(limit)) || !slices.Equal(limited.table.text, ours.table.text) {
				t.Fatalf("%d bytes within %d gave %v, and the table %q for %q", size, limit, err, limited.table.text, ours.table.text)
			}
		}
	})
}
