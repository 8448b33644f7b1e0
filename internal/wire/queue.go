package wire

import "sync"

// A Queue holds HTTP/2 content between its arrival and its reading. The windows
// bound it. Small frames share a chunk, so that they cannot multiply the memory.
type Queue struct {
	first, last *chunk
	size        int
}

type chunk struct {
	next       *chunk
	start, end int
	data       [16<<10 - 32]byte // with the rest, a size class of the allocator
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Len returns the number of bytes held.
func (q *Queue) Len() int { return q.size }

// Put appends p.
func (q *Queue) Put(p []byte) {
	q.size += len(p)
	for len(p) > 0 {
		if q.first == nil {
			q.first = chunks.Get().(*chunk)
			q.last = q.first
		} else if q.last.end == len(q.last.data) {
			q.last.next = chunks.Get().(*chunk)
			q.last = q.last.next
		}
		n := copy(q.last.data[q.last.end:], p)
		q.last.end += n
		p = p[n:]
	}
}

// Take moves out as much as p has room for.
func (q *Queue) Take(p []byte) (total int) {
	for q.first != nil && total < len(p) {
		k := q.first
		n := copy(p[total:], k.data[k.start:k.end])
		total += n
		if k.start += n; k.start == k.end {
			q.pop()
		}
	}
	q.size -= total
	return total
}

func (q *Queue) pop() {
	k := q.first
	q.first = k.next
	k.next, k.start, k.end = nil, 0, 0
	chunks.Put(k)
}

// Clear drops what is held, and returns how much that was.
func (q *Queue) Clear() int {
	for q.first != nil {
		q.pop()
	}
	size := q.size
	q.size = 0
	return size
}
