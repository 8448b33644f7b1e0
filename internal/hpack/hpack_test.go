package hpack

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	oracle "golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet/internal/message"
)

var byLength = NewClassifier(func(name, value string) Tag { return Tag(len(name) + len(value)) })

func newDecoder() *Decoder {
	d := new(Decoder)
	d.Init(byLength)
	return d
}

// decode returns a block's fields as "name: value", and checks their tags.
func decode(t testing.TB, d *Decoder, block []byte) (fields []string, err error) {
	var h message.Head
	err = d.Decode(&h, block, 1<<20)
	for i, f := range h.Fields {
		if err == nil && d.Tags[i] != Tag(f.Name.Len()+f.Value.Len()) {
			t.Errorf("field %d has another's tag", i)
		}
		if err == nil {
			fields = append(fields, h.Text(f.Name)+": "+h.Text(f.Value))
		}
	}
	return fields, err
}

func oracleDecode(d *oracle.Decoder, block []byte) (fields []string, err error) {
	decoded, err := d.DecodeFull(block)
	for _, f := range decoded {
		fields = append(fields, f.Name+": "+f.Value)
	}
	return fields, err
}

func TestHuffmanAgreesWithOracle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20000 {
		text := make([]byte, random.IntN(40))
		for j := range text {
			if text[j] = byte(random.UintN(256)); i%2 == 0 {
				text[j] = ' ' + text[j]%95
			}
		}
		coded := appendEncoded(nil, string(text))
		if want := oracle.AppendHuffmanString(nil, string(text)); !bytes.Equal(coded, want) || encodedLength(string(text)) != len(want) {
			t.Fatalf("%q encodes as %x, want %x", text, coded, want)
		}
		if i%3 == 0 && len(coded) > 0 {
			coded[random.IntN(len(coded))] |= byte(random.UintN(256))
		}
		want, err := oracle.HuffmanDecodeToString(coded)
		if got, ok := appendDecoded(nil, coded); ok != (err == nil) || ok && string(got) != want {
			t.Fatalf("%x decodes as %q, %v; want %q, %v", coded, got, ok, want, err)
		}
	}
}

// Both directions run long enough to evict, compact and wrap the serial numbers.
func TestRandomConnectionsAgreeWithOracle(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var encoder Encoder
	encoder.Init()
	var wire bytes.Buffer
	decoder, theirEncoder, theirDecoder := newDecoder(), oracle.NewEncoder(&wire), oracle.NewDecoder(DefaultTableSize, nil)
	names := []string{"Content-Type", "accept-encoding", "Set-Cookie", "Etag", ":method", "X-Own", "x-own"}
	for range 30000 {
		if random.IntN(300) == 0 {
			size := []int{0, 100, 1000, 4096, 4096, 4096}[random.IntN(6)]
			encoder.SetTableSize(size)
			theirEncoder.SetMaxDynamicTableSize(uint32(size))
		}
		status, length := 100+random.IntN(500), random.Int64N(1<<random.IntN(62)+1)
		want := []string{fmt.Sprint(":status: ", status), fmt.Sprint("content-length: ", length)}
		block := encoder.ContentLength(encoder.Status(encoder.Begin(nil), status), length)
		for range random.IntN(16) {
			name := names[random.IntN(len(names))]
			value := []string{"", "GET", "gzip, deflate", fmt.Sprint(random.IntN(999)), strings.Repeat("\xfev", random.IntN(100))}[random.IntN(5)]
			block = encoder.Field(block, name, value)
			want = append(want, strings.ToLower(name)+": "+value)
		}
		if got, err := oracleDecode(theirDecoder, block); !slices.Equal(got, want) {
			t.Fatalf("the oracle read %q, %v; want %q", got, err, want)
		}
		wire.Reset()
		for _, f := range want {
			name, value, _ := strings.Cut(f, ": ")
			_ = theirEncoder.WriteField(oracle.HeaderField{Name: name, Value: value})
		}
		if got, err := decode(t, decoder, wire.Bytes()); !slices.Equal(got, want) {
			t.Fatalf("we read %q, %v; want %q", got, err, want)
		}
	}
	if size := cap(decoder.table.text) + cap(encoder.table.text); size > 8*DefaultTableSize {
		t.Errorf("two tables of %d bytes take %d", DefaultTableSize, size)
	}
}

func TestEncoderIndexesRepeatsButNotSecrets(t *testing.T) {
	var e Encoder
	e.Init()
	for name, want := range map[string]byte{"Content-Type": 0x80, "X-Custom": 0x80, "Set-Cookie": 0x10, "Authorization": 0x10} {
		e.Field(nil, name, "value")
		if again := e.Field(nil, name, "value"); again[0]&want == 0 || want == 0x10 && again[0]&0xe0 != 0 {
			t.Errorf("%s is sent again as %x", name, again)
		}
	}
}

func TestShrinkingAndRegrowingIsAnnouncedInFull(t *testing.T) {
	var e Encoder
	e.Init()
	e.SetTableSize(0)
	e.SetTableSize(DefaultTableSize)
	if got := hex.EncodeToString(e.Begin(nil)); got != "203fe11f" {
		t.Errorf("got %s", got)
	}
}

var badBlocks = map[string]error{
	"80": errIndex, "be": errIndex, "7e00": errIndex, "ff": errTruncated, "ffffffffffff01": errInteger,
	"00": errTruncated, "0005": errTruncated, "04": errTruncated, "8220": errLateResize, "3fe21f": errTableSize,
	"0481ff": errHuffman, "048100": errHuffman, "0484ffffffff": errHuffman,
}

func TestBadBlocks(t *testing.T) {
	for wire, want := range badBlocks {
		block, _ := hex.DecodeString(wire)
		if _, err := decode(t, newDecoder(), block); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", wire, err, want)
		}
	}
}

func TestOversizedListKeepsTheTableInStep(t *testing.T) {
	var e Encoder
	e.Init()
	var block []byte
	for range 10000 {
		block = e.Field(block, "a", strings.Repeat("b", 900))
	}
	block = e.Field(block, "last", "entry")
	d := newDecoder()
	var h message.Head
	if err := d.Decode(&h, block, 4000); !errors.Is(err, ErrTooLarge) || cap(h.Buf) > 16000 {
		t.Fatalf("got %v, in %d bytes", err, cap(h.Buf))
	}
	if got, err := decode(t, d, e.Field(nil, "last", "entry")); !slices.Equal(got, []string{"last: entry"}) {
		t.Errorf("the next block gave %q, %v", got, err)
	}
}

// HPACK_TEST_CASE names a copy of http2jp/hpack-test-case: real encoders' output.
func TestRealEncoders(t *testing.T) {
	dir := os.Getenv("HPACK_TEST_CASE")
	if dir == "" {
		t.Skip("HPACK_TEST_CASE is not set")
	}
	stories, _ := filepath.Glob(filepath.Join(dir, "*", "story_*.json"))
	if len(stories) == 0 {
		t.Fatalf("no stories in %s", dir)
	}
	for _, name := range stories {
		var story struct {
			Cases []struct {
				TableSize *int `json:"header_table_size"`
				Wire      string
				Headers   []map[string]string
			}
		}
		data, err := os.ReadFile(name)
		if err = errors.Join(err, json.Unmarshal(data, &story)); err != nil {
			t.Fatal(err)
		}
		d := newDecoder()
		for i, c := range story.Cases {
			if c.Wire == "" {
				break // a story that is only headers
			}
			if c.TableSize != nil {
				d.SetLimit(*c.TableSize)
			}
			var want []string
			for _, header := range c.Headers {
				for name, value := range header {
					want = append(want, name+": "+value)
				}
			}
			block, _ := hex.DecodeString(c.Wire)
			if got, err := decode(t, d, block); !slices.Equal(got, want) {
				t.Fatalf("%s, case %d: got %q, %v; want %q", name, i, got, err, want)
			}
		}
	}
}
