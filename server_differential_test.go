package ramjet_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A dialogue is a handler and the bytes that a client sends to it. Played
// against a server it gives a transcript, which must be the same for Ramjet as
// for net/http.
type dialogue struct {
	name      string
	send      string // empty: a plain GET
	then      string // sent once the first response, final or not, has arrived
	finals    int    // final responses to wait for; 0 means 1
	halfClose bool   // the client closes its side after sending
	raw       bool   // record all bytes until the server closes, unparsed
	bytewise  bool
	configure func(*ramjet.Server)
	handle    func(*call)
}

// A call is one run of a dialogue's handler.
type call struct {
	http.ResponseWriter
	r     *http.Request
	notes *st.Log
}

// note adds what the handler observed to the transcript.
func (c *call) note(values ...any) {
	for i, v := range values {
		if err, ok := v.(error); ok {
			values[i] = errorKind(err)
		}
	}
	_, _ = fmt.Fprintln(c.notes, append([]any{"handler:"}, values...)...)
}

func (c *call) set(pairs ...string) *call {
	for p := range slices.Chunk(pairs, 2) {
		c.Header().Add(p[0], p[1])
	}
	return c
}

func (c *call) status(code int) *call { c.WriteHeader(code); return c }

func (c *call) write(s string) *call {
	n, err := c.Write([]byte(s))
	c.note("write", n, err)
	return c
}

func (c *call) flush() *call { c.note("flush", c.control().Flush()); return c }

func (c *call) read() *call {
	body, err := io.ReadAll(c.r.Body)
	c.note("read", st.Abridge(string(body)), err)
	return c
}

func (c *call) control() *http.ResponseController {
	return http.NewResponseController(c.ResponseWriter)
}

// errorKind reduces an error to what a program can test for.
func errorKind(err error) string {
	if err == nil {
		return "no error"
	}
	for _, known := range []error{
		io.EOF, io.ErrUnexpectedEOF, os.ErrDeadlineExceeded, http.ErrBodyReadAfterClose,
		http.ErrBodyNotAllowed, http.ErrContentLength, http.ErrHijacked, http.ErrNotSupported,
	} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Sprint("over ", tooLarge.Limit)
	}
	return "some error"
}

// play returns the transcript of d: the responses, whether the connection took
// another request, and the handler's notes.
func (d dialogue) play(t *testing.T, m st.Mode) string {
	t.Helper()
	var notes st.Log
	var running sync.Mutex
	s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI == "/probe" && r.Method == http.MethodGet {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		running.Lock()
		defer running.Unlock()
		d.handle(&call{w, r, &notes})
	}), d.configure)

	c := s.Dial()
	if d.send == "" {
		d.send = st.Get("/")
	}
	// The server may answer, and close, before it has read everything.
	var sending sync.WaitGroup
	sending.Go(func() {
		d.transmit(c, d.send)
		if d.halfClose {
			c.CloseWrite()
		}
	})
	var wire string
	if d.raw {
		wire = st.Abridge(c.Rest()) + "\n"
	} else {
		wire = d.responses(t, c, &sending)
	}
	c.Reset()
	sending.Wait()
	st.Eventually(t, "the handler to return", running.TryLock)
	running.Unlock()
	return wire + notes.String()
}

func (d dialogue) transmit(w io.Writer, s string) {
	size := max(len(s), 1)
	if d.bytewise {
		size = 1
	}
	for piece := range slices.Chunk([]byte(s), size) {
		if _, err := w.Write(piece); err != nil {
			return
		}
		runtime.Gosched()
	}
}

func (d dialogue) responses(t *testing.T, c *st.Conn, sending *sync.WaitGroup) string {
	t.Helper()
	method, _, _ := strings.Cut(d.send, " ")
	wire := ""
	for finals := max(d.finals, 1); finals > 0; {
		res, err := st.ReadResponse(c.Reader, method)
		if errors.Is(err, st.ErrNoResponse) {
			return wire + "closed without a response\n"
		} else if err != nil {
			t.Fatalf("after %q: %v", wire, err)
		}
		wire += res.String()
		if res.Status >= 200 || res.Status == http.StatusSwitchingProtocols {
			finals--
		}
		if d.then != "" {
			d.transmit(c, d.then)
			d.then = ""
		}
	}
	sending.Wait()
	_, _ = io.WriteString(c, st.Get("/probe"))
	switch res, err := st.ReadResponse(c.Reader, http.MethodGet); {
	case errors.Is(err, st.ErrNoResponse):
		return wire + "closed\n"
	case err != nil:
		return wire + "next request: " + err.Error() + "\n"
	case res.Status != http.StatusTeapot:
		return wire + "next request: " + res.Line + "\n"
	}
	return wire + "open\n"
}

// matchNetHTTP plays each dialogue on every engine and on net/http.
func matchNetHTTP(t *testing.T, dialogues []dialogue) {
	t.Helper()
	t.Parallel()
	for _, d := range dialogues {
		t.Run(d.name, func(t *testing.T) {
			want := map[st.Mode]string{}
			for _, m := range st.ModesOf(st.NetHTTP) {
				want[m] = d.play(t, m)
			}
			st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
				if got := d.play(t, m); got != want[m.Oracle()] {
					t.Errorf("- net/http, + Ramjet:\n%s", transcriptDiff(want[m.Oracle()], got))
				}
			})
		})
	}
}

func transcriptDiff(want, got string) string {
	var b strings.Builder
	wantLines, gotLines := slices.Collect(strings.Lines(want)), slices.Collect(strings.Lines(got))
	for _, line := range wantLines {
		if i := slices.Index(gotLines, line); i >= 0 {
			gotLines = slices.Delete(gotLines, i, i+1)
			b.WriteString("  " + line)
		} else {
			b.WriteString("- " + line)
		}
	}
	for _, line := range gotLines {
		b.WriteString("+ " + line)
	}
	return b.String()
}

// sized returns a POST request with a Content-Length.
func sized(body string, fields ...string) string {
	return st.Head("POST", "/", append(fields, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

// chunked returns a POST request whose body is the given chunk framing.
func chunked(framing string, fields ...string) string {
	return st.Head("POST", "/", append(fields, "Transfer-Encoding: chunked")...) + framing
}

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

const lastChunk = "0\r\n\r\n"

// say writes to a client whose test will notice if the text does not arrive.
func say(w io.Writer, text ...any) { _, _ = fmt.Fprint(w, text...) }

func flushNow(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

// sayPath answers with the request's path, and ignores its body.
var sayPath = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { say(w, r.URL.Path) })

// holdAt is sayPath, except that requests for /hold first wait at the gate.
func holdAt(gate *st.Gate) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			gate.Hold()
		}
		sayPath(w, r)
	}
}

// askPath makes one request of sayPath.
func askPath(t testing.TB, c *st.Conn, path string) *st.Response {
	t.Helper()
	c.Send(st.Get(path))
	return c.Expect(http.StatusOK, path)
}
