package retry

import (
	"math"
	"sync"
	"sync/atomic"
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
// Savings ride out a short burst of failures, as when one server of many dies. They
// are forfeit as soon as a retry fails too, so that in a true outage the origin sees
// only what the outage's own requests earn, and the floor.
type budget struct {
	earning, floor int64
	funds          atomic.Int64

	mu      sync.Mutex // held to take from funds
	topUpAt time.Time
}

func newBudget(ratio float64, floor int) *budget {
	b := &budget{earning: int64(math.Round(ratio * unit)), floor: int64(min(floor, math.MaxInt32)) * unit, topUpAt: time.Now()}
	b.funds.Store(b.floor)
	return b
}

func (b *budget) earn() {
	if b.funds.Load() < b.floor+maxSavings*unit {
		b.funds.Add(b.earning)
	}
}

// topUp adds what time has given. b.mu is held.
func (b *budget) topUp() int64 {
	now := time.Now()
	gain := float64(b.floor) * min(float64(now.Sub(b.topUpAt))/float64(floorPeriod), 1)
	b.topUpAt = now
	return b.funds.Add(max(min(int64(gain), b.floor-b.funds.Load()), 0))
}

func (b *budget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topUp() < unit {
		return false
	}
	b.funds.Add(-unit)
	return true
}

// forfeit gives up the savings, but for what the floor has left after the retry that
// has just failed.
func (b *budget) forfeit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.funds.Add(-max(b.funds.Load()-(b.floor-unit+b.earning), 0))
}

func (b *budget) balance() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return float64(b.topUp()) / unit
}
