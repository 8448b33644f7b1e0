package h2

import (
	"iter"
	"slices"
)

// A Stream is the state of a stream (RFC 9113, 5.1). The caller provides it, and
// may reuse it once it is no longer Open.
type Stream[T any] struct {
	Owner T
	ID    uint32

	// Urgency orders the sending of content, 0 first (RFC 9218, 4.1).
	Urgency uint8

	open        bool
	sendEnded   bool
	recvEnded   bool
	hasHead     bool  // the peer's, so that a further block is trailers
	expected    int64 // content that the peer still owes; -1 if unknown
	recv        inflow
	sendWindow  int32
	content     []byte // the caller's, waiting for room or window
	endsStream  bool   // after content
	inQueue     bool
	nextInTable *Stream[T]
	nextInQueue *Stream[T] // or in Conn.sent
	prevInQueue *Stream[T]
}

// DefaultUrgency is that of a stream that has asked for none.
const DefaultUrgency = 3

// Open reports whether the stream has neither been reset nor ended on both sides.
func (s *Stream[T]) Open() bool { return s.open }

// Receiving reports whether the peer may still send on the stream.
func (s *Stream[T]) Receiving() bool { return s.open && !s.recvEnded }

// SentAll reports whether the end of our side has been queued.
func (s *Stream[T]) SentAll() bool { return s.sendEnded }

// Sending reports whether content given to Send is still waiting.
func (s *Stream[T]) Sending() bool { return len(s.content) > 0 }

// Accept opens s for the Headers event that had no stream. length is the content
// length that the head declares, or -1.
func (c *Conn[T]) Accept(s *Stream[T], e *Event[T], length int64) {
	c.add(s, e.ID)
	s.hasHead, s.recvEnded, s.expected = true, e.End, length
}

// Refuse answers such an event with a reset.
func (c *Conn[T]) Refuse(e *Event[T], code Code) {
	c.spend()
	c.replies++
	c.writeReset(e.ID, code)
}

func (c *Conn[T]) add(s *Stream[T], id uint32) {
	*s = Stream[T]{
		Owner: s.Owner, ID: id, Urgency: DefaultUrgency, open: true, expected: -1,
		recv: inflow{available: c.streamWindow}, sendWindow: c.peerWindow,
	}
	c.streams.add(s)
}

// Reset ends s at once, if it is open. Content that it had waiting is dropped.
func (c *Conn[T]) Reset(s *Stream[T], code Code) {
	if s.open {
		c.writeReset(s.ID, code)
		c.Drop(s)
	}
}

func (c *Conn[T]) writeReset(id uint32, code Code) {
	c.writeWord(frameReset, id, uint32(code))
	c.ignored.add(id)
}

// Drop forgets s, if it is open, without telling the peer.
func (c *Conn[T]) Drop(s *Stream[T]) {
	if s.open {
		s.open, s.content = false, nil
		c.streams.remove(s)
		c.waiting.remove(s)
	}
}

func (c *Conn[T]) endSending(s *Stream[T]) {
	if s.sendEnded = true; s.recvEnded {
		c.Drop(s)
	}
}

func (c *Conn[T]) endReceiving(s *Stream[T]) {
	if s.recvEnded = true; s.sendEnded {
		c.Drop(s)
	}
}

// Streams yields the open streams. The one just yielded may be closed meanwhile.
func (c *Conn[T]) Streams() iter.Seq[*Stream[T]] {
	return func(yield func(*Stream[T]) bool) {
		for _, s := range c.streams.buckets {
			for s != nil {
				next := s.nextInTable
				if !yield(s) {
					return
				}
				s = next
			}
		}
	}
}

// idle reports whether a stream has yet to be opened.
func (c *Conn[T]) idle(id uint32) bool {
	if c.peerOpens(id) {
		return id > c.lastPeerID
	}
	return id > c.lastOwnID
}

func (c *Conn[T]) peerOpens(id uint32) bool { return (id%2 == 0) == c.cfg.Client }

// streamTable finds open streams by id. Ids come in sequence, so they are their own
// hash, and at worst a chain is as long as the limit on streams.
type streamTable[T any] struct {
	buckets []*Stream[T] // the length is a power of two
	size    int
}

func (t *streamTable[T]) bucket(id uint32) **Stream[T] {
	return &t.buckets[id/2&uint32(len(t.buckets)-1)]
}

func (t *streamTable[T]) find(id uint32) *Stream[T] {
	if t.size == 0 {
		return nil
	}
	s := *t.bucket(id)
	for s != nil && s.ID != id {
		s = s.nextInTable
	}
	return s
}

func (t *streamTable[T]) add(s *Stream[T]) {
	if t.size == len(t.buckets) {
		old := t.buckets
		t.buckets, t.size = make([]*Stream[T], max(8, 2*len(old))), 0
		for _, moved := range old {
			for moved != nil {
				next := moved.nextInTable
				t.add(moved)
				moved = next
			}
		}
	}
	head := t.bucket(s.ID)
	s.nextInTable, *head = *head, s
	t.size++
}

func (t *streamTable[T]) remove(s *Stream[T]) {
	link := t.bucket(s.ID)
	for *link != s {
		link = &(*link).nextInTable
	}
	*link, s.nextInTable = s.nextInTable, nil
	t.size--
}

// maxRecentIDs bounds the memory of streams that we have reset, whose frames may
// still be on their way and must be ignored (RFC 9113, 5.1).
const maxRecentIDs = 1024

type recentIDs struct {
	ids    []uint32
	oldest int
	lost   uint32 // the highest id that has been pushed out
}

func (r *recentIDs) add(id uint32) {
	if len(r.ids) < maxRecentIDs {
		r.ids = append(r.ids, id)
		return
	}
	r.lost = max(r.lost, r.ids[r.oldest])
	r.ids[r.oldest] = id
	r.oldest = (r.oldest + 1) % maxRecentIDs
}

// has errs towards yes for what it has forgotten.
func (r *recentIDs) has(id uint32) bool { return id <= r.lost || slices.Contains(r.ids, id) }
