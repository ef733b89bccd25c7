package native

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// provenGo is the release whose runtime the tests have run on.
const provenGo = "go1.26."

// Usable says why this process cannot run generated code, or returns nil. It assumes that [Host] has an instruction set.
func Usable() error { return usable() }

var usable = sync.OnceValue(func() error {
	memory, err := mapCode(make([]byte, 16))
	if err != nil {
		return fmt.Errorf("this system forbids executable memory (%w), as SELinux, systemd's MemoryDenyWriteExecute and "+
			"macOS's hardened runtime can; allow it, or compile ahead of time with tilego export", err)
	}
	// The second test waits some 20 ms for the scheduler, which is too long for every start.
	if !guardsStack(0) || !strings.HasPrefix(runtime.Version(), provenGo) && !signalsPreemption(0, 5*time.Second) {
		return fmt.Errorf("%s does not preempt goroutines as tilego expects, so a kernel could stall the whole program; "+
			"build with %sx, or update tilego", runtime.Version(), provenGo)
	}
	return unmapCode(memory)
})

// polled returns the word that generated code polls, or in tests a neighbour.
//
//go:nocheckptr
func polled(neighbour int) *atomic.Int64 {
	return (*atomic.Int64)(unsafe.Add(nil, stackGuard()+uintptr(8*neighbour)))
}

// guardsStack reports whether the polled word lies within the goroutine's stack, whose bounds are the two words before it.
func guardsStack(neighbour int) bool {
	for range 100 { // the word is negative while the runtime wants the goroutine to stop, and the stack may move
		low, high, guard := polled(neighbour-2).Load(), polled(neighbour-1).Load(), polled(neighbour).Load()
		if here := int64(uintptr(unsafe.Pointer(&low))); low < guard && guard < here && here < high {
			return true
		}
		runtime.Gosched()
	}
	return false
}

// signalsPreemption reports whether the runtime makes the polled word negative when a goroutine has run for long.
func signalsPreemption(neighbour int, patience time.Duration) bool {
	for start := time.Now(); time.Since(start) < patience; {
		if turnsNegative(polled(neighbour)) {
			return true
		}
	}
	return false
}

// turnsNegative watches a word for some milliseconds. As in generated code, the runtime cannot interrupt it.
//
//go:nosplit
//go:noinline
func turnsNegative(word *atomic.Int64) bool {
	for range 1 << 22 {
		if word.Load() < 0 {
			return true
		}
	}
	return false
}
