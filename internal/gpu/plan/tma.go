package plan

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Limits of TMA. Sizes are kept well within the 32 bits of a coordinate, so that clamping one changes nothing.
const (
	tmaAlignment = 16
	minPanel     = 128
	leastBoxRow  = 64 // bytes, for a store to be worth cutting into narrow boxes
	maxBoxSize   = 256
	maxTMAAxes   = 5
	maxTMASize   = 1 << 30
	maxTMAStride = 1 << 36

	// FarCoordinate is so far from the origin that a tile there is outside every tensor.
	FarCoordinate = maxTMASize + ir.MaxElements
)

// TensorMap is a view that a launch can describe to TMA.
type TensorMap struct {
	thread.TensorMap
	Axes []int // of the view, for each of the map
}

// tensorMapOf describes the view of an access, which must be aligned and made of the kernel's parameters.
func tensorMapOf(k *Kernel, op *ir.Op) (m TensorMap, refused Reason) {
	if !op.IsViewAccess() {
		return m, throughPointers
	}
	a, p := op.ViewAccess(), patternOf(k, op)
	inner, panels := a.Leading()+p.axis, layout.PanelsOf(p.shape, p.axis, p.size)
	m.Base, m.Elem, m.Axes = k.paramIndex(a.Base), p.elem, []int{inner}
	m.Box, m.Swizzle = []int{panels.Width / p.size}, panels.Swizzle()
	switch {
	case m.Base < 0:
		return m, "the start of its tensor is worked out in the kernel, and is no argument"
	case len(a.Sizes) > maxTMAAxes:
		return m, Because("its tensor has more than %d axes", maxTMAAxes)
	case p.size<<p.run < tmaAlignment:
		return m, p.shortRun()
	case k.divisor(a.Base) < tmaAlignment:
		return m, unalignedBase(k, a.Base)
	}
	for axis, stride := range slices.Backward(a.Strides) {
		if axis == inner {
			continue
		}
		if k.divisor(stride)*int64(p.size) < tmaAlignment {
			return m, p.unalignedRows(k, stride, "start")
		}
		q, refused := quantityOf(k, stride, "stride", maxTMAStride)
		if refused != "" {
			return m, refused
		}
		box := 1
		if axis >= a.Leading() {
			box = 1 << layout.Log(p.shape[axis-a.Leading()])
		}
		m.Axes, m.Strides, m.Box = append(m.Axes, axis), append(m.Strides, q), append(m.Box, box)
	}
	for _, axis := range m.Axes {
		q, refused := quantityOf(k, a.Sizes[axis], "size", maxTMASize)
		if refused != "" {
			return m, refused
		}
		m.Sizes = append(m.Sizes, q)
	}
	switch {
	case slices.Max(m.Box) > maxBoxSize:
		return m, Because("its tile has more than %d rows", maxBoxSize)
	case panels.Bytes < minPanel:
		return m, Because("its tile has fewer than %d bytes", minPanel)
	}
	return m, ""
}

func quantityOf(k *Kernel, v *ir.Value, what string, most int64) (q thread.Quantity, refused Reason) {
	n, constant := v.ConstInt()
	param, scale := v, int64(1)
	if v.Is(ir.OpMul) && v.Type.Elem == ir.I64 {
		if by, ok := v.Def.Args[1].ConstInt(); ok {
			param, scale = v.Def.Args[0], by
		}
	}
	switch bounds := k.Facts.Range(v); {
	case !constant && k.paramIndex(param) < 0:
		return q, Because("a %s of its tensor is worked out in the kernel, and is no argument", what)
	case bounds.Min < 1 || bounds.Max > most:
		return q, Because("a %s of its tensor is not known to be from 1 to 2^%d", what, layout.Log(int(most)))
	case constant:
		return thread.Fixed(n), ""
	}
	return thread.Quantity{Param: k.paramIndex(param), Scale: scale}, ""
}

// TMARefusal says why TMA cannot move the tile of an access.
func TMARefusal(k *Kernel, op *ir.Op) Reason {
	if _, refused := tensorMapOf(k, op); refused != "" {
		return cmp.Or(k.Unraised[op.Pos], refused)
	}
	a, p := op.ViewAccess(), patternOf(k, op)
	if k.divisor(a.Offsets[a.Leading()+p.axis])*int64(p.size) < tmaAlignment {
		return unalignedOffset(k)
	}
	return ""
}

// Boxes says how each warp stores its part of a matrix by TMA: it writes a box to shared memory, sends it, and goes on to the next.
type Boxes struct {
	Shape  layout.Shape // of a box
	Outer  []int        // the bits of registers that tell a warp's boxes apart
	Firsts []int        // the index at which each of a warp's boxes starts, but for those of padding
	Slots  int          // how many boxes each warp has room for; they take the slots in turn
}

// Pending returns how many boxes are sent between a box and the one that had its slot before, perhaps in the store before.
func (b Boxes) Pending(box int) int {
	if box >= b.Slots {
		return b.Slots - 1
	}
	last := box + (len(b.Firsts)-1-box)/b.Slots*b.Slots
	return len(b.Firsts) - 1 - last + box
}

// tmaStore plans a store by TMA from the given layout.
func tmaStore(k *Kernel, op *ir.Op, in layout.Layout, scratch int) (m TensorMap, boxes Boxes, refused Reason) {
	if refused := tmaStoreRefusal(k, op); refused != "" {
		return m, boxes, refused
	}
	m, _ = tensorMapOf(k, op)
	p := patternOf(k, op)
	for axis, length := range p.shape { // a box lies within one warp, and is all inside the tile or all padding
		own := p.shape.Axis(axis)
		if end := slices.IndexFunc(own, func(bit int) bool { return slices.Contains(in.Warps, bit) }); end >= 0 {
			own = own[:end]
		}
		boxes.Shape = append(boxes.Shape, min(1<<len(own), length&-length))
	}
	least := min(m.Box[0], leastBoxRow/p.size)
	boxes.Shape[p.axis] = max(min(boxes.Shape[p.axis], m.Box[0]), least)
	m.Box[0], m.Box[1] = boxes.Shape[p.axis], boxes.Shape[1-p.axis]
	m.Swizzle = layout.PanelsOf(boxes.Shape, p.axis, p.size).Swizzle()
	bits := boxes.Shape.Into(p.shape)
	boxes.Outer = layout.Without(in.Regs, bits)
	for box := range 1 << len(boxes.Outer) {
		if first := layout.Deposit(box, boxes.Outer); p.shape.Holds(first) {
			boxes.Firsts = append(boxes.Firsts, first)
		}
	}
	boxes.Slots = min(len(boxes.Firsts), scratch/m.BoxBytes()>>len(in.Warps))
	switch {
	case in.Copies() != 0 || m.Box[1] < 8 || len(layout.Without(in.Lanes, bits)) > 0 || len(layout.Without(in.Warps, bits)) < len(in.Warps):
		return m, boxes, Because("its warps do not each hold a block of at least 8 rows of %d elements", m.Box[0])
	case boxes.Slots == 0:
		return m, boxes, "shared memory has no room for a block of each warp"
	}
	return m, boxes, ""
}

// tmaStoreRefusal says why TMA cannot do a store, whatever its layout.
func tmaStoreRefusal(k *Kernel, op *ir.Op) Reason {
	if refused := TMARefusal(k, op); refused != "" {
		return refused
	}
	a, p := op.ViewAccess(), patternOf(k, op)
	if len(p.shape) != 2 || p.shape.Padded(p.axis) && p.shape[p.axis]*p.size%leastBoxRow != 0 {
		return Because("its tile is no matrix with rows of 2ⁿ elements or a multiple of %d bytes", leastBoxRow)
	}
	if p.size<<p.vector < tmaAlignment {
		return p.narrow
	}
	for axis, length := range p.shape {
		// The hardware refuses to store from a negative corner, so such a tile must be wholly outside.
		if offset := a.Offsets[a.Leading()+axis]; k.Facts.Range(offset).Min < 0 && k.Facts.Divisor(offset) < int64(length) {
			return "its tile may lie across the start of the tensor"
		}
	}
	if RareOps(k.Func)[op] {
		return RarelyRuns
	}
	if other := Observer(k.Func, k.Memory, op); other != nil {
		return Because("%s could tell when its writes land", Line(other))
	}
	return ""
}

// Observer returns an op of f that could tell when a store's writes land, or nil if there is none. A relaxed atomic on other
// memory cannot, so the report of a failed check is none.
func Observer(f *ir.Func, memory *analysis.Aliases, store *ir.Op) *ir.Op {
	rare := RareOps(f)
	for op := range f.All() {
		atomic, _ := op.Attr.(ir.Atomic)
		switch {
		case rare[op] && !rare[store]: // a program runs one body or the other
		case op != store && op.Code.IsAccess() && memory.MayOverlap(op, store), atomic.Order != ir.Relaxed, op.Code == ir.OpAsm,
			op.Code == ir.OpBarrier && !op.Has(ir.Implied), async.Is(op, async.ClusterBarrier):
			return op
		}
	}
	return nil
}

// Multicasts reports whether every core of a cluster loads the same tile, which can be cut into a part for each.
func Multicasts(k *Kernel, load *ir.Op) bool {
	if !k.Target.Multicast {
		return false
	}
	seen := map[*ir.Value]bool{}
	var varies func(*ir.Value) bool
	varies = func(v *ir.Value) bool {
		if seen[v] || v.Def == nil {
			return false
		}
		seen[v] = true
		return async.Is(v.Def, async.ClusterRank) || v.Def.Code.IsElementwise() && slices.ContainsFunc(v.Def.Args, varies)
	}
	p := patternOf(k, load)
	return k.Cores > 1 && len(p.shape) == 2 && layout.PanelsOf(p.shape, p.axis, p.size).Bytes >= k.Cores*layout.PanelAlignment &&
		!slices.ContainsFunc(load.ViewAccess().Offsets, varies)
}
