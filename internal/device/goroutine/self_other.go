//go:build !amd64 && !arm64

package goroutine

import (
	"fmt"
	"runtime"
)

// Self returns the caller's ID, which is the number at the head of its stack trace.
func Self() (id ID) {
	head := make([]byte, 32)
	_, _ = fmt.Sscanf(string(head[:runtime.Stack(head, false)]), "goroutine %d", &id)
	return id
}
