package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A stall is a request that gets stuck in one phase, and then calls reached.
type stall struct {
	name  string
	phase client.Phase
	sent  bool
	modes []servertest.Mode
	start func(r *rig, cfg client.Config, reached func()) (caller, client.Request)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func stallInHandler(body func() io.Reader) func(*rig, client.Config, func()) (caller, client.Request) {
	return func(r *rig, cfg client.Config, reached func()) (caller, client.Request) {
		url := r.serve(func(http.ResponseWriter, *http.Request) { reached(); r.await(nil) })
		return r.client(cfg), post(url, body())
	}
}

var stalls = []stall{
	{"wait", client.PhaseWait, false, plainModes, func(r *rig, cfg client.Config, reached func()) (caller, client.Request) {
		url := r.script(func(s scripted) { s.request(); s.send(chunkedHead); s.rest() })
		cfg.MaxConnsPerHost = 1
		c := r.client(cfg)
		req, _ := standardRequest(r.ctx(), get(url))
		if _, err := c.RoundTrip(req); err != nil {
			r.Fatal(err)
		}
		reached()
		return c, post(url, watched("x"))
	}},
	{"dial", client.PhaseDial, false, plainModes[:1], func(r *rig, cfg client.Config, reached func()) (caller, client.Request) {
		cfg.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			reached()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return r.client(cfg), post("http://stalled.test", watched("x"))
	}},
	{"tls", client.PhaseTLS, false, plainModes[:1], func(r *rig, cfg client.Config, reached func()) (caller, client.Request) {
		url := r.script(func(s scripted) { _, _ = s.in.ReadByte(); reached(); s.rest() })
		return r.client(cfg), post(strings.Replace(url, "http", "https", 1), watched("x"))
	}},
	{"blocked body", client.PhaseSend, true, fewModes, stallInHandler(func() io.Reader {
		blocked, _ := io.Pipe()
		return &watchedBody{Reader: blocked}
	})},
	{"blocked small body", client.PhaseSend, true, fewModes, func(r *rig, cfg client.Config, reached func()) (caller, client.Request) {
		blocked, feed := io.Pipe()
		time.AfterFunc(servertest.Patience, func() { feed.Close() }) // turns a hang into a failure
		go func() { _, _ = io.WriteString(feed, "a"); reached() }()
		req := post(r.serve(echo), &watchedBody{Reader: blocked})
		req.ContentLength, req.GetBody = 2, func() (io.ReadCloser, error) { return watched("ab"), nil }
		return r.client(cfg), req
	}},
	{"blocked server", client.PhaseSend, true, []servertest.Mode{fewModes[0], fewModes[2]}, stallInHandler(func() io.Reader {
		return &watchedBody{Reader: io.LimitReader(endless{}, 1<<30)}
	})},
	{"response", client.PhaseResponse, true, fewModes, stallInHandler(func() io.Reader { return nil })},
	{"body", client.PhaseBody, true, fewModes, func(r *rig, cfg client.Config, _ func()) (caller, client.Request) {
		url := r.serve(func(w http.ResponseWriter, _ *http.Request) { http.NewResponseController(w).Flush(); r.await(nil) })
		return r.client(cfg), get(url)
	}},
}

// run returns the error that the stalled request ends with.
func (s stall) run(r *rig, cfg client.Config, begin func() context.Context, reached func()) error {
	c, req := s.start(r, cfg, reached)
	req.URL = strings.Replace(req.URL, "://", "://user:secret@", 1) + "/?secret#secret"
	resp, err := c.try(begin(), req)
	if err == nil {
		defer resp.Close()
		reached()
		if _, err = io.ReadAll(resp); r.roundTrip { // whose body gives errors bare
			err = &client.Error{Phase: client.PhaseBody, Sent: true, Err: err}
		}
	}
	if body, ok := req.Body.(*watchedBody); ok {
		r.wantClosed(body)
	}
	return err
}

func TestCancellationInEveryPhase(t *testing.T) {
	cause := errors.New("changed my mind")
	for _, s := range stalls {
		t.Run(s.name, func(t *testing.T) {
			each(t, s.modes, allWays, func(r *rig) {
				ctx, cancel := context.WithCancelCause(r.ctx())
				defer cancel(nil)
				err := s.run(r, client.Config{}, func() context.Context { return ctx }, func() { cancel(cause) })
				if r.wantError(err, s.phase, s.sent); !errors.Is(err, context.Canceled) || !errors.Is(err, cause) || errors.Is(err, context.DeadlineExceeded) {
					r.Errorf("got %v, want a cancellation with its cause", err)
				}
			})
		})
	}
}

func TestTimeoutInEveryPhase(t *testing.T) {
	for _, s := range stalls {
		for _, setting := range []string{"context", "Timeout", "ConnectTimeout"} {
			ways := allWays
			if setting == "Timeout" {
				ways = doWays
			} else if setting == "ConnectTimeout" && s.phase != client.PhaseDial && s.phase != client.PhaseTLS {
				continue
			}
			t.Run(s.name+"/"+setting, func(t *testing.T) {
				each(t, s.modes, ways, func(r *rig) {
					// On a busy machine the time can run out in an earlier phase.
					var err error
					for d := 60 * time.Millisecond; d < 5*time.Second; d *= 4 {
						cfg := map[string]client.Config{"Timeout": {Timeout: d}, "ConnectTimeout": {ConnectTimeout: d}}[setting]
						err = s.run(r, cfg, func() context.Context {
							if setting != "context" {
								return context.Background()
							}
							ctx, cancel := context.WithTimeout(context.Background(), d)
							r.Cleanup(cancel)
							return ctx
						}, func() {})
						e, ok := errors.AsType[*client.Error](err)
						if !ok || !e.Timeout() || !errors.Is(err, context.DeadlineExceeded) {
							r.Fatalf("got %v, want a time-out", err)
						}
						if e.Phase == s.phase {
							break
						}
					}
					r.wantError(err, s.phase, s.sent)
				})
			})
		}
	}
}

func TestCancellationAfterTheResponseSparesTheConnection(t *testing.T) {
	each(t, fewModes, allWays, func(r *rig) {
		url, c := r.serve(echo), r.client(client.Config{})
		for _, text := range []string{"small", strings.Repeat("large", 2000), "last"} {
			ctx, cancel := context.WithCancel(r.ctx())
			resp, err := c.try(ctx, post(url, strings.NewReader(text)))
			if err != nil {
				r.Fatal(err)
			}
			_, _ = io.ReadAll(resp)
			cancel()
			resp.Close()
		}
		r.wantDials(1)
	})
}

func TestRoundTripIgnoresTimeout(t *testing.T) {
	each(t, fewModes, roundTripWays, func(r *rig) {
		r.client(client.Config{Timeout: time.Nanosecond}).want(get(r.serve(echo)), 200, "")
	})
}

func TestFailuresToConnect(t *testing.T) {
	refused := errors.New("refused")
	each(t, plainModes[1:], allWays, func(r *rig) {
		_, _, err := r.client(client.Config{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, refused },
		}).fetch(get("http://user:secret@refused.test/?secret"))
		if r.wantError(err, client.PhaseDial, false); !errors.Is(err, refused) {
			r.Errorf("got %v", err)
		}

		config := servertest.ClientTLS()
		config.ServerName = "other.test"
		_, _, err = r.client(client.Config{TLSConfig: config}).fetch(get(r.script()))
		r.wantError(err, client.PhaseTLS, false)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
			r.Errorf("got %v", err)
		}

		plain := servertest.Start(r.T, plainModes[0], http.HandlerFunc(echo))
		_, _, err = r.client(client.Config{}).fetch(get("https://" + plain.Addr.String()))
		r.wantError(err, client.PhaseTLS, false)
	})
}
