package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// groupProduct does a dot with the asynchronous instruction of a group of warps, which reads shared memory by itself.
type groupProduct struct {
	device
	target.Matrix
}

// groupProductOf gives each group of warps rows of its own, and cuts the columns only if there are more groups than that.
func (d device) groupProductOf(op *ir.Op) (p groupProduct, ok bool) {
	a, b, c := op.Args[0].Type.Elem, op.Args[1].Type.Elem, matrixOf(op.Result())
	m, ok := d.target.GroupMatrix(a, b, leastGroupColumns)
	groups := d.machine.Warps - len(m.FragC.Warps)
	inexact := a.IsFloat() && a.Bits() == 8 && !op.Has(ir.Approx) // it keeps fewer bits of the sum
	if !ok || groups < 0 || inexact || len(c.shape) != 2 || 1<<len(c.rows) < m.M || depthOf(op)%m.K != 0 {
		return p, false
	}
	n := 1 << len(c.cols) >> max(groups-len(above(c.rows, m.M)), 0)
	if n == 1<<len(c.cols) && c.shape[1]%leastGroupColumns == 0 && c.shape[1] <= m.MaxN {
		n = c.shape[1]
	}
	m, ok = d.target.GroupMatrix(a, b, min(n, m.MaxN))
	return groupProduct{d, m}, ok && n >= leastGroupColumns
}

// leastGroupColumns keeps a transposed operand at least one swizzled panel wide.
const leastGroupColumns = 16

func (p groupProduct) result(op *ir.Op, _ bool) layout.Layout {
	c := matrixOf(op.Result())
	warps := slices.Concat(c.bitsOf(p.FragC.Warps), above(c.rows, p.M), above(c.cols, p.N))
	return c.tiled(p.FragC, warps[:p.machine.Warps])
}

// panelled is an operand that the instruction reads from shared memory.
type panelled struct {
	stored
	first      *ir.Value // the descriptor of the group's first element
	transposed bool
}

func (p groupProduct) describe(l *lowering, op *ir.Op, side int, acc layout.Layout) (o panelled, dirty bool) {
	v, depth := op.Args[side], 1-side
	axis := depth
	if p.Transposes {
		axis = anyAxis
	}
	o.stored, dirty = l.stage(v, axis)
	o.transposed = o.Axis != depth
	warps := acc.Map(matrixOf(op.Result()).onto(matrixOf(v), side == 0), o.shape.Bits(), false).Warps
	threads := make([]int, p.machine.Lanes+len(p.FragC.Warps))
	own := l.linear(l.uniformThread(), append(threads, o.Of(warps[len(p.FragC.Warps):])...))
	leading := 16
	if o.transposed {
		leading = o.Bytes
	}
	o.first = l.Descriptor(l.Arith(ir.OpAdd, o.addr, own), leading, 8*o.Width, o.Swizzle())
	return o, dirty
}

// uniformThread returns the number of the warp's first thread, in a way that shows the assembler that all lanes agree.
// Descriptors made from it can stay in the warp's own registers.
func (l *lowering) uniformThread() *ir.Value {
	if l.firstThread == nil {
		l.at(l.Func.Body, func() { l.firstThread = l.Shuffle(thread.ShuffleIndex, l.tid, l.I32(0)) })
	}
	return l.firstThread
}

func (l *lowering) descriptorAt(o panelled, index int) *ir.Value {
	return l.plus(o.first, o.Offset(index)/16)
}

func (p groupProduct) emit(l *lowering, op *ir.Op, acc tile) tile {
	c, left, right := matrixOf(op.Result()), matrixOf(op.Args[0]), matrixOf(op.Args[1])
	var a panelled
	var held *operand
	b, dirty := p.describe(l, op, 1, acc.Layout)
	dirtyA, warps := false, acc.Map(c.onto(left, true), left.shape.Bits(), false).Warps
	if l.inRegisters(op.Args[0], left.tiled(p.FragA, warps)) || l.arrives(op.Args[0]) && !p.Transposes && arrivalAxis(op.Args[0]) != 1 {
		held, _ = l.operandOf(op, 0, p.FragA, acc.Layout)
	} else {
		a, dirtyA = p.describe(l, op, 0, acc.Layout)
	}
	if dirty || dirtyA {
		l.publish()
	}
	var flags thread.Flags
	if a.transposed {
		flags |= thread.TransposedA
	}
	if b.transposed {
		flags |= thread.TransposedB
	}

	members := c.members(p.FragC)[:p.M*p.N/p.FragC.Threads()]
	firsts := slices.DeleteFunc(layout.Span(0, acc.Len()), func(reg int) bool {
		return reg%(1<<len(p.FragC.Elements)) != 0 || !c.shape.Holds(acc.Index(reg))
	})
	var regs []int // those that the instructions update, in their order
	for _, first := range firsts {
		for _, member := range members {
			regs = append(regs, first|acc.Reg(member))
		}
	}
	registers, wordsAt := make([]*ir.Value, len(regs)), map[int]int{}
	for i, reg := range regs {
		registers[i] = acc.regs[reg]
	}
	steps := func(step func(i, row, col, depth int)) {
		for depth := 0; depth < depthOf(op); depth += p.K {
			for i, first := range firsts {
				_, row, col := c.split(acc.Index(first))
				step(i, row, col, depth)
			}
		}
	}
	steps(func(_, row, _, depth int) {
		if index := left.index(0, row, depth); held != nil && wordsAt[index] == 0 {
			wordsAt[index], registers = len(registers), append(registers, l.words(held, index)...)
		}
	})
	registers = slices.Clone(l.GroupFence(registers...))
	bits, fresh := op.Args[2].Const()
	steps(func(i, row, col, depth int) {
		var x []*ir.Value
		if index := left.index(0, row, depth); held != nil {
			x = registers[wordsAt[index]:][:len(held.packed[index])]
		} else {
			x = []*ir.Value{l.descriptorAt(a, index)}
		}
		sums, accumulate := registers[i*len(members):][:len(members)], l.Bool(ir.Shape{}, depth > 0 || !fresh || bits != 0)
		copy(sums, l.GroupMMA(p.Product, flags, accumulate, x, l.descriptorAt(b, right.index(0, depth, col)), sums))
	})
	l.GroupCommit()

	r := running{tile{acc.Layout, acc.shape, slices.Clone(acc.regs)}, regs, registers[len(regs):], []*buffer{a.buffer, b.buffer}}
	for i, reg := range regs {
		r.sums.regs[reg] = registers[i]
	}
	if later := l.running[op.Result()]; later != nil {
		*later = r
		return r.sums
	}
	return l.finish(&r, 0)
}
