package client_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func hinting(w http.ResponseWriter, req *http.Request) {
	_, _ = io.ReadAll(req.Body)
	w.Header().Set("Link", "</a>")
	w.WriteHeader(http.StatusEarlyHints)
	fmt.Fprint(w, "hello")
}

func TestTraceHooks(t *testing.T) {
	each(t, fewModes, allWays, func(r *rig) {
		var mu sync.Mutex
		var events []string
		note := func(what ...any) {
			mu.Lock()
			defer mu.Unlock()
			events = append(events, strings.TrimSpace(fmt.Sprintln(what...)))
		}
		ctx := httptrace.WithClientTrace(r.ctx(), &httptrace.ClientTrace{
			GetConn:           func(string) { note("get") },
			ConnectStart:      func(string, string) { note("connect") },
			ConnectDone:       func(_, _ string, err error) { note("connected", err) },
			TLSHandshakeStart: func() { note("tls") },
			TLSHandshakeDone:  func(s tls.ConnectionState, _ error) { note("secured", s.HandshakeComplete) },
			GotConn:           func(i httptrace.GotConnInfo) { note("got", i.Conn != nil, i.Reused) },
			WroteHeaderField: func(name string, values []string) {
				if strings.EqualFold(name, "X") {
					note("field", values)
				}
			},
			WroteHeaders:         func() { note("head") },
			Wait100Continue:      func() { note("waiting") },
			Got100Continue:       func() { note("continue") },
			WroteRequest:         func(i httptrace.WroteRequestInfo) { note("wrote", i.Err) },
			GotFirstResponseByte: func() { note("first") },
			Got1xxResponse:       func(status int, h textproto.MIMEHeader) error { note(status, h["Link"]); return nil },
			PutIdleConn:          func(err error) { note("idle", err) },
		})
		url, c := r.serve(hinting), r.client(client.Config{})
		run := func(req client.Request, want string) {
			resp, err := c.try(ctx, req)
			if err != nil {
				r.Fatal(err)
			}
			_, _ = io.ReadAll(resp)
			resp.Close()
			if !r.H2 {
				want += ",idle <nil>"
			}
			servertest.Eventually(r.T, want, func() bool { mu.Lock(); defer mu.Unlock(); return len(events) > strings.Count(want, ",") })
			mu.Lock()
			defer mu.Unlock()
			got, wanted := events, strings.Split(want, ",")
			if events = nil; req.Body != nil { // an upload's hooks run alongside the others
				slices.Sort(got)
				slices.Sort(wanted)
			}
			if !slices.Equal(got, wanted) {
				r.Errorf("\n got %q\nwant %q", got, wanted)
			}
		}
		setUp := "get,connect,connected <nil>,"
		if r.TLS {
			setUp += "tls,secured true,"
		}
		run(client.Request{URL: url, Header: http.Header{"X": {"1"}}}, setUp+"got true false,field [1],head,wrote <nil>,first,103 [</a>]")
		run(get(url), "get,got true true,head,wrote <nil>,first,103 [</a>]")
		run(client.Request{Method: "PUT", URL: url, Header: http.Header{"Expect": {"100-continue"}}, Body: watched("x")},
			"get,got true true,head,waiting,first,continue,100 [],wrote <nil>,103 [</a>]")
	})
}

func TestTraceCanRefuseAnInterimResponse(t *testing.T) {
	refusal := errors.New("no hints")
	each(t, fewModes, allWays, func(r *rig) {
		ctx := httptrace.WithClientTrace(r.ctx(), &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error { return refusal }})
		url, c := r.serve(hinting), r.client(client.Config{})
		_, err := c.try(ctx, get(url))
		if r.wantError(err, client.PhaseResponse, true); !errors.Is(err, refusal) {
			r.Errorf("got %v", err)
		}
		c.want(get(url), 200, "hello")
	})
}
