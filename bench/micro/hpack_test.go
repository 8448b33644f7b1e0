package micro

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	xhpack "golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
)

// encodeTwice returns the blocks that x/net sends for the same fields twice running.
func encodeTwice(fields []xhpack.HeaderField) (blocks [2][]byte) {
	var buf bytes.Buffer
	encoder := xhpack.NewEncoder(&buf)
	for i := range blocks {
		for _, f := range fields {
			_ = encoder.WriteField(f) // a Buffer does not fail
		}
		blocks[i] = bytes.Clone(buf.Next(buf.Len()))
	}
	return blocks
}

// largeHead returns 32 fields, about 2 KB, of which the first few are never
// indexed and so stay Huffman-coded literals however often they are sent.
func largeHead(literals int) []xhpack.HeaderField {
	fields := make([]xhpack.HeaderField, 32)
	for i := range fields {
		fields[i] = xhpack.HeaderField{
			Name:      fmt.Sprintf("x-request-field-%d", i),
			Value:     fmt.Sprintf("text/html; id=%016x; lang=en-GB,en", uint64(i+1)*0x9e3779b97f4a7c15),
			Sensitive: i < literals,
		}
	}
	return fields
}

var largeHeads = []struct {
	name   string
	fields []xhpack.HeaderField
}{
	{"huffman", largeHead(32)},
	{"indexed", largeHead(2)},
}

// A decoding decodes the same fields, as they are sent the second time, again and again.
type decoding struct {
	decoder hpack.Decoder
	block   []byte
	req     message.Request
	fields  []xhpack.HeaderField
}

func newDecoding(tb testing.TB, fields []xhpack.HeaderField) *decoding {
	blocks := encodeTwice(fields)
	d := &decoding{block: blocks[0]}
	d.decoder.Init(hpack.NewClassifier(func(_, _ string) hpack.Tag { return 0 })) // x/net validates nothing here either
	d.inPlace(tb)
	d.block = blocks[1]
	return d
}

// inPlace is all that a request costs until its handler asks for a string.
func (d *decoding) inPlace(tb testing.TB) {
	d.req.Reset()
	if err := d.decoder.Decode(&d.req.Head, d.block, 1<<20); err != nil {
		tb.Fatal(err)
	}
}

// toStrings also gives every name and value as a string that may be kept, as x/net does.
func (d *decoding) toStrings(tb testing.TB) {
	d.inPlace(tb)
	d.fields = d.fields[:0]
	for _, f := range d.req.Fields {
		d.fields = append(d.fields, xhpack.HeaderField{Name: d.req.Text(f.Name), Value: d.req.Text(f.Value)})
	}
}

func BenchmarkHPACKDecode(b *testing.B) {
	for _, c := range largeHeads {
		d := newDecoding(b, c.fields)
		b.Run(c.name+"/ramjet", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d.inPlace(b)
			}
		})
		b.Run(c.name+"/ramjet-strings", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d.toStrings(b)
			}
		})
		b.Run(c.name+"/xnet", func(b *testing.B) {
			var got []xhpack.HeaderField
			decoder := xhpack.NewDecoder(hpack.DefaultTableSize, func(f xhpack.HeaderField) { got = append(got, f) })
			decode := func(block []byte) {
				got = got[:0]
				if _, err := decoder.Write(block); err != nil || decoder.Close() != nil || len(got) != len(c.fields) {
					b.Fatalf("got %d fields, %v", len(got), err)
				}
			}
			blocks := encodeTwice(c.fields)
			decode(blocks[0])
			b.ReportAllocs()
			for b.Loop() {
				decode(blocks[1])
			}
		})
	}
}

func TestALargeBlockAllocatesAtMostOnce(t *testing.T) {
	same := func(a, b xhpack.HeaderField) bool { return a.Name == b.Name && a.Value == b.Value }
	for _, c := range largeHeads {
		d := newDecoding(t, c.fields)
		if d.toStrings(t); !slices.EqualFunc(d.fields, c.fields, same) {
			t.Errorf("%s: decoded %v", c.name, d.fields)
		}
		if n := testing.AllocsPerRun(100, func() { d.toStrings(t) }); n > 1 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}
