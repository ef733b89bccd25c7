package goroutine

import "testing"

// The runtime gives a new goroutine the record of one that has ended.
func TestSelfIsNeverGivenAgain(t *testing.T) {
	seen := map[ID]bool{Self(): true}
	for range 100 {
		ids := make(chan [2]ID)
		go func() { ids <- [2]ID{Self(), fromTrace()} }()
		got := <-ids
		if got[0] != got[1] || seen[got[0]] {
			t.Fatalf("got %d, and the trace has %d", got[0], got[1])
		}
		seen[got[0]] = true
	}
	if current() != nil && place() < 0 {
		t.Error("the ID is not in the record, so each launch takes a stack trace")
	}
}
