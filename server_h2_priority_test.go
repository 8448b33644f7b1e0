package ramjet_test

import (
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// dataOrder opens a stream for each priority, all with content waiting for the
// connection's window. It calls change, lets twelve frames through one at a time,
// and returns whose they were, as letters.
func dataOrder(t *testing.T, m st.Mode, change func(*st.Peer), priorities ...string) string {
	t.Helper()
	const frame = 16 << 10
	p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 20*frame))
	})).Peer(streamWindow(1 << 20))
	p.KeepsCredit = true
	p.Get("/").Await(st.InitialWindow).Cancel()
	for _, priority := range priorities {
		p.Get("/", "priority: "+priority).Await(0)
	}
	if change != nil {
		change(p)
	}
	p.Sync()
	order := ""
	for range 12 {
		before := p.Count(http2.FrameData)
		p.Grant(frame)
		p.Until("a DATA frame", func() bool { return p.Count(http2.FrameData) > before })
		order += string(rune('a' + (p.Frames[len(p.Frames)-1].StreamID-3)/2))
	}
	return order
}

func TestH2SharesTheConnectionByUrgency(t *testing.T) {
	update := func(id byte, priority string) func(*st.Peer) {
		return func(p *st.Peer) { _ = p.Framer.WriteRawFrame(0x10, 0, 0, append([]byte{0, 0, 0, id}, priority...)) }
	}
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		for _, c := range []struct {
			name       string
			priorities []string
			change     func(*st.Peer)
			want       string
		}{
			{"equals take turns", []string{"i", "u=3, i", "i"}, nil, "abcabcabcabc"},
			{"the most urgent goes first", []string{"u=7", "", "i, u=2"}, nil, "cccccccccccc"},
			{"the urgent take turns", []string{"u=1, i", "u=2, i", "u=1, i"}, nil, "acacacacacac"},
			{"nonsense is the default", []string{"u=4", "u=9"}, nil, "bbbbbbbbbbbb"},
			{"an update raises", []string{"u=1", "u=5"}, update(5, "u=0"), "bbbbbbbbbbbb"},
			{"an update lowers", []string{"u=1", "u=5"}, update(3, "u=6"), "bbbbbbbbbbbb"},
			{"the old tree is ignored", []string{"i", "i"}, func(p *st.Peer) {
				_ = p.Framer.WritePriority(3, http2.PriorityParam{StreamDep: 5, Exclusive: true})
			}, "abababababab"},
		} {
			if got := dataOrder(t, m, c.change, c.priorities...); got != c.want {
				t.Errorf("%s: got %s, want %s", c.name, got, c.want)
			}
		}
	})
}

func TestH2UrgentStreamWithoutWindowHoldsNobodyUp(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, h2Site(nil)).Peer(streamWindow(100))
		p.KeepsCredit = true
		p.Get("/size/1000", "priority: u=0").Await(100)
		p.Get("/", "priority: u=7").Expect(200, "/")
	})
}
