package h1

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

// An oracle is the input as net/http reads it.
type oracle struct {
	*bufio.Reader
	source *strings.Reader
}

func newOracle(wire string) oracle {
	source := strings.NewReader(wire)
	return oracle{bufio.NewReaderSize(source, 2*maxTrailer), source}
}

// compareBody checks content that we accepted, after which left bytes remained. It
// reports whether net/http accepted it too.
func (o oracle) compareBody(t *testing.T, body io.Reader, content string, left int) bool {
	theirs, err := io.ReadAll(body)
	theirLeft := o.source.Len() + o.Buffered()
	if !strings.HasPrefix(content, string(theirs)) || err == nil && (len(theirs) != len(content) || theirLeft != left) {
		t.Fatalf("we read %q and left %d bytes; net/http %q, %v, and left %d", content, left, theirs, err, theirLeft)
	}
	return err == nil
}

// compareFields leaves out the fields that net/http moves or makes up.
func compareFields(t *testing.T, h *message.Head, theirs http.Header) {
	ours := http.Header{}
	h.AddTo(&ours)
	for _, name := range []string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Trailer", "Cache-Control"} {
		delete(ours, name)
		delete(theirs, name)
	}
	// How much space stands for a folded line break is open (RFC 9112, 5.2).
	same := func(a, b string) bool { return strings.ReplaceAll(a, " ", "") == strings.ReplaceAll(b, " ", "") }
	if !maps.EqualFunc(ours, theirs, func(a, b []string) bool { return slices.EqualFunc(a, b, same) }) {
		t.Fatalf("we read %q; net/http %q", ours, theirs)
	}
}

// checkRequests holds that the split of a pipeline does not matter, and that each
// request which we accept means the same to net/http. It returns their number.
func checkRequests(t *testing.T, wire string, step int) (count int) {
	for o := newOracle(wire); ; count++ {
		got, r := read(wire, len(wire))
		if split, _ := read(wire, step); split != got {
			t.Fatalf("whole %+v\nsplit %+v", got, split)
		}
		if !got.complete {
			return count
		}
		want, err := http.ReadRequest(o.Reader)
		if err != nil {
			t.Fatalf("net/http refuses the head: %v", err)
		}
		if IsPreface(r) {
			return count
		}
		path, _ := url.PathUnescape(r.Text(r.Path))
		host, _ := url.PathUnescape(r.Text(r.Host))
		if r.Method() != want.Method || r.Text(r.Query) != want.URL.RawQuery || path != want.URL.Path && want.URL.Opaque == "" ||
			host != want.Host && r.Text(r.Host) != want.Host || r.Close != want.Close || r.ContentLength != want.ContentLength {
			t.Fatalf("we read %s; net/http %+v", got.head, want)
		}
		compareFields(t, &r.Head, want.Header)
		if wire = wire[got.used:]; !o.compareBody(t, want.Body, got.body, len(wire)) {
			return count
		}
	}
}

// checkResponses is checkRequests for the responses to requests with one method.
func checkResponses(t *testing.T, wire, method string, step int) (count int) {
	for o := newOracle(wire); ; count++ {
		got, r := readResponse(wire, method, len(wire))
		if split, _ := readResponse(wire, method, step); split != got {
			t.Fatalf("whole %+v\nsplit %+v", got, split)
		}
		if !got.complete || r.Tunnel {
			return count
		}
		want, err := http.ReadResponse(o.Reader, &http.Request{Method: method})
		if err != nil {
			if r.Bodiless {
				return count // net/http judges a Transfer-Encoding even where it frames nothing
			}
			t.Fatalf("net/http refuses the head: %v", err)
		}
		if want.StatusCode != got.status || want.Close && !got.closes {
			t.Fatalf("we read %+v; net/http %+v", got, want)
		}
		compareFields(t, &r.Head, want.Header)
		if wire = wire[got.used:]; !o.compareBody(t, want.Body, got.body, len(wire)) {
			return count
		}
	}
}

func FuzzRequest(f *testing.F) {
	for i, c := range accepted {
		f.Add(c.wire, uint8(0))
		f.Add(c.wire+accepted[len(accepted)-1-i].wire, uint8(i))
	}
	for _, c := range refused {
		f.Add(c.wire[:min(len(c.wire), 200)], uint8(200))
	}
	f.Add(withFields("Expect: 100-continue\r\nConnection: a, close\r\nTrailer: A\r\nContent-Length: 1")+"x", uint8(3))
	f.Add("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", uint8(3))
	f.Fuzz(func(t *testing.T, wire string, step uint8) { checkRequests(t, wire, int(step)+1) })
}

func FuzzResponse(f *testing.F) {
	methods := []string{http.MethodGet, http.MethodHead, http.MethodConnect}
	for _, tt := range acceptedResponses {
		method := uint8(slices.Index(methods, tt.method))
		f.Add(tt.wire, method, uint8(0))
		f.Add(strings.Repeat(strings.TrimSuffix(tt.wire, "NEXT"), 2), method, uint8(4))
	}
	for _, tt := range refusedResponses {
		f.Add(tt.wire[:min(len(tt.wire), 200)], uint8(0), uint8(2))
	}
	f.Fuzz(func(t *testing.T, wire string, method, step uint8) {
		checkResponses(t, wire, methods[int(method)%len(methods)], int(step)+1)
	})
}

// randomMessage returns what follows a valid message's first line.
func randomMessage(random *rand.Rand) string {
	fields := func(ends ...string) (s string) {
		for range random.IntN(4) {
			s += fmt.Sprintf("x-%d:%*s%s", random.IntN(3), random.IntN(30), "v\tw ", ends[random.IntN(len(ends))])
		}
		return s
	}
	content := func() string { return strings.Repeat("0\r\n\r\n", 20)[:1+random.IntN(99)] }
	s := "Host: h\r\n" + fields("\r\n", "\n")
	if body := content(); random.IntN(2) == 0 {
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", s, len(body), body)
	}
	s += "Transfer-Encoding: chunked\r\n\r\n"
	for range random.IntN(4) {
		chunk := content()
		s += fmt.Sprintf("%0*x%s\r\n%s\r\n", random.IntN(4), len(chunk), ";a=b"[:random.IntN(5)], chunk)
	}
	return s + "0\r\n" + fields("\r\n") + "\r\n"
}

func TestRandomPipelinesReadAlikeHoweverSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var requests, responses string
		count, step := 1+random.IntN(4), 1+random.IntN(1<<random.IntN(8))
		for range count {
			rest := randomMessage(random)
			requests, responses = requests+"PUT /a?b HTTP/1.1\r\n"+rest, responses+okLine+rest
		}
		if checkRequests(t, requests, step) != count || checkResponses(t, responses, http.MethodGet, step) != count {
			t.Fatalf("not all %d messages were read of %q", count, requests)
		}
		damage := func(wire string) string {
			at := random.IntN(len(wire))
			return wire[:at] + []string{"", "\r", "\n", " ", "0", ":"}[random.IntN(6)] + wire[at+random.IntN(2):]
		}
		checkRequests(t, damage(requests), step)
		checkResponses(t, damage(responses), http.MethodGet, step)
	}
}
