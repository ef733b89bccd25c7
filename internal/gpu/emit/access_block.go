package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

func blockLoad(e *emitter, op *ir.Op, a *plan.Access) tile.Distributed {
	v, fragments := op.Result(), fragmentsOf(a)
	perWord := 4 / layout.ElementBytes(v.Type)
	words := inBlocks(e, op, a, func(at []*ir.Value, indices []int) []*ir.Value {
		return e.Intrinsic(a.Form.Intrinsic, at, slices.Repeat([]ir.Type{ir.Scalar(ir.I32)}, len(indices)/perWord)...)
	}, func() []*ir.Value {
		return tile.PackEach(e.Builder, vectorLoad(e, op, a).AtEach(slices.Concat(fragments...)), perWord)
	})
	elements := tile.FromWords(e.Builder, words, v.Type)
	x := tile.Distributed{Layout: a.Layout, Shape: layout.ShapeOf(v), Values: make([]*ir.Value, a.Layout.Len())}
	for i, index := range slices.Concat(fragments...) {
		x.Set(index, elements[i])
	}
	return x
}

func blockStore(e *emitter, op *ir.Op, a *plan.Access, x tile.Distributed) {
	inBlocks(e, op, a, func(at []*ir.Value, indices []int) []*ir.Value {
		return e.Intrinsic(a.Form.Intrinsic, append(at, x.AtEach(indices)...))
	}, func() []*ir.Value {
		vectorStore(e, op, a, x)
		return nil
	})
}

// fragmentsOf returns the indices of each of a thread's fragments.
func fragmentsOf(a *plan.Access) (fragments [][]int) {
	for reg := range a.Layout.Len() {
		if first := a.Layout.Index(reg); first&slices.Max(a.Form.Members) == 0 {
			indices := slices.Clone(a.Form.Members)
			for i := range indices {
				indices[i] |= first
			}
			fragments = append(fragments, indices)
		}
	}
	return fragments
}

// inBlocks emits block for each fragment, and byVectors for the launches in which the view does not suit the hardware.
func inBlocks(e *emitter, op *ir.Op, a *plan.Access, block func(at []*ir.Value, indices []int) []*ir.Value, byVectors func() []*ir.Value) []*ir.Value {
	across, down := a.Form.Axis, 1-a.Form.Axis
	at, usable := surface(e, op.ViewAccess(), across)
	places := e.places(op.Args[0], a.Layout)
	x, y := e.Arith(ir.OpAdd, at[4], places.Start(across)), e.Arith(ir.OpAdd, at[5], places.Start(down))
	return e.If(usable, func() (results []*ir.Value) {
		for _, indices := range fragmentsOf(a) {
			corner := []*ir.Value{e.AddImm(x, places.Shape.Coordinate(indices[0], across)), e.AddImm(y, places.Shape.Coordinate(indices[0], down))}
			results = append(results, block(slices.Concat(at[:4], corner), indices)...)
		}
		return results
	}, func() (results []*ir.Value) {
		// This is the rare way, so its addresses stay here rather than take registers all through a loop.
		e.WithoutHoisting(func() { e.Inside(func() { results = byVectors() }) })
		return results
	})
}

// surface returns the first operands of a block access, but for the place of the tile instead of a fragment's. They are
// good only where usable, since hardware is particular about them.
func surface(e *emitter, a ir.ViewAccess, axis int) (operands []*ir.Value, usable *ir.Value) {
	across, down, size := a.Leading()+axis, a.Leading()+1-axis, a.Base.Type.Pointee.Bytes()
	base, sizes, strides, offsets := e.scalar(a.Base), e.scalars(a.Sizes), e.scalars(a.Strides), e.scalars(a.Offsets)
	within := func(x *ir.Value, least, most int) *ir.Value { return e.CmpImm(ir.ULe, e.AddImm(x, -least), most-least) }
	aligned := func(x *ir.Value, to int) *ir.Value { return e.CmpImm(ir.Eq, e.Imm(ir.OpAnd, x, to-1), 0) }
	for i := range a.Leading() {
		base = e.Arith(ir.OpAddPtr, base, e.Arith(ir.OpMul, offsets[i], strides[i]))
		usable = e.And(usable, e.CmpImm(ir.Ge, offsets[i], 0), e.Cmp(ir.Lt, offsets[i], sizes[i]))
	}
	const most = thread.BlockMaxSize
	width, height, pitch, x, y := sizes[across], sizes[down], strides[down], offsets[across], offsets[down]
	usable = e.And(usable, aligned(e.Pack(base), thread.BlockAlignment), within(height, 1, most),
		within(width, thread.BlockAlignment/size, most/size), within(pitch, 1, most/size), e.Cmp(ir.Le, width, pitch),
		aligned(width, 4/size), aligned(pitch, thread.BlockPitchAlignment/size),
		within(y, -most, most), within(x, -most, most), aligned(x, 4/size))
	operands = []*ir.Value{base}
	for _, n := range []*ir.Value{e.Imm(ir.OpMul, width, size), height, e.Imm(ir.OpMul, pitch, size), x, y} {
		operands = append(operands, e.Convert(ir.OpNarrow, n, ir.I32))
	}
	return operands, usable
}
