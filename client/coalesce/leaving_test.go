package coalesce_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/coalesce"
)

func TestCallersThatGiveUp(t *testing.T) {
	for _, phase := range []string{"before the head", "in the body"} {
		for name, leaves := range map[string][3]bool{"first": {true}, "last": {2: true}, "all but one": {true, true}, "all": {true, true, true}} {
			inBubble(t, phase+"/"+name, func(t *testing.T) {
				o := new(origin)
				c := newLayer(t, o, coalesce.Config{})
				leaving, cancel := context.WithCancel(t.Context())
				var callers []caller
				for _, leave := range leaves {
					ctx := t.Context()
					if leave {
						ctx = leaving
					}
					callers = append(callers, start(c, request(ctx, "GET", site)))
				}
				if phase == "in the body" {
					time.Sleep(2 * time.Second)
				}
				cancel()
				synctest.Wait()
				if name == "all" {
					o.expect(t, 1) // without a body being closed
				}
				for i, each := range callers {
					if !leaves[i] {
						each.expect(t, "body")
					} else if _, err := each.finish(); !errors.Is(err, context.Canceled) {
						t.Errorf("caller %d got %v", i, err)
					}
				}
				o.expect(t, 1)
				start(c, request(t.Context(), "GET", site)).expect(t, "body")
			})
		}
	}
}

func TestFirstCallersDeadlineIsItsOwn(t *testing.T) {
	for name, tt := range map[string]struct {
		reply http.Header
		calls int64
	}{"a response for all": {nil, 1}, "a response for the first": {header("Set-Cookie", "s=1"), 2}} {
		inBubble(t, name, func(t *testing.T) {
			o := &origin{header: tt.reply}
			c := newLayer(t, o, coalesce.Config{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			hasty, patient := start(c, request(ctx, "GET", site)), start(c, request(t.Context(), "GET", site))
			if _, err := hasty(); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			patient.expect(t, "body")
			o.expect(t, tt.calls)
		})
	}
}

func TestCallThatHasOutlastedADeadlineIsNotJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := new(origin)
		c := newLayer(t, o, coalesce.Config{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		hasty, patient := start(c, request(ctx, "GET", site)), start(c, request(t.Context(), "GET", site))
		if _, err := hasty(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		late, later := start(c, request(t.Context(), "GET", site)), start(c, request(t.Context(), "GET", site))
		for _, each := range []caller{patient, late, later} {
			each.expect(t, "body")
		}
		o.expect(t, 2)
	})
}

func TestFailureReachesEveryCaller(t *testing.T) {
	errDown := errors.New("down")
	for want, o := range map[string]*origin{
		"down":        {err: errDown},
		"panic: oops": {body: func(int64) io.Reader { panic("oops") }},
	} {
		inBubble(t, want, func(t *testing.T) {
			c := newLayer(t, o, coalesce.Config{})
			for _, each := range []caller{start(c, request(t.Context(), "GET", site+"?secret")), start(c, request(t.Context(), "GET", site+"?secret"))} {
				_, err := each()
				e, ok := errors.AsType[*client.Error](err)
				if !ok || e.URL != site || !strings.Contains(e.Error(), want) || o.err != nil && !errors.Is(err, o.err) {
					t.Errorf("got %v", err)
				}
			}
			if o.calls.Load() != 1 {
				t.Errorf("%d calls", o.calls.Load())
			}
		})
	}
}

func TestClosingTheClientEndsASharedBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := new(origin)
		c := newClient(t, client.Config{Transport: o, Coalesce: &coalesce.Config{}})
		a, b := start(c, request(context.Background(), "GET", site)), start(c, request(context.Background(), "GET", site))
		a.response(t)
		b.response(t)
		synctest.Wait()
		c.Close()
		o.expect(t, 1)
		if _, err := a.finish(); !errors.Is(err, client.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}
