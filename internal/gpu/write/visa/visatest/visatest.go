// Package visatest interprets vISA text, since no public tool does and tests have no Intel GPU.
//
// It follows Intel's specification and shares nothing with the writer. It is strict where hardware is silent: an
// operand that leaves its variable, a misaligned or stray access, and a barrier that not all lanes reach are errors, and
// registers and shared memory start as junk. Threads take turns, and every access is seen at once, so it proves nothing
// about fences or caches.
package visatest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/interp/memory"
)

// Kernel is a parsed file.
type Kernel struct {
	register, lanes int
	bytes           int // of a thread's variables
	perThreadBytes  int // of inputs that differ between threads

	variables map[string]variable
	inputs    []input
	labels    map[string]int
	code      []*instruction
}

type input struct {
	variable
	offset int
}

// Launch is what a kernel runs with.
type Launch struct {
	Grid        [3]int
	Threads     int // of a group, counting lanes
	SharedBytes int
	Inputs      [][]byte // for the inputs that all threads share, in order; what is missing is zero
	Memory      memory.Map

	Skew int // ULPs to add to reciprocals and reciprocal roots, which hardware does not round correctly
}

const junk = 0xA5

// Run runs the groups one after another.
func (k *Kernel) Run(ctx context.Context, l Launch) error {
	shared, threads := make([]byte, l.SharedBytes), make([]*hardwareThread, l.Threads/k.lanes)
	for i := range threads {
		threads[i] = &hardwareThread{Launch: &l, shared: shared, bytes: slices.Repeat([]byte{junk}, k.bytes+8)}
	}
	for group := range l.Grid[0] * l.Grid[1] * l.Grid[2] {
		spoil(shared)
		for i, t := range threads {
			k.start(t, group, i)
		}
		if err := k.runGroup(ctx, threads); err != nil {
			return fmt.Errorf("group %d: %w", group, err)
		}
	}
	return nil
}

func spoil(bytes []byte) {
	for i := range bytes {
		bytes[i] = junk
	}
}

func (k *Kernel) start(t *hardwareThread, group, number int) {
	t.next, t.mask, t.done = 0, 1<<k.lanes-1, false
	t.put(4*1, 4, uint64(group%t.Grid[0]))
	t.put(4*6, 4, uint64(group/t.Grid[0]%t.Grid[1]))
	t.put(4*7, 4, uint64(group/t.Grid[0]/t.Grid[1]))
	t.put(k.register, 4, 0)
	shared := t.Inputs
	for _, in := range k.inputs {
		clear(t.bytes[in.at:in.end])
		if in.offset == k.register && k.perThreadBytes > 0 {
			for lane := range k.lanes {
				t.put(in.at+2*lane, 2, uint64(number*k.lanes+lane))
			}
		} else if in.offset >= k.register+k.perThreadBytes && len(shared) > 0 {
			copy(t.bytes[in.at:in.end], shared[0])
			shared = shared[1:]
		}
	}
}

func (k *Kernel) runGroup(ctx context.Context, threads []*hardwareThread) error {
	for ctx.Err() == nil {
		var waiting, done int
		for i, t := range threads {
			if err := k.turn(t); err != nil {
				return fmt.Errorf("thread %d: %w", i, err)
			}
			if t.waiting {
				waiting++
			} else if t.done {
				done++
			}
		}
		switch len(threads) {
		case done:
			return nil
		case waiting:
			for _, t := range threads {
				t.waiting = false
			}
		case waiting + done:
			return errors.New("a barrier waits for a thread that has ended")
		}
	}
	return ctx.Err()
}

func (k *Kernel) turn(t *hardwareThread) (err error) {
	var in *instruction
	defer catch(&err, func() string { return in.line })
	for steps := 0; steps < 1<<16 && !t.waiting && !t.done; steps++ {
		if len(t.parked) > 0 {
			t.rejoin()
		}
		in = k.code[t.next]
		t.next++
		in.run(t)
	}
	return nil
}

func (k *Kernel) compile(in *instruction) func(*hardwareThread) {
	switch in.name {
	case "goto":
		return k.jump(in)
	case "ret":
		return func(t *hardwareThread) {
			require(len(t.parked) == 0, "lanes are left behind")
			t.done = true
		}
	case "barrier":
		return func(t *hardwareThread) {
			require(t.mask == 1<<k.lanes-1, "only lanes %#x reach it", t.mask)
			t.waiting = true
		}
	case "lifetime":
		return func(t *hardwareThread) { spoil(t.bytes[in.operands[0].at:in.operands[0].end]) }
	case "lsc_fence":
		return func(*hardwareThread) {}
	case "addc":
		return compileAddWithCarry(in, k.register)
	case "dpas":
		return compileSystolic(in, k.register, k.lanes)
	}
	if len(in.operands) == 0 {
		return compileMessage(k, in)
	}
	return compileArithmetic(in, k.register)
}

func (k *Kernel) jump(in *instruction) func(*hardwareThread) {
	to, ok := k.labels[in.fields[0]]
	require(ok, "no such label")
	return func(t *hardwareThread) {
		taken := t.guard(in)
		if in.size == 1 {
			taken = -(taken & 1)
		}
		taken &= t.mask
		if to >= t.next {
			t.park(to, taken)
		} else if taken != 0 {
			t.park(t.next, t.mask&^taken)
			t.next = to
		}
	}
}

func ones(bytes int) uint64 { return 1<<(8*bytes) - 1 }
