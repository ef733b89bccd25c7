package emit

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// useMap returns the number of a map among the kernel's.
func useMap(k *thread.Kernel, m thread.TensorMap) int {
	n := slices.IndexFunc(k.TensorMaps, func(old thread.TensorMap) bool { return reflect.DeepEqual(old, m) })
	if n < 0 {
		n, k.TensorMaps = len(k.TensorMaps), append(k.TensorMaps, m)
	}
	return n
}

// coordinates returns where an access starts, in the order of its map, and in 32 bits.
func coordinates(e *emitter, op *ir.Op, m plan.TensorMap) []*ir.Value {
	list := make([]*ir.Value, len(m.Axes))
	for i, axis := range m.Axes {
		offset := op.ViewAccess().Offsets[axis]
		x, bounds := e.scalar(offset), e.plan.Range(offset)
		if bounds.Max > plan.FarCoordinate {
			x = e.Imm(ir.OpSMin, x, plan.FarCoordinate)
		}
		if bounds.Min < -plan.FarCoordinate {
			x = e.Imm(ir.OpSMax, x, -plan.FarCoordinate)
		}
		list[i] = e.Convert(ir.OpNarrow, x, ir.I32)
	}
	return list
}

// tmaLoad starts a copy for each panel of a tile. To multicast, each core copies its share of the rows to all.
func tmaLoad(e *emitter, load *ir.Op, a *plan.Access, to tile.Shared, mbarrier *ir.Value, multicast bool) {
	m := a.Map
	at, cores := coordinates(e, load, m), e.plan.Cores
	e.kernel.SkipsPadding = e.kernel.SkipsPadding || load.Result().Type.Shape.Size() < 1<<to.Shape.Bits()
	if multicast {
		at[1] = e.Arith(ir.OpAdd, at[1], e.Imm(ir.OpMul, e.ClusterRank(), m.Box[1]))
		to.Addr = e.Arith(ir.OpAdd, to.Addr, e.Imm(ir.OpMul, e.ClusterRank(), to.Bytes/cores))
	}
	for panel := 0; panel*m.Box[0] < to.Shape[to.Axis]; panel++ {
		corner := append([]*ir.Value{e.AddImm(at[0], panel*m.Box[0])}, at[1:]...)
		addr, number := e.AddImm(to.Addr, panel*to.Bytes), useMap(e.kernel, m.TensorMap)
		if multicast {
			e.TensorMulticast(number, addr, nil, mbarrier, e.Int(ir.Scalar(ir.I16), 1<<cores-1), corner...)
		} else {
			e.TensorLoad(a.Flags, number, addr, nil, mbarrier, corner...)
		}
	}
}

// tmaStores is what a kernel's stores by TMA leave to be done at its end.
type tmaStores struct {
	buffers []*ir.Value // which are read long after a store, and so are never shared
	waiting []*ir.Op    // the exits, and the barriers that order global memory
}

// store lets each warp write its part of a matrix to shared memory, box by box, and send the boxes on their way.
// Warps do not wait for one another, nor for the last boxes to leave.
func (s *tmaStores) store(e *emitter, op *ir.Op, a *plan.Access) {
	in, shape, bytes, slots := a.Layout, layout.ShapeOf(op.Args[0]), a.Map.BoxBytes(), a.Boxes.Slots
	on := e.ThreadIs(e.Target.WarpSize-1, 0)
	for _, offset := range op.ViewAccess().Offsets {
		if e.mayBeNegative(offset) { // the hardware refuses such a corner, and the plan has shown that the tile is then wholly outside
			on = e.And(on, e.CmpImm(ir.Ge, e.scalar(offset), 0))
		}
	}
	x := e.in(op.Args[1], in)
	offsets := layout.PanelsOf(a.Boxes.Shape, a.Axis, a.Map.Elem.Bytes()).Of(layout.Invert(a.Boxes.Shape.Into(shape), shape.Bits()))
	var to tile.Shared
	e.At(e.Func.Body, func() {
		to = tile.NewShared(e.Builder, shape, x.Element(), offsets, slots*bytes<<len(in.Warps), layout.PanelAlignment)
	})
	s.buffers = append(s.buffers, to.Buffer)

	warp := e.Imm(ir.OpLShr, e.WarpStart(), e.Machine.Lanes)
	own, at := e.Arith(ir.OpAdd, to.Buffer, e.Imm(ir.OpMul, warp, slots*bytes)), coordinates(e, op, a.Map)
	var starts [2]*ir.Value // of the warp's first box
	for i, axis := range []int{a.Axis, 1 - a.Axis} {
		images := make([]int, len(in.Warps))
		for n, bit := range in.Warps {
			images[n] = shape.Coordinate(1<<bit, axis)
		}
		starts[axis] = e.Linear(warp, images)
		at[i] = e.Arith(ir.OpAdd, at[i], starts[axis])
	}
	for box, first := range a.Boxes.Firsts {
		to.Addr = e.AddImm(own, box%slots*bytes)
		e.BulkWait(a.Boxes.Pending(box), true)
		e.SyncWarp()
		to.WritePart(e.Builder, x, nil, layout.Mask(a.Boxes.Outer), first)
		e.FenceProxy()
		e.SyncWarp()
		corner := []*ir.Value{e.AddImm(at[0], shape.Coordinate(first, a.Axis)), e.AddImm(at[1], shape.Coordinate(first, 1-a.Axis))}
		inside := on
		for axis, length := range shape {
			if shape.Coordinate(first|layout.Mask(in.Warps), axis) >= length { // some warps have padding here
				inside = e.And(inside, e.CmpImm(ir.Lt, starts[axis], length-shape.Coordinate(first, axis)))
			}
		}
		e.TensorStore(useMap(e.kernel, a.Map.TensorMap), to.Addr, inside, append(corner, at[2:]...)...)
		e.BulkCommit()
	}
}

// waitBeforeLast notes that the op just emitted must wait for the stores, which may yet come to light later in a loop.
func (s *tmaStores) waitBeforeLast(e *emitter) {
	s.waiting = append(s.waiting, e.Block.Ops[len(e.Block.Ops)-1])
}

// finish makes those ops, and the kernel's end, wait for the stores.
func (s *tmaStores) finish(e *emitter) {
	if len(s.buffers) == 0 {
		return
	}
	ir.Rewrite(e.Func, func(r *ir.Rewriter, op *ir.Op) {
		if slices.Contains(s.waiting, op) {
			(&thread.Builder{Builder: r.Builder}).BulkWait(0, false)
		}
	})
	// A producer must not share the wait: its warp would have to reconverge, which keeps its loop out of the uniform registers.
	end := thread.NewBuilder(e.Func)
	end.Block, end.Pos = cmp.Or(e.consumers, e.Func.Body), e.Pos
	end.BulkWait(0, true)
	for _, buffer := range s.buffers {
		e.Release(buffer)
	}
}
