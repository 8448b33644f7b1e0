package http3

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

const (
	// headStart is how long requests wait for a QUIC handshake before they go over TCP.
	headStart = 300 * time.Millisecond

	// brokenTime is how long an origin that QUIC has failed to reach is left to TCP.
	brokenTime = 5 * time.Minute

	// idleTime is how long a connection with no request is kept.
	idleTime = 90 * time.Second
)

// An origin is what is known of one's HTTP/3.
type origin struct {
	mu          sync.Mutex
	port        string // "" unless it has announced HTTP/3
	expires     time.Time
	brokenUntil time.Time
	link        *link
}

func (o *origin) learn(port string, life time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if port != o.port {
		o.link = nil // it ends when it is idle
	}
	o.port, o.expires = port, time.Now().Add(life)
}

// avoid leaves the origin to TCP for a while.
func (o *origin) avoid() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.brokenUntil = time.Now().Add(brokenTime)
}

// retire gives l no more requests.
func (o *origin) retire(l *link) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.link == l {
		o.link = nil
	}
}

// A link is a QUIC connection, from when it is being made.
type link struct {
	waitUntil time.Time
	dialled   chan struct{}
	conn      *quic.Conn // these two are set by then, unless that has failed
	client    *http3.ClientConn
	end       context.CancelFunc

	mu     sync.Mutex
	users  int
	closed bool
	idle   *time.Timer
}

// linkTo returns a link that the caller must release, or nil if the request is for TCP.
func (t *Transport) linkTo(ctx context.Context, o *origin, host string) *link {
	o.mu.Lock()
	now := time.Now()
	usable := o.port != "" && now.After(o.brokenUntil)
	if usable && o.link == nil && now.Before(o.expires) {
		o.link = t.dial(o, host)
	}
	l := o.link
	o.mu.Unlock()
	if !usable || l == nil {
		return nil
	}
	select {
	case <-l.dialled:
	default:
		wait, cancel := context.WithDeadline(ctx, l.waitUntil)
		defer cancel()
		select {
		case <-l.dialled:
		case <-wait.Done():
			return nil
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil || l.closed {
		return nil
	}
	l.users++
	return l
}

// dial returns nil if the Transport is closed. o.mu is held.
func (t *Transport) dial(o *origin, host string) *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return nil
	}
	ctx, end := context.WithCancel(t.life)
	l, addr := &link{waitUntil: time.Now().Add(headStart), dialled: make(chan struct{}), end: end}, net.JoinHostPort(host, o.port)
	l.idle = time.AfterFunc(idleTime, l.closeIfIdle)
	t.links[l] = struct{}{}
	t.group.Go(func() {
		broken := t.run(ctx, l, addr)
		end()
		l.idle.Stop()
		if broken {
			o.avoid()
		}
		o.retire(l)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.links, l)
	})
	return l
}

// run makes the connection, and returns when it has ended. It reports whether QUIC seems
// unable to reach the origin.
func (t *Transport) run(ctx context.Context, l *link, addr string) (broken bool) {
	conn, err := quic.DialAddr(ctx, addr, t.cfg.TLSConfig, t.cfg.QUICConfig)
	if err == nil {
		l.conn, l.client = conn, t.h3.NewClientConn(conn)
	}
	if close(l.dialled); err != nil {
		return ctx.Err() == nil
	}
	select {
	case <-conn.Context().Done():
	case <-ctx.Done():
		_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // it never fails
	}
	_, silent := errors.AsType[*quic.IdleTimeoutError](context.Cause(conn.Context()))
	return silent
}

func (l *link) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users--; l.users == 0 && !l.closed {
		l.idle.Reset(idleTime)
	}
}

func (l *link) closeIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		l.closed = true
		l.end()
	}
}
