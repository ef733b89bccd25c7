//go:build (amd64 || arm64) && (unix || windows)

package native

import _ "unsafe" // for linkname

const canCall = true

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// switchStack calls entry(block) with the stack pointer at top.
func switchStack(entry, block, top uintptr)

// call must not grow the goroutine's stack while the runtime believes it is in a system call.
//
//go:nosplit
//go:norace
func call(entry, block, top uintptr) {
	entersyscall()
	switchStack(entry, block, top)
	exitsyscall()
}
