package lower

import (
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Limits of bulk copies. Sizes are kept well within the 32 bits of a coordinate, so that clamping one changes nothing.
const (
	bulkAlignment = 16
	maxBoxSize    = 256
	maxBulkAxes   = 5
	maxBulkSize   = 1 << 30
	maxBulkStride = 1 << 36
)

// mapped is a view that a launch can describe to the unit for bulk copies.
type mapped struct {
	thread.TensorMap
	axes []int // of the view, for each of the map
}

// mapOf describes the view of an access, if that is made of the kernel's parameters and is aligned.
func (d device) mapOf(f *ir.Func, op *ir.Op, facts *analysis.Facts) (m mapped, ok bool) {
	if !d.target.BulkCopy || !isViewAccess(op) {
		return m, false
	}
	a, p := op.ViewAccess(), d.patternOf(op, facts)
	aligned := func(v *ir.Value, unit int) bool { return facts.Of(v).Divisibility[0]*int64(unit) >= bulkAlignment }
	inner := a.Leading() + p.axis
	m.Base, m.Elem, m.axes = slices.Index(f.Body.Params, a.Base), a.Base.Type.Pointee, []int{inner}
	if m.Base < 0 || len(a.Sizes) > maxBulkAxes || p.size<<p.run < bulkAlignment || !aligned(a.Base, 1) || !aligned(a.Offsets[inner], p.size) {
		return m, false
	}
	for axis := len(a.Sizes) - 1; axis >= 0; axis-- {
		if axis != inner {
			m.axes = append(m.axes, axis)
		}
	}
	panels := layout.PanelsOf(p.shape, p.axis, p.size)
	m.Box, m.Swizzle = []int{panels.Width / p.size}, panels.Swizzle()
	for i, axis := range m.axes {
		size, ok := quantityOf(f, a.Sizes[axis], facts, 1, maxBulkSize)
		if m.Sizes = append(m.Sizes, size); !ok {
			return m, false
		} else if i == 0 {
			continue
		}
		stride, ok := quantityOf(f, a.Strides[axis], facts, 1, maxBulkStride)
		if m.Strides, m.Box = append(m.Strides, stride), append(m.Box, 1); !ok || !aligned(a.Strides[axis], p.size) {
			return m, false
		} else if axis >= a.Leading() {
			m.Box[i] = 1 << layout.Log(p.shape[axis-a.Leading()])
		}
	}
	return m, slices.Max(m.Box) <= maxBoxSize && panels.Bytes >= 128
}

func quantityOf(f *ir.Func, v *ir.Value, facts *analysis.Facts, least, most int64) (q thread.Quantity, ok bool) {
	fact := facts.Of(v)
	if n, constant := v.ConstInt(); constant {
		return thread.Fixed(n), least <= n && n <= most
	} else if v.Is(ir.OpSExt) {
		v = v.Def.Args[0]
	}
	q = thread.FromParam(slices.Index(f.Body.Params, v))
	return q, q.Param >= 0 && least <= fact.Min && fact.Max <= most
}

// useMap returns the number of a map among the kernel's.
func (l *lowering) useMap(m thread.TensorMap) int {
	n := slices.IndexFunc(l.kernel.TensorMaps, func(old thread.TensorMap) bool { return reflect.DeepEqual(old, m) })
	if n < 0 {
		n, l.kernel.TensorMaps = len(l.kernel.TensorMaps), append(l.kernel.TensorMaps, m)
	}
	return n
}

// coordinates returns where an access starts, in the order of its map.
func (l *lowering) coordinates(op *ir.Op, m mapped) []*ir.Value {
	const far = maxBulkSize + ir.MaxElements
	list := make([]*ir.Value, len(m.axes))
	for i, axis := range m.axes {
		offset := op.ViewAccess().Offsets[axis]
		x, fact := l.scalar(offset), l.facts.Of(offset)
		if fact.Max > far {
			x = l.with(ir.OpSMin, x, far)
		}
		if fact.Min < -far {
			x = l.with(ir.OpSMax, x, -far)
		}
		list[i] = l.Convert(ir.OpNarrow, x, ir.I32)
	}
	return list
}

// bulkLoad starts a copy for each panel of a tile.
func (l *lowering) bulkLoad(op *ir.Op, to stored, mbarrier *ir.Value, multicast bool) {
	m, ok := l.mapOf(l.source, op, l.facts)
	if !ok {
		panic("a view no longer suits bulk copies")
	}
	at := l.coordinates(op, m)
	if multicast {
		m.Box[1] /= l.cores
		at[1] = l.Arith(ir.OpAdd, at[1], l.with(ir.OpMul, l.ClusterRank(), m.Box[1]))
		to.addr = l.Arith(ir.OpAdd, to.addr, l.with(ir.OpMul, l.ClusterRank(), to.Bytes/l.cores))
	}
	for panel := 0; panel*m.Box[0] < 1<<layout.Log(to.shape[to.Axis]); panel++ {
		corner := append([]*ir.Value{l.plus(at[0], panel*m.Box[0])}, at[1:]...)
		if addr := l.plus(to.addr, panel*to.Bytes); multicast {
			l.TensorMulticast(l.useMap(m.TensorMap), addr, nil, mbarrier, l.Int(ir.Scalar(ir.I16), 1<<l.cores-1), corner...)
		} else {
			l.TensorLoad(l.useMap(m.TensorMap), addr, nil, mbarrier, corner...)
		}
	}
}

// storesAlone reports whether nothing else in the kernel can observe when a store's writes land.
func storesAlone(f *ir.Func, memory *analysis.Aliases, store *ir.Op) bool {
	for op := range f.All() {
		touches := op != store && op.Code.IsAccess() && memory.MayOverlap(op, store)
		if touches || op.Code == ir.OpAtomic || op.Code == ir.OpCAS || op.Code == ir.OpAsm || op.Code == ir.OpExit ||
			stepOf(op).action == muster || op.Code == ir.OpBarrier && !op.Has(ir.Implied) {
			return false
		}
	}
	return true
}

// bulkStore lets each warp write its part of a matrix to shared memory, box by box, and send the boxes on their way.
// Warps do not wait for one another, nor for the last boxes to leave. It reports whether the store lends itself to that.
func (l *lowering) bulkStore(op *ir.Op, p pattern, in layout.Layout) bool {
	m, ok := l.mapOf(l.source, op, l.facts)
	if !ok || len(p.shape) != 2 || p.shape.Padded(0) || p.shape.Padded(1) || p.size<<p.vector < bulkAlignment ||
		in.Copies() != 0 || !storesAlone(l.source, l.memory, op) {
		return false
	}
	a, rows := op.ViewAccess(), p.shape.Axis(1-p.axis)
	if end := slices.IndexFunc(rows, func(bit int) bool { return slices.Contains(in.Warps, bit) }); end >= 0 {
		rows = rows[:end]
	}
	box := slices.Clone(p.shape)
	box[p.axis], box[1-p.axis], m.Box[1] = m.Box[0], 1<<len(rows), 1<<len(rows)
	bits, bytes := box.Into(p.shape), m.BoxBytes()
	outer := layout.Without(in.Regs, bits)
	slots := min(1<<len(outer), l.scratchBytes/bytes>>len(in.Warps))
	if len(rows) < 3 || slots == 0 || len(layout.Without(in.Lanes, bits)) > 0 || len(layout.Without(in.Warps, bits)) < len(in.Warps) {
		return false
	}
	on := l.threadIs(l.target.WarpSize-1, 0)
	for axis, offset := range a.Offsets {
		// The hardware refuses to store from a negative corner, so such a tile must be wholly outside.
		if fact := l.facts.Of(offset); fact.Min < 0 && axis >= a.Leading() && fact.Divisibility[0] < int64(p.shape[axis-a.Leading()]) {
			return false
		} else if fact.Min < 0 {
			on = l.both(on, l.compare(ir.Ge, l.scalar(offset), 0))
		}
	}
	x, to := l.tile(op.Args[1], in), stored{shape: p.shape, element: op.Args[1].Type.Element()}
	l.at(l.Func.Body, func() { to.buffer = l.claim(slots*bytes<<len(in.Warps), panelAlignment) })
	l.lasting, l.storing = append(l.lasting, to.buffer), true
	to.Shared = layout.PanelsOf(box, p.axis, p.size).Of(layout.Invert(bits, p.shape.Bits()))
	warp := l.with(ir.OpLShr, l.uniformThread(), l.machine.Lanes)
	own, at := l.Arith(ir.OpAdd, to.buffer.addr, l.with(ir.OpMul, warp, slots*bytes)), l.coordinates(op, m)
	for i, axis := range []int{p.axis, 1 - p.axis} {
		images := make([]int, len(in.Warps))
		for n, bit := range in.Warps {
			images[n] = p.shape.Coordinate(1<<bit, axis)
		}
		at[i] = l.Arith(ir.OpAdd, at[i], l.linear(warp, images))
	}
	for piece := range 1 << len(outer) {
		first := layout.Deposit(piece, outer)
		to.addr = l.plus(own, piece%slots*bytes)
		l.BulkWait(slots-1, true)
		l.SyncWarp()
		l.write(to, x, nil, func(index int) bool { return index&layout.Mask(outer) == first })
		l.FenceProxy()
		l.SyncWarp()
		corner := []*ir.Value{l.plus(at[0], p.shape.Coordinate(first, p.axis)), l.plus(at[1], p.shape.Coordinate(first, 1-p.axis))}
		l.TensorStore(l.useMap(m.TensorMap), to.addr, on, append(corner, at[2:]...)...)
		l.BulkCommit()
	}
	return true
}

// orderBulkStores makes the kernel's barriers, and its end, wait for bulk stores.
func (l *lowering) orderBulkStores() {
	ir.Rewrite(l.Func, func(r *ir.Rewriter, op *ir.Op) {
		if slices.Contains(l.orders, op) {
			(&thread.Builder{Builder: r.Builder}).BulkWait(0, false)
		}
	})
	l.BulkWait(0, true)
}
