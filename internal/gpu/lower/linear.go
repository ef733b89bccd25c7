package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// linearBytes returns how much each lane takes in a linear copy of what a load reads, or 0 if there can be none.
func (d device) linearBytes(load *ir.Op, p pattern) (bytes int) {
	length := p.shape[p.axis]
	if p.size<<p.run < layout.PanelsOf(p.shape, p.axis, p.size).Width || !isViewAccess(load) && length&(length-1) != 0 {
		return 0
	}
	for _, width := range d.target.LinearCopy {
		if p.size <= width && width <= p.size<<p.vector && width*d.target.WarpSize <= p.size<<p.shape.Bits() {
			bytes = max(bytes, width)
		}
	}
	return bytes
}

// copyLinear is copyAhead for warps whose lanes must write side by side. The swizzle moves to the source: each lane
// works out one place in the unswizzled tile, and then takes that of the neighbour in its row whose data belongs there.
func (l *lowering) copyLinear(load *ir.Op, p pattern, to stored) {
	bytes, order := l.linearBytes(load, p), layout.Span(0, p.shape.Bits())
	slices.SortFunc(order, func(a, b int) int { return layout.Log(to.Shared[a]+1) - layout.Log(to.Shared[b]+1) })
	vector, plain, swizzle := layout.Log(bytes/p.size), layout.Dense(order, len(order), p.size), make(layout.Shared, len(order))
	for bit := range swizzle {
		swizzle[bit] = to.Shared[bit] ^ plain[bit]
	}
	in := l.machine.Blocked(order, vector)
	locate, own := l.locate(load, in), l.linear(l.tid, swizzle.Of(in.Threads()))
	lane := l.with(ir.OpAnd, l.tid, l.target.WarpSize-1)
	start := l.Arith(ir.OpAdd, to.addr, l.linear(l.tid, slices.Concat(make([]int, len(in.Lanes)), plain.Of(in.Warps))))
	for reg := 0; reg < in.Len(); reg += 1 << vector {
		index := in.Index(reg)
		pointer, inside := locate(0)
		if p.shape.Holds(index) {
			pointer, inside = locate(index)
		} else {
			inside = l.Bool(ir.Shape{}, false)
		}
		other := l.Arith(ir.OpXor, lane, l.with(ir.OpLShr, l.with(ir.OpXor, own, swizzle.Offset(index)), layout.Log(bytes)))
		pointer = l.Arith(ir.OpAddPtr, pointer, l.with(ir.OpShl, l.Arith(ir.OpSub, other, lane), vector))
		if inside != nil {
			all := l.Ballot(inside, l.target.WarpSize)
			inside = l.compare(ir.Ne, l.with(ir.OpAnd, l.Arith(ir.OpLShr, all, l.Resize(ir.OpZExt, other, all.Type.Elem)), 1), 0)
		}
		l.when(l.threadIs(in.Copies(), 0), func() { l.LinearCopy(bytes, l.plus(start, plain.Offset(index)), pointer, inside) })
	}
}
