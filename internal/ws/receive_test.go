package ws

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// events feeds r the input in pieces, and describes each whole frame and the fault, if any.
func events(r Receiver, input []byte, piece int) (seen []string) {
	var unread []byte
	var open *Header
	var payload []byte
	for chunk := range slices.Chunk(input, piece) {
		for unread = append(unread, chunk...); ; {
			if open == nil {
				h, size, fault := r.Next(unread)
				if fault != nil {
					return append(seen, fmt.Sprint("fault ", fault.Code))
				} else if size == 0 {
					break
				}
				open, unread, payload = &h, unread[size:], nil
			}
			part := make([]byte, min(int64(len(unread)), open.Length))
			open.Key, unread = Mask(part, unread[:len(part)], open.Key), unread[len(part):]
			payload = append(payload, part...)
			if open.Length -= int64(len(part)); open.Length > 0 {
				break
			}
			seen = append(seen, fmt.Sprintf("%d %t %t %s", open.Opcode, open.Final, open.Compressed, payload))
			open = nil
		}
	}
	return seen
}

var (
	fromServer = Receiver{}
	fromClient = Receiver{FromClient: true}
	deflating  = Receiver{Compression: true}
)

const refused = "fault 1002"

var frameTests = map[string]struct {
	receiver Receiver
	input    string
	want     []string
}{
	"text":                    {fromServer, "\x81\x02hi", []string{"1 true false hi"}},
	"empty":                   {fromServer, "\x82\x00", []string{"2 true false "}},
	"masked":                  {fromClient, "\x81\x85\x01\x02\x03\x04igohn", []string{"1 true false hello"}},
	"ping between fragments":  {fromServer, "\x01\x01a\x89\x01p\x80\x01b\x82\x01c", []string{"1 false false a", "9 true false p", "0 true false b", "2 true false c"}},
	"16-bit length":           {fromServer, "\x82\x7e\x00\x7e" + strings.Repeat("x", 126), []string{"2 true false " + strings.Repeat("x", 126)}},
	"64-bit length":           {fromServer, "\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00" + strings.Repeat("x", 1<<16), []string{"2 true false " + strings.Repeat("x", 1<<16)}},
	"compressed":              {deflating, "\x41\x01a\x80\x01b", []string{"1 false true a", "0 true false b"}},
	"cut short":               {fromServer, "\x89\x02p", nil},
	"long 16-bit length":      {fromServer, "\x82\x7e\x00\x7d", []string{refused}},
	"long 64-bit length":      {fromServer, "\x82\x7f\x00\x00\x00\x00\x00\x00\xff\xff", []string{refused}},
	"negative length":         {fromServer, "\x82\x7f\x80\x00\x00\x00\x00\x01\x00\x00", []string{refused}},
	"unmasked from a client":  {fromClient, "\x81\x00", []string{refused}},
	"masked from a server":    {fromServer, "\x81\x80", []string{refused}},
	"unknown data opcode":     {fromServer, "\x83\x00", []string{refused}},
	"unknown control opcode":  {fromServer, "\x8b\x00", []string{refused}},
	"RSV1 without agreement":  {fromServer, "\xc1\x00", []string{refused}},
	"RSV2":                    {deflating, "\xa1\x00", []string{refused}},
	"RSV3":                    {deflating, "\x91\x00", []string{refused}},
	"compressed ping":         {deflating, "\xc9\x00", []string{refused}},
	"compressed continuation": {deflating, "\x41\x00\xc0\x00", []string{"1 false true ", refused}},
	"fragmented ping":         {fromServer, "\x09\x00", []string{refused}},
	"long ping":               {fromServer, "\x89\x7e", []string{refused}},
	"stray continuation":      {fromServer, "\x81\x00\x80\x00", []string{"1 true false ", refused}},
	"message in a message":    {fromServer, "\x01\x00\x82\x00", []string{"1 false false ", refused}},
}

func TestFrames(t *testing.T) {
	for name, tt := range frameTests {
		for _, piece := range []int{1, len(tt.input)} {
			if got := events(tt.receiver, []byte(tt.input), piece); !slices.Equal(got, tt.want) {
				t.Errorf("%s, in pieces of %d: got %.60q, want %.60q", name, piece, got, tt.want)
			}
		}
	}
}

func FuzzFramesInAnySplit(f *testing.F) {
	for _, tt := range frameTests {
		f.Add([]byte(tt.input[:min(len(tt.input), 200)]), tt.receiver.FromClient, tt.receiver.Compression, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input []byte, fromClient, compression bool, piece uint8) {
		r := Receiver{FromClient: fromClient, Compression: compression}
		if whole, split := events(r, input, len(input)+1), events(r, input, int(piece)+1); !slices.Equal(whole, split) {
			t.Errorf("whole: %q\nsplit: %q", whole, split)
		}
	})
}

func TestAppendedFramesAreReceived(t *testing.T) {
	for _, size := range []int{0, 125, 126, 1<<16 - 1, 1 << 16} {
		for _, key := range []uint32{0, 0xa1b2c3d4} {
			payload := bytes.Repeat([]byte("x"), size)
			frame := AppendFrame(nil, Header{Opcode: Binary, Final: true, Compressed: true, Masked: key != 0, Key: key}, payload)
			got := events(Receiver{FromClient: key != 0, Compression: true}, frame, 1000)
			if !slices.Equal(got, []string{"2 true true " + string(payload)}) {
				t.Errorf("%d bytes under %x: got %.40q", size, key, got)
			}
		}
	}
}

func TestMaskIsBytewiseXOR(t *testing.T) {
	key, src, want := [4]byte{0x11, 0x22, 0x44, 0x88}, make([]byte, 200), make([]byte, 200)
	for i := range src {
		src[i], want[i] = byte(i), byte(i)^key[i%4]
	}
	for cut := range src {
		got := slices.Clone(src)
		next := Mask(got[:cut], src[:cut], 0x88442211)
		if Mask(got[cut:], got[cut:], next); !bytes.Equal(got, want) {
			t.Fatalf("cut at %d: got %x", cut, got)
		}
	}
}
