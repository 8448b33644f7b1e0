package hpack

import (
	"errors"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/view"
)

// ErrTooLarge means that a block's fields exceed the limit. Unlike after any other
// error, the decoder is still in step with its peer.
var ErrTooLarge = errors.New("header list too large")

// ErrFarTooLarge means that decoding was given up, since even to stay in step would
// have meant copying several times the limit.
var ErrFarTooLarge = errors.New("header list far too large")

var (
	errTruncated  = errors.New("header block ends within a field")
	errInteger    = errors.New("integer too large")
	errIndex      = errors.New("index beyond the tables")
	errHuffman    = errors.New("invalid Huffman code")
	errTableSize  = errors.New("table size beyond the limit")
	errLateResize = errors.New("table size update after a field")
	errNoResize   = errors.New("table size update missing")
)

// A Tag is what a Classifier has made of a field.
type Tag uint8

// A Classifier judges fields. Its verdict is stored in the tables, so a field that
// is sent again as an index is not looked at again.
type Classifier struct {
	classify func(name, value string) Tag
	text     []byte
	static   [len(static)]entry
}

// NewClassifier returns a Classifier for any number of decoders. classify must not
// keep its arguments.
func NewClassifier(classify func(name, value string) Tag) *Classifier {
	c := &Classifier{classify: classify}
	for i, f := range static {
		start := len(c.text)
		c.text = append(append(c.text, f.name...), f.value...)
		c.static[i] = entry{uint32(start), uint32(start + len(f.name)), uint32(len(c.text)), classify(f.name, f.value)}
	}
	return c
}

// A Decoder decodes header blocks.
type Decoder struct {
	// Tags has the tag of each field of the last block.
	Tags []Tag

	classifier *Classifier
	table      table
	limit      int // on the table's capacity
}

// Init readies d.
func (d *Decoder) Init(c *Classifier) {
	*d = Decoder{classifier: c, limit: DefaultTableSize}
	d.table.capacity = DefaultTableSize
}

// SetLimit sets the largest table that the peer may use from its next block on.
func (d *Decoder) SetLimit(size int) { d.limit = size }

// Decode decodes a whole block into h, reusing its Buf and Fields. maxList bounds
// the fields' size, as RFC 9113, 6.5.2 counts it.
func (d *Decoder) Decode(h *message.Head, block []byte, maxList int) error {
	block, err := d.resize(block)
	buf, fields, tags := h.Buf[:0], h.Fields[:0], d.Tags[:0]
	room, patience := maxList, 2*int64(maxList)+64<<10
	for len(block) > 0 && err == nil {
		start := len(buf)
		var split int
		var tag Tag
		if block[0]&0x80 == 0 {
			buf, split, tag, block, err = d.literal(buf, block)
		} else {
			index := uint64(block[0] & 0x7f)
			if index < 0x7f {
				block = block[1:]
			} else if index, block, err = readInteger(block, 7); err != nil {
				break
			}
			text, e := d.lookUp(index)
			if e == nil {
				err = errIndex
				break
			}
			if room < 0 {
				continue // one byte may stand for thousands, so it is not even copied
			}
			buf, split, tag = append(buf, text[e.start:e.end]...), start+int(e.split-e.start), e.tag
		}
		if room = max(room-(len(buf)-start)-entryOverhead, -1); room < 0 {
			if patience -= int64(len(buf) - start); patience < 0 {
				err = ErrFarTooLarge
			}
			buf = buf[:start]
			continue
		}
		fields = append(fields, message.Field{Name: message.NewSpan(start, split), Value: message.NewSpan(split, len(buf))})
		tags = append(tags, tag)
	}
	*h, d.Tags = message.Head{Buf: buf, Fields: fields}, tags
	if err == nil && room < 0 {
		return ErrTooLarge
	}
	return err
}

// resize applies the size updates at the start of a block (RFC 7541, 4.2).
func (d *Decoder) resize(block []byte) (rest []byte, err error) {
	for len(block) > 0 && block[0]&0xe0 == 0x20 {
		var size uint64
		if size, block, err = readInteger(block, 5); err != nil {
			return nil, err
		}
		if size > uint64(d.limit) {
			return nil, errTableSize
		}
		d.table.setCapacity(int(size))
	}
	if d.table.capacity > d.limit {
		if d.table.size > d.limit {
			return nil, errNoResize
		}
		d.table.capacity = d.limit // some encoders say nothing if nothing is evicted
	}
	return block, nil
}

func (d *Decoder) lookUp(index uint64) (text []byte, e *entry) {
	if index-1 < uint64(len(static)-1) {
		return d.classifier.text, &d.classifier.static[index]
	}
	return d.table.text, d.table.get(index - uint64(len(static))) // index 0 wraps, and is too old
}

// literal appends a field that is not just an index (RFC 7541, 6.2).
func (d *Decoder) literal(buf, block []byte) (_ []byte, split int, tag Tag, rest []byte, err error) {
	if block[0]&0xe0 == 0x20 {
		return buf, 0, 0, nil, errLateResize
	}
	prefix, indexed := uint(4), block[0]&0x40 != 0
	if indexed {
		prefix = 6
	}
	start := len(buf)
	index, block, err := readInteger(block, prefix)
	if err == nil && index == 0 {
		buf, block, err = readString(buf, block)
	} else if err == nil {
		text, e := d.lookUp(index)
		if e == nil {
			return buf, 0, 0, nil, errIndex
		}
		buf = append(buf, text[e.start:e.split]...)
	}
	if split = len(buf); err == nil {
		buf, block, err = readString(buf, block)
	}
	if err != nil {
		return buf, 0, 0, nil, err
	}
	name, value := view.String(buf[start:split]), view.String(buf[split:])
	tag = d.classifier.classify(name, value)
	if indexed {
		d.table.add(name, value, tag)
	}
	return buf, split, tag, block, nil
}

// readInteger reads an integer of up to 35 bits (RFC 7541, 5.1). b is not empty.
func readInteger(b []byte, prefix uint) (n uint64, rest []byte, err error) {
	mask := uint64(1)<<prefix - 1
	if n = uint64(b[0]) & mask; n < mask {
		return n, b[1:], nil
	}
	for i := 1; i < len(b); i++ {
		if i > 5 {
			return 0, nil, errInteger
		}
		if n += uint64(b[i]&0x7f) << (7 * (i - 1)); b[i]&0x80 == 0 {
			return n, b[i+1:], nil
		}
	}
	return 0, nil, errTruncated
}

// readString appends a string (RFC 7541, 5.2).
func readString(dst, b []byte) (_, rest []byte, err error) {
	if len(b) == 0 {
		return dst, nil, errTruncated
	}
	coded := b[0]&0x80 != 0
	n, b, err := readInteger(b, 7)
	switch {
	case err != nil:
		return dst, nil, err
	case n > uint64(len(b)):
		return dst, nil, errTruncated
	case !coded:
		return append(dst, b[:n]...), b[n:], nil
	}
	dst, ok := appendDecoded(dst, b[:n])
	if !ok {
		return dst, nil, errHuffman
	}
	return dst, b[n:], nil
}
