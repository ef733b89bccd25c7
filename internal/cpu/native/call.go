//go:build (amd64 || arm64) && (unix || windows)

package native

const canCall = true

// switchStack calls entry(block) with the stack pointer at top.
func switchStack(entry, block, top uintptr)

// stackGuard returns the address of the word with which the prologues of this goroutine compare the stack pointer.
// The runtime makes it negative to ask the goroutine to stop.
func stackGuard() uintptr
