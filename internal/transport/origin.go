package transport

import (
	"container/list"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
)

// An origin is the pool for one route. Nothing that can block is done under its lock.
type origin struct {
	t     *Transport
	route Route

	mu           sync.Mutex
	conns        map[*conn]struct{} // all that are open
	tunnels      int                // among them, which no limit counts
	idle         []*conn            // HTTP/1, the longest idle first
	multiplexed  []*conn            // HTTP/2, still taking requests
	dials        int
	awaitedDials int       // among them, those that a waiter has
	waiters      list.List // of *waiter, the longest waiting first

	// speaksHTTP1 says that each waiter needs a connection of its own. Until that
	// is known, one is dialled for all.
	speaksHTTP1 bool

	expiry    *time.Timer
	expirySet bool
	gone      bool // out of the transport's table
}

// A conn is a connection of either protocol.
type conn struct {
	origin *origin
	socket net.Conn       // beneath any TLS
	direct *engine.Direct // nil if socket is not a plain one
	io     net.Conn       // where the protocol's bytes are read and written
	public net.Conn       // what a trace sees
	tls    *tls.ConnectionState

	// For a proxy that is sent whole requests.
	forwarded bool
	proxyAuth string

	h2       *h2Conn  // nil for HTTP/1
	watchdog watchdog // of HTTP/1
	proven   bool     // an HTTP/1 response has come, and with it any TLS session tickets

	// uploading is the body of an HTTP/1 request that has been answered. Its Read
	// may be blocked, and only closing it can end that.
	uploading atomic.Pointer[source]

	// Guarded by origin.mu.
	load, limit int // requests on it, and for HTTP/2 the most it takes
	used        bool
	retired     bool // to be closed when its requests are over
	tunnel      bool
	idleSince   instant // 0 while loaded
}

// A lease is the right to make one request on a connection.
type lease struct {
	conn      *conn
	reused    bool
	idleSince instant // 0 if it was not taken from idleness
}

// origin returns the pool for a route, locked.
func (t *Transport) origin(route Route) *origin {
	for {
		found, ok := t.origins.Load(route)
		if !ok {
			// The strings are parts of a URL, which may be long.
			own := route
			own.Host, own.Port = strings.Clone(route.Host), strings.Clone(route.Port)
			found, _ = t.origins.LoadOrStore(own, &origin{t: t, route: own, conns: map[*conn]struct{}{}, speaksHTTP1: !t.mayMultiplex(own)})
		}
		o := found.(*origin)
		if o.mu.Lock(); !o.gone {
			return o
		}
		o.mu.Unlock()
	}
}

// unlock releases o.mu after a change. It serves waiters, and takes an origin that
// nothing uses out of the table.
func (o *origin) unlock() {
	if o.waiters.Len() > 0 {
		o.serveWaiters()
	}
	if len(o.conns) == 0 && o.dials == 0 && o.waiters.Len() == 0 && !o.gone {
		o.gone = true
		o.t.origins.CompareAndDelete(o.route, o)
		if o.expiry != nil {
			o.expiry.Stop()
		}
	}
	o.mu.Unlock()
}

// take leases a connection that is there for the taking. o.mu is held.
func (o *origin) take() (l lease) {
	for _, c := range o.multiplexed {
		if c.load < c.limit {
			l.conn = c
			break
		}
	}
	if n := len(o.idle); l.conn == nil && n > 0 {
		l.conn, o.idle[n-1], o.idle = o.idle[n-1], nil, o.idle[:n-1]
	}
	if c := l.conn; c != nil {
		l.reused, l.idleSince = c.used, c.idleSince
		c.load++
		c.used, c.idleSince = true, 0
	}
	return l
}

var errIdleLimit = errors.New("too many idle connections")

// release ends a lease on a connection that is fit for another request. The error
// says why the connection was closed all the same.
func (o *origin) release(c *conn) error {
	o.mu.Lock()
	_, open := o.conns[c]
	c.load--
	var surplus *conn
	switch {
	case !open || c.load > 0:
	case c.retired:
		surplus = c
	default:
		surplus = o.rest(c)
	}
	o.unlock()
	if surplus != nil {
		surplus.closeGently()
	}
	if surplus == c {
		return errIdleLimit
	}
	return nil
}

// rest makes an unloaded connection available. It returns one that there is now no
// room for, which the caller must close. o.mu is held.
func (o *origin) rest(c *conn) (surplus *conn) {
	if c.h2 == nil {
		if len(o.idle) >= o.t.cfg.MaxIdleConns && o.waiters.Len() == 0 {
			return c
		}
		o.idle = append(o.idle, c)
	}
	c.idleSince = now()
	if !o.expirySet {
		o.expireIn(o.t.cfg.IdleTimeout)
	}
	return nil
}

func (o *origin) expireIn(d time.Duration) {
	o.expirySet = true
	if o.expiry != nil {
		o.expiry.Reset(d)
		return
	}
	o.expiry = time.AfterFunc(d, func() { o.closeIdle(o.t.cfg.IdleTimeout) })
}

// closeIdle closes the connections that have been idle for at least age.
func (o *origin) closeIdle(age time.Duration) {
	var expired []*conn
	o.mu.Lock()
	at := now()
	oldest := at
	o.expirySet = false
	keep := func(conns []*conn) []*conn {
		return slices.DeleteFunc(conns, func(c *conn) bool {
			if c.idleSince == 0 {
				return false
			}
			if at-c.idleSince >= age {
				expired = append(expired, c)
				return true
			}
			oldest, o.expirySet = min(oldest, c.idleSince), true
			return false
		})
	}
	if o.idle, o.multiplexed = keep(o.idle), keep(o.multiplexed); o.expirySet {
		o.expireIn(oldest + o.t.cfg.IdleTimeout - at)
	}
	o.mu.Unlock()
	for _, c := range expired {
		c.closeGently()
	}
}

// retire keeps further requests off an HTTP/2 connection.
func (o *origin) retire(c *conn) {
	o.mu.Lock()
	c.retired = true
	o.multiplexed = slices.DeleteFunc(o.multiplexed, func(other *conn) bool { return other == c })
	unused := c.load == 0
	o.unlock()
	if unused {
		c.closeGently()
	}
}

// update takes an HTTP/2 connection's news: leases that have ended, how many requests
// it takes at once, and whether it takes no more. It reports whether the connection
// is spent, for the caller to close. The connection's lock is held.
func (o *origin) update(c *conn, freed, limit int, retire bool) (spent bool) {
	o.mu.Lock()
	defer o.unlock()
	c.load, c.limit = c.load-freed, limit
	if retire && !c.retired {
		c.retired = true
		o.multiplexed = slices.DeleteFunc(o.multiplexed, func(other *conn) bool { return other == c })
	}
	if _, open := o.conns[c]; !open || c.load > 0 {
		return false
	}
	if !c.retired && freed > 0 {
		o.rest(c)
	}
	return c.retired
}

// detach stops counting a connection that has become a tunnel.
func (o *origin) detach(c *conn) {
	o.mu.Lock()
	if _, open := o.conns[c]; open {
		c.tunnel = true
		o.tunnels++
	}
	o.unlock()
}

func (o *origin) close() {
	o.mu.Lock()
	conns := slices.Collect(maps.Keys(o.conns))
	o.unlock() // fails the waiters
	for _, c := range conns {
		c.close()
	}
}

// close closes c at once. It may be called at any time, and again.
func (c *conn) close() {
	_ = c.socket.Close()
	if body := c.uploading.Swap(nil); body != nil {
		body.close()
	}
	o := c.origin
	o.mu.Lock()
	if _, open := o.conns[c]; open {
		delete(o.conns, c)
		is := func(other *conn) bool { return other == c }
		o.idle, o.multiplexed = slices.DeleteFunc(o.idle, is), slices.DeleteFunc(o.multiplexed, is)
		if c.tunnel {
			o.tunnels--
		}
	}
	o.unlock()
}

// closeGently closes a connection that has no request, and tells the peer.
func (c *conn) closeGently() {
	if c.h2 != nil {
		c.h2.goAway()
		return
	}
	_ = c.io.Close()
	c.close()
}
