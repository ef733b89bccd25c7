package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// sectorBytes is the least that a warp should take from one place in global memory.
const sectorBytes = 32

// pattern is what is known of how an access lies in global memory.
type pattern struct {
	shape  layout.Shape
	size   int // of an element
	axis   int // along which elements are most likely to be neighbours
	run    int // how many bits of that axis are known to count through neighbours
	vector int // and how many of those one instruction can cover
}

func isViewAccess(op *ir.Op) bool { return op.Args[0].Type.Elem == ir.View }

// maskOf returns the mask of an access through pointers.
func maskOf(op *ir.Op) *ir.Value {
	if op.Code == ir.OpLoad {
		return op.Args[1]
	}
	return op.Args[len(op.Args)-1]
}

func (d device) patternOf(op *ir.Op, facts *analysis.Facts) pattern {
	address := op.Args[0]
	p := pattern{shape: shapeOf(address), size: address.Type.Pointee.Bytes(), axis: address.Type.Shape.Rank() - 1}
	if len(p.shape) == 0 {
		return p
	}
	var vector int64
	if isViewAccess(op) {
		vector = p.ofView(op.ViewAccess(), facts)
	} else {
		vector = p.ofPointers(address, maskOf(op), facts)
	}
	length := p.shape[p.axis]
	p.vector = min(p.run, layout.Log(max(min(int(vector), d.target.VectorBytes/p.size, length&-length), 1)))
	if op.Code == ir.OpAtomic || op.Code == ir.OpCAS {
		p.vector = min(p.vector, 1)
		if !d.addsPairs(op) {
			p.vector = 0
		}
	}
	return p
}

// addsPairs reports whether an atomic could update two neighbours at once.
func (d device) addsPairs(op *ir.Op) bool {
	return op.Code == ir.OpAtomic && op.Attr.(ir.Atomic).Update == ir.Add && slices.Contains(d.target.Arithmetic.PairedAtomicAdd, op.Result().Type.Elem)
}

// ofPointers sets the axis and the run, and returns how many elements are aligned and masked together.
func (p *pattern) ofPointers(pointers, mask *ir.Value, facts *analysis.Facts) int64 {
	for axis, run := range facts.Of(pointers).Contiguity {
		if bits := layout.Log(int(run)); bits > 0 && bits >= p.run || p.run == 0 && p.shape[axis] > 1 {
			p.axis, p.run = axis, bits
		}
	}
	vector := min(1<<p.run, facts.Of(mask).Constancy[p.axis])
	for vector > 1 && facts.DivisibilityAt(pointers, p.axis, int(vector)) < vector*int64(p.size) {
		vector /= 2
	}
	return vector
}

func isOne(v *ir.Value) bool {
	n, ok := v.ConstInt()
	return ok && n == 1
}

// ofView is ofPointers for a view.
func (p *pattern) ofView(a ir.ViewAccess, facts *analysis.Facts) int64 {
	for axis, length := range p.shape {
		if unit := isOne(a.Strides[a.Leading()+axis]); length > 1 && (unit || p.run == 0) {
			if p.axis = axis; unit {
				p.run = layout.Log(length)
			}
		}
	}
	divisor := func(v *ir.Value) int64 { return min(facts.Of(v).Divisibility[0], 1<<10) }
	vector := divisor(a.Base) / int64(p.size)
	for axis, stride := range a.Strides {
		switch own := axis - a.Leading(); {
		case own == p.axis && a.Inside.Has(axis):
			vector = min(vector, divisor(a.Offsets[axis]))
		case own == p.axis:
			vector = min(vector, divisor(a.Offsets[axis]), divisor(a.Sizes[axis]))
		case own < 0 || p.shape[own] == 1:
			vector = min(vector, divisor(a.Offsets[axis])*divisor(stride))
		default:
			vector = min(vector, divisor(stride))
		}
	}
	return vector
}

// coalesced returns the layout in which a warp's lanes take neighbouring vectors. Warps keep to rows of their own where
// there are enough, so that work along a row needs no barrier.
func (p pattern) coalesced(m layout.Machine) layout.Layout {
	order := p.shape.Order(p.axis)
	vector := min(p.vector, max(len(order)-m.Lanes-m.Warps, layout.Log(max(4/p.size, 1))))
	if first := vector + m.Lanes; first < len(order) {
		across := layout.Without(order[first:], p.shape.Axis(p.axis))
		across = across[:min(len(across), m.Warps)]
		order = slices.Concat(order[:first], across, layout.Without(order[first:], across))
	}
	return m.Blocked(order, vector)
}

// coalescedLike is coalesced, but leaves each element in its warp if whole lines of the cache are.
func (p pattern) coalescedLike(in layout.Layout, m layout.Machine) layout.Layout {
	order := layout.Without(p.shape.Order(p.axis), in.Warps)
	line := p.shape.Axis(p.axis)[:min(p.run, layout.Log(4*sectorBytes/p.size))]
	if in.Copies() != 0 || len(layout.Without(line, in.Warps)) < len(line) || len(order) < m.Lanes+p.vector {
		return p.coalesced(m)
	}
	like := layout.Machine{Lanes: m.Lanes}.Blocked(slices.Concat(line, layout.Without(in.Lanes, line), layout.Without(order, line, in.Lanes)), p.vector)
	like.Warps = in.Warps
	return like
}

// vectorIn returns the bits of registers that one instruction can cover.
func (p pattern) vectorIn(in layout.Layout) []int {
	if p.vector == 0 {
		return nil
	}
	bits, n := p.shape.Axis(p.axis), 0
	for n < p.vector && slices.Contains(in.Regs, bits[n]) {
		n++
	}
	return bits[:n]
}

// suits reports whether an access in a layout wastes too little to be worth a conversion.
func (p pattern) suits(in layout.Layout) bool {
	if p.run == 0 || in.Len() <= 2 {
		return true
	}
	bits, n := p.shape.Axis(p.axis)[:p.run], len(p.vectorIn(in))
	for p.size<<n >= sectorBytes/2 && n < len(bits) && slices.Contains(in.Regs, bits[n]) && slices.Contains(in.Lanes, bits[min(n+1, len(bits)-1)]) {
		n++ // two instructions share each sector
	}
	for n < len(bits) && slices.Contains(in.Lanes, bits[n]) {
		n++
	}
	return n == len(bits) || p.size<<n >= sectorBytes
}

// locator gives the pointer to a register's element, and whether to access it, which is nil for true.
type locator func(index int) (p, on *ir.Value)

func (l *lowering) locate(op *ir.Op, in layout.Layout) locator {
	places := l.placesOf(shapeOf(op.Args[0]), in)
	if isViewAccess(op) {
		return l.locateInView(op.ViewAccess(), places)
	}
	pointers, mask := l.tile(op.Args[0], in), l.tile(maskOf(op), in)
	return func(index int) (p, on *ir.Value) {
		return pointers.at(index), l.both(mask.at(index), places.real(index))
	}
}

// locateInView keeps apart what differs between tiles, threads and registers. So along a contiguous axis a register
// costs one comparison with a constant, and its offset is a constant too.
func (l *lowering) locateInView(a ir.ViewAccess, places *places) locator {
	base, strides, offsets := l.scalar(a.Base), l.scalars(a.Strides), l.scalars(a.Offsets)
	tileStart := l.Int(ir.Scalar(ir.I64), 0)
	var whole *ir.Value
	bounds := make([]func(coordinate int, on *ir.Value) *ir.Value, len(places.shape))
	for axis, stride := range strides {
		tileStart = l.Arith(ir.OpAdd, tileStart, l.Arith(ir.OpMul, offsets[axis], stride))
		own := axis - a.Leading()
		if own >= 0 {
			base = l.Arith(ir.OpAddPtr, base, l.Arith(ir.OpMul, l.Convert(ir.OpZExt, places.start(own), ir.I64), stride))
		}
		switch {
		case a.Inside.Has(axis):
		case own < 0 || places.shape[own] == 1:
			whole = l.both(whole, l.Cmp(ir.Lt, offsets[axis], l.scalar(a.Sizes[axis])))
			if l.facts.Of(a.Offsets[axis]).Min < 0 {
				whole = l.both(whole, l.compare(ir.Ge, offsets[axis], 0))
			}
		default:
			bounds[own] = l.bound(a, axis, places)
		}
	}
	base = l.Arith(ir.OpAddPtr, base, tileStart)
	// Each pointer follows from the one before, so that a loop holds a few steps in registers rather than every offset.
	previous, outermost := 0, -1
	for axis := range places.shape {
		if places.shape.Coordinate(places.in.Index(places.in.Len()-1), axis) != 0 && (outermost < 0 || !isOne(a.Strides[a.Leading()+axis])) {
			outermost = axis
		}
	}
	return func(index int) (p, on *ir.Value) {
		along := 0
		for axis := range bounds {
			coordinate, stride := places.shape.Coordinate(index, axis), strides[a.Leading()+axis]
			if step := coordinate - places.shape.Coordinate(previous, axis); isOne(a.Strides[a.Leading()+axis]) {
				along += coordinate
			} else if step != 0 {
				base = l.Arith(ir.OpAddPtr, base, l.with(ir.OpMul, stride, step))
			}
		}
		previous, on = index, whole
		for _, axis := range append(layout.Without(layout.Span(0, len(bounds)), []int{outermost}), outermost) {
			if axis >= 0 && bounds[axis] != nil {
				on = bounds[axis](places.shape.Coordinate(index, axis), on)
			} else if axis >= 0 {
				on = l.both(on, places.realAlong(index, axis))
			}
		}
		return l.Arith(ir.OpAddPtr, base, l.I32(along)), on
	}
}

// clamped returns the i32 from 0 to most that is nearest to the i64 n.
func (l *lowering) clamped(n *ir.Value, most int) *ir.Value {
	n = l.Select(l.compare(ir.Lt, n, most), n, l.Int(n.Type, int64(most)))
	return l.Select(l.compare(ir.Gt, n, 0), l.Convert(ir.OpNarrow, n, ir.I32), l.I32(0))
}

// bound returns a function that says whether a register is on, and its coordinate along one axis puts it inside a view.
func (l *lowering) bound(a ir.ViewAccess, axis int, places *places) func(coordinate int, on *ir.Value) *ir.Value {
	own, offset := axis-a.Leading(), l.scalar(a.Offsets[axis])
	relative := func(edge *ir.Value) *ir.Value {
		return l.Arith(ir.OpSub, l.clamped(l.Arith(ir.OpSub, edge, offset), places.shape[own]), places.start(own))
	}
	var start *ir.Value
	if l.facts.Of(a.Offsets[axis]).Min < 0 {
		start = relative(l.zero(offset.Type))
	}
	end := relative(l.scalar(a.Sizes[axis]))
	return func(coordinate int, on *ir.Value) *ir.Value {
		if on = l.compare(ir.Gt, l.pick(on, end, l.I32(0)), coordinate); start == nil {
			return on
		}
		return l.both(on, l.compare(ir.Le, start, coordinate))
	}
}
