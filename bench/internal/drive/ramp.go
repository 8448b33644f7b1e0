//go:build linux

package drive

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/bench/internal/frames"
)

const (
	rampStep    = 100 * time.Millisecond
	rampClients = 4 // more at each step
	rampLimit   = 150 * time.Millisecond
)

// ramp adds clients until p95 passes rampLimit or the time is up. It returns the step with
// the most requests a second, and the errors of all steps.
func ramp(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	all := newCrowd(cfg)
	var best Result
	for clients, over := rampClients, after(cfg.Duration); !over(); clients += rampClients {
		for range rampClients {
			if err := all.add(lp, cfg.Addr); err != nil {
				return Result{}, err
			}
		}
		// The replies that came in between steps were not earned in this one.
		if err := lp.turn(0); err != nil {
			return Result{}, err
		}
		all.times = all.times[:0]
		step, err := cfg.timed(func() (int64, error) {
			err := lp.until(after(rampStep))
			return int64(len(all.times)), err
		})
		if err != nil {
			return Result{}, err
		}
		step.Clients = clients
		if step.setPercentiles(all.times); step.P95 > rampLimit {
			break
		}
		if step.Requests*int64(best.Elapsed) >= best.Requests*int64(step.Elapsed) {
			best = step
		}
	}
	best.Errors = all.errors
	return best, nil
}

// A crowd is what the clients of a ramp share.
type crowd struct {
	first, later []byte // the request's header blocks
	want         string
	times        []time.Duration // of this step's right replies
	errors       int
	out          []byte
}

func newCrowd(cfg Config) *crowd {
	fields := []string{":method", "GET", ":scheme", "http", ":authority", cfg.Addr, ":path", cfg.Path}
	for _, header := range cfg.Headers {
		name, value, _ := strings.Cut(header, ": ")
		fields = append(fields, strings.ToLower(name), value)
	}
	all := &crowd{want: cfg.Body}
	all.first, all.later = frames.Blocks(fields...)
	return all
}

// An h2Client is a connection with one request at a time.
type h2Client struct {
	*crowd
	*link
	stream uint32
	sent   time.Time
	ok     bool // the status is 200
	body   []byte
}

func (all *crowd) add(lp *loop, addr string) error {
	l, err := lp.connect(addr)
	if err != nil {
		return err
	}
	c := &h2Client{crowd: all, link: l, stream: 1}
	l.take = c.read
	const initialWindow = 65535
	out := frames.Frame{Type: http2.FrameSettings}.Append([]byte(http2.ClientPreface))
	out = frames.Frame{Type: http2.FrameWindowUpdate, Payload: binary.BigEndian.AppendUint32(nil, math.MaxInt32-initialWindow)}.Append(out)
	return c.send(c.appendRequest(out, all.first))
}

func (c *h2Client) appendRequest(out, block []byte) []byte {
	c.sent, c.ok, c.body = time.Now(), false, c.body[:0]
	return frames.Frame{Type: http2.FrameHeaders, Flags: http2.FlagHeadersEndHeaders | http2.FlagHeadersEndStream, Stream: c.stream, Payload: block}.Append(out)
}

func (c *h2Client) read(in []byte) ([]byte, error) {
	const status200 = 0x88 // its place in HPACK's static table
	for c.out = c.out[:0]; ; {
		f, rest, ok := frames.Cut(in)
		if !ok {
			return in, c.send(c.out)
		}
		in = rest
		ended := f.Flags.Has(http2.FlagDataEndStream)
		switch {
		case f.Stream != c.stream:
			c.out, ended = f.AppendAck(c.out), false
		case f.Type == http2.FrameHeaders:
			c.ok = len(f.Payload) > 0 && f.Payload[0] == status200
		case f.Type == http2.FrameData:
			c.body = append(c.body, f.Payload...)
		case f.Type == http2.FrameRSTStream:
			c.ok, ended = false, true
		}
		if !ended {
			continue
		}
		// json.Encoder ends a value with a newline.
		if c.ok && string(bytes.TrimSuffix(c.body, []byte("\n"))) == c.want {
			c.times = append(c.times, time.Since(c.sent))
		} else {
			c.errors++
		}
		c.stream += 2
		c.out = c.appendRequest(c.out, c.later)
	}
}
