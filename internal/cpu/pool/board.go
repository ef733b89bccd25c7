package pool

import "sync/atomic"

// board has the launches that want helpers. It is one cache line, which all idle helpers watch.
var board struct {
	_      [2 * cacheLine]byte
	places [cacheLine / 8]atomic.Pointer[launch]
	_      [2 * cacheLine]byte
}

// post puts a launch on the board, unless that is full.
func post(l *launch) bool {
	for i := range board.places {
		if board.places[i].Load() == nil && board.places[i].CompareAndSwap(nil, l) {
			return true
		}
	}
	return false
}

func posted() *launch {
	for i := range board.places {
		if l := board.places[i].Load(); l != nil {
			return l
		}
	}
	return nil
}

func withdraw(l *launch) {
	for i := range board.places {
		if board.places[i].Load() == l {
			board.places[i].CompareAndSwap(l, nil)
		}
	}
}

// seats counts a launch's helpers in one word, so that each joins and leaves with one addition. A launch is used again, so a slow
// helper may come to seats that are closed, or open for another launch. It may read the launch only once it has a seat.
type seats struct {
	_     [2 * cacheLine]byte
	state atomic.Int64
	_     [2 * cacheLine]byte
}

// The fields of a state.
const (
	present   = 1       // counts the helpers that have come and not yet left, with or without a seat
	isOpen    = 1 << 30 // helpers may join
	isAwaited = 1 << 31 // the caller sleeps until none is present
	arrived   = 1 << 32 // counts those that have come since the seats were opened
)

func (s *seats) open() {
	for old := s.state.Load(); !s.state.CompareAndSwap(old, old%isOpen|isOpen); {
		old = s.state.Load()
	}
}

func (s *seats) close()         { s.state.And(^isOpen) }
func (s *seats) areEmpty() bool { return s.state.Load()%isOpen == 0 }

// take returns the number of a helper, from 1 up. Whether it gets a seat or not, it must leave.
func (s *seats) take() (number int, ok bool) {
	state := s.state.Add(present + arrived)
	return int(state / arrived), state&isOpen != 0
}

// leave reports whether the helper must wake the caller.
func (s *seats) leave() bool {
	state := s.state.Add(-present)
	return state%isOpen == 0 && state&isAwaited != 0 && s.state.And(^isAwaited)&isAwaited != 0
}

// await reports whether the caller must sleep, since a helper will wake it. One that is late from an earlier launch may
// do so too soon.
func (s *seats) await() bool {
	return s.state.Or(isAwaited)%isOpen != 0 || s.state.And(^isAwaited)&isAwaited == 0
}
