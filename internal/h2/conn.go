package h2

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
)

// A Conn is the state of a connection. Each stream carries a T of the caller's. A
// Conn is not safe for concurrent use.
type Conn[T any] struct {
	// Head has the fields of the last Headers or Trailers event. The caller may
	// keep its slices by putting others in their place.
	Head message.Head

	// PeerMaxStreams is how many streams the peer allows us at once.
	PeerMaxStreams uint32
	peerMaxList    uint32

	cfg     Config
	decoder hpack.Decoder
	encoder hpack.Encoder
	streams streamTable[T]
	out     []byte
	content int // the part of out that is DATA

	awaitsPreface, awaitsSettings bool
	block                         headerBlock

	lastPeerID, lastOwnID uint32    // the highest that each side has opened
	acceptsUpTo           uint32    // lowered by our GOAWAY
	skipped               [2]uint32 // the peer's latest gap lies between these ids
	early                 struct {
		id      uint32
		urgency uint8
	} // the latest priority for a stream not yet open
	ignored recentIDs // streams that we have reset

	recv         inflow
	streamWindow int32 // that a new stream starts with, for receiving
	sendWindow   int32
	peerWindow   int32 // that a new stream starts with, for sending
	waiting      sendQueues[T]
	sent         *Stream[T] // a list of those whose content has just been queued

	allowance, maxAllowance int
	replies                 int   // frames in out that the peer provoked, and requests
	updatesDue              int64 // WINDOW_UPDATE frames that our DATA could honestly bring back
}

// Init readies c and queues our half of the preface.
func (c *Conn[T]) Init(cfg Config) {
	*c = Conn[T]{
		cfg: cfg, PeerMaxStreams: maxStreamID, peerMaxList: math.MaxUint32, acceptsUpTo: maxStreamID,
		awaitsPreface: !cfg.Client, awaitsSettings: true,
		sendWindow: InitialWindow, peerWindow: InitialWindow,

		// A peer may use the defaults until it has seen our settings.
		streamWindow: int32(max(cfg.StreamWindow, InitialWindow)),
	}
	c.maxAllowance = baseAllowance + 2*min(cfg.MaxStreams, 1<<20)
	c.allowance = c.maxAllowance
	c.decoder.Init(classifier)
	c.decoder.SetLimit(max(cfg.DecoderTableSize, hpack.DefaultTableSize))
	c.encoder.Init()
	c.encoder.SetTableSize(min(cfg.EncoderTableSize, hpack.DefaultTableSize))

	settings := [...][2]int{
		{settingMaxStreams, cfg.MaxStreams},
		{settingTableSize, cfg.DecoderTableSize},
		{settingWindow, cfg.StreamWindow},
		{settingMaxFrame, cfg.MaxFrame},
		{settingMaxHeaderList, cfg.MaxHeaderList},
		{settingNoPriorities, 1},
	}
	if cfg.Client {
		c.out = append(c.out, Preface...)
		settings[0] = [2]int{settingEnablePush, 0}
	}
	c.out = appendFrameHeader(c.out, 6*len(settings), frameSettings, 0, 0)
	for _, s := range settings {
		c.out = binary.BigEndian.AppendUint32(append(c.out, 0, byte(s[0])), uint32(s[1]))
	}
	c.recv = inflow{available: int32(cfg.ConnWindow)}
	if more := cfg.ConnWindow - InitialWindow; more > 0 {
		c.writeWord(frameWindowUpdate, 0, uint32(more))
	}
}

// Pending returns the size of the output that is waiting to be taken.
func (c *Conn[T]) Pending() int { return len(c.out) }

// Congested reports whether so much output other than content is waiting that no
// more requests should be answered. Content does not count: Full holds that back.
func (c *Conn[T]) Congested() bool { return len(c.out)-c.content >= maxOutput }

// Full reports whether enough output is waiting that content has to wait too.
func (c *Conn[T]) Full() bool { return len(c.out) >= maxOutput }

// TakeOutput returns the waiting output, to be sent in order, and collects the next
// in spare, which may be nil. Call Resume once there is room again.
func (c *Conn[T]) TakeOutput(spare []byte) []byte {
	out := c.out
	c.out, c.content, c.replies = spare[:0], 0, 0
	return out
}

// Ping queues a PING with eight bytes of data.
func (c *Conn[T]) Ping(data string) {
	c.out = append(appendFrameHeader(c.out, 8, framePing, 0, 0), data[:8]...)
}

// WarnOfGoAway queues the first GOAWAY of a graceful close, which refuses nothing
// (RFC 9113, 6.8).
func (c *Conn[T]) WarnOfGoAway() { c.writeGoAway(maxStreamID, NoError, "") }

// GoAway queues a GOAWAY, after which the peer's new streams are ignored.
func (c *Conn[T]) GoAway(code Code, reason string) {
	c.acceptsUpTo = min(c.acceptsUpTo, c.lastPeerID)
	c.writeGoAway(c.acceptsUpTo, code, reason)
}

func (c *Conn[T]) writeGoAway(last uint32, code Code, reason string) {
	c.out = appendFrameHeader(c.out, 8+len(reason), frameGoAway, 0, 0)
	c.out = binary.BigEndian.AppendUint32(c.out, last)
	c.out = append(binary.BigEndian.AppendUint32(c.out, uint32(code)), reason...)
}

// writeWord queues a frame whose payload is one number.
func (c *Conn[T]) writeWord(kind frameType, stream, word uint32) {
	c.out = binary.BigEndian.AppendUint32(appendFrameHeader(c.out, 4, kind, 0, stream), word)
}

// Frames that cost work and move no request forward (PING, SETTINGS, PRIORITY,
// RST_STREAM, empty DATA, those that provoke a reset) draw on an allowance. Useful
// frames in either direction, and time, fill it up again.
const (
	baseAllowance      = 1000
	allowancePerSecond = 100
	allowancePerFrame  = 2

	// maxReplies bounds the frames queued in answer to a peer that does not read.
	maxReplies = 10000
)

func (c *Conn[T]) spend() { c.allowance-- }
func (c *Conn[T]) earn()  { c.allowance = min(c.allowance+allowancePerFrame, c.maxAllowance) }

// Forgive makes up for the reset of a stream that was being worked on, and the PING
// that may come with it. The limit on streams bounds that work.
func (c *Conn[T]) Forgive() { c.earn() }

// Elapse tells c that time has passed. It returns the part that was too short to
// count, which the next call should include.
func (c *Conn[T]) Elapse(d time.Duration) time.Duration {
	const unit = time.Second / allowancePerSecond
	c.allowance += int(min(d/unit, time.Duration(c.maxAllowance-c.allowance)))
	return d % unit
}
