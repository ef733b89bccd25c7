package lower

import (
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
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
func (d device) mapOf(f *ir.Func, op *ir.Op, facts *opt.Facts) (m mapped, ok bool) {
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

func quantityOf(f *ir.Func, v *ir.Value, facts *opt.Facts, least, most int64) (q thread.Quantity, ok bool) {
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
func (l *lowering) bulkLoad(op *ir.Op, to stored, mbarrier *ir.Value) {
	m, ok := l.mapOf(l.source, op, l.facts)
	if !ok {
		panic("a view no longer suits bulk copies")
	}
	at := l.coordinates(op, m)
	for panel := 0; panel*m.Box[0] < 1<<layout.Log(to.shape[to.Axis]); panel++ {
		corner := append([]*ir.Value{l.plus(at[0], panel*m.Box[0])}, at[1:]...)
		l.TensorLoad(l.useMap(m.TensorMap), l.plus(to.addr, panel*to.Bytes), nil, mbarrier, corner...)
	}
}
