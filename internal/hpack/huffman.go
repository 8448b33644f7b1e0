package hpack

import (
	"encoding/binary"
	"slices"
)

// codeLengths has the length in bits of each byte's code (RFC 7541, appendix B).
// The code is canonical, so the lengths determine it. The one code left over, of
// 30 ones, is EOS.
var codeLengths = [256]uint8{
	13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
	28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
	6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6,
	5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10,
	13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7,
	7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6,
	15, 5, 6, 5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6, 6, 5,
	6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28,
	20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
	24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
	22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
	21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
	26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
	19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
	20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
	26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
}

const (
	maxCodeLength = 30
	lookupBits    = 12
)

// A step decodes the whole codes in lookupBits of input: two at most. From the low
// end, its bytes are the bits that they take, their count, and the symbols. It is 0
// if the first code is longer.
type step uint32

func (s step) bits() uint      { return uint(s & 63) }
func (s step) count() int      { return int(uint8(s >> 8)) }
func (s step) symbols() uint16 { return uint16(s >> 16) }

type huffmanTables struct {
	codes [256]uint32
	steps [1 << lookupBits]step

	// For the rare codes that a step is too short for: the symbols in the order
	// of their codes, and for each length its first code and its part of them.
	ordered []byte
	lengths [maxCodeLength + 1]struct{ first, start, count uint32 }
}

var huffman = func() *huffmanTables {
	t := new(huffmanTables)
	var code uint32
	for length := range t.lengths {
		l := &t.lengths[length]
		l.first, l.start = code, uint32(len(t.ordered))
		for symbol, n := range codeLengths {
			if int(n) == length {
				t.codes[symbol] = code
				t.ordered = append(t.ordered, byte(symbol))
				l.count++
				code++
			}
		}
		code <<= 1
	}
	for i := range t.steps {
		s := &t.steps[i]
		for s.count() < 2 {
			symbol, n := t.decodeOne(uint64(i)<<(64-lookupBits)<<s.bits(), lookupBits-s.bits())
			if n == 0 {
				break
			}
			*s += step(symbol)<<(16+8*s.count()) + 1<<8 + step(n)
		}
	}
	return t
}()

// decodeOne decodes from the top n bits of acc. A length of 0 means that they hold
// no whole code, or EOS.
func (t *huffmanTables) decodeOne(acc uint64, n uint) (symbol byte, length uint) {
	for length = 5; length <= min(n, maxCodeLength); length++ {
		l := &t.lengths[length]
		if i := uint32(acc>>(64-length)) - l.first; i < l.count {
			return t.ordered[l.start+i], length
		}
	}
	return 0, 0
}

// appendDecoded appends the decoding of src, which is at most 8/5 as long.
func appendDecoded(dst, src []byte) (_ []byte, ok bool) {
	at := len(dst)
	dst = slices.Grow(dst, len(src)*8/5+2)
	dst = dst[:cap(dst)]
	steps := &huffman.steps
	var acc uint64 // the next n bits, from the top; below them, zeros or the bits after
	var n uint
	for {
		if len(src) >= 8 {
			acc |= binary.BigEndian.Uint64(src) >> (n & 63)
			src = src[(63-n)/8:]
			n |= 56
			// Four steps cannot run out of bits. At a long code they stand still.
			var s step
			for range 4 {
				s = steps[acc>>(64-lookupBits)]
				binary.LittleEndian.PutUint16(dst[at:], s.symbols())
				at, acc, n = at+s.count(), acc<<s.bits(), n-s.bits()
			}
			if s != 0 {
				continue
			}
		} else {
			for ; n < 56 && len(src) > 0; src = src[1:] {
				acc |= uint64(src[0]) << ((56 - n) & 63)
				n += 8
			}
			for s := steps[acc>>(64-lookupBits)]; s != 0; s = steps[acc>>(64-lookupBits)] {
				binary.LittleEndian.PutUint16(dst[at:], s.symbols())
				count, bits := s.count(), s.bits()
				if bits > n { // the second symbol, at least, is made of bits that are not there
					if count, bits = 1, uint(codeLengths[dst[at]]); bits > n {
						break
					}
				}
				at, acc, n = at+count, acc<<(bits&63), n-bits
			}
		}
		if len(src) > 0 && n < maxCodeLength {
			continue
		}
		// RFC 7541, 5.2: padding is fewer than eight bits, all ones.
		if n < 8 && acc|^uint64(0)>>n == ^uint64(0) {
			return dst[:at], true
		}
		symbol, length := huffman.decodeOne(acc, n)
		if length == 0 {
			return dst[:at], false
		}
		dst[at] = symbol
		at++
		acc <<= length
		n -= length
	}
}

// encodedLength returns the bytes that s takes in the code.
func encodedLength(s string) int {
	bits := 7
	for i := range len(s) {
		bits += int(codeLengths[s[i]])
	}
	return bits / 8
}

func appendEncoded(dst []byte, s string) []byte {
	var acc uint64 // the low n bits are yet to be written
	var n uint
	for i := range len(s) {
		length := uint(codeLengths[s[i]])
		acc = acc<<length | uint64(huffman.codes[s[i]])
		if n += length; n >= 32 {
			n -= 32
			dst = binary.BigEndian.AppendUint32(dst, uint32(acc>>n))
		}
	}
	for ; n >= 8; n -= 8 {
		dst = append(dst, byte(acc>>(n-8)))
	}
	if n > 0 {
		dst = append(dst, byte(acc<<(8-n))|0xff>>n)
	}
	return dst
}
