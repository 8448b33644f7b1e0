package soak

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A kind is one sort of client. Each call of visit makes a few requests.
type kind struct {
	name  string
	rest  int // between visits, in paces
	visit func(*visit)
}

// kinds returns the clients of one site, and a function that closes their connections.
func kinds(t *testing.T) (all []kind, hangUp func()) {
	all = []kind{
		{"h1-raw", 4, visitRaw},
		{"h1-pipelined", 4, visitPipelined},
		{"h2-reset", 12, visitAndResetH2},
		{"websocket", 8, visitWebSocket},
	}
	var closers []func()
	for _, version := range []string{"h1", "h2"} {
		std := &http.Transport{TLSClientConfig: st.ClientTLS(), Protocols: only(version), MaxIdleConnsPerHost: fanOut}
		std.TLSClientConfig.NextProtos = nil
		cfg := client.Config{
			TLSConfig: st.ClientTLS(), Protocols: only(version), MaxIdleConnsPerHost: fanOut,
			Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		}
		bare := newClient(t, cfg)
		cfg.Cache, cfg.Coalesce, cfg.Retry = smallCache(), new(coalesce.Config), quickRetry()
		cfg.Breaker = &breaker.Config{MinRequests: 100, FailureRatio: 0.9}
		cfg.RateLimit = &ratelimit.Config{Rate: 1000, Burst: 2}
		layered := newClient(t, cfg)
		closers = append(closers, std.CloseIdleConnections, func() { _, _ = bare.Close(), layered.Close() })
		all = append(all,
			kind{version + "-nethttp", 3, together(byRoundTrip(std))},
			kind{version + "-client", 3, together(byDo(bare))},
			kind{version + "-layers", 3, together(byDo(layered), byRoundTrip(layered))})
	}
	return all, func() {
		for _, f := range closers {
			f()
		}
	}
}

func only(version string) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(version == "h1")
	p.SetHTTP2(version == "h2")
	p.SetUnencryptedHTTP2(version == "h2")
	return p
}

func newClient(t *testing.T, cfg client.Config) *client.Client {
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// A sender sends j's request and checks the response.
type sender func(j job, req *http.Request) error

func byRoundTrip(rt http.RoundTripper) sender {
	return func(j job, req *http.Request) error {
		resp, err := rt.RoundTrip(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return j.check(resp.StatusCode, resp.Header.Get(echoHeader), resp.Body)
	}
}

func byDo(c *client.Client) sender {
	return func(j job, req *http.Request) error {
		resp, err := c.Do(req.Context(), &client.Request{Method: req.Method, URL: req.URL.String(), Body: req.Body, ContentLength: req.ContentLength})
		if err != nil {
			return err
		}
		defer resp.Close()
		return j.check(resp.StatusCode(), resp.Header(echoHeader), resp)
	}
}

func (v *visit) send(j job, by sender) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	req := j.request(v.door.URL("")).WithContext(ctx)
	switch j.trick {
	case slowWrite:
		req.Body = io.NopCloser(&slowReader{req.Body, j.up/4 + 1, 0})
	case resetEarly:
		req.Body = io.NopCloser(cut(req.Body, j.up/2))
	}
	return by(j, req)
}

const fanOut = 3

// together makes requests at once, so that sabotage has neighbours to harm.
func together(senders ...sender) func(*visit) {
	return func(v *visit) {
		var all sync.WaitGroup
		for range fanOut {
			all.Go(func() {
				j := newJob(allTricks)
				v.record(j, v.send(j, senders[rand.N(len(senders))]))
			})
		}
		all.Wait()
	}
}

// visitAndResetH2 resets a whole HTTP/2 connection, as soon as one of its streams is over.
func visitAndResetH2(v *visit) {
	socket, err := net.Dial("tcp", v.door.Addr.String())
	if err != nil {
		v.record(job{trick: plain}, err)
		return
	}
	defer reset(socket)
	tr := &http.Transport{
		TLSClientConfig: st.H2TLS(), Protocols: only("h2"),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return socket, nil },
	}
	scheme := map[bool]string{false: "http", true: "https"}[v.door.Mode.TLS]
	conn, err := tr.NewClientConn(context.Background(), scheme, v.door.Addr.String())
	if err != nil {
		v.record(job{trick: plain}, err)
		return
	}
	defer conn.Close()
	var all sync.WaitGroup
	for range fanOut {
		all.Go(func() {
			j := newJob(harmless)
			err := v.send(j, byRoundTrip(conn))
			reset(socket)
			j.trick = resetLate
			v.record(j, err)
		})
	}
	all.Wait()
}
