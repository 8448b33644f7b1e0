package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

var (
	quiet    = slog.New(slog.DiscardHandler)
	curlLine = regexp.MustCompile(`^Try: curl -H "Authorization: (.+)" --json '.+' http://(.+)/todos\n$`)
)

// start calls run, and returns the address and the Authorization that it prints, and its result to come.
func start(ctx context.Context, t *testing.T, token string) (addr, authorization string, result <-chan error) {
	t.Helper()
	printed, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, config{addr: "127.0.0.1:0", token: token, log: quiet}, out)
		out.Close()
	}()
	lines := bufio.NewReader(printed)
	first, _ := lines.ReadString('\n')
	second, _ := lines.ReadString('\n')
	match := curlLine.FindStringSubmatch(second)
	if match == nil || first != "Listening on http://"+match[2]+"\n" {
		t.Fatalf("printed %q, want a URL and a curl command", first+second)
	}
	return match[2], match[1], done
}

func TestPrintedTokenWorksInBothVersionsOfHTTP(t *testing.T) {
	addr, authorization, _ := start(t.Context(), t, "")
	for major := 1; major <= 2; major++ {
		var protocols http.Protocols
		protocols.SetHTTP1(major == 1)
		protocols.SetUnencryptedHTTP2(major == 2)
		client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
		req, _ := http.NewRequest("POST", "http://"+addr+"/todos", strings.NewReader(`{"title":"a"}`))
		req.Header.Set("Authorization", authorization)
		resp, err := client.Do(req)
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

func TestShutdownFinishesOpenRequests(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	addr, _, done := start(ctx, t, testToken)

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
	send("POST /todos HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer "+testToken+"\r\nContent-Length: 13\r\nExpect: 100-continue\r\n\r\n", http.StatusContinue)
	stop()
	send(`{"title":"a"}`, http.StatusCreated)
	if err := <-done; err != nil {
		t.Errorf("run: %v", err)
	}
}

func TestGivenTokenIsNotPrinted(t *testing.T) {
	if _, authorization, _ := start(t.Context(), t, testToken); authorization != "Bearer $API_TOKEN" {
		t.Errorf("printed %q", authorization)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	held, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	for mention, cfg := range map[string]config{
		held.Addr().String(): {addr: held.Addr().String(), log: quiet},
		"-upstream":          {addr: "127.0.0.1:0", upstream: "127.0.0.1/ideas", log: quiet},
	} {
		if err := run(t.Context(), cfg, io.Discard); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want an error that mentions %s", err, mention)
		}
	}
}
