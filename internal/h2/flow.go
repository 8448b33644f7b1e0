package h2

// An inflow is a window for receiving (RFC 9113, 6.9).
type inflow struct {
	available int32 // to the peer
	consumed  int32 // and not yet returned to it
}

func (f *inflow) take(n int) bool {
	if n > 0 && n > int(f.available) {
		return false
	}
	f.available -= int32(n)
	return true
}

// give returns the credit to announce now, if any. Credit is saved up until it is
// a third of what the peer has left, so that updates are few and never late.
func (f *inflow) give(n int) uint32 {
	if f.consumed += int32(n); f.consumed < f.available/3 {
		return 0
	}
	credit := f.consumed
	f.available, f.consumed = f.available+credit, 0
	return uint32(credit)
}

// Consume lets the peer send n more bytes, since that many from Data events have
// been read or dropped. s may be nil or closed.
func (c *Conn[T]) Consume(s *Stream[T], n int) {
	if credit := c.recv.give(n); credit > 0 {
		c.replies++
		c.writeWord(frameWindowUpdate, 0, credit)
	}
	if s != nil && s.Receiving() {
		if credit := s.recv.give(n); credit > 0 {
			c.replies++
			c.writeWord(frameWindowUpdate, s.ID, credit)
		}
	}
}

func (c *Conn[T]) onWindowUpdate(f *frame, e *Event[T]) *Error {
	if len(f.payload) != 4 {
		return errFrameSize
	}
	increment := uint31(f.payload)
	if c.updatesDue > 0 {
		c.updatesDue--
	} else {
		c.spend()
	}
	if f.stream == 0 {
		return widen(&c.sendWindow, increment)
	}
	s, err := c.lookUp(f.stream)
	if s == nil {
		if err == nil && increment == 0 {
			return c.streamError(nil, f.stream, errZeroIncrement, e)
		}
		return err
	}
	if err := widen(&s.sendWindow, increment); err != nil {
		return c.streamError(s, s.ID, err, e)
	}
	c.wait(s)
	return nil
}

func widen(window *int32, increment uint32) *Error {
	switch {
	case increment == 0:
		return errZeroIncrement
	case int64(*window)+int64(increment) > MaxWindow:
		return errWindowOverflow
	}
	*window += int32(increment)
	return nil
}

// setPeerWindow changes the window of every stream (RFC 9113, 6.9.2).
func (c *Conn[T]) setPeerWindow(size uint32) *Error {
	if size > MaxWindow {
		return errWindowOverflow
	}
	change := int32(size) - c.peerWindow
	c.peerWindow = int32(size)
	for s := range c.Streams() {
		if int64(s.sendWindow)+int64(change) > MaxWindow {
			return errWindowOverflow
		}
		s.sendWindow += change
		c.wait(s)
	}
	return nil
}
