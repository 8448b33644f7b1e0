package message

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
)

func TestScansFindEveryByteAtEveryPlace(t *testing.T) {
	for _, filler := range []byte{'!', 'a', '~', 0x80, 0xff} {
		for c := range 256 {
			for at := range 19 {
				b := bytes.Repeat([]byte{filler}, 19)
				b[at] = byte(c)
				for _, limit := range []byte{' ', ' ' + 1} {
					want := len(b)
					if byte(c) < limit || c == 0x7f {
						want = at
					}
					if got := IndexBelow(b, 0, limit); got != want {
						t.Fatalf("IndexBelow(%q, %#x) = %d, want %d", b, limit, got, want)
					}
				}
				if want := bytes.IndexFunc(append(b, ':'), func(r rune) bool { return !httpguts.IsTokenRune(r) }); TokenEnd(b, 0) != want {
					t.Fatalf("TokenEnd(%q) = %d, want %d", b, TokenEnd(b, 0), want)
				}
			}
		}
	}
}

func TestByteClassesMatchNetHTTP(t *testing.T) {
	for c := range 256 {
		s := string([]byte{byte(c)})
		if IsHost([]byte(s)) != httpguts.ValidHostHeader(s) {
			t.Errorf("IsHost(%q) differs", s)
		}
		for _, name := range []string{s + "b", "A" + s, "A-" + s} {
			if IsCanonical(name) != (httpguts.ValidHeaderFieldName(name) && http.CanonicalHeaderKey(name) == name) {
				t.Errorf("IsCanonical(%q) differs", name)
			}
		}
		for d := range 256 {
			other := string([]byte{byte(d)})
			want := c == d || c < 0x80 && d < 0x80 && strings.EqualFold(s, other)
			for _, prefix := range []string{"", "Accept-", "Accept-Language"} {
				if EqualFold(prefix+s, strings.ToLower(prefix)+other) != want {
					t.Fatalf("EqualFold is wrong for %q and %q after %q", s, other, prefix)
				}
			}
		}
	}
}

func TestCleanValueCannotEndALine(t *testing.T) {
	for value, want := range map[string]string{
		"a\r\nSet-Cookie: b": "a  Set-Cookie: b",
		"\n a\x00b\tc \r":    "a b\tc",
		"a\x01b\x7fc":        "a b c",
		"caf\xe9":            "caf\xe9",
	} {
		if got := CleanValue(value); got != want {
			t.Errorf("CleanValue(%q) = %q, want %q", value, got, want)
		}
	}
}
