package h2

// maxOutput is how much output may wait before content is held back. It bounds
// both the memory for a peer that does not read and how long an urgent stream
// waits behind others.
const maxOutput = 128 << 10

// Send queues content on an open stream that is not Sending, and then ends the
// stream if end. What the windows and the output have no room for is kept, not
// copied, and the stream is Sending until Sent has returned it or it is closed.
func (c *Conn[T]) Send(s *Stream[T], content []byte, end bool) {
	s.content, s.endsStream = content, end
	if len(content) == 0 && end {
		c.writeData(s)
	}
	for s.Sending() && s.sendWindow > 0 && c.sendWindow > 0 && !c.Full() && c.waiting.best() > s.Urgency {
		c.writeData(s)
	}
	c.wait(s)
}

// wait gives s a place in the queue if it has content and window of its own.
func (c *Conn[T]) wait(s *Stream[T]) {
	if s.Sending() && s.sendWindow > 0 && !s.inQueue {
		c.waiting.push(s)
	}
}

// Resume queues what waiting content there is now room for: the most urgent first,
// and equals in turn, a frame each. Call Sent afterwards until it returns nil.
func (c *Conn[T]) Resume() {
	// A stream that has just been satisfied will probably be back for more. Less
	// urgent ones are left until the next call, so that they do not take it all.
	for least := uint8(urgencies - 1); c.sendWindow > 0 && !c.Full() && c.waiting.best() <= least; {
		s := c.waiting.pop()
		if s.sendWindow <= 0 {
			continue // a setting has taken its window away
		}
		if c.writeData(s); s.Sending() {
			c.wait(s)
			continue
		}
		least = s.Urgency
		s.nextInQueue, c.sent = c.sent, s
	}
}

// Sent returns a stream that Resume has made stop Sending, or nil.
func (c *Conn[T]) Sent() *Stream[T] {
	s := c.sent
	if s != nil {
		c.sent, s.nextInQueue = s.nextInQueue, nil
	}
	return s
}

// writeData queues one DATA frame.
func (c *Conn[T]) writeData(s *Stream[T]) {
	n := max(0, min(len(s.content), MinFrameSize, int(s.sendWindow), int(c.sendWindow)))
	var flags uint8
	if n == len(s.content) && s.endsStream {
		flags = flagEndStream
	}
	c.out = append(appendFrameHeader(c.out, n, frameData, flags, s.ID), s.content[:n]...)
	if s.content = s.content[n:]; len(s.content) == 0 {
		s.content = nil
	}
	c.content += FrameHeaderSize + n
	s.sendWindow -= int32(n)
	c.sendWindow -= int32(n)
	c.updatesDue += 2 * int64(n) // a byte at a time, for stream and connection
	c.earn()
	if flags != 0 {
		c.endSending(s)
	}
}

const urgencies = 8

// sendQueues has a queue of streams for each urgency.
type sendQueues[T any] struct {
	queues [urgencies]struct{ first, last *Stream[T] }
	size   int
}

// best returns the urgency of the stream that is next, or urgencies if none is.
func (q *sendQueues[T]) best() uint8 {
	if q.size == 0 {
		return urgencies
	}
	var urgency uint8
	for q.queues[urgency].first == nil {
		urgency++
	}
	return urgency
}

func (q *sendQueues[T]) push(s *Stream[T]) {
	queue := &q.queues[s.Urgency]
	if queue.first == nil {
		queue.first = s
	} else {
		queue.last.nextInQueue = s
	}
	s.prevInQueue, queue.last, s.inQueue = queue.last, s, true
	q.size++
}

func (q *sendQueues[T]) pop() *Stream[T] {
	s := q.queues[q.best()].first
	q.remove(s)
	return s
}

func (q *sendQueues[T]) remove(s *Stream[T]) {
	if !s.inQueue {
		return
	}
	queue := &q.queues[s.Urgency]
	if s.prevInQueue == nil {
		queue.first = s.nextInQueue
	} else {
		s.prevInQueue.nextInQueue = s.nextInQueue
	}
	if s.nextInQueue == nil {
		queue.last = s.prevInQueue
	} else {
		s.nextInQueue.prevInQueue = s.prevInQueue
	}
	s.prevInQueue, s.nextInQueue, s.inQueue = nil, nil, false
	q.size--
}
