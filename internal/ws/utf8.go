package ws

import "unicode/utf8"

// A UTF8 checks a text that comes in pieces. Its zero value is at the start of one.
type UTF8 struct {
	begun [utf8.UTFMax]byte // a character that the last piece ended in
	n     uint8
}

// Feed reports whether the text so far can still be valid.
func (u *UTF8) Feed(p []byte) bool {
	for ; u.n > 0 && len(p) > 0; p = p[1:] {
		u.begun[u.n] = p[0]
		// FullRune also holds for bytes that no more could make valid.
		if u.n++; utf8.FullRune(u.begun[:u.n]) {
			if !utf8.Valid(u.begun[:u.n]) {
				return false
			}
			u.n = 0
		}
	}
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				u.n, p = uint8(copy(u.begun[:], p[i:])), p[:i]
			}
			break
		}
	}
	return utf8.Valid(p)
}

// Complete reports whether the text may end here.
func (u *UTF8) Complete() bool { return u.n == 0 }
