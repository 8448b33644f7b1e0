package cache_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/cache"
)

const second = time.Second

func TestLifetime(t *testing.T) {
	var scripts []script
	for _, tt := range []struct {
		name, head string
		cfg        cache.Config
		lifetime   time.Duration
	}{
		{name: "max-age", head: fresh, lifetime: 60 * second},
		{name: "s-maxage beats max-age", head: fresh + ", s-maxage=5", lifetime: 5 * second},
		{name: "a private cache ignores s-maxage", head: fresh + ", s-maxage=5", cfg: cache.Config{Private: true}, lifetime: 60 * second},
		{name: "max-age beats Expires", head: fresh + " | Expires: " + date(time.Hour), lifetime: 60 * second},
		{name: "Expires", head: "200 | Expires: " + date(30*second), lifetime: 30 * second},
		{name: "Expires by a clock that is ahead", head: "200 | Date: " + date(time.Hour) + " | Expires: " + date(time.Hour+30*second), lifetime: 30 * second},
		{name: "an invalid Expires is past", head: "200 | Expires: 0", cfg: cache.Config{TTL: time.Hour}},
		{name: "an invalid max-age is 0", head: "200 | Cache-Control: max-age=-1"},
		{name: "Age counts", head: fresh + " | Age: 50", lifetime: 10 * second},
		{name: "an invalid Age is ignored", head: fresh + " | Age: -50", lifetime: 60 * second},
		{name: "a huge Age", head: fresh + " | Age: 99999999999999999999999"},
		{name: "an old Date counts", head: fresh + " | Date: " + date(-20*second), lifetime: 40 * second},
		{name: "a tenth of the time since Last-Modified", head: "200 | Last-Modified: " + date(-100*second), lifetime: 10 * second},
		{name: "a guess is at most an hour", head: "200 | Last-Modified: " + date(-1000*time.Hour), lifetime: time.Hour},
		{name: "no guess for a 403", head: "403 | Last-Modified: " + date(-time.Hour)},
		{name: "a 404 with a lifetime", head: "404 | Cache-Control: max-age=60", lifetime: 60 * second},
		{name: "no caching headers", head: "200"},
		{name: "TTL", head: "200", cfg: cache.Config{TTL: 7 * second}, lifetime: 7 * second},
		{name: "TTL yields to the origin", head: fresh, cfg: cache.Config{TTL: time.Hour}, lifetime: 60 * second},
		{name: "TTL is not for failures", head: "500", cfg: cache.Config{TTL: time.Hour}},
		{name: "TTL heeds no-store", head: "200 | Cache-Control: no-store", cfg: cache.Config{TTL: time.Hour}},
		{name: "TTL heeds Pragma", head: "200 | Pragma: no-cache", cfg: cache.Config{TTL: time.Hour}},
		{name: "no-store", head: fresh + ", no-store"},
		{name: "no-cache", head: fresh + ", no-cache"},
		{name: "private", head: fresh + ", private"},
		{name: "private in a private cache", head: fresh + ", private", cfg: cache.Config{Private: true}, lifetime: 60 * second},
		{name: "must-understand lifts no-store", head: fresh + ", no-store, must-understand", lifetime: 60 * second},
		{name: "must-understand with an unknown status", head: "599 | Cache-Control: max-age=60, must-understand"},
		{name: "206", head: "206 | Cache-Control: max-age=60 | Content-Range: bytes 0-4/9"},
		{name: "429", head: "429 | Cache-Control: max-age=60"},
		{name: "Vary star", head: fresh + " | Vary: Accept, *"},
		{name: "an event stream", head: fresh + " | Content-Type: text/event-stream"},
		{name: "Condition refuses", head: fresh, cfg: cache.Config{Condition: func(*http.Request, *http.Response) bool { return false }}},
		{name: "Condition agrees", head: fresh, cfg: cache.Config{Condition: func(req *http.Request, resp *http.Response) bool {
			return req.URL.Path == "/a" && resp.StatusCode == http.StatusOK
		}}, lifetime: 60 * second},
	} {
		steps := []step{{reply: tt.head}}
		if tt.lifetime > 0 {
			steps = append(steps, step{after: tt.lifetime - 1, want: tt.head[:3] + " step1", status: "hit"})
		}
		scripts = append(scripts, script{tt.name, tt.cfg, append(steps, step{after: min(tt.lifetime, 1), reply: "200"})})
	}
	runScripts(t, scripts)
}

func TestRequestDirectives(t *testing.T) {
	const cc = "Cache-Control: "
	runScripts(t, []script{
		{name: "no-cache", steps: []step{{reply: fresh}, {ask: cc + "no-cache", reply: fresh, status: "fwd=request; fwd-status=200"}, {want: "200 step2"}}},
		{name: "a name that is not canonical", steps: []step{{reply: fresh}, {ask: "cache-control: no-cache", reply: fresh}}},
		{name: "Pragma", steps: []step{{reply: fresh}, {ask: "Pragma: no-cache | " + cc + "x", want: first}, {ask: "Pragma: no-cache", reply: fresh}}},
		{name: "no-store", steps: []step{{ask: cc + "no-store", reply: fresh, status: "fwd=bypass"}, {reply: fresh}}},
		{name: "max-age", steps: []step{{reply: fresh}, {after: 10 * second, ask: cc + "max-age=11", want: first}, {ask: cc + "max-age=9", reply: fresh}}},
		{name: "min-fresh", steps: []step{{reply: fresh}, {ask: cc + "min-fresh=59", want: first}, {ask: cc + "min-fresh=61", reply: fresh}}},
		{name: "max-stale", steps: []step{
			{reply: fresh},
			{after: 70 * second, ask: cc + "max-stale=11", want: first, status: "hit; ttl=-10"},
			{ask: cc + "max-stale", want: first},
			{ask: cc + "max-stale=9", reply: fresh},
		}},
		{name: "max-stale yields to must-revalidate", steps: []step{{reply: fresh + ", must-revalidate"}, {after: 70 * second, ask: cc + "max-stale", reply: fresh}}},
		{name: "only-if-cached", steps: []step{
			{ask: cc + "only-if-cached", want: "504", status: "detail=only-if-cached"},
			{reply: fresh},
			{ask: cc + "only-if-cached", want: "200 step2"},
			{ask: cc + "only-if-cached, no-store", want: "504"},
			{after: time.Hour, ask: cc + "only-if-cached", want: "504"},
		}},
		{name: "conditions for the origin", steps: []step{
			{reply: fresh},
			{ask: `If-Match: "x"`, reply: "412"},
			{ask: "If-Unmodified-Since: " + date(0), reply: "412"},
			{ask: "Upgrade: websocket", reply: "426"},
			{want: first},
		}},
	})
}

func TestStaleResponses(t *testing.T) {
	const swr, sie = fresh + ", stale-while-revalidate=30", fresh + ", stale-if-error=30"
	runScripts(t, []script{
		{name: "replaced in the background", steps: []step{
			{reply: swr},
			{after: 70 * second, ask: "Range: bytes=0-1", reply: swr, sent: "Range:", want: "206 st", status: "hit; ttl=-10"},
			{want: "200 step2", status: "hit"},
		}},
		{name: "confirmed in the background", steps: []step{
			{reply: swr + ` | Etag: "v"`},
			{after: 70 * second, method: "HEAD", reply: "304", sent: `If-None-Match: "v"`, want: "200"},
			{want: first, status: "hit"},
		}},
		{name: "kept when the background fails", steps: []step{
			{reply: swr}, {after: 70 * second, reply: "down", want: first}, {reply: "503", want: first}, {after: 20 * second, reply: "down", want: "error"},
		}},
		{name: "stale-if-error", steps: []step{
			{reply: sie},
			{after: 70 * second, reply: "down", want: first, status: "fwd=stale; ttl=-10"},
			{reply: "503", want: first, status: "fwd=stale; fwd-status=503; ttl=-10"},
			{reply: "400"},
			{ask: "Cache-Control: no-cache", reply: "503"},
			{after: 20 * second, reply: "503"},
		}},
		{name: "stale-if-error in the request", steps: []step{
			{reply: fresh}, {after: 70 * second, reply: "down", want: "error"}, {ask: "Cache-Control: stale-if-error=20", reply: "500", want: first},
		}},
		{name: "not once it is gone", steps: []step{{reply: sie}, {after: 70 * second, reply: "404"}, {reply: "503"}}},
		{name: "not with must-revalidate", steps: []step{{reply: swr + ", stale-if-error=30, must-revalidate"}, {after: 70 * second, reply: "503"}}},
		{name: "not with proxy-revalidate", steps: []step{{reply: sie + ", proxy-revalidate"}, {after: 70 * second, reply: "503"}}},
	})
}

func TestOverrides(t *testing.T) {
	ttl := func(d time.Duration) func(context.Context) context.Context {
		return func(ctx context.Context) context.Context { return cache.WithTTL(ctx, d) }
	}
	runScripts(t, []script{
		{name: "a bypass neither reads nor fills", steps: []step{{reply: fresh}, {with: cache.WithBypass, reply: fresh, status: "fwd=bypass"}, {want: first}}},
		{name: "a bypass still invalidates", steps: []step{{reply: fresh}, {with: cache.WithBypass, method: "PUT", reply: "200"}, {reply: fresh}}},
		{name: "a TTL is for its own requests", steps: []step{{with: ttl(time.Hour), reply: "200"}, {after: time.Minute, with: ttl(time.Hour), want: first}, {reply: "200"}}},
		{name: "a TTL can be shorter", steps: []step{{reply: fresh}, {after: 10 * second, with: ttl(5 * second), reply: fresh}, {with: ttl(0), reply: fresh}}},
		{name: "a TTL heeds private", steps: []step{{with: ttl(time.Hour), reply: fresh + ", private"}, {with: ttl(time.Hour), reply: "200"}}},
		{name: "Key", cfg: cache.Config{Key: func(req *http.Request) string { return req.URL.Path }}, steps: []step{
			{url: site + "/a?utm=1", reply: fresh},
			{url: site + "/a?utm=2", want: first},
			{ask: "Cookie: ann", reply: "200"},
			{url: site + "/a?utm=3", method: "DELETE", reply: "200"},
			{reply: "200"},
		}},
	})
}
