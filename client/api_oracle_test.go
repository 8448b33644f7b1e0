package client_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// oracle returns net/http's Transport for the rig's protocol.
func (r *rig) oracle() *http.Transport {
	t := &http.Transport{TLSClientConfig: servertest.ClientTLS(), Protocols: r.protocols(), DialContext: dialLoopback}
	t.TLSClientConfig.NextProtos = nil
	r.Cleanup(t.CloseIdleConnections)
	return t
}

// describe returns everything about the response to req, and then its body alone.
func (r *rig) describe(rt http.RoundTripper, req client.Request) (all, body string) {
	r.Helper()
	std, err := standardRequest(r.ctx(), req)
	if err != nil {
		r.Fatal(err)
	}
	resp, err := rt.RoundTrip(std)
	if err != nil {
		r.Fatal(err)
	}
	defer resp.Body.Close()
	announced := fmt.Sprint(resp.Trailer)
	content, err := io.ReadAll(resp.Body)
	resp.Header.Del("Date")
	return fmt.Sprintf("%q %d %s %d.%d %q length=%d coding=%q close=%t uncompressed=%t tls=%t request=%t trailer=%s,%q body=%.40q,%v",
		resp.Status, resp.StatusCode, resp.Proto, resp.ProtoMajor, resp.ProtoMinor, resp.Header, resp.ContentLength, resp.TransferEncoding,
		resp.Close, resp.Uncompressed, resp.TLS != nil, resp.Request.URL == std.URL, announced, resp.Trailer, content, err), string(content)
}

func TestServerSeesWhatNetHTTPWouldSend(t *testing.T) {
	requests := func() map[string]client.Request {
		return map[string]client.Request{
			"get":          {URL: "/a%2Fb//c/../d?x=%20&y=+"},
			"no path":      {URL: "?"},
			"options":      {Method: "OPTIONS"},
			"empty post":   {Method: "POST"},
			"empty put":    {Method: "PUT", Body: http.NoBody},
			"empty patch":  {Method: "PATCH", Body: strings.NewReader("")},
			"delete":       {Method: "DELETE"},
			"extension":    {Method: "purge", Body: strings.NewReader("x")},
			"get and body": {Body: strings.NewReader("x")},
			"unknown size": {Method: "POST", Body: watched("hello")},
			"stated size":  {Method: "POST", Body: watched("hello"), ContentLength: 5},
			"trailer":      {Method: "POST", Body: watched("hello"), Trailer: http.Header{"B": {"1", "2"}, "A": {"3"}}},
			"host":         {Host: "other.test:81"},
			"idn host":     {Host: "bücher.test"},
			"headers":      {Header: http.Header{"A": {"1", "", "2"}, "lower": {"é\tx"}, "None": nil, "Cookie": {"a=1; b=2"}}},
			"agent":        {Header: http.Header{"User-Agent": {"mine"}}},
			"no agent":     {Header: http.Header{"User-Agent": {""}}},
			"framing":      {Method: "POST", Body: strings.NewReader("x"), Header: http.Header{"Host": {"no"}, "Content-Length": {"9"}}},
			"connection":   {Header: http.Header{"Connection": {"keep-alive"}, "Keep-Alive": {"5"}, "Te": {"trailers"}}},
			"expect":       {Method: "POST", Body: strings.NewReader("x"), Header: http.Header{"Expect": {"100-continue"}}},
		}
	}
	each(t, fewModes, allWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			body, err := io.ReadAll(req.Body)
			if agent := req.UserAgent(); agent == "Ramjet" || strings.HasPrefix(agent, "Go-http-client") {
				req.Header.Set("User-Agent", "default")
			}
			fmt.Fprintf(w, "%s %s %s host=%s %q length=%d coding=%q close=%t body=%q,%v trailer=%q", req.Method, req.RequestURI, req.Proto,
				req.Host, req.Header, req.ContentLength, req.TransferEncoding, req.Close, body, err, req.Trailer)
		})
		c, oracle, theirs := r.client(client.Config{DisableCompression: true}), r.oracle(), requests()
		oracle.DisableCompression = true
		for name, req := range requests() {
			same := theirs[name]
			req.URL, same.URL = url+req.URL, url+req.URL
			_, want := r.describe(oracle, same)
			if _, got, err := c.fetch(req); got != want {
				r.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
			}
		}
	})
}

func TestCallerGetsWhatNetHTTPWouldGive(t *testing.T) {
	zipped := compress("gzip", "hello")
	mux := http.NewServeMux()
	mux.HandleFunc("/", echoEncoded)
	mux.HandleFunc("/headers", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"], w.Header()["x-lower"], w.Header()["Empty"] = []string{"a=1", "b=2"}, []string{"é"}, []string{""}
		w.Header().Set("Host", "a.test")
		fmt.Fprint(w, "hello")
	})
	mux.HandleFunc("/close", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	mux.HandleFunc("/trailer", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "A, Unsent")
		fmt.Fprint(w, "hello")
		http.NewResponseController(w).Flush()
		w.Header().Set("A", "1")
		w.Header().Set(http.TrailerPrefix+"Unannounced", "2")
	})
	each(t, allModes, roundTripWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			req.Header.Del("Accept-Encoding")
			mux.ServeHTTP(w, req)
		})
		c, oracle := r.client(client.Config{}), r.oracle()
		for _, tt := range [][3]string{
			{"GET", "/"}, {"GET", "/flushed"}, {"GET", "/headers"}, {"HEAD", "/headers"}, {"HEAD", "/"}, {"GET", "/close"}, {"GET", "/trailer"},
			{"GET", "/?status=204"}, {"GET", "/?status=304"}, {"GET", "/?status=302"}, {"GET", "/?status=503"},
			{"PUT", "/?coding=gzip", zipped}, {"PUT", "/flushed?coding=gzip", zipped},
		} {
			got, _ := r.describe(c, client.Request{Method: tt[0], URL: url + tt[1], Body: strings.NewReader(tt[2])})
			want, _ := r.describe(oracle, client.Request{Method: tt[0], URL: url + tt[1], Body: strings.NewReader(tt[2])})
			if got != want {
				r.Errorf("%s %s:\n got %s\nwant %s", tt[0], tt[1], got, want)
			}
		}
	})
}

func TestFramingsLookAsInNetHTTP(t *testing.T) {
	each(t, plainModes[:1], roundTripWays[:1], func(r *rig) {
		for _, tt := range framings {
			if tt.name == "chunked and length" {
				continue // net/http goes on using that connection
			}
			answer := func(s scripted) { s.request(); s.send(tt.wire) }
			req := client.Request{Method: tt.method, URL: r.script(answer, answer)}
			got, _ := r.describe(r.client(client.Config{}), req)
			if want, _ := r.describe(r.oracle(), req); got != want {
				r.Errorf("%s:\n got %s\nwant %s", tt.name, got, want)
			}
		}
	})
}
