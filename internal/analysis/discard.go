package analysis

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Discards reports whether nothing that f does depends on the elements of a matrix that lie beyond a limit. In
//
//	a = load p + (rows % m)·k + cols; c = dot(a, b); store q, c, rows < m
//
// the rows of a from m on reach only those rows of c, which the mask keeps from memory.
func (facts *Facts) Discards(f *ir.Func, matrix *ir.Value, beyond Limit) bool {
	d := discarder{facts: facts, limit: beyond, axes: map[*ir.Value]int{matrix: beyond.Axis}, ok: true}
	for known := 0; known != len(d.axes) && d.ok; { // until nothing new comes round a loop
		known = len(d.axes)
		for op := range f.All() {
			d.follow(op)
		}
	}
	return d.ok
}

type discarder struct {
	facts *Facts
	limit Limit
	axes  map[*ir.Value]int // of each tile that depends on the matrix, the axis beyond whose limit it does
	ok    bool
}

func (d *discarder) depends(v *ir.Value) bool {
	_, found := d.axes[v]
	return found
}

func (d *discarder) mark(axis int, values ...*ir.Value) {
	for _, v := range values {
		if old, found := d.axes[v]; found && old != axis {
			d.ok = false
		}
		d.axes[v] = axis
	}
}

// pass marks to like from, and reports whether there was anything to mark.
func (d *discarder) pass(from *ir.Value, to ...*ir.Value) bool {
	if d.depends(from) {
		d.mark(d.axes[from], to...)
	}
	return d.depends(from)
}

func (d *discarder) follow(op *ir.Op) {
	if op.Code == ir.OpFor {
		d.followLoop(op)
		return
	}
	for _, block := range op.Blocks {
		for i, v := range block.Yields {
			if op.Code == ir.OpIf {
				d.pass(v, op.Results[i])
			} else if d.depends(v) {
				d.ok = false
			}
		}
	}
	for place, arg := range op.Args {
		if d.depends(arg) && !d.followArg(op, place, d.axes[arg]) {
			d.ok = false
		}
	}
}

// followLoop lets a tile be carried only where the limit means the same in every iteration.
func (d *discarder) followLoop(op *ir.Op) {
	for i, carried := range op.Carried() {
		d.pass(op.Init()[i], carried, op.Results[i])
		if !d.pass(op.Next()[i], carried, op.Results[i]) {
			continue
		}
		loop := LoopOf(op)
		terms := slices.Concat(d.form(d.limit.Index).Terms, d.form(d.limit.Bound).Terms)
		if slices.ContainsFunc(terms, func(t Term) bool { return !loop.Invariant(t.Value) }) {
			d.ok = false
		}
	}
}

// followArg reports whether op keeps apart what it makes of the elements of one argument beyond the limit.
func (d *discarder) followArg(op *ir.Op, place, axis int) bool {
	switch {
	case op.Code.IsElementwise():
		d.mark(axis, op.Result())
		return !op.MayDivideByZero()
	case op.Code == ir.OpDot:
		d.mark(axis, op.Result())
		return op.Result().Type.Shape.Rank() == 2 && (place == axis || place == 2)
	case op.Code == ir.OpReduce || op.Code == ir.OpScan:
		d.mark(axis, op.Results...)
		return op.Axis() != axis
	case op.Code == ir.OpStore:
		return place == 1 && d.masksOff(op.Mask(), axis)
	case op.Code == ir.OpAtomic:
		d.mark(axis, op.Result())
		return place == 1 && d.masksOff(op.Mask(), axis)
	case len(op.Results) != 1:
		return false
	}
	for own := range op.Result().Type.Shape.Rank() {
		if source, ok := sourceAxis(op, own); ok && source == axis {
			d.mark(own, op.Result())
			return true
		}
	}
	return false
}

// masksOff reports whether a mask is false beyond the limit along an axis.
func (d *discarder) masksOff(mask *ir.Value, axis int) bool {
	w := newAffineWalk(d.facts)
	w.mask(mask, places{axis, -1}) // the terms that it cannot read only mask off more
	return len(w.Wraps) == 0 && slices.ContainsFunc(w.Limits, func(l Limit) bool {
		return !l.Inclusive && d.equal(l.Index, d.limit.Index) && d.equal(l.Bound, d.limit.Bound)
	})
}

func unextended(v *ir.Value) *ir.Value {
	for v.Is(ir.OpSExt) {
		v = v.Def.Args[0]
	}
	return v
}

func (d *discarder) form(v *ir.Value) Linear { return LinearOf(d.facts, unextended(v), nil) }

// equal reports whether two scalars are the same, or two tiles that count up along one axis.
func (d *discarder) equal(a, b *ir.Value) bool {
	x, y, kind := d.form(a), d.form(b), unextended(a).Type.Elem
	difference := x.Plus(y.Times(-1))
	return kind == unextended(b).Type.Elem && difference.Bits >= kind.Bits() && len(difference.Terms) == 0 &&
		x.Rest == y.Rest && x.Rest.Max-x.Rest.Min == int64(a.Type.Shape.Size()-1)
}
