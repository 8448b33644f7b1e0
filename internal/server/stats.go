package server

import "sync/atomic"

// counters are spread over cache lines, so that cores seldom write to the same.
type counters [32]counterShard

type counterShard struct {
	requests, errors atomic.Uint64
	_                [48]byte
}

// Stats mirrors ramjet.Stats.
type Stats struct{ Connections, OpenConnections, Requests, Errors uint64 }

// Stats returns the current counts.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	stats := Stats{Connections: s.accepted, OpenConnections: s.open}
	s.mu.Unlock()
	for i := range s.counters {
		stats.Requests += s.counters[i].requests.Load()
		stats.Errors += s.counters[i].errors.Load()
	}
	return stats
}
