package sse_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/sse"
)

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse returns the events that a browser would dispatch (HTML Standard, 9.2.6), with a
// Retry of 1 for any.
func parse(stream string) (events []sse.Event) {
	var e sse.Event
	for line := range strings.Lines(lineBreaks.Replace(stream)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "\n":
			if data, ok := strings.CutSuffix(e.Data, "\n"); ok {
				events = append(events, sse.Event{ID: e.ID, Type: e.Type, Data: data, Retry: e.Retry})
			}
			e.Type, e.Data = "", ""
		case name == "data":
			e.Data += value + "\n"
		case name == "event":
			e.Type = value
		case name == "id" && !strings.Contains(value, "\x00"):
			e.ID = value
		case name == "retry":
			e.Retry = 1
		}
	}
	return events
}

func encode(e sse.Event) (string, error) {
	w := httptest.NewRecorder()
	err := sse.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil), nil, func(s *sse.Stream) error { return s.Send(e) })
	return w.Body.String(), err
}

func TestEventFormat(t *testing.T) {
	for want, e := range map[string]sse.Event{
		"id: 7\nevent: tick\nretry: 1500\ndata: a\n\n": {ID: "7", Type: "tick", Retry: 1500 * time.Millisecond, Data: "a"},
		"data: a\ndata: b\ndata: c\ndata: d\n\n":       {Data: "a\nb\rc\r\nd"},
		"data: \ndata: \ndata: \n\n":                   {Data: "\n\r"},
		"data:  indented\n\n":                          {Data: " indented", Retry: -time.Second},
		"data: \n\n":                                   {},
		"event: ping\ndata: \n\n":                      {Type: "ping"},
		"id: 7\n\n":                                    {ID: "7"},
		"retry: 1\n\n":                                 {Retry: time.Nanosecond},
	} {
		if got, err := encode(e); got != want || err != nil {
			t.Errorf("%+v: got %q, %v; want %q", e, got, err, want)
		}
	}
}

func FuzzTextCannotForgeAField(f *testing.F) {
	for _, text := range []string{
		"", "x\nid: 1", "x\revent: forged", "x\r\nretry: 1", "\n\ndata: second", "\r\r", ": comment", " space",
		"a\x00b", "\ufeffid: 1", "\u2028id: 1\u0085", "\xff\nid: 1", "end\r",
	} {
		f.Add(text, "", "x")
		f.Add("", text, "x")
		f.Add("", "", text)
	}
	f.Fuzz(func(t *testing.T, id, typ, data string) {
		stream, err := encode(sse.Event{ID: id, Type: typ, Data: data})
		if strings.ContainsAny(id+typ, "\r\n\x00") {
			if err == nil || stream != "" {
				t.Fatalf("sent %q, %v; want nothing and an error", stream, err)
			}
			return
		}
		want := []sse.Event{{ID: id, Type: typ, Data: lineBreaks.Replace(data)}}
		if id != "" && cmp.Or(typ, data) == "" {
			want = nil
		}
		if got := parse(stream); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q is read as %+v, %v; want %+v", stream, got, err, want)
		}
	})
}
