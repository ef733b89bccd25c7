package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// described is an operand that a warp group's instruction reads from shared memory.
type described struct {
	tile.Shared
	first      *ir.Value // the descriptor of the group's first element
	transposed bool
}

func describe(e *emitter, op *ir.Op, d *plan.Dot, side int) (o described, written bool) {
	v := op.Args[side]
	o.Shared, written = stage(e, v, d.Operands[side])
	o.transposed = o.Axis != 1-side
	groups := layout.MatrixOf(op.Result()).Operand(d.Acc, layout.MatrixOf(v), side).Warps[len(d.FragC.Warps):]
	own := e.Linear(e.WarpStart(), append(make([]int, e.Machine.Lanes+len(d.FragC.Warps)), o.Of(groups)...))
	leading := 16
	if o.transposed {
		leading = o.Bytes
	}
	o.first = e.Descriptor(e.Arith(ir.OpAdd, o.Addr, own), leading, 8*o.Width, o.Swizzle())
	return o, written
}

func (o described) at(e *emitter, index int) *ir.Value { return e.AddImm(o.first, o.Offset(index)/16) }

// groupOperands is what a warp group's instructions multiply. The left operand is either described or held.
type groupOperands struct {
	a, b  described
	held  *fragments
	flags thread.Flags
}

func groupOperandsOf(e *emitter, op *ir.Op, d *plan.Dot) (o groupOperands) {
	var wroteA, wroteB bool
	o.b, wroteB = describe(e, op, d, 1)
	if d.Operands[0].Source == plan.ByDescriptor {
		o.a, wroteA = describe(e, op, d, 0)
		if d.Pinned {
			// A shared address has no high bits, which the assembler does not know.
			o.a.first = e.Arith(ir.OpAdd, o.a.first, e.Convert(ir.OpZExt, e.Imm(ir.OpLShr, o.b.Addr, 24), ir.I64))
		}
	} else {
		o.held, wroteA = fragmentsIn(e, op, d, 0)
	}
	if wroteA || wroteB {
		e.Publish()
	}
	if o.a.transposed {
		o.flags |= thread.TransposedA
	}
	if o.b.transposed {
		o.flags |= thread.TransposedB
	}
	return o
}

// groupDot starts the instructions of a warp group. All the registers that they use pass through one fence before them
// and through the wait after them, so that nothing can be moved in between.
func groupDot(e *emitter, op *ir.Op, d *plan.Dot, acc tile.Distributed) tile.Distributed {
	c, left, right := layout.MatrixOf(op.Result()), layout.MatrixOf(op.Args[0]), layout.MatrixOf(op.Args[1])
	o, members := groupOperandsOf(e, op, d), c.Members(d.FragC)[:d.M*d.N/d.FragC.Threads()]
	var firsts, updated []int // the index at which each fragment of the result starts, and those of all their elements
	for reg := 0; reg < acc.Len(); reg += 1 << len(d.FragC.Elements) {
		if first := acc.Index(reg); c.Shape.Holds(first) {
			firsts = append(firsts, first)
			for _, member := range members {
				updated = append(updated, first|member)
			}
		}
	}
	eachInstruction := func(visit func(fragment, inLeft, inRight int, first bool)) {
		for depth := 0; depth < plan.Depth(op); depth += d.K {
			for i, first := range firsts {
				_, row, col := c.Split(first)
				visit(i, left.Index(0, row, depth), right.Index(0, depth, col), depth == 0)
			}
		}
	}
	registers, wordsAt := acc.AtEach(updated), map[int]int{}
	eachInstruction(func(_, inLeft, _ int, _ bool) {
		if o.held != nil && wordsAt[inLeft] == 0 {
			wordsAt[inLeft], registers = len(registers), append(registers, o.held.words(inLeft)...)
		}
	})
	registers = slices.Clone(e.GroupFence(registers...))
	eachInstruction(func(fragment, inLeft, inRight int, first bool) {
		var x []*ir.Value
		if o.held != nil {
			x = registers[wordsAt[inLeft]:][:len(o.held.words(inLeft))]
		} else {
			x = []*ir.Value{o.a.at(e, inLeft)}
		}
		sums, accumulates := registers[fragment*len(members):][:len(members)], e.Bool(ir.Shape{}, !first || !op.Args[2].IsZero())
		copy(sums, e.GroupMMA(d.Product, o.flags, accumulates, x, o.b.at(e, inRight), sums))
	})
	e.GroupCommit()

	for i, index := range updated {
		acc.Set(index, registers[i])
	}
	started := &inFlight{acc, updated, registers[len(updated):], []*ir.Value{o.a.Buffer, o.b.Buffer}}
	if before := e.inFlight[op.Args[2]]; before != nil { // this dot continues its sum
		started.held, started.buffers = slices.Concat(before.held, started.held), slices.Concat(before.buffers, started.buffers)
	}
	if d.Awaited {
		e.inFlight[op.Result()] = started
		return acc
	}
	return started.wait(e, 0)
}

// inFlight is what a dot that has been started still needs.
type inFlight struct {
	acc     tile.Distributed
	updated []int       // the indices of the elements that it writes
	held    []*ir.Value // the registers that it reads
	buffers []*ir.Value
}

func (f *inFlight) wait(e *emitter, pending int) tile.Distributed {
	acc, registers := f.acc.Clone(), e.GroupWait(pending, append(f.acc.AtEach(f.updated), f.held...)...)
	for i, index := range f.updated {
		acc.Set(index, registers[i])
	}
	for _, buffer := range f.buffers {
		e.Release(buffer)
	}
	return acc
}

// dotWait waits for a dot. One whose result has come out of a loop reads only rings, and so holds nothing else.
func dotWait(e *emitter, op *ir.Op, pending int) {
	f := e.inFlight[op.Args[0]]
	if f == nil {
		f = &inFlight{acc: e.planned(op.Args[0])}
		for reg := range f.acc.Values {
			if index := f.acc.Index(reg); f.acc.Shape.Holds(index) {
				f.updated = append(f.updated, index)
			}
		}
	}
	e.set(op.Result(), f.wait(e, pending))
}
