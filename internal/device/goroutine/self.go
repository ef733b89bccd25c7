//go:build amd64 || arm64

package goroutine

// Self returns the caller's ID, which is the address of the runtime's record of it.
func Self() ID
