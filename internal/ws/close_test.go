package ws

import (
	"strings"
	"testing"
)

func TestParseClose(t *testing.T) {
	for _, tt := range []struct {
		payload string
		code    int
		reason  string
		fault   int
	}{
		{"", NoStatus, "", 0},
		{"\x03\xe8", 1000, "", 0},
		{"\x13\x87adiós", 4999, "adiós", 0},
		{"\x03", 0, "", ProtocolError},
		{"\x03\xe8\xc3", 0, "", InvalidPayload},
	} {
		code, reason, fault := ParseClose([]byte(tt.payload))
		if code != tt.code || reason != tt.reason || (fault == nil) != (tt.fault == 0) || fault != nil && fault.Code != tt.fault {
			t.Errorf("%q: got %d, %q, %v", tt.payload, code, reason, fault)
		}
	}
	for _, code := range []int{0, 999, 1004, 1005, 1006, 1015, 2999, 5000} {
		if _, _, fault := ParseClose([]byte{byte(code >> 8), byte(code)}); fault == nil || fault.Code != ProtocolError {
			t.Errorf("code %d: got %v", code, fault)
		}
	}
}

func TestClosePayloadIsAlwaysValid(t *testing.T) {
	for reason, want := range map[string]string{
		"":                       "",
		"a\xffb":                 "a\ufffdb",
		strings.Repeat("x", 124): strings.Repeat("x", 123),
		strings.Repeat("é", 62):  strings.Repeat("é", 61),
	} {
		if got := string(ClosePayload(1001, reason)); got != "\x03\xe9"+want {
			t.Errorf("%q: got %q", reason, got)
		}
	}
	if got := ClosePayload(NoStatus, "why"); len(got) != 0 {
		t.Errorf("with no status: got %q", got)
	}
}
