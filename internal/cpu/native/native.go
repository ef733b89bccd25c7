// Package native turns the vector IR into machine code in executable memory, and calls it.
//
// Memory is mapped writable, filled, and then made executable, so it is never both. The code runs on a stack of the
// caller's making, which the runtime neither moves nor scans, so signals that land in it are harmless. It polls the
// word by which the runtime preempts Go functions, and pauses when asked. So a kernel of any length holds up the collector
// and other goroutines only until its next poll. Counting as a system call would do that too, but then the runtime's
// monitor thread wakes thousands of times a second to hand the processor on, and takes that time from the workers.
//
// A fault in generated code ends the process.
package native

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tilego/tilego/internal/cpu/amd64"
	"github.com/tilego/tilego/internal/cpu/arm64"
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Assemble returns the machine code of f, which it consumes, for any instruction set.
func Assemble(f *ir.Func, isa *vec.ISA, watch ir.Watcher) (mach.Code, error) {
	if isa.Arch == vec.ARM64 {
		return mach.Compile(f, isa, arm64.Target(isa), watch)
	}
	return mach.Compile(f, isa, amd64.Target(isa), watch)
}

// Code is a function that is ready to run. Its memory is freed by Close, or else when it becomes unreachable.
type Code struct {
	stack   int
	waits   bool
	memory  []byte
	cleanup runtime.Cleanup
	users   atomic.Int64 // twice the number of holders, plus one until it is closed
}

// Compile assembles f, which it consumes, and loads it.
func Compile(f *ir.Func, isa *vec.ISA, watch ir.Watcher) (*Code, error) {
	waits := mayWait(f)
	assembled, err := Assemble(f, isa, watch)
	if err != nil {
		return nil, err
	}
	c, err := Load(assembled, isa)
	if err == nil {
		c.waits = waits
	}
	return c, err
}

// mayWait reports whether f has a loop that can see what other programs write, as only atomics and volatile loads do.
func mayWait(f *ir.Func) bool {
	watches := func(op *ir.Op) bool {
		in := vec.Of(op)
		return in.Op == vec.Atomic || in.Op == vec.CAS || in.Volatile
	}
	for op := range f.All() {
		if op.IsLoop() && op.Contains(watches) {
			return true
		}
	}
	return false
}

// MayWait reports whether a program might wait for another.
func (c *Code) MayWait() bool { return c.waits }

// Load makes machine code for one of the host's instruction sets executable.
func Load(assembled mach.Code, isa *vec.ISA) (*Code, error) {
	c := &Code{stack: assembled.Stack}
	c.users.Store(1)
	if !slices.ContainsFunc(Host(), func(host *vec.ISA) bool { return host.Name == isa.Name }) {
		return nil, fmt.Errorf("this processor cannot run %s code", isa.Name)
	}
	memory, err := mapCode(assembled.Text)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of executable memory: %w", len(assembled.Text), err)
	}
	c.memory, c.cleanup = memory, runtime.AddCleanup(c, func(memory []byte) { _ = unmapCode(memory) }, memory)
	return c, nil
}

// Stack returns the bytes of stack that Call needs, with a margin for a foreign signal handler or a debugger.
func (c *Code) Stack() int { return c.stack + 32<<10 }

// Hold keeps the code mapped until Release. It fails if the code is closed.
func (c *Code) Hold() error {
	for {
		users := c.users.Load()
		if users&1 == 0 {
			return errors.New("the kernel is closed")
		}
		if c.users.CompareAndSwap(users, users+2) {
			return nil
		}
	}
}

// Release undoes Hold.
func (c *Code) Release() error {
	if c.users.Add(-2) == 0 {
		return c.free()
	}
	return nil
}

// Close frees the code once nothing holds it. Closing it again does nothing.
func (c *Code) Close() error {
	if c.users.And(^1) == 1 {
		return c.free()
	}
	return nil
}

func (c *Code) free() error {
	c.cleanup.Stop()
	return unmapCode(c.memory)
}

// Call runs held code on a call block, as package mach lays it out, until it ends or pauses. Neither slice may be on a
// goroutine's stack. Any goroutine may resume paused code by calling again with the same slices, and yields to the
// scheduler in this function's prologue. To abandon it instead, clear block[mach.CallPaused].
//
//go:noinline
func (c *Code) Call(block []uint64, stack []byte) (paused bool) {
	top := (uintptr(unsafe.Pointer(&stack[c.stack])) + uintptr(len(stack)-c.stack)) &^ 15
	block[mach.CallPoll] = uint64(stackGuard())
	switchStack(uintptr(unsafe.Pointer(&c.memory[0])), uintptr(unsafe.Pointer(&block[0])), top)
	runtime.KeepAlive(stack)
	runtime.KeepAlive(c)
	if block[mach.CallPaused] == 0 {
		return false
	}
	block[mach.CallTime] = uint64(time.Since(clockStart))
	return true
}

var clockStart = time.Now()
