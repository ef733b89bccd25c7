// Package goroutine tells goroutines apart.
//
// Go hides this on purpose, and it has one use here. Goroutines share streams, and a failure that one of them takes
// from a stream must still reach the one that queued the work.
package goroutine

// ID differs between any two goroutines that exist at once. That of one which has ended may be given again.
type ID uintptr
