// Package tile builds thread IR that works on whole tiles: it holds them in registers or in shared memory, moves them
// between layouts, and reduces and scans them.
//
// With 128 threads, a row of 1024 floats is a [Distributed] of eight registers. [Reduce] adds those up in each thread,
// adds across each warp's lanes with five shuffles, and lets the four warps exchange their sums through shared memory.
//
// Nothing here looks at the kernel around a tile. Each function is given its layouts, and they and the target alone
// determine its instructions. Where a condition is a parameter or a result, nil stands for true.
package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/smem"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Config is what tiles are built for.
type Config struct {
	Target  *target.Target
	Machine layout.Machine
	Users   smem.Users
	Scratch int // the most bytes of shared memory that a conversion takes at once, a power of two
}

// Builder appends thread IR. Indices and addresses are worked out where they are first wanted, so it hoists what an
// innermost loop need not repeat into that loop's preheader. Outer loops repeat it, which saves registers.
type Builder struct {
	*thread.Builder
	Config
	Thread *ir.Value // the thread's number

	warpStart *ir.Value
	buffers   int // how many have been claimed

	open      []*ir.Block // from the function's body to the current block
	preheader *ir.Block   // the block around the innermost loop being built, or nil
	loopStart int         // the first ID of a value made since that loop began
	hoisted   map[*ir.Value]bool
}

// NewBuilder returns a builder at the end of f's body.
func NewBuilder(f *ir.Func, c Config) *Builder {
	b := &Builder{Builder: thread.NewBuilder(f), Config: c, open: []*ir.Block{f.Body}, hoisted: map[*ir.Value]bool{}}
	b.Simplify, b.Thread = b.hoist, b.ThreadID()
	return b
}

func (b *Builder) hoist(op *ir.Op) []*ir.Value {
	if b.preheader == nil || len(op.Blocks) > 0 || op.Effects() != 0 {
		return nil
	}
	for _, arg := range op.Args {
		if arg.ID >= b.loopStart && !b.hoisted[arg] {
			return nil
		}
	}
	for _, v := range op.Results {
		b.hoisted[v] = true
	}
	b.preheader.Ops = append(b.preheader.Ops, op)
	return op.Results
}

// InnermostLoop runs emit, which builds a loop that has no loops of the kernel's own inside.
func (b *Builder) InnermostLoop(emit func()) {
	if b.preheader != nil {
		emit()
		return
	}
	b.preheader, b.loopStart = b.Block, b.Func.NumValues()
	emit()
	b.preheader = nil
	clear(b.hoisted)
}

// Preheader returns the block around the innermost loop being built, or nil outside such a loop.
func (b *Builder) Preheader() *ir.Block { return b.preheader }

// ReachesPreheader reports whether what was emitted in a block can be used in the preheader.
func (b *Builder) ReachesPreheader(block *ir.Block) bool {
	return b.IsOpen(block) && slices.Index(b.open, block) <= slices.Index(b.open, b.preheader)
}

// WithoutHoisting runs emit and leaves all its ops where they are emitted.
func (b *Builder) WithoutHoisting(emit func()) {
	preheader := b.preheader
	b.preheader = nil
	emit()
	b.preheader = preheader
}

// Inside runs emit with the current block counted as open. The body of each loop and if starts with it.
func (b *Builder) Inside(emit func()) {
	b.open = append(b.open, b.Block)
	emit()
	b.open = b.open[:len(b.open)-1]
}

// IsOpen reports whether what was emitted in a block can be used here.
func (b *Builder) IsOpen(block *ir.Block) bool { return slices.Contains(b.open, block) }

// At runs emit at the end of an open block, which is just before the op whose inside is being built.
func (b *Builder) At(block *ir.Block, emit func()) {
	open, current, preheader := b.open, b.Block, b.preheader
	depth, first := slices.Index(open, block), len(block.Ops)
	leavesLoop := b.ReachesPreheader(block)
	b.open, b.Block = open[:depth+1:depth+1], block
	if leavesLoop {
		b.preheader = nil
	}
	emit()
	if leavesLoop {
		for _, op := range block.Ops[first:] {
			for _, v := range op.Results {
				b.hoisted[v] = true
			}
		}
	}
	b.open, b.Block, b.preheader = open, current, preheader
}

// When runs emit under a condition.
func (b *Builder) When(condition *ir.Value, emit func()) {
	if condition == nil {
		emit()
		return
	}
	b.If(condition, func() []*ir.Value {
		b.Inside(emit)
		return nil
	}, nil)
}

// WarpStart returns the number of the warp's first thread, in a way that shows the assembler that all lanes agree.
// What is worked out from it can stay in the warp's uniform registers.
func (b *Builder) WarpStart() *ir.Value {
	if b.warpStart == nil {
		b.At(b.Func.Body, func() { b.warpStart = b.Shuffle(thread.ShuffleIndex, b.Thread, b.I32(0)) })
	}
	return b.warpStart
}

// Claim returns the address of a new buffer in shared memory, which every thread may write at once.
func (b *Builder) Claim(bytes, align int) *ir.Value {
	b.buffers++
	return smem.Claim(&b.Builder.Builder, b.buffers-1, bytes, align)
}

// Release says that the thread has read a buffer, which may be nil. A buffer may be released many times.
func (b *Builder) Release(buffer *ir.Value) {
	if buffer != nil {
		smem.Release(&b.Builder.Builder, buffer)
	}
}

// Sync waits for the threads that hold tiles, and orders their accesses to shared memory.
func (b *Builder) Sync() { b.Users.Barrier(b.Builder, ir.SharedOnly) }

// SyncGlobal orders global memory too, for which some GPUs wait for every load in flight.
func (b *Builder) SyncGlobal() { b.Users.Barrier(b.Builder, 0) }

// Publish is Sync after writes that a warp group's matrix instruction may go on to read.
func (b *Builder) Publish() {
	if len(b.Target.GroupMatrices) > 0 {
		b.FenceProxy()
	}
	b.Sync()
}
