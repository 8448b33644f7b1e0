package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	promclient "github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet"
)

const testToken = "test-token"

// A service is the router with all its middleware. A Router is an http.Handler,
// so tests call it with package httptest and need no socket.
type service struct {
	api
	router   *ramjet.Router
	upstream *httptest.Server
	log      bytes.Buffer
}

func newService(t *testing.T, capacity int) *service {
	t.Helper()
	return newServiceWith(t, capacity, startStandIn())
}

func newServiceWith(t *testing.T, capacity int, upstream *httptest.Server) *service {
	t.Helper()
	s := &service{upstream: upstream}
	t.Cleanup(s.upstream.Close)
	registry := promclient.NewRegistry()
	ideas, err := newSuggester(s.upstream.URL, registry)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ideas.client.Close() })
	s.api = api{newStore(capacity), ideas}
	cfg := config{token: testToken, log: slog.New(slog.NewTextHandler(&s.log, nil))}
	if s.router, err = newRouter(cfg, s.api, registry, nil); err != nil {
		t.Fatal(err)
	}
	return s
}

// send makes a request such as "GET /todos".
func (s *service) send(request, token, contentType string, body io.Reader) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	req := httptest.NewRequest(method, target, body)
	req.Header.Set("Content-Type", contentType)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	rec := httptest.NewRecorder()
	s.router.ServeHTTP(rec, req)
	return rec
}

// call sends JSON with the right token.
func (s *service) call(request, body string) *httptest.ResponseRecorder {
	return s.send(request, testToken, "application/json", strings.NewReader(body))
}

// attach uploads a file to the first item. Writing to a buffer cannot fail.
func (s *service) attach(field, name, content string) *httptest.ResponseRecorder {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile(field, name)
	_, _ = io.WriteString(part, content)
	form.Close()
	return s.send("PUT /todos/1/file", testToken, form.FormDataContentType(), &body)
}

func expect(t *testing.T, rec *httptest.ResponseRecorder, status int, mention string) {
	t.Helper()
	if rec.Code != status || !strings.Contains(rec.Body.String(), mention) {
		t.Errorf("got %d %s, want %d with %s", rec.Code, rec.Body, status, mention)
	}
}

func TestItemsAreCreatedReadReplacedAndDeleted(t *testing.T) {
	s := newService(t, 2)
	for _, step := range []struct {
		request, body  string
		status         int
		want, location string
	}{
		{"GET /todos", "", 200, `[]`, ""},
		{"POST /todos", `{"title":" a "}`, 201, `{"id":1,"title":"a","done":false}`, "/todos/1"},
		{"POST /todos", `{"id":7,"title":"b","file":{"name":"x"}}`, 201, `{"id":2,"title":"b","done":false}`, "/todos/2"},
		{"POST /todos", `{"title":"c"}`, 409, `{"error":"the list is full; delete an item first"}`, ""},
		{"PUT /todos/2", `{"id":1,"title":"B","done":true}`, 200, `{"id":2,"title":"B","done":true}`, ""},
		{"GET /todos/1", "", 200, `{"id":1,"title":"a","done":false}`, ""},
		{"DELETE /todos/1", "", 204, "", ""},
		{"GET /todos/1", "", 404, `{"error":"no such item"}`, ""},
		{"POST /todos", `{"title":"c"}`, 201, `{"id":3,"title":"c","done":false}`, "/todos/3"},
		{"GET /todos", "", 200, `[{"id":2,"title":"B","done":true},{"id":3,"title":"c","done":false}]`, ""},
	} {
		rec := s.call(step.request, step.body)
		if location := rec.Header().Get("Location"); rec.Code != step.status || rec.Body.String() != step.want || location != step.location {
			t.Fatalf("%s = %d %s at %q, want %d %s at %q", step.request, rec.Code, rec.Body, location, step.status, step.want, step.location)
		}
	}
}

func TestEveryErrorIsJSON(t *testing.T) {
	s := newService(t, 1)
	s.router.POST("/raw", func(c *ramjet.Context) error {
		_, err := c.BodyBytes()
		return err
	})
	for _, tt := range []struct {
		name, request, body string
		status              int
		mention             string
	}{
		{"unknown path", "GET /nowhere", "", 404, ""},
		{"wrong method", "DELETE /todos", "", 405, ""},
		{"bad id", "GET /todos/one", "", 400, "id"},
		{"replacing nothing", "PUT /todos/1", `{"title":"a"}`, 404, "no such item"},
		{"deleting nothing", "DELETE /todos/1", "", 404, "no such item"},
		{"downloading nothing", "GET /todos/1/file", "", 404, "no such item"},
		{"upload that is no form", "PUT /todos/1/file", "{}", 415, "multipart"},
		{"bad syntax", "POST /todos", `{"title"`, 400, ""},
		{"wrong type", "POST /todos", `{"title":"a","done":"yes"}`, 400, "done"},
		{"blank title", "POST /todos", `{"title":" "}`, 422, "title"},
		{"control character", "POST /todos", `{"title":"a\u0000"}`, 422, "control"},
		{"long title", "POST /todos", `{"title":"` + strings.Repeat("a", maxTitleRunes+1) + `"}`, 422, "title"},
		{"large raw body", "POST /raw", strings.Repeat("a", maxJSONBytes+1), 413, ""},
		{"large body", "POST /todos", `{"title":"` + strings.Repeat("a", maxJSONBytes) + `"}`, 413, ""},
	} {
		rec := s.call(tt.request, tt.body)
		body, contentType := rec.Body.String(), rec.Header().Get("Content-Type")
		if rec.Code != tt.status || contentType != "application/json" || !strings.HasPrefix(body, `{"error":"`) || !strings.Contains(body, tt.mention) {
			t.Errorf("%s: got %d %s %s, want a JSON %d that mentions %q", tt.name, rec.Code, contentType, body, tt.status, tt.mention)
		}
	}
}

func TestBoundHoldsUnderConcurrentRequests(t *testing.T) {
	s := newService(t, 10)
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			s.call("POST /todos", `{"title":"a"}`)
			s.call("GET /todos", "")
		})
	}
	wg.Wait()
	if n := len(s.todos.list()); n != 10 {
		t.Errorf("the store holds %d items, want 10", n)
	}
}

func TestOnlyChangesNeedTheToken(t *testing.T) {
	s := newService(t, 2)
	s.call("POST /todos", `{"title":"a"}`)
	for _, request := range []string{"POST /todos", "PUT /todos/1", "PUT /todos/1/file", "DELETE /todos/1"} {
		for _, token := range []string{"", "wrong"} {
			expect(t, s.send(request, token, "application/json", strings.NewReader(`{"title":"b"}`)), 401, `{"error":`)
		}
	}
	expect(t, s.send("GET /todos", "", "", nil), 200, `[{"id":1,"title":"a","done":false}]`)

	var links []string
	if err := json.Unmarshal(s.send("GET /", "", "", nil).Body.Bytes(), &links); err != nil {
		t.Fatal(err)
	}
	for _, link := range append(links, "/todos/1") {
		expect(t, s.send("GET "+link, "", "", nil), 200, "")
	}
}

func TestUploadIsDownloadedUnderItsName(t *testing.T) {
	const name = `plan "ü".html`
	content := "<html>" + strings.Repeat("a", maxJSONBytes)
	s := newService(t, 1)
	expect(t, s.attach("file", name, content), 404, "no such item")
	s.call("POST /todos", `{"title":"a"}`)
	expect(t, s.call("GET /todos/1/file", ""), 404, "no file")
	expect(t, s.attach("file", name, content), 200, `"file":{"name":"plan \"ü\".html"}`)

	// None of these touches the file.
	expect(t, s.attach("file", "large", strings.Repeat("a", maxUploadBytes)), 413, "larger")
	expect(t, s.attach("file", strings.Repeat("a", maxNameBytes+1), ""), 422, "name")
	expect(t, s.attach("photo", "a", ""), 400, "no file")
	expect(t, s.call("PUT /todos/1", `{"title":"b"}`), 200, `"file"`)

	rec := s.send("GET /todos/1/file", "", "", nil)
	kind, params, _ := mime.ParseMediaType(rec.Header().Get("Content-Disposition"))
	if rec.Body.String() != content || kind != "attachment" || params["filename"] != name || rec.Header().Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %d bytes with %v", rec.Body.Len(), rec.Header())
	}
}

func TestSuggestionIsRetriedThenCached(t *testing.T) {
	s := newService(t, 1)
	expect(t, s.call("GET /suggestion", ""), 200, "Read chapter 1") // the stand-in's first call fails
	s.upstream.Close()
	expect(t, s.call("GET /suggestion", ""), 200, "Read chapter 1")
}

func TestUpstreamFailureIsLoggedAndNotShown(t *testing.T) {
	s := newServiceWith(t, 1, httptest.NewServer(http.NotFoundHandler()))
	rec := s.call("GET /suggestion", "")
	expect(t, rec, 502, `{"error":"the suggestion service failed"}`)
	if !strings.Contains(s.log.String(), s.upstream.URL) {
		t.Errorf("the log lacks the cause: %s", &s.log)
	}
}

func TestPanicIsAnsweredLoggedAndCounted(t *testing.T) {
	s := newService(t, 1)
	s.router.GET("/faulty/{id}", func(*ramjet.Context) error { panic("a secret") })
	rec := s.call("GET /faulty/1", "")
	expect(t, rec, 500, `{"error":"Internal Server Error"}`)
	if id := rec.Header().Get("X-Request-Id"); id == "" || !strings.Contains(s.log.String(), "request_id="+id) {
		t.Errorf("the log lacks the id %q: %s", id, &s.log)
	}
	expect(t, s.call("GET /metrics", ""), 200, `ramjet_server_requests_total{method="GET",route="/faulty/{id}",status="500"} 1`)
}
