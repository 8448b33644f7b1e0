package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// A Router is an http.Handler, so it can be tested without a socket.
func call(h http.Handler, request, body string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	req := httptest.NewRequest(method, target, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, req)
	return rec
}

func TestItemsAreCreatedReadReplacedAndDeleted(t *testing.T) {
	r := newRouter(newStore(2))
	for _, step := range []struct {
		request, body  string
		status         int
		want, location string
	}{
		{"GET /", "", 200, `{"todos":"/todos"}`, ""},
		{"GET /todos", "", 200, `[]`, ""},
		{"POST /todos", `{"title":" a "}`, 201, `{"id":1,"title":"a","done":false}`, "/todos/1"},
		{"POST /todos", `{"id":7,"title":"b"}`, 201, `{"id":2,"title":"b","done":false}`, "/todos/2"},
		{"POST /todos", `{"title":"c"}`, 409, `{"error":"the list is full; delete an item first"}`, ""},
		{"PUT /todos/2", `{"id":1,"title":"B","done":true}`, 200, `{"id":2,"title":"B","done":true}`, ""},
		{"GET /todos/1", "", 200, `{"id":1,"title":"a","done":false}`, ""},
		{"DELETE /todos/1", "", 204, "", ""},
		{"GET /todos/1", "", 404, `{"error":"no such item"}`, ""},
		{"POST /todos", `{"title":"c"}`, 201, `{"id":3,"title":"c","done":false}`, "/todos/3"},
		{"GET /todos", "", 200, `[{"id":2,"title":"B","done":true},{"id":3,"title":"c","done":false}]`, ""},
	} {
		rec := call(r, step.request, step.body)
		if location := rec.Header().Get("Location"); rec.Code != step.status || rec.Body.String() != step.want || location != step.location {
			t.Fatalf("%s = %d %s at %q, want %d %s at %q", step.request, rec.Code, rec.Body, location, step.status, step.want, step.location)
		}
	}
}

func TestEveryErrorIsJSON(t *testing.T) {
	r := newRouter(newStore(1))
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
		{"bad syntax", "POST /todos", `{"title"`, 400, ""},
		{"wrong type", "POST /todos", `{"title":"a","done":"yes"}`, 400, "done"},
		{"blank title", "POST /todos", `{"title":" "}`, 422, "title"},
		{"long title", "POST /todos", `{"title":"` + strings.Repeat("a", maxTitleRunes+1) + `"}`, 422, "title"},
		{"large body", "POST /todos", `{"title":"` + strings.Repeat("a", maxBodyBytes) + `"}`, 413, ""},
	} {
		rec := call(r, tt.request, tt.body)
		body, contentType := rec.Body.String(), rec.Header().Get("Content-Type")
		if rec.Code != tt.status || contentType != "application/json" || !strings.HasPrefix(body, `{"error":"`) || !strings.Contains(body, tt.mention) {
			t.Errorf("%s: got %d %s %s, want a JSON %d that mentions %q", tt.name, rec.Code, contentType, body, tt.status, tt.mention)
		}
	}
}

func TestBoundHoldsUnderConcurrentRequests(t *testing.T) {
	todos := newStore(10)
	r := newRouter(todos)
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			call(r, "POST /todos", `{"title":"a"}`)
			call(r, "GET /todos", "")
		})
	}
	wg.Wait()
	if n := len(todos.list()); n != 10 {
		t.Errorf("the store holds %d items, want 10", n)
	}
}

// start calls run, and returns the address that it prints and its result to come.
func start(ctx context.Context, t *testing.T) (string, <-chan error) {
	t.Helper()
	printed, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, "127.0.0.1:0", out)
		out.Close()
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	_, addr, ok := strings.Cut(strings.TrimSpace(line), "http://")
	if !ok {
		t.Fatalf("printed %q and no URL", line)
	}
	return addr, done
}

func TestRunSpeaksBothVersionsOnOnePort(t *testing.T) {
	addr, _ := start(t.Context(), t)
	for major := 1; major <= 2; major++ {
		var protocols http.Protocols
		protocols.SetHTTP1(major == 1)
		protocols.SetUnencryptedHTTP2(major == 2)
		client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
		resp, err := client.Post("http://"+addr+"/todos", "application/json", strings.NewReader(`{"title":"a"}`))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if want := fmt.Sprintf(`{"id":%d,"title":"a","done":false}`, major); resp.ProtoMajor != major || string(body) != want {
			t.Errorf("HTTP/%d: got %s in %s, %v; want %s", major, body, resp.Proto, err, want)
		}
	}
}

func TestRunPrintsItsURLAndFinishesOpenRequests(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	addr, done := start(ctx, t)

	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(data string, want int) {
		t.Helper()
		if _, err := io.WriteString(conn, data); err != nil {
			t.Fatal(err)
		}
		if resp, err := http.ReadResponse(replies, nil); err != nil || resp.StatusCode != want {
			t.Fatalf("got %v, %v; want status %d", resp, err, want)
		}
	}
	// The interim response shows that the handler is waiting for the body.
	send("POST /todos HTTP/1.1\r\nHost: test\r\nContent-Length: 13\r\nExpect: 100-continue\r\n\r\n", http.StatusContinue)
	stop()
	send(`{"title":"a"}`, http.StatusCreated)
	if err := <-done; err != nil {
		t.Errorf("run: %v", err)
	}
}

func TestRunReportsABusyPort(t *testing.T) {
	held, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	if err := run(t.Context(), held.Addr().String(), io.Discard); err == nil {
		t.Error("run succeeded on a port in use")
	}
}
