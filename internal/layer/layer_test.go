package layer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestDescribe(t *testing.T) {
	req := lt.Request(t.Context(), "GET", lt.URL, nil)
	inner := layer.Refuse(req, layer.PhaseBreaker, lt.ErrReset)
	lt.WantError(t, layer.Describe(req, lt.ErrReset), lt.ErrReset, 1, true)
	lt.WantError(t, layer.Describe(req, lt.ErrDial), lt.ErrDial, 1, false)
	lt.WantError(t, layer.Describe(req, fmt.Errorf("wrapped: %w", inner)), inner, 1, false)
	lt.WantError(t, layer.Describe(req, &url.Error{Op: "Get", URL: lt.URL, Err: lt.ErrReset}), lt.ErrReset, 1, true)
	lt.WantError(t, layer.Describe(req, &url.Error{Op: "parse", URL: ":secret", Err: lt.ErrReset}), lt.ErrReset, 1, true)
	lt.WantError(t, layer.Describe(req, os.ErrDeadlineExceeded), context.DeadlineExceeded, 1, true)
	if e := layer.Describe(req, inner); e == inner || *e != *inner {
		t.Errorf("got %p %v, want a copy of %p %v", e, e, inner, inner)
	}
}

func TestHowAContextEnded(t *testing.T) {
	cancelled := func(cause error) context.Context {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		return ctx
	}
	late, cancel := context.WithTimeoutCause(t.Context(), 0, lt.ErrReset)
	defer cancel()
	for name, c := range map[string]struct {
		ctx       context.Context
		calledOff bool
	}{
		"running":                {t.Context(), false},
		"cancelled":              {cancelled(nil), true},
		"cancelled with a cause": {cancelled(lt.ErrReset), true},
		"cancelled for time":     {cancelled(context.DeadlineExceeded), false},
		"late":                   {lt.Within(t, 0), false},
		"late with a cause":      {late, false},
	} {
		err := layer.Interruption(c.ctx)
		if layer.CalledOff(c.ctx) != c.calledOff || !errors.Is(err, c.ctx.Err()) || !errors.Is(err, context.Cause(c.ctx)) {
			t.Errorf("%s: got %t and %v", name, layer.CalledOff(c.ctx), err)
		}
	}
}

func TestNames(t *testing.T) {
	resource := func(text string) string { return layer.Resource(lt.Request(t.Context(), "GET", text, nil)) }
	origin := func(text string) string { return layer.Origin(lt.Request(t.Context(), "GET", text, nil).URL) }
	for _, c := range []struct {
		a, b                     string
		sameOrigin, sameResource bool
	}{
		{"https://a.test", "https://A.test:443/#f", true, true},
		{"http://[::1]/", "http://[::1]:80/", true, true},
		{"http://a.test/", "https://a.test/", false, false},
		{"http://a.test/", "http://a.test:8080/", false, false},
		{"http://a.test/a/b", "http://a.test/a%2Fb", true, false},
		{"http://a.test/a?b", "http://a.test/a%3Fb", true, false},
		{"http://a.test/a", "http://a.test/a?", true, false},
	} {
		if (origin(c.a) == origin(c.b)) != c.sameOrigin || (resource(c.a) == resource(c.b)) != c.sameResource {
			t.Errorf("%+v: origins %q and %q, resources %q and %q", c, origin(c.a), origin(c.b), resource(c.a), resource(c.b))
		}
	}
}

func TestCredentialsTellUsersApart(t *testing.T) {
	seen := map[string]bool{}
	for _, h := range []http.Header{
		{"Accept": {"a"}}, {"Authorization": {"a"}}, {"Authorization": {"b"}}, {"Authorization": {"a", "b"}}, {"Authorization": {"ab"}},
		{"Cookie": {"a"}}, {"x-api-key": {"a"}}, {"X-Auth-Token": {"a"}}, {"X-Tenant": {"a"}},
	} {
		digest := layer.Credentials(&http.Request{Header: h}, []string{"x-tenant"})
		if seen[digest] || (digest == "") != (h["Accept"] != nil) {
			t.Errorf("%v has the digest %q", h, digest)
		}
		seen[digest] = true
	}
}

func TestLoan(t *testing.T) {
	body := lt.NewBody("content")
	first := layer.Lend(body)
	if first.Close(); !first.TakeBack() {
		t.Fatal("an untouched body could not be taken back")
	}
	if n, err := first.Read(make([]byte, 1)); n != 0 || err == nil {
		t.Errorf("an ended loan gave %d bytes and %v", n, err)
	}
	second := layer.Lend(body)
	if got, err := io.ReadAll(second); string(got) != "content" || second.TakeBack() {
		t.Errorf("got %q, %v, or a body that was read was taken back", got, err)
	}
	second.Close()
	second.Give()
	second.Close()
	body.WantClosed(t)
}

func TestWithinIdleDoesNotCountTheWaitForTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		within := func(step lt.Step) lt.Step {
			return func(req *http.Request) (*http.Response, error) {
				return layer.WithinIdle(time.Second, os.ErrDeadlineExceeded, req, step)
			}
		}
		body, w := io.Pipe()
		time.AfterFunc(time.Hour, func() { w.Close() })
		if got, err := lt.Do(within(lt.Status(200)), lt.Request(t.Context(), "PUT", lt.URL, body)); got != "200" {
			t.Errorf("got %q, %v", got, err)
		}
		_, err := lt.Get(t.Context(), within(lt.Stall()))
		lt.WantError(t, err, os.ErrDeadlineExceeded, 1, true)
	})
}

func TestNextMendsASloppyRoundTripper(t *testing.T) {
	answer := func(resp *http.Response) layer.Next {
		return layer.NewNext(lt.Step(func(*http.Request) (*http.Response, error) { return resp, nil }))
	}
	lt.WantGet(t, answer(&http.Response{}), "")
	if _, err := lt.Get(t.Context(), answer(nil)); !errors.Is(err, layer.ErrNoResponse) {
		t.Errorf("got %v", err)
	}
}
