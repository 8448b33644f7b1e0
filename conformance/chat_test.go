//go:build unix

package conformance

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// With CHAT_SCREENSHOT set to a file's name, a picture of the page is saved there.
func TestChatInChromium(t *testing.T) {
	installed(t, "chromium")
	server := exec.CommandContext(t.Context(), tool(t, "github.com/ramjet/ramjet/examples/chat"), "-addr", "127.0.0.1:0")
	stdout, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test has killed it
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	url := strings.TrimSpace(strings.TrimPrefix(line, "Chat at "))

	b := startBrowser(t)
	ada, bob := b.open(url), b.open(url)
	for name, p := range map[string]tab{"Ada": ada, "<i>Bob</i>": bob} {
		p.await(`$("state").textContent`, "Connected")
		p.await(`$("members").textContent`, "2")
		p.enter("name", name)
	}
	for _, turn := range []struct {
		speaker    tab
		name, text string
	}{
		{ada, "Ada", "Is anybody there? Grüße!"},
		{bob, "<i>Bob</i>", `<img src="data:," onerror="document.title = 'run'"> & <b>bold</b>`},
		{ada, "Ada", "That came as plain text."},
	} {
		turn.speaker.enter("text", turn.text)
		turn.speaker.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r"}, nil)
		for _, p := range []tab{ada, bob} {
			p.await(`$("lines").lastChild.textContent`, turn.name+turn.text)
		}
	}
	for _, p := range []tab{ada, bob} {
		p.await(`[...$("lines").querySelectorAll("*")].map(e => e.localName)`, "p,b,p,b,p,b")
		p.await(`$("messages").textContent`, "3")
	}
	if file := os.Getenv("CHAT_SCREENSHOT"); file != "" {
		bob.saveScreenshot(file)
	}

	// The open WebSockets and streams must not hold up the exit.
	must(t, server.Process.Signal(syscall.SIGTERM))
	must(t, server.Wait())
	ada.await(`$("state").textContent`, "Reconnecting")
}
