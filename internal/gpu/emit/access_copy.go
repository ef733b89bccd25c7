package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// asyncCopy starts to copy what a load reads to shared memory, with zeros where it reads nothing.
func asyncCopy(e *emitter, load *ir.Op, a *plan.Access, to tile.Shared) {
	in, bytes := a.Layout, layout.ElementBytes(to.Element)<<len(a.Vector)
	locate, address := locate(e, load, in), to.Addresses(e.Builder, to.Of(in.Threads()))
	var pointer *ir.Value // padding takes that of the element before, and reads nothing
	for reg := range in.Len() {
		index := in.Index(reg)
		if index&layout.Mask(a.Vector) != 0 {
			continue
		}
		size := e.I32(0)
		if to.Shape.Holds(index) {
			var on *ir.Value
			pointer, on = locate(index)
			size = e.Pick(on, e.I32(bytes), size)
		}
		e.AsyncCopy(a.Flags, bytes, address(index), pointer, size, e.Owns(in))
	}
}

// linearCopy is asyncCopy for warps whose lanes must write side by side. The swizzle moves to the source: each lane
// works out one place in the unswizzled tile, and then takes that of the neighbour in its row whose data belongs there.
func linearCopy(e *emitter, load *ir.Op, a *plan.Access, to tile.Shared) {
	in, size, order := a.Layout, layout.ElementBytes(to.Element), to.Order()
	bytes, plain, swizzle := size<<len(a.Vector), layout.Dense(order, len(order), size), make(layout.Shared, len(order))
	for bit := range swizzle {
		swizzle[bit] = to.Shared[bit] ^ plain[bit]
	}
	locate, own, lane := locate(e, load, in), e.Linear(e.Thread, swizzle.Of(in.Threads())), e.Lane()
	start := e.Arith(ir.OpAdd, to.Addr, e.Linear(e.Thread, slices.Concat(make([]int, len(in.Lanes)), plain.Of(in.Warps))))
	for reg := 0; reg < in.Len(); reg += 1 << len(a.Vector) {
		index := in.Index(reg)
		pointer, inside := locate(0)
		if to.Shape.Holds(index) {
			pointer, inside = locate(index)
		} else {
			inside = e.Bool(ir.Shape{}, false)
		}
		other := e.Arith(ir.OpXor, lane, e.Imm(ir.OpLShr, e.Imm(ir.OpXor, own, swizzle.Offset(index)), layout.Log(bytes)))
		pointer = e.Arith(ir.OpAddPtr, pointer, e.Imm(ir.OpShl, e.Arith(ir.OpSub, other, lane), len(a.Vector)))
		if inside != nil {
			all := e.Ballot(inside, e.Target.WarpSize)
			inside = e.CmpImm(ir.Ne, e.Imm(ir.OpAnd, e.Arith(ir.OpLShr, all, e.Resize(ir.OpZExt, other, all.Type.Elem)), 1), 0)
		}
		e.When(e.Owns(in), func() { e.LinearCopy(bytes, e.AddImm(start, plain.Offset(index)), pointer, inside) })
	}
}
