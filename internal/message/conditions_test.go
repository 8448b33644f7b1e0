package message

import "testing"

func TestMatchesETag(t *testing.T) {
	for _, tt := range []struct {
		list, etag string
		want       bool
	}{
		{`"a"`, `"a"`, true},
		{`W/"a"`, `"a"`, true},
		{`"b" ,, "a"`, `W/"a"`, true},
		{`"b", "a,c"`, `"a,c"`, true},
		{` * `, ``, true},
		{`b, a`, `a`, true},
		{`"a,c"`, `"a"`, false},
		{`"A"`, `"a"`, false},
		{`"a`, `"a"`, false},
		{`W/,W/`, `"a"`, false},
		{``, `"a"`, false},
		{``, ``, false},
	} {
		if got := MatchesETag(tt.list, tt.etag); got != tt.want {
			t.Errorf("MatchesETag(%q, %q) = %v", tt.list, tt.etag, got)
		}
	}
}

func TestParseRange(t *testing.T) {
	type part struct {
		start, end int64
		ok         bool
	}
	for field, want := range map[string]part{
		"bytes=0-0": {0, 1, true}, "Bytes=2-99": {2, 10, true}, "bytes=9-": {9, 10, true},
		"bytes=-3": {7, 10, true}, "bytes=-99": {0, 10, true},
		"bytes=10-": {10, 10, true}, "bytes=20-30": {10, 10, true}, "bytes=-0": {10, 10, true},
		"bytes=3-2": {}, "bytes=-": {}, "bytes=1": {}, "bytes=0-1,3-4": {}, "bytes=+1-2": {}, "bytes=--1": {}, "items=0-1": {}, "": {},
		"bytes=99999999999999999999-": {},
	} {
		if start, end, ok := ParseRange(field, 10); (part{start, end, ok}) != want {
			t.Errorf("%q: got %d, %d, %v; want %v", field, start, end, ok, want)
		}
	}
	if _, _, ok := ParseRange("bytes=0-", 0); ok {
		t.Error("an empty body has a range")
	}
}
