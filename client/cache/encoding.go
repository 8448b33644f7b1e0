package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// An entry's binary form, in version 1. A number is a varint, unsigned but for times,
// and a text is its length and then its bytes.
//
//	"RJC" version(1 byte) generation count vary-name...
//	status                                 0 in a signpost, where the next three lines are absent
//	major minor uncompressed(0 or 1)
//	requested received                     nanoseconds since 1970
//	count (name value)... body
//	CRC-32C of all that, in 4 bytes, big-endian
const (
	magic         = "RJC"
	formatVersion = 1
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("cache: the entry is damaged")
)

// MarshalBinary returns e in a form that carries its format's version and a checksum.
// Later releases will read it.
func (e *Entry) MarshalBinary() ([]byte, error) {
	b := append(append(make([]byte, 0, e.size()), magic...), formatVersion)
	b = appendNumbers(binary.AppendUvarint(b, e.generation), len(e.vary))
	for _, name := range e.vary {
		b = layer.AppendText(b, name)
	}
	if s := e.stored; s == nil {
		b = appendNumbers(b, 0)
	} else {
		uncompressed := 0
		if s.uncompressed {
			uncompressed = 1
		}
		b = appendNumbers(b, s.status, s.major, s.minor, uncompressed)
		b = binary.AppendVarint(binary.AppendVarint(b, s.requested.UnixNano()), s.received.UnixNano())
		b = appendNumbers(b, len(s.fields))
		for _, f := range s.fields {
			b = layer.AppendText(layer.AppendText(b, f.name), f.value)
		}
		b = append(appendNumbers(b, len(s.body)), s.body...)
	}
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli)), nil
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// UnmarshalBinary fills a new Entry from what MarshalBinary returned. It fails if data
// is damaged, or of a format that this release does not know.
func (e *Entry) UnmarshalBinary(data []byte) error {
	end := len(data) - crc32.Size
	switch {
	case end <= len(magic) || string(data[:len(magic)]) != magic:
		return errDamaged
	case data[len(magic)] != formatVersion:
		return fmt.Errorf("cache: the entry has the unknown format %d", data[len(magic)])
	case crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]):
		return errDamaged
	}
	d := decoder{rest: data[len(magic)+1 : end]}
	read := Entry{generation: d.number()}
	for range d.length() {
		read.vary = append(read.vary, string(d.bytes()))
	}
	if status := d.number(); status != 0 {
		s := &stored{status: int(status), major: int(d.number()), minor: int(d.number()), uncompressed: d.number() == 1}
		s.requested, s.received = d.time(), d.time()
		for range d.length() {
			s.fields = append(s.fields, field{string(d.bytes()), string(d.bytes())})
		}
		s.body = bytes.Clone(d.bytes())
		h, _ := s.header(nil)
		s.derive(h)
		read.stored, d.failed = s, d.failed || status < 200 || status > 999
	}
	if d.failed || len(d.rest) > 0 {
		return errDamaged
	}
	e.generation, e.vary, e.stored = read.generation, read.vary, read.stored
	return nil
}

// A decoder gives zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) skip(size int) {
	if size <= 0 {
		d.rest, d.failed = nil, true
	} else {
		d.rest = d.rest[size:]
	}
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	d.skip(size)
	return n
}

func (d *decoder) time() time.Time {
	n, size := binary.Varint(d.rest)
	d.skip(size)
	return time.Unix(0, n)
}

// length reads a count of things that each take at least a byte.
func (d *decoder) length() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.skip(0)
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.length()
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}
