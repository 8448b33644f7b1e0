package ws

import (
	"slices"
	"testing"
	"unicode/utf8"
)

// canBecomeValid tries endings that between them finish every character that can be.
func canBecomeValid(p []byte) bool {
	return slices.ContainsFunc([]string{"", "\x80", "\x80\x80", "\xa0\x80", "\x80\x80\x80", "\x90\x80\x80"}, func(end string) bool {
		return utf8.ValidString(string(p) + end)
	})
}

func FuzzUTF8(f *testing.F) {
	for _, text := range []string{
		"", "plain", "aé€😀\ufffd\U0010ffffz", "\x80", "\xc0\x80", "\xc3", "\xc3a", "\xe0\x9f", "\xe2\x82", "\xed\xa0\x80",
		"\xf0\x8f", "\xf0\x9f\x98", "\xf0\x9f\x98a", "\xf4\x90", "\xf5", "😀\x80\x80\x80\x80", "\xe2\xe2\x82\xac",
	} {
		for piece := range uint8(6) {
			f.Add([]byte(text), piece)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, piece uint8) {
		var u UTF8
		fed := 0
		for p := range slices.Chunk(text, int(piece)+1) {
			fed += len(p)
			if got := u.Feed(p); got != canBecomeValid(text[:fed]) {
				t.Fatalf("after %q Feed reports %t", text[:fed], got)
			} else if !got {
				return
			}
		}
		if u.Complete() != utf8.Valid(text) {
			t.Errorf("after %q Complete reports %t", text, u.Complete())
		}
	})
}
