package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestBodiesOfEverySize(t *testing.T) {
	each(t, allModes, allWays, func(r *rig) {
		url, c := r.serve(echo), r.client(client.Config{})
		for _, size := range []int{0, 1, 600, 4096, 32 << 10, 32<<10 + 1, 300 << 10} {
			text := strings.Repeat("0123456", size/7+1)[:size]
			c.want(post(url, bytes.NewBufferString(text)), 200, text)
			for _, length := range []int{0, size} {
				body := watched(text)
				c.want(client.Request{Method: "PUT", URL: url, Body: body, ContentLength: int64(length)}, 200, text)
				r.wantClosed(body)
			}
		}
	})
}

func TestStreamingBothWaysWithTrailers(t *testing.T) {
	each(t, allModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			rc := http.NewResponseController(w)
			_ = rc.EnableFullDuplex()
			w.Header().Set("Trailer", "Sum")
			rc.Flush()
			for b, err := make([]byte, 16), error(nil); err == nil; rc.Flush() {
				var n int
				n, err = req.Body.Read(b)
				_, _ = w.Write(b[:n])
			}
			w.Header().Set("Sum", "saw "+req.Trailer.Get("Late"))
		})
		body, feed := io.Pipe()
		trailer := http.Header{"Late": nil}
		resp := r.client(client.Config{}).open(client.Request{Method: "POST", URL: url, Body: body, Trailer: trailer})
		defer resp.Close()
		for _, word := range []string{"one", "two", "three"} {
			_, _ = io.WriteString(feed, word)
			r.wantRead(resp, word)
		}
		trailer.Set("Late", "it")
		feed.Close()
		if rest, err := io.ReadAll(resp); err != nil || len(rest) > 0 || resp.trailer("sum") != "saw it" {
			r.Errorf("got %q, %v and trailer %q", rest, err, resp.trailer("sum"))
		}
	})
}

func TestBadRequestBodyNeverLooksWhole(t *testing.T) {
	broken := errors.New("broken")
	each(t, fewModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			if body, err := io.ReadAll(req.Body); err == nil && req.Method == "POST" {
				r.Errorf("the server took %.20q for a whole body", body)
			}
		})
		c := r.client(client.Config{})
		refuse := func(body io.Reader, length int64, says string) {
			r.Helper()
			_, _, err := c.fetch(client.Request{Method: "POST", URL: url, Body: body, ContentLength: length})
			if e, ok := errors.AsType[*client.Error](err); !ok || e.Phase != client.PhaseSend || !strings.Contains(e.Error(), says) {
				r.Errorf("got %v, want a send error about %q", err, says)
			}
			c.want(get(url), 200, "")
		}
		refuse(strings.NewReader("abc"), 2, "ContentLength")
		refuse(strings.NewReader("abc"), 4, "ContentLength")
		for _, tt := range []struct {
			body   io.Reader
			length int64
			says   string
		}{
			{strings.NewReader("abc"), 4, "ContentLength"},
			{strings.NewReader("abc"), 2, "ContentLength"},
			{iotest.DataErrReader(strings.NewReader("abc")), 2, "ContentLength"},
			{bytes.NewReader(make([]byte, 100<<10+1)), 100 << 10, "ContentLength"},
			{iotest.ErrReader(broken), 4, "broken"},
			{io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(broken)), 0, "broken"},
		} {
			body := &watchedBody{Reader: tt.body}
			refuse(body, tt.length, tt.says)
			r.wantClosed(body)
		}
	})
}

func TestResponseOvertakesABlockedBody(t *testing.T) {
	each(t, allModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			w.WriteHeader(413)
		})
		blocked, _ := io.Pipe()
		body := &watchedBody{Reader: blocked}
		r.client(client.Config{}).want(post(url, body), 413, "")
		r.wantClosed(body)
	})
}

func TestShortResponseBodyIsAnError(t *testing.T) {
	each(t, allModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/declared" {
				w.Header().Set("Content-Length", "10")
			}
			fmt.Fprint(w, "short")
			if http.NewResponseController(w).Flush(); req.URL.Path == "/aborted" {
				panic(http.ErrAbortHandler)
			}
		})
		for _, path := range []string{"/declared", "/aborted"} {
			if _, body, err := r.client(client.Config{}).fetch(get(url + path)); err == nil || errors.Is(err, io.EOF) {
				r.Errorf("%s: got %q, %v", path, body, err)
			}
		}
	})
}

func TestClosingAResponseEndsItsRead(t *testing.T) {
	each(t, allModes, allWays, func(r *rig) {
		gone := make(chan struct{})
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprint(w, "a")
			http.NewResponseController(w).Flush()
			<-req.Context().Done()
			close(gone)
		})
		resp := r.client(client.Config{}).open(get(url))
		begun, result := make(chan struct{}), make(chan error, 1)
		go func() {
			_, _ = resp.Read(make([]byte, 1))
			close(begun)
			_, err := resp.Read(make([]byte, 1))
			result <- err
		}()
		<-begun
		if err := errors.Join(resp.Close(), resp.Close()); err != nil {
			r.Error(err)
		}
		if err := servertest.Receive(r.T, result, "Read"); !errors.Is(err, http.ErrBodyReadAfterClose) {
			r.Errorf("Read gave %v", err)
		}
		servertest.Receive(r.T, gone, "the server to notice")
	})
}

func TestResponsesOutliveTheirConnectionsBuffers(t *testing.T) {
	each(t, fewModes, doWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("X", req.URL.RawQuery)
			fmt.Fprint(w, req.URL.RawQuery)
		})
		c := r.client(client.Config{})
		kept, bodies := map[string]*client.Response{}, map[string][]byte{}
		for i, size := range []int{1, 1, 200, 200, 1500, 1500} {
			text := strings.Repeat(fmt.Sprint(i), size)
			resp, err := c.Get(r.ctx(), url+"?"+text)
			if err != nil {
				r.Fatal(err)
			}
			kept[text] = resp
			bodies[text], _ = resp.Bytes()
		}
		proto := map[bool]string{false: "HTTP/1.1", true: "HTTP/2.0"}[r.H2]
		for text, resp := range kept {
			if resp.Header("x") != text || string(bodies[text]) != text || resp.ContentLength() != int64(len(text)) || resp.Proto() != proto {
				r.Errorf("%.9q: got %s, %.9q, %.9q, %d", text, resp.Proto(), resp.Header("x"), bodies[text], resp.ContentLength())
			}
		}
		r.wantDials(1)
	})
}
