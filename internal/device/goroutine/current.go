//go:build amd64 || arm64

package goroutine

// current returns the caller's record.
func current() *record
