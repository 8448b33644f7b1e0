package prometheus_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	promclient "github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/prometheus"
)

// origin answers after a second with the status that the path names, or else fails.
type origin struct{}

func (origin) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	resp := &http.Response{Header: http.Header{}, Body: http.NoBody, Request: req}
	if _, err := fmt.Sscanf(req.URL.Path, "/%d", &resp.StatusCode); err != nil {
		return nil, errors.New("no answer")
	}
	if resp.StatusCode == http.StatusOK {
		resp.Header.Set("Cache-Control", "max-age=600")
	}
	return resp, nil
}

// figures reads a registry.
type figures struct {
	t        *testing.T
	registry *promclient.Registry
}

type fixture struct {
	*client.Client
	figures
}

func measure(t *testing.T, cfg client.Config, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{figures: figures{t, promclient.NewPedanticRegistry()}}
		var err error
		cfg.Transport = origin{}
		if f.Client, err = prometheus.NewClient(f.registry, "test", cfg); err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		test(f)
	})
}

// call makes a request whose outcome shows only in the metrics.
func (f fixture) call(method, host, path string) {
	req := &http.Request{Method: method, URL: &url.URL{Scheme: "http", Host: host, Path: path}, Header: http.Header{}}
	if resp, err := f.RoundTrip(req.WithContext(context.Background())); err == nil {
		resp.Body.Close()
	}
}

// series returns each value under its name and label values, less what all have in
// common. A histogram's is its sum.
func (f figures) series() map[string]float64 {
	f.t.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(strings.TrimPrefix(family.GetName(), "ramjet_client_"), "ramjet_server_")
			if strings.HasSuffix(name, "_total") != (m.GetCounter() != nil) {
				f.t.Errorf("%s is a %v", name, family.GetType())
			}
			for _, label := range m.GetLabel() {
				if label.GetName() != "client" {
					name += " " + label.GetValue()
				}
			}
			all[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return all
}

func (f figures) expect(want map[string]float64) {
	f.t.Helper()
	all := f.series()
	for name, value := range want {
		if got, ok := all[name]; !ok || got != value {
			f.t.Errorf("%s is %v (present: %t), want %v", name, got, ok, value)
		}
	}
}

func TestAttemptsAreCountedAndTimed(t *testing.T) {
	measure(t, client.Config{}, func(f fixture) {
		f.call("", "a.test", "/200")
		f.call("GET", "A.test", "/200")
		f.call("POST", "a.test", "/503")
		go f.call("GET", "b.test", "/fails")
		synctest.Wait()
		f.expect(map[string]float64{"requests_in_flight": 1})
		time.Sleep(time.Minute)
		want := map[string]float64{
			"requests_total a.test GET 200": 2, "requests_total a.test POST 503": 1, "requests_total b.test GET error": 1,
			"request_duration_seconds a.test GET": 2, "request_duration_seconds a.test POST": 1, "request_duration_seconds b.test GET": 1,
			"requests_in_flight": 0,
		}
		if got := f.series(); fmt.Sprint(got) != fmt.Sprint(want) {
			f.t.Errorf("got\n%v, want\n%v", got, want)
		}
	})
}

func TestLabelsAreBounded(t *testing.T) {
	measure(t, client.Config{}, func(f fixture) {
		f.call("GET", strings.Repeat("a", 300), "/200")
		f.call("GET", "\xff.test", "/200")
		f.expect(map[string]float64{"requests_total other GET 200": 1})
		var callers sync.WaitGroup
		for i := range 1000 {
			callers.Go(func() { f.call(fmt.Sprint("M", i), fmt.Sprintf("h%d.test", i), fmt.Sprint("/", 600+i)) })
		}
		callers.Wait()
		f.expect(map[string]float64{"requests_total other other other": 1000 - 99})
		if got, want := len(f.series()), 2*(100+2)+1; got != want {
			f.t.Errorf("%d series, want %d", got, want)
		}
	})
}

func TestCacheAndCoalescingAreExported(t *testing.T) {
	measure(t, client.Config{Cache: new(cache.Config), Coalesce: new(coalesce.Config)}, func(f fixture) {
		for range 3 {
			go f.call("GET", "a.test", "/200")
		}
		time.Sleep(time.Minute)
		for range 4 {
			f.call("GET", "a.test", "/200")
		}
		f.expect(map[string]float64{
			"cache_requests_total hit": 4, "cache_requests_total miss": 3, "cache_requests_total stale": 0,
			"cache_requests_total revalidated": 0, "cache_requests_total bypass": 0,
			"cache_stored_total":   float64(f.Stats().Cache.Stored),
			"coalesce_calls_total": 1, "coalesce_shared_total": 2, "requests_total a.test GET 200": 1,
		})
	})
}

func TestRetriesAndBreakerAreExported(t *testing.T) {
	cfg := client.Config{Retry: &retry.Config{MaxRetries: 2}, Breaker: &breaker.Config{MinRequests: 3}}
	measure(t, cfg, func(f fixture) {
		f.call("GET", "a.test", "/503")
		f.call("GET", "a.test", "/503")
		f.call("GET", "a.test", "/503")
		f.expect(map[string]float64{
			"requests_total a.test GET 503": 3, "retries_total": 2, "hedges_total": 0,
			"retry_budget_denied_total": 0, "retry_budget": f.Stats().Retry.Budget,
			"breaker_opened_total": 1, "breaker_open": 1, "breaker_rejected_total": 2,
		})
	})
}

func TestRateLimitIsExported(t *testing.T) {
	measure(t, client.Config{RateLimit: &ratelimit.Config{Rate: 1}}, func(f fixture) {
		for range 3 {
			go f.call("GET", "a.test", "/200")
		}
		synctest.Wait()
		hurried, cancel := context.WithTimeout(f.t.Context(), time.Millisecond)
		defer cancel()
		if _, err := f.Get(hurried, "http://a.test/200"); !errors.Is(err, ratelimit.ErrLimited) {
			f.t.Errorf("got %v", err)
		}
		f.expect(map[string]float64{"ratelimit_waiting": 2, "ratelimit_rejected_total": 1})
		time.Sleep(time.Minute)
		f.expect(map[string]float64{"ratelimit_waiting": 0, "ratelimit_delayed_total": 2, "requests_total a.test GET 200": 3})
	})
}

func TestClientsShareARegistryByName(t *testing.T) {
	measure(t, client.Config{}, func(f fixture) {
		if _, err := prometheus.NewClient(f.registry, "test", client.Config{}); err == nil || !strings.Contains(err.Error(), `"test"`) {
			f.t.Errorf("a second client of the same name gave %v", err)
		}
		if _, err := prometheus.NewClient(f.registry, "second", client.Config{Cache: &cache.Config{TTL: -1}}); err == nil {
			f.t.Error("a bad Config was accepted")
		}
		second, err := prometheus.NewClient(f.registry, "second", client.Config{Cache: new(cache.Config)})
		if err != nil {
			f.t.Fatal(err)
		}
		defer second.Close()
		f.expect(map[string]float64{"cache_stored_total": 0})
	})
}
