// Package goroutine tells goroutines apart.
//
// Go hides this on purpose, and it has one use here. Goroutines share streams and tensors, and one that has been told of a
// failure must not answer for one that has not.
package goroutine

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
)

// ID is the runtime's number for a goroutine, which is never 0 and never given again.
type ID uint64

// record is the start of the runtime's record of a goroutine, which has the ID at a place that depends on the release of Go.
type record [32]ID

// Self returns the caller's ID.
func Self() ID {
	if i := place(); i >= 0 {
		return current()[i]
	}
	return fromTrace()
}

// fromTrace reads the ID at the head of a stack trace, which takes microseconds.
func fromTrace() (id ID) {
	head := make([]byte, 32)
	_, _ = fmt.Sscanf(string(head[:runtime.Stack(head, false)]), "goroutine %d", &id)
	return id
}

// place returns the first word of the record that is the ID in each of a few new goroutines, or −1.
var place = sync.OnceValue(func() int {
	var differs [len(record{})]bool
	for range 3 {
		var group sync.WaitGroup
		group.Go(func() {
			id, words := fromTrace(), current()
			for i := range differs {
				differs[i] = differs[i] || words == nil || words[i] != id
			}
		})
		group.Wait()
	}
	return slices.Index(differs[:], false)
})
