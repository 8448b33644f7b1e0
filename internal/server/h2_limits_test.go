package server

import (
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

func TestH2PoolsNoLargeBuffer(t *testing.T) {
	for over := range 2 {
		output := new([]byte)
		putOutput(output, make([]byte, 256<<10+over))
		text, fields := message.Head{Buf: make([]byte, 16<<10+over)}, message.Head{Fields: make([]message.Field, 128+over)}
		shrink(&text)
		shrink(&fields)
		for name, kept := range map[string]bool{"output": *output != nil, "head": text.Buf != nil, "fields": fields.Fields != nil} {
			if kept != (over == 0) {
				t.Errorf("%s, %d over the bound: kept %t", name, over, kept)
			}
		}
	}
}
