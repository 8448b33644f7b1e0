package client_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/ramjet/ramjet/client"
)

var codings = []string{"gzip", "zstd", "br"}

func compress(coding, text string) string {
	var b bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&b)
	case "zstd":
		w, _ = zstd.NewWriter(&b, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	case "br":
		w = brotli.NewWriterLevel(&b, 1)
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

// echoEncoded labels the request's own body with the codings in its query.
func echoEncoded(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	w.Header()["Content-Encoding"] = req.URL.Query()["coding"]
	w.Header().Set("Accepted", req.Header.Get("Accept-Encoding"))
	if status, err := strconv.Atoi(req.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	if req.URL.Path == "/flushed" {
		http.NewResponseController(w).Flush()
	}
	_, _ = w.Write(body)
}

func TestDecoding(t *testing.T) {
	var long strings.Builder
	for i := 0; long.Len() < 30<<10; i++ {
		long.WriteString(strconv.Itoa(i * i))
	}
	for _, coding := range codings {
		texts := map[string]string{"": ""}
		for _, text := range []string{"", "hello", long.String()} {
			texts[compress(coding, text)] = text
		}
		t.Run(coding, func(t *testing.T) {
			each(t, fewModes, allWays, func(r *rig) {
				url, c := r.serve(echoEncoded), r.client(client.Config{})
				for encoded, text := range texts {
					for _, path := range []string{"/", "/flushed"} {
						req := post(url+path+"?coding="+coding, strings.NewReader(encoded))
						h := c.want(req, 200, text).header
						if encoded != "" && (h["Content-Encoding"] != nil || h["Content-Length"] != nil) || !strings.Contains(h.Get("Accepted"), coding) {
							r.Errorf("header %v", h)
						}
					}
				}
				c.want(client.Request{Method: "HEAD", URL: url + "?coding=" + coding}, 200, "")
				c.want(get(url+"?status=204&coding="+coding), 204, "")
				c.want(get(url+"?status=304&coding="+coding), 304, "")
				r.wantDials(1)
			})
		})
	}
}

func TestDamagedCodingIsAnError(t *testing.T) {
	const text = "hello, hello, hello"
	for _, coding := range codings {
		whole := compress(coding, text)
		damaged := []string{whole + "x", whole + "trailing data", whole + "\x00\x00\x00", "not compressed at all"}
		for n := 1; n < len(whole); n++ {
			damaged = append(damaged, whole[:n])
		}
		t.Run(coding, func(t *testing.T) {
			each(t, plainModes[:1], []way{allWays[0], allWays[3]}, func(r *rig) {
				url, c := r.serve(echoEncoded), r.client(client.Config{})
				for _, encoded := range damaged {
					for _, path := range []string{"/", "/flushed"} {
						_, body, err := c.fetch(post(url+path+"?coding="+coding, strings.NewReader(encoded)))
						if err == nil || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "decoding "+coding) {
							r.Errorf("%q gave %q, %v", encoded, body, err)
						}
					}
					c.want(post(url+"?coding="+coding, strings.NewReader(whole)), 200, text)
				}
			})
		})
	}
}

func TestCodingsThatAreLeftAlone(t *testing.T) {
	encoded := compress("gzip", "hello")
	each(t, fewModes, allWays, func(r *rig) {
		url := r.serve(echoEncoded)
		for _, tt := range []struct {
			query, accepted string
			header          http.Header
			disabled        bool
		}{
			{query: "gzip", disabled: true},
			{query: "gzip", accepted: "gzip", header: http.Header{"accept-encoding": {"gzip"}}},
			{query: "gzip", header: http.Header{"Range": {"bytes=0-"}}},
			{query: "deflate", accepted: "gzip, zstd, br"},
			{query: "gzip&coding=gzip", accepted: "gzip, zstd, br"},
		} {
			req := client.Request{Method: "POST", URL: url + "?coding=" + tt.query, Header: tt.header, Body: strings.NewReader(encoded)}
			h := r.client(client.Config{DisableCompression: tt.disabled}).want(req, 200, encoded).header
			if h["Content-Encoding"] == nil || h.Get("Accepted") != tt.accepted {
				r.Errorf("%+v: header %v", tt, h)
			}
		}
	})
}

func TestBufferingIsBounded(t *testing.T) {
	bodies := map[string][2]string{"identity": {strings.Repeat("1", 100), strings.Repeat("1", 101)}}
	for _, coding := range codings {
		bodies[coding] = [2]string{compress(coding, strings.Repeat("1", 100)), compress(coding, strings.Repeat("1", 1<<20))}
	}
	each(t, fewModes, doWays, func(r *rig) {
		url, c := r.serve(echoEncoded), r.client(client.Config{MaxResponseBytes: 100})
		for coding, pair := range bodies {
			open := func(body string) *client.Response {
				return c.open(post(url+"?coding="+coding, strings.NewReader(body))).ReadCloser.(*client.Response)
			}
			if b, err := open(pair[0]).Bytes(); len(b) != 100 || err != nil {
				r.Errorf("%s at the limit: %d bytes, %v", coding, len(b), err)
			}
			_, err := open(pair[1]).Bytes()
			for _, err := range []error{err, open(pair[1]).JSON(new(any))} {
				if r.wantError(err, client.PhaseBody, true); !errors.Is(err, client.ErrTooLarge) {
					r.Errorf("%s: got %v", coding, err)
				}
			}
		}
	})
	bomb := compress("zstd", strings.Repeat("1", 10<<20+1))
	each(t, plainModes[:1], doWays[:1], func(r *rig) {
		resp := r.client(client.Config{}).open(post(r.serve(echoEncoded)+"?coding=zstd", strings.NewReader(bomb)))
		if _, err := resp.ReadCloser.(*client.Response).Bytes(); !errors.Is(err, client.ErrTooLarge) {
			r.Errorf("by default: got %v", err)
		}
	})
}
