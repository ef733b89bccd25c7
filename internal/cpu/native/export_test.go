package native

import (
	"unsafe"

	"github.com/tilego/tilego/internal/cpu/mach"
)

var (
	alwaysStop = int64(-1)
	heap       []any // keeps what the code points to off the goroutine's stack
)

// RunPausing runs one program, which pauses at every poll, and calls meanwhile each time.
func (c *Code) RunPausing(args []uint64, meanwhile func()) {
	block, stack := append(make([]uint64, mach.CallArgs), args...), make([]byte, c.Stack())
	heap = []any{block, stack}
	block[mach.CallCount], block[mach.CallPoll] = 1, uint64(uintptr(unsafe.Pointer(&alwaysStop)))
	top := uintptr(unsafe.Pointer(&stack[len(stack)-1])) &^ 15
	for {
		switchStack(uintptr(unsafe.Pointer(&c.memory[0])), uintptr(unsafe.Pointer(&block[0])), top)
		if block[mach.CallPaused] == 0 {
			return
		}
		meanwhile()
	}
}
