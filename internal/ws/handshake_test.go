package ws

import "testing"

func TestKeys(t *testing.T) {
	const key = "dGhlIHNhbXBsZSBub25jZQ==" // RFC 6455, 1.3
	if got := Accept(key); got != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" {
		t.Errorf("Accept gives %q", got)
	}
	for s, want := range map[string]bool{key: true, "": false, key[:22]: false, "c2hvcnQ=": false, "!" + key[1:]: false} {
		if IsKey(s) != want {
			t.Errorf("IsKey(%q) is not %t", s, want)
		}
	}
}

const pmd = "permessage-deflate"

func TestAnswer(t *testing.T) {
	const plain = pmd + "; server_no_context_takeover; client_no_context_takeover"
	for _, tt := range []struct {
		offer, answer string
		bits          uint8
	}{
		{pmd, plain, 15},
		{Offer, plain, 15},
		{pmd + "; client_max_window_bits=9", plain, 15},
		{pmd + `;server_max_window_bits = "8"`, plain + "; server_max_window_bits=8", 8},
		{"other, " + pmd + "; odd, " + pmd + "; server_max_window_bits=10", plain + "; server_max_window_bits=10", 10},
		{"", "", 0},
		{"x-webkit-deflate-frame", "", 0},
		{pmd + "; server_max_window_bits", "", 0},
		{pmd + "; server_max_window_bits=7", "", 0},
		{pmd + "; server_max_window_bits=09", "", 0},
		{pmd + "; client_max_window_bits=16", "", 0},
		{pmd + "; server_no_context_takeover=1", "", 0},
		{pmd + "; client_no_context_takeover; client_no_context_takeover", "", 0},
	} {
		if d, answer := Answer([]string{tt.offer}); answer != tt.answer || d != (Deflate{WindowBits: tt.bits}) {
			t.Errorf("%q: got %+v, %q", tt.offer, d, answer)
		}
	}
}

func TestAgreed(t *testing.T) {
	for answer, want := range map[string]Deflate{
		"":                                   {},
		pmd:                                  {15, true},
		pmd + "; server_no_context_takeover": {15, false},
		pmd + "; client_max_window_bits=9; server_max_window_bits=12": {9, true},
	} {
		if got, ok := Agreed([]string{answer}); !ok || got != want {
			t.Errorf("%q: got %+v, %t", answer, got, ok)
		}
	}
	for _, answer := range []string{"other", pmd + ", " + pmd, pmd + "; client_max_window_bits", pmd + "; odd"} {
		if _, ok := Agreed([]string{answer}); ok {
			t.Errorf("%q is accepted", answer)
		}
	}
}
