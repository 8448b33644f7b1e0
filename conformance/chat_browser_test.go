//go:build unix

package conformance

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

// A browser is a headless Chromium, driven over the DevTools protocol.
type browser struct {
	t      *testing.T
	conn   *websocket.Conn
	lastID int
}

func startBrowser(t *testing.T) *browser {
	program, profile := installed(t, "chromium"), t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + profile, "--remote-debugging-port=0",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it refuses to start otherwise
	}
	var log servertest.Log
	cmd := exec.CommandContext(t.Context(), program, append(args, "about:blank")...)
	// Wait returns when all its processes have let go of the log, and so of the profile.
	cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = &log, patience, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("Chromium said:\n%s", &log)
		}
	})
	var endpoint []string // the port and the path
	servertest.Eventually(t, "Chromium to listen", func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		endpoint = strings.Fields(string(text))
		return len(endpoint) == 2
	})
	conn, _, err := websocket.Dial(t.Context(), "ws://127.0.0.1:"+endpoint[0]+endpoint[1], nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(websocket.StatusNormalClosure, "") })
	return &browser{t: t, conn: conn}
}

type object = map[string]any

// A tab is a page in a window of its own or, with no session, the browser itself.
type tab struct {
	*browser
	session string
}

func (b *browser) open(url string) tab {
	var target struct{ TargetID, SessionID string }
	tab{browser: b}.call("Target.createTarget", object{"url": url, "newWindow": true, "width": 800, "height": 640}, &target)
	tab{browser: b}.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	return tab{b, target.SessionID}
}

// try makes a call and decodes its result. It returns the browser's objection, if any.
func (p tab) try(method string, params object, result any) (objection string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	p.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{p.lastID, p.session, method, params})
	must(p.t, err)
	must(p.t, p.conn.Write(ctx, websocket.MessageText, request))
	for {
		_, data, err := p.conn.Read(ctx)
		must(p.t, err)
		reply := struct {
			ID     int
			Result any
			Error  struct{ Message string }
		}{Result: result}
		if must(p.t, json.Unmarshal(data, &reply)); reply.ID == p.lastID {
			return reply.Error.Message
		}
	}
}

func (p tab) call(method string, params object, result any) {
	p.t.Helper()
	if objection := p.try(method, params, result); objection != "" {
		p.t.Fatalf("%s: %s", method, objection)
	}
}

// await waits until a script's value, as a string, is want. The page may still be loading.
func (p tab) await(script, want string) {
	p.t.Helper()
	servertest.Eventually(p.t, script+" to be "+want, func() bool {
		var got struct{ Result struct{ Value string } }
		p.try("Runtime.evaluate", object{"expression": "String(" + script + ")"}, &got)
		return got.Result.Value == want
	})
}

// enter types text at the end of the field with this id.
func (p tab) enter(id, text string) {
	p.t.Helper()
	p.await(`($("`+id+`").focus(), document.activeElement.id)`, id)
	p.call("Input.insertText", object{"text": text}, nil)
}

func (p tab) saveScreenshot(file string) {
	var shot struct{ Data []byte }
	p.call("Page.captureScreenshot", nil, &shot)
	must(p.t, os.WriteFile(file, shot.Data, 0o644))
}
