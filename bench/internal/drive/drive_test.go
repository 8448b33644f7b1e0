//go:build linux

package drive

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// target serves h on net/http, and points cfg at it.
func target(t *testing.T, cfg Config, h http.HandlerFunc) Config {
	t.Helper()
	s := httptest.NewUnstartedServer(h)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	cfg.Addr, cfg.PID, cfg.Path, cfg.Body = s.Listener.Addr().String(), os.Getpid(), "/", "right"
	return cfg
}

func runAgainst(t *testing.T, cfg Config, h http.HandlerFunc) (Result, error) {
	t.Helper()
	return Run(target(t, cfg, h))
}

func TestAWrongEchoVoidsARun(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"another serial number": func(p []byte) []byte { p[serialSize-1]++; return p },
		"another last byte":     func(p []byte) []byte { p[len(p)-1]++; return p },
		"a byte short":          func(p []byte) []byte { return p[:len(p)-1] },
	} {
		for _, kind := range []Kind{Echo, Broadcast} {
			var echoes atomic.Int64
			_, err := runAgainst(t, Config{Kind: kind, Conns: 1, Size: 16 << 10, Duration: time.Minute}, func(w http.ResponseWriter, r *http.Request) {
				conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
				if err != nil {
					return
				}
				defer conn.Close()
				for {
					typ, p, err := conn.ReadMessage()
					if err != nil {
						return
					}
					if echoes.Add(1) == 5 {
						p = spoil(p)
					}
					_ = conn.WriteMessage(typ, p)
				}
			})
			if err == nil || echoes.Load() != 5 {
				t.Errorf("%s, %s: got %v after %d echoes, want an error after 5", kind, name, err, echoes.Load())
			}
		}
	}
}

func TestPacedCountsTheWaitForAConnection(t *testing.T) {
	// Ten requests are due within 10 ms, on one connection that takes at least 20 ms for each.
	cfg := Config{Kind: Paced, Conns: 1, Rate: 1000, Duration: 10 * time.Millisecond}
	r, err := runAgainst(t, cfg, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(20 * time.Millisecond)
		_, _ = io.WriteString(w, "right")
	})
	if err != nil || r.Requests != 10 || r.P999 < 190*time.Millisecond {
		t.Errorf("got %+v, %v; want 10 requests, the last of which waited for the others", r, err)
	}
}

func TestPacedRefusesAWrongReply(t *testing.T) {
	_, err := runAgainst(t, Config{Kind: Paced, Conns: 2, Rate: 100, Duration: time.Second}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "wrong")
	})
	if err == nil {
		t.Error("it was accepted")
	}
}

func TestRampsClientsCountErrors(t *testing.T) {
	var served atomic.Int64
	cfg := target(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		switch served.Add(1) {
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusTeapot)
		case 4:
			_, _ = io.WriteString(w, "not ")
		}
		_, _ = io.WriteString(w, "right")
	})
	lp, err := newLoop()
	if err != nil {
		t.Fatal(err)
	}
	all := newCrowd(cfg)
	if err := all.add(lp, cfg.Addr); err != nil {
		t.Fatal(err)
	}
	if err := lp.until(func() bool { return len(all.times) == 3 }); err != nil || all.errors != 3 {
		t.Errorf("got %v and %d errors, want 3", err, all.errors)
	}
}

func TestPercentiles(t *testing.T) {
	times := make([]time.Duration, 2000)
	for i := range times {
		times[i] = time.Duration(len(times) - i)
	}
	var got Result
	if got.setPercentiles(times); got != (Result{P50: 1000, P95: 1900, P99: 1980, P999: 1998}) {
		t.Errorf("got %+v", got)
	}
}
