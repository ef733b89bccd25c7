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

func isPosted(l *launch) bool {
	for i := range board.places {
		if board.places[i].Load() == l {
			return true
		}
	}
	return false
}
