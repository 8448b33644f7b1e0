package engine

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pulseInterval = 10 * time.Millisecond
	quietBeats    = 10 // beats without an event before the pulse stops
)

// A pulse keeps the runtime's monitor thread awake while there is traffic.
//
// That thread preempts a handler that computes for long, and polls the network
// meanwhile. When the process idles it sleeps until the next timer or ordinary
// system call, and workers make only raw calls. Waking it for every batch would
// cost a futex each time; a pending timer bounds its sleep instead.
type pulse struct {
	onQuiet func()
	state   atomic.Int32 // 0: stopped; otherwise the beats left before it stops
}

// touch records traffic.
func (p *pulse) touch() {
	if p.state.Load() != quietBeats && p.state.Swap(quietBeats) == 0 {
		time.AfterFunc(pulseInterval, p.beat)
		_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) // wakes the monitor to see the timer
	}
}

func (p *pulse) beat() {
	if p.state.Add(-1) > 0 {
		time.AfterFunc(pulseInterval, p.beat)
		return
	}
	p.onQuiet()
}

var directPulse = pulse{onQuiet: func() {}}

// touchDirect records traffic on a Direct, whose calls are raw too.
func touchDirect() { directPulse.touch() }
