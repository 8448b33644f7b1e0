package cache_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
)

func TestCredentialsNeverShare(t *testing.T) {
	var scripts []script
	for _, name := range []string{"Authorization", "Cookie", "X-API-Key", "x-auth-token", "Proxy-Authorization", "x-tenant"} {
		for mode, cfg := range map[string]cache.Config{"shared": {}, "private": {Private: true}, "TTL": {TTL: time.Hour}} {
			cfg.CredentialHeaders = []string{"X-Tenant"}
			for _, head := range []string{fresh, fresh + ", must-revalidate", fresh + ", public, private", tagged + " | Vary: Accept", "200"} {
				scripts = append(scripts, script{name + "/" + mode + "/" + head, cfg, []step{
					{ask: name + ": ann", reply: head},
					{ask: name + ": bob", reply: head, sent: "If-None-Match:"},
					{reply: head, sent: "If-None-Match:"},
					{ask: name + ": cat", reply: head, sent: "If-None-Match:"},
				}})
			}
		}
	}
	runScripts(t, scripts)
}

func TestWhatUsersMayReuse(t *testing.T) {
	const ann, bob = "Cookie: ann", "Cookie: bob"
	runScripts(t, []script{
		{name: "their own", steps: []step{{ask: ann, reply: fresh}, {ask: bob, reply: fresh}, {ask: ann, want: first}, {ask: bob, want: "200 step2"}}},
		{name: "not with Authorization in a shared cache", steps: []step{{ask: "Authorization: a", reply: fresh}, {ask: "Authorization: a", reply: fresh}}},
		{name: "but in a private one", cfg: cache.Config{Private: true}, steps: []step{{ask: "Authorization: a", reply: fresh}, {ask: "Authorization: a", want: first}}},
		{name: "a URL's user", steps: []step{{url: "https://ann:x@origin.test/a", reply: fresh}, {url: "https://bob:x@origin.test/a", reply: fresh}, {reply: fresh}}},
		{name: "public", steps: []step{{ask: "Authorization: a", reply: fresh + ", public"}, {ask: bob, want: first}, {want: first}}},
		{name: "s-maxage", steps: []step{{reply: fresh + ", s-maxage=9"}, {ask: bob, want: first}}},
		{name: "public that varies by user", steps: []step{{ask: ann, reply: fresh + ", public | Vary: Cookie"}, {ask: bob, reply: "200"}, {ask: ann, want: first}}},
		{name: "public no longer", steps: []step{
			{reply: tagged + " | Cache-Control: public"}, {after: time.Hour, ask: ann, reply: "304 | Cache-Control: max-age=60 | X-User: ann", want: first}, {ask: bob, reply: "200"},
		}},
		{name: "not once they are refused", steps: []step{{ask: ann, reply: fresh}, {ask: ann + " | Cache-Control: no-cache", reply: "401"}, {ask: ann, reply: "401"}}},
		{name: "nothing that gave a guest a cookie", steps: []step{{reply: fresh + " | Set-Cookie: s=1", has: "Set-Cookie: s=1"}, {reply: "200"}}},
		{name: "never the cookie itself", steps: []step{
			{reply: tagged + " | Cache-Control: public | Set-Cookie: s=1"},
			{want: first, has: "Set-Cookie:"},
			{after: time.Hour, reply: "304 | Set-Cookie: s=2", want: first, has: "Set-Cookie: s=2"},
			{want: first, has: "Set-Cookie:"},
		}},
	})
}

func TestFieldsAddedBeneath(t *testing.T) {
	runScripts(t, []script{
		{name: "credentials", steps: []step{{beneath: "Authorization: ann", reply: fresh}, {reply: "200"}}},
		{name: "credentials, with public", steps: []step{{beneath: "Authorization: ann", reply: fresh + ", public | Vary: Accept"}, {want: first}}},
		{name: "credentials, on a validation", steps: []step{
			{reply: tagged}, {after: time.Hour, beneath: "Cookie: ann", reply: "304; then " + fresh, want: "200 step2"}, {reply: "200"},
		}},
		{name: "credentials, in a private cache", cfg: cache.Config{Private: true}, steps: []step{{beneath: "Authorization: ann", reply: fresh}, {want: first}}},
		{name: "one that the response varies by", steps: []step{{beneath: "X-Tenant: a", reply: fresh + ", public | Vary: X-Tenant"}, {reply: "200"}}},
		{name: "any other", steps: []step{{beneath: "Traceparent: 1 | Accept-Encoding: br", reply: fresh + " | Vary: Accept-Encoding"}, {want: first}}},
	})
}

type userKey struct{}

func TestUsersOfOneClientGetTheirOwn(t *testing.T) {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, r.Header.Get("Cookie"), r.Header.Get("X-Tenant"))
	}))
	defer srv.Close()
	for _, tt := range []struct {
		name, field     string
		beneath, cloned bool
	}{
		{name: "in the request", field: "Cookie"},
		{name: "from middleware that copies the request", field: "Cookie", beneath: true, cloned: true},
		{name: "from middleware that writes to it", field: "Cookie", beneath: true},
		{name: "from middleware, in a configured field", field: "X-Tenant", beneath: true, cloned: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			sign := func(next http.RoundTripper) http.RoundTripper {
				return originFunc(func(req *http.Request) (*http.Response, error) {
					if tt.cloned {
						req = req.Clone(req.Context())
					}
					if tt.beneath {
						req.Header.Set(tt.field, req.Context().Value(userKey{}).(string))
					}
					return next.RoundTrip(req)
				})
			}
			c := newClient(t, client.Config{
				Cache: &cache.Config{CredentialHeaders: []string{"X-Tenant"}}, Coalesce: &coalesce.Config{},
				Middleware: []func(http.RoundTripper) http.RoundTripper{sign},
			})
			var wg sync.WaitGroup
			for i := range 16 {
				wg.Go(func() {
					user, header := "user"+strconv.Itoa(i%4), ""
					if !tt.beneath {
						header = tt.field + ": " + user
					}
					for range 10 {
						req := newRequest(context.WithValue(t.Context(), userKey{}, user), "GET", srv.URL, header)
						if _, body, err := fetch(c, req); body != user || err != nil {
							t.Errorf("%s got %q, %v", user, body, err)
							return
						}
					}
				})
			}
			wg.Wait()
		})
	}
}

func newClient(t testing.TB, cfg client.Config) *client.Client {
	t.Helper()
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}
