package analysis

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Rectangle describes an access to a matrix through pointers. Of
//
//	load p + (m0 + rows)·stride + cols, m0 + rows < m
//
// it says that a step down is stride and a step across is 1, and that the mask holds until m0 + rows reaches m.
//
// It rests on the ops alone, and never on a promise of contiguity: authors make false ones of rows that wrap.
type Rectangle struct {
	Slopes     [2]Slope
	Limits     []Limit     // of the mask
	Conditions []*ir.Value // the rest of the mask: each has one value in all its elements
	Wraps      []Limit     // beyond which the slopes do not hold, as m is in (m0 + rows) % m
	Unwrapped  ir.Mapping  // the tile that each wrapped one equals within those
	Narrow     bool        // offsets of 32 bits may overflow, so that the slopes hold only modulo 2³²
}

// Slope is what a step along an axis adds: Scale, times Factor unless that is nil.
type Slope struct {
	Scale  int64
	Factor *ir.Value
}

// Limit holds for the first elements along an axis: those for which Index, which counts up without overflow, is below the
// scalar Bound, or if Inclusive is at most that.
type Limit struct {
	Axis         int
	Index, Bound *ir.Value
	Inclusive    bool
}

// RectangleOf describes an access with the given pointers and mask, and reports which of the two it could.
func (facts *Facts) RectangleOf(pointers, mask *ir.Value) (r Rectangle, affine, bounded bool) {
	w := newAffineWalk(facts)
	p, affine := w.value(pointers, places{0, 1})
	bounded = affine && w.mask(mask, places{0, 1})
	w.Slopes, w.Narrow = p.slopes, p.narrow
	return w.Rectangle, affine, bounded
}

// SlopeRange returns the bounds of a slope.
func (facts *Facts) SlopeRange(s Slope) Interval {
	if s.Factor == nil {
		return Interval{s.Scale, s.Scale}
	}
	return facts.Range(s.Factor).Times(Interval{s.Scale, s.Scale})
}

const maxAffineOps = 256

type affineWalk struct {
	Rectangle
	facts  *Facts
	budget int
}

func newAffineWalk(facts *Facts) *affineWalk {
	return &affineWalk{Rectangle{Unwrapped: ir.Mapping{}}, facts, maxAffineOps}
}

// places holds, for each axis of the access, the axis of some tile that runs along it, or −1.
type places [2]int

// affine is a tile whose elements are its first plus multiples of the slopes, modulo the width of its kind.
type affine struct {
	slopes [2]Slope
	narrow bool // or else only modulo 2³²
}

// line returns the one axis along which x changes, if it counts up by one there.
func (x affine) line() (axis int, ok bool) {
	axis = slices.Index(x.slopes[:], Slope{Scale: 1})
	return axis, axis >= 0 && x.slopes[1-axis] == Slope{}
}

// scalarOf returns the scalar that all of v is, or nil.
func scalarOf(v *ir.Value) *ir.Value {
	if v.Type.IsScalar() {
		return v
	}
	return v.Splat()
}

// sourceAxis returns the axis of a broadcast's, a reshape's or a permutation's argument that an axis of its result runs
// along, or −1. It fails for other ops, and for a reshape that does more than add and drop axes of one element.
func sourceAxis(op *ir.Op, axis int) (source int, ok bool) {
	if op.Code != ir.OpBroadcast && op.Code != ir.OpReshape && op.Code != ir.OpPermute {
		return -1, false
	}
	from, to := op.Args[0].Type.Shape, op.Result().Type.Shape
	long := func(s ir.Shape) (axes []int) {
		for axis, n := range s.Dims() {
			if n > 1 {
				axes = append(axes, axis)
			}
		}
		return axes
	}
	sources, results := long(from), long(to)
	switch {
	case op.Code == ir.OpReshape && !slices.EqualFunc(sources, results, func(a, b int) bool { return from.Dim(a) == to.Dim(b) }):
		return -1, false
	case !slices.Contains(results, axis):
		return -1, true
	case op.Code == ir.OpReshape:
		return sources[slices.Index(results, axis)], true
	case op.Code == ir.OpPermute:
		return op.Attr.(ir.Perm).At(axis), true
	case slices.Contains(sources, axis):
		return axis, true
	}
	return -1, true
}

func (at places) through(op *ir.Op) (source places, ok bool) {
	source[0], _ = sourceAxis(op, at[0])
	source[1], ok = sourceAxis(op, at[1])
	return source, ok
}

func (w *affineWalk) value(v *ir.Value, at places) (x affine, ok bool) {
	w.budget--
	if scalarOf(v) != nil {
		return x, true
	}
	op := v.Def
	if kind := v.Type.Elem; op == nil || w.budget < 0 || kind != ir.I32 && kind != ir.I64 && kind != ir.Ptr {
		return x, false
	}
	if source, ok := at.through(op); ok {
		return w.value(op.Args[0], source)
	}
	switch op.Code {
	case ir.OpIota:
		if axis := slices.Index(at[:], op.Axis()); axis >= 0 {
			x.slopes[axis].Scale = 1
		}
		return x, true
	case ir.OpSExt, ir.OpZExt:
		return w.extended(op.Args[0], at, op.Code == ir.OpSExt)
	case ir.OpNarrow:
		return w.value(op.Args[0], at)
	case ir.OpAdd, ir.OpSub, ir.OpAddPtr:
		return w.sum(op, at)
	case ir.OpMul, ir.OpShl:
		return w.product(op, at)
	case ir.OpSRem, ir.OpURem:
		return w.remainder(op, at)
	case ir.OpSelect:
		return w.clamp(op, at)
	}
	return x, false
}

func (w *affineWalk) extended(v *ir.Value, at places, signed bool) (x affine, ok bool) {
	x, ok = w.value(v, at)
	if ok && v.Type.Elem != ir.I64 && (!w.neverOverflows(v, x, at) || !signed && w.facts.Range(v).Min < 0) {
		x.narrow = true
	}
	return x, ok
}

// neverOverflows reports whether neighbours in v, read as signed, differ by just the slopes.
func (w *affineWalk) neverOverflows(v *ir.Value, x affine, at places) bool {
	width := v.Type.Elem.Bits()
	if axis, ok := x.line(); ok && (width == 32 || !x.narrow) && w.startsAligned(v, at[axis]) {
		return true
	}
	// An overflow would put two neighbours half the kind's range apart, or more.
	half := Interval{0, 1<<31 - 1}
	if width == 64 && !x.narrow {
		half.Max = MaxSum
	}
	bounds := w.facts.Range(v)
	return x.slopes == [2]Slope{} ||
		half.Contains(bounds.Plus(bounds.Negated()).Max) && w.facts.SlopeRange(x.slopes[0]).Within(half) && w.facts.SlopeRange(x.slopes[1]).Within(half)
}

// coverOf returns the power of two that covers an axis of v.
func coverOf(v *ir.Value, axis int) int { return 1 << bits.Len(uint(v.Type.Shape.Dim(axis)-1)) }

func (w *affineWalk) startsAligned(v *ir.Value, axis int) bool {
	return w.facts.DivisibilityAt(v, axis, coverOf(v, axis)) >= int64(coverOf(v, axis))
}

// staysOnOneSide reports whether a tile that counts up along an axis never has a multiple of bound after its first element.
func (w *affineWalk) staysOnOneSide(v *ir.Value, axis int, bound *ir.Value) bool {
	return w.startsAligned(v, axis) && w.facts.Divisor(bound) >= int64(coverOf(v, axis))
}

func (w *affineWalk) sum(op *ir.Op, at places) (affine, bool) {
	x, first := w.value(op.Args[0], at)
	var y affine
	var second bool
	if op.Code == ir.OpAddPtr {
		y, second = w.extended(op.Args[1], at, true)
	} else {
		y, second = w.value(op.Args[1], at)
	}
	for axis, s := range y.slopes {
		if op.Code == ir.OpSub {
			s.Scale = -s.Scale
		}
		switch own := x.slopes[axis]; {
		case s.Scale == 0:
		case own.Scale != 0 && own.Factor != s.Factor:
			return x, false
		case own.Scale+s.Scale == 0:
			x.slopes[axis] = Slope{}
		default:
			x.slopes[axis] = Slope{own.Scale + s.Scale, s.Factor}
		}
	}
	x.narrow = x.narrow || y.narrow
	return x, first && second
}

func (w *affineWalk) product(op *ir.Op, at places) (affine, bool) {
	tile, by := op.Args[0], scalarOf(op.Args[1])
	if by == nil && op.Code == ir.OpMul {
		tile, by = op.Args[1], scalarOf(op.Args[0])
	}
	if by == nil {
		return affine{}, false
	}
	factor := w.factor(by)
	if op.Code == ir.OpShl {
		if factor.Factor != nil || factor.Scale < 0 || factor.Scale > 30 {
			return affine{}, false
		}
		factor.Scale = 1 << factor.Scale
	}
	x, ok := w.value(tile, at)
	for axis, s := range x.slopes {
		scale := Interval{s.Scale, s.Scale}.Times(Interval{factor.Scale, factor.Scale})
		switch {
		case scale.Magnitude() > MaxScale || s.Factor != nil && factor.Factor != nil:
			return x, false
		case scale.Min == 0:
			x.slopes[axis] = Slope{}
		case s.Factor != nil:
			x.slopes[axis] = Slope{scale.Min, s.Factor}
		default:
			x.slopes[axis] = Slope{scale.Min, factor.Factor}
		}
	}
	return x, ok
}

// factor takes the constant out of a scalar, and looks through conversions that keep its value.
func (w *affineWalk) factor(v *ir.Value) Slope {
	if n, ok := v.ConstInt(); ok {
		return Slope{Scale: n}
	}
	fits := func(x Interval) bool { return x != Unbounded() && x.Within(RangeOfKind(v.Type.Elem)) }
	switch {
	case v.Is(ir.OpSExt), v.Is(ir.OpNarrow) && fits(w.facts.Range(v.Def.Args[0])), v.Is(ir.OpZExt) && w.facts.Range(v.Def.Args[0]).Min >= 0:
		return w.factor(v.Def.Args[0])
	case v.Is(ir.OpMul):
		n, constant := v.Def.Args[1].ConstInt()
		if s := w.factor(v.Def.Args[0]); constant && fits(w.facts.SlopeRange(s).Times(Interval{n, n})) && max(n, -n, s.Scale, -s.Scale) < 1<<20 {
			return Slope{s.Scale * n, s.Factor}
		}
	}
	return Slope{1, v}
}

// counter returns the axis of the access along which v counts up without overflow.
func (w *affineWalk) counter(v *ir.Value, at places) (axis int, ok bool) {
	x, isAffine := w.value(v, at)
	axis, isLine := x.line()
	return axis, isAffine && isLine && w.neverOverflows(v, x, at)
}

func lineAlong(axis int) (x affine) {
	x.slopes[axis].Scale = 1
	return x
}

// remainder takes index % bound for the index, up to the bound.
func (w *affineWalk) remainder(op *ir.Op, at places) (affine, bool) {
	index, bound := op.Args[0], scalarOf(op.Args[1])
	axis, ok := w.counter(index, at)
	if !ok || bound == nil || w.facts.Range(index).Min < 0 || w.facts.Range(bound).Min < 1 {
		return affine{}, false
	}
	if !w.staysOnOneSide(index, at[axis], bound) {
		w.Wraps = append(w.Wraps, Limit{Axis: axis, Index: index, Bound: bound})
		w.Unwrapped[op.Result()] = index
	}
	return lineAlong(axis), true
}

// clamp takes where(index < bound, index, scalar) for the index, up to the bound.
func (w *affineWalk) clamp(op *ir.Op, at places) (affine, bool) {
	test, index := op.Args[0], op.Args[1]
	if !test.Is(ir.OpCmp) || test.Def.Attr != ir.Lt || test.Def.Args[0] != index || scalarOf(test.Def.Args[1]) == nil || scalarOf(op.Args[2]) == nil {
		return affine{}, false
	}
	axis, ok := w.counter(index, at)
	if !ok {
		return affine{}, false
	}
	w.Wraps = append(w.Wraps, Limit{Axis: axis, Index: index, Bound: scalarOf(test.Def.Args[1])})
	w.Unwrapped[op.Result()] = index
	return lineAlong(axis), true
}

// mask adds each term of a conjunction to the limits or the conditions, and reports whether all of them are such.
func (w *affineWalk) mask(v *ir.Value, at places) bool {
	w.budget--
	op := v.Def
	switch {
	case w.facts.Range(v).Max < 0:
		return true
	case scalarOf(v) != nil:
		w.Conditions = append(w.Conditions, v)
		return true
	case op == nil || w.budget < 0:
		return false
	case op.Code == ir.OpAnd:
		first, second := w.mask(op.Args[0], at), w.mask(op.Args[1], at)
		return first && second
	case op.Code == ir.OpCmp:
		return w.comparison(op, at)
	}
	source, ok := at.through(op)
	return ok && w.mask(op.Args[0], source)
}

func (w *affineWalk) comparison(op *ir.Op, at places) bool {
	pred, index, bound := op.Attr.(ir.Pred), op.Args[0], scalarOf(op.Args[1])
	if pred >= ir.ULt && w.facts.Range(index).Min >= 0 && w.facts.Range(op.Args[1]).Min >= 0 {
		pred -= ir.ULt - ir.Lt
	}
	if bound == nil {
		mirrored := map[ir.Pred]ir.Pred{ir.Lt: ir.Gt, ir.Le: ir.Ge, ir.Gt: ir.Lt, ir.Ge: ir.Le}
		other, ordered := mirrored[pred]
		if !ordered {
			return false
		}
		pred, index, bound = other, op.Args[1], scalarOf(op.Args[0])
	}
	axis, ok := w.counter(index, at)
	switch {
	case !ok || bound == nil:
		return false
	case pred == ir.Lt || pred == ir.Le:
		w.Limits = append(w.Limits, Limit{axis, index, bound, pred == ir.Le})
	case pred == ir.Ge && w.staysOnOneSide(index, at[axis], bound):
		w.Conditions = append(w.Conditions, op.Result())
	default:
		return false
	}
	return true
}
