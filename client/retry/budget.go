package retry

import (
	"math"
	"sync"
	"time"
)

const (
	// maxSavings bounds the retries that good times can save up beyond the floor.
	maxSavings = 1000

	// floorPeriod is how long an empty budget takes to regain its floor.
	floorPeriod = 10 * time.Second

	// unit is one retry. Accounts are kept in whole millionths.
	unit = 1_000_000
)

// A budget is the retries that an origin can afford.
//
// Savings ride out a burst of failures, as when one server of many dies. They must not
// be spent on an origin that is down, and at first the two look alike. So between one
// good answer and the next, only an allowance can be spent: the floor, and what the
// requests in between have earned.
type budget struct {
	earning, floor int64

	mu               sync.Mutex
	funds, allowance int64
	topUpAt          time.Time
	down             bool     // a retry has failed since the last good answer
	pending          *verdict // nil unless somebody has asked for it
}

// A verdict is whether an origin's next news is a good answer or a failed retry.
type verdict struct {
	known chan struct{}
	alive bool
}

func newBudget(ratio float64, floor int) *budget {
	b := &budget{earning: int64(math.Round(ratio * unit)), floor: int64(min(floor, math.MaxInt32)) * unit, topUpAt: time.Now()}
	b.funds, b.allowance = b.floor, b.floor
	return b
}

// record accounts for a request's first attempt, or for a later one.
func (b *budget) record(first, good bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if first {
		limit := b.floor + maxSavings*unit
		b.funds, b.allowance = min(b.funds+b.earning, limit), min(b.allowance+b.earning, limit)
	}
	if good {
		b.allowance = b.floor
	} else if first {
		return
	}
	b.down = !good
	if v := b.pending; v != nil {
		b.pending, v.alive = nil, good
		close(v.known)
	}
}

// topUp adds what time has given. b.mu is held.
func (b *budget) topUp() {
	now := time.Now()
	gain := float64(b.floor) * min(float64(now.Sub(b.topUpAt))/float64(floorPeriod), 1)
	b.topUpAt = now
	b.funds += max(min(int64(gain), b.floor-b.funds), 0)
}

// spend pays for an attempt if it can. If only the allowance is lacking, it may return
// a verdict to wait for, after which spendSavings can be tried.
func (b *budget) spend() (paid bool, _ *verdict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.topUp(); {
	case b.funds >= unit && b.allowance >= unit:
		b.funds, b.allowance = b.funds-unit, b.allowance-unit
		return true, nil
	case b.funds < unit || b.down:
		return false, nil
	case b.pending == nil:
		b.pending = &verdict{known: make(chan struct{})}
	}
	return false, b.pending
}

// spendSavings pays for a retry of what failed before the origin's last good answer.
func (b *budget) spendSavings() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.funds < unit {
		return false
	}
	b.funds -= unit
	return true
}

func (b *budget) balance() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topUp(); b.down {
		return float64(min(b.funds, b.allowance)) / unit
	}
	return float64(b.funds) / unit
}
