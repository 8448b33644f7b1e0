package engine

// Workers run sessions in line, and any session may block. No timer watches
// for that. Instead one rule holds whenever a worker enters a session:
//
//	either a spare worker is already runnable,
//	or the queue is empty and a worker is parked on the armed seat.
//
// If the session blocks, Go's scheduler runs the spare, or its poller wakes the
// seat, and the loop goes on. If it does not, the spare costs one goroutine
// switch for a whole batch, and a lone connection needs no spare at all.

// maxSleepers bounds the unemployed workers of a loop. They are kept because
// their stacks have grown, and dismissed when the engine goes quiet.
const maxSleepers = 512

// A task is a call of a session's Serve or Standby.
type task struct {
	conn    *loopConn
	standby bool
}

// summon makes sure that a worker is on its way. l.mu is held.
func (l *loop) summon() {
	if l.spare {
		return
	}
	l.spare = true
	if n := len(l.sleepers); n > 0 {
		l.sleepers[n-1] <- true
		l.sleepers = l.sleepers[:n-1]
		return
	}
	go l.work()
}

// dismissSleepers ends the unemployed workers. l.mu is held.
func (l *loop) dismissSleepers() {
	for _, wake := range l.sleepers {
		wake <- false
	}
	l.sleepers = nil
}

// work is a worker's life. A worker lost to runtime.Goexit looks to the loop
// like one that is blocked, so nothing needs to replace it.
func (l *loop) work() {
	var wake chan bool
	l.mu.Lock()
	l.spare = false
	for {
		if t, ok := l.queue.pop(); ok {
			if l.queue.size > 0 || l.armed == nil {
				l.summon()
			}
			l.serving++
			l.mu.Unlock()
			t.run()
			l.mu.Lock()
			l.serving--
			continue
		}
		if l.closed {
			break
		}
		if s := l.freeSeat(); s != nil {
			s.sit()
			continue
		}
		if len(l.sleepers) == maxSleepers {
			break
		}
		if wake == nil {
			wake = make(chan bool, 1)
		}
		l.sleepers = append(l.sleepers, wake)
		l.mu.Unlock()
		if !<-wake {
			return
		}
		l.mu.Lock()
		l.spare = false
	}
	l.mu.Unlock()
}

func (l *loop) freeSeat() *seat {
	for i := range l.seats {
		if !l.seats[i].taken {
			return &l.seats[i]
		}
	}
	return nil
}

func (t task) run() {
	if t.standby {
		t.conn.state.And(^standingBy)
		t.conn.session.Standby()
		return
	}
	t.conn.session.Serve()
}

// taskQueue is a ring. It holds at most two tasks for each connection.
type taskQueue struct {
	ring       []task // its length is a power of two
	head, size int
}

func (q *taskQueue) push(t task) {
	if q.size == len(q.ring) {
		grown := make([]task, max(64, 2*len(q.ring)))
		n := copy(grown, q.ring[q.head:])
		copy(grown[n:], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.size)&(len(q.ring)-1)] = t
	q.size++
}

func (q *taskQueue) pop() (task, bool) {
	if q.size == 0 {
		return task{}, false
	}
	t := q.ring[q.head]
	q.ring[q.head] = task{}
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.size--
	return t, true
}
