package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// tile is a value in registers. A scalar is a tile of which every thread holds a copy.
// Padding holds anything, and a register that has only padding in every thread is a constant.
type tile struct {
	layout.Layout
	shape layout.Shape
	regs  []*ir.Value
}

func shapeOf(v *ir.Value) layout.Shape { return v.Type.Shape.Dims() }

func (t tile) element() ir.Type { return t.regs[0].Type }

// at returns the register that holds the element with the given index.
func (t tile) at(index int) *ir.Value { return t.regs[t.Reg(index)] }

func (t tile) atEach(indices []int) []*ir.Value {
	elements := make([]*ir.Value, len(indices))
	for i, index := range indices {
		elements[i] = t.at(index)
	}
	return elements
}

// fill makes a tile like v, with what element gives for the index of each register.
func (l *lowering) fill(v *ir.Value, in layout.Layout, element func(index int) *ir.Value) tile {
	return l.fillShape(shapeOf(v), v.Type, in, element)
}

func (l *lowering) fillShape(shape layout.Shape, of ir.Type, in layout.Layout, element func(index int) *ir.Value) tile {
	t := tile{in, shape, make([]*ir.Value, in.Len())}
	var padding *ir.Value
	for reg := range t.regs {
		if index := in.Index(reg); shape.Holds(index) {
			t.regs[reg] = element(index)
			continue
		}
		if padding == nil {
			padding = l.zero(of)
		}
		t.regs[reg] = padding
	}
	return t
}

// places works out where the elements of a thread are in a tile.
type places struct {
	*emitter
	in     layout.Layout
	shape  layout.Shape
	first  []*ir.Value // by axis: the coordinate of register 0
	checks map[[2]int]*ir.Value
}

func (l *lowering) placesOf(shape layout.Shape, in layout.Layout) *places {
	return &places{l.emitter, in, shape, make([]*ir.Value, len(shape)), map[[2]int]*ir.Value{}}
}

// start returns the thread's least coordinate along an axis.
func (p *places) start(axis int) *ir.Value {
	if p.first[axis] == nil {
		p.first[axis] = p.threadPart(p.in, p.shape.Axis(axis))
	}
	return p.first[axis]
}

func (p *places) coordinate(index, axis int) *ir.Value {
	return p.plus(p.start(axis), p.shape.Coordinate(index, axis))
}

// realAlong returns whether a register's element is within the size of an axis, or nil if it is in every thread.
func (p *places) realAlong(index, axis int) *ir.Value {
	if !p.shape.Padded(axis) || p.shape.Coordinate(index|layout.Mask(p.in.Threads()), axis) < p.shape[axis] {
		return nil
	}
	key := [2]int{axis, p.shape.Coordinate(index, axis)}
	if p.checks[key] == nil {
		p.checks[key] = p.compare(ir.Lt, p.start(axis), p.shape[axis]-key[1])
	}
	return p.checks[key]
}

// real is realAlong for all axes.
func (p *places) real(index int) (all *ir.Value) {
	for axis := range p.shape {
		all = p.both(all, p.realAlong(index, axis))
	}
	return all
}

// copyOf is one form in which a value has been emitted. It can be used while its block is open.
type copyOf struct {
	tile
	block *ir.Block
}

// set records the registers of v.
func (l *lowering) set(v *ir.Value, t tile) {
	l.copies[v.ID] = append(l.copies[v.ID], copyOf{t, l.Block})
}

func (l *lowering) setScalar(v, x *ir.Value) {
	l.set(v, tile{l.machine.Scalar(), nil, []*ir.Value{x}})
}

func (l *lowering) scalar(v *ir.Value) *ir.Value { return l.tile(v, l.scalarLayout).regs[0] }

func (l *lowering) scalars(values []*ir.Value) []*ir.Value {
	lowered := make([]*ir.Value, len(values))
	for i, v := range values {
		lowered[i] = l.scalar(v)
	}
	return lowered
}

// home returns v in the layout that the plan gave it.
func (l *lowering) home(v *ir.Value) tile { return l.tile(v, l.plan.layoutOf(v)) }

// tile returns v in the given layout, and emits what that takes. Indices and masks are worked out anew, and ops that
// only move elements pass the request on, so data is converted at its source, where it is smallest.
func (l *lowering) tile(v *ir.Value, want layout.Layout) (t tile) {
	copies := slices.DeleteFunc(l.copies[v.ID], func(c copyOf) bool { return !l.isOpen(c.block) })
	l.copies[v.ID] = copies
	for _, c := range copies {
		if c.Equal(want) {
			return c.tile
		} else if c.SameThreads(want) {
			return l.fill(v, want, c.at)
		}
	}
	if stored, ok := l.stored[v]; ok {
		t = l.read(stored, want).all()
		l.release(stored.buffer)
		l.set(v, t)
	} else if l.plan.onDemand(v) {
		t = l.derive(v, want)
		l.set(v, t)
	} else {
		l.at(copies[0].block, func() {
			t = l.convert(copies[0].tile, want)
			l.set(v, t)
		})
	}
	return t
}

// derive emits a value that has no registers of its own.
func (l *lowering) derive(v *ir.Value, want layout.Layout) tile {
	op, shape := v.Def, shapeOf(v)
	switch {
	case op.Code == ir.OpIota:
		places := l.placesOf(shape, want)
		return l.fill(v, want, func(index int) *ir.Value { return places.coordinate(index, op.Axis()) })
	case op.Code.IsElementwise():
		return l.elementwise(op, want)
	case op.Code == ir.OpConcat:
		return l.concat(op, want)
	}
	source, from := op.Args[0], sourceBits(op)
	x, start := l.tile(source, want.Map(from, shapeOf(source).Bits(), false)), 0
	if cut, ok := op.Attr.(ir.Cut); ok {
		start = cut.Start << x.shape.Start(cut.Axis)
	}
	return l.fill(v, want, func(index int) *ir.Value { return x.at(start | layout.Deposit(index, from)) })
}

// sourceBits maps the bits of a result's index onto those of the op's first argument, if the op moves elements in a way
// that bits can describe. Otherwise it returns nil.
func sourceBits(op *ir.Op) []int {
	if len(op.Args) == 0 || len(op.Results) != 1 {
		return nil
	}
	to, from := shapeOf(op.Result()), shapeOf(op.Args[0])
	switch op.Code {
	case ir.OpBroadcast:
		return to.Into(from)
	case ir.OpReshape:
		if slices.Equal(runs(to), runs(from)) {
			return layout.Span(0, to.Bits())
		}
	case ir.OpPermute:
		bits := make([]int, to.Bits())
		for axis := range to {
			copy(bits[to.Start(axis):], from.Axis(op.Attr.(ir.Perm).At(axis)))
		}
		return bits
	case ir.OpSlice:
		// The rest of the source rides along in registers, so it must not be much.
		if cut := op.Attr.(ir.Cut); cut.Start%(1<<layout.Log(to[cut.Axis])) == 0 && from.Bits()-to.Bits() <= 2 {
			return to.Into(from)
		}
	case ir.OpConcat:
		unlike := func(part *ir.Value) bool { return part.Type != op.Args[0].Type }
		if !from.Padded(op.Axis()) && !slices.ContainsFunc(op.Args, unlike) {
			return to.Into(from)
		}
	}
	return nil
}

// runs merges each axis with those after it that have no padding. Shapes with equal runs number their elements alike.
func runs(shape layout.Shape) []int {
	merged := []int{1}
	for axis, size := range shape {
		if shape.Padded(axis) && merged[len(merged)-1] > 1 {
			merged = append(merged, 1)
		}
		merged[len(merged)-1] *= size
	}
	return merged
}

// concat joins equal parts. Where threads tell the parts apart, each takes all of them and selects.
func (l *lowering) concat(op *ir.Op, want layout.Layout) tile {
	shape, part, from := shapeOf(op.Result()), shapeOf(op.Args[0]), sourceBits(op)
	which := shape.Axis(op.Axis())[layout.Log(part[op.Axis()]):]
	parts := make([]tile, len(op.Args))
	for i, arg := range op.Args {
		parts[i] = l.tile(arg, want.Map(from, part.Bits(), false))
	}
	threads := want.Threads()
	return l.fill(op.Result(), want, func(index int) (x *ir.Value) {
		for i, t := range parts {
			if place := layout.Deposit(i, which); (place^index)&layout.Mask(which)&layout.Mask(want.Regs) != 0 {
				continue
			} else if y := t.at(layout.Deposit(index, from)); x == nil {
				x = y
			} else {
				x = l.pick(l.threadIs(layout.Extract(layout.Mask(which), threads), layout.Extract(place, threads)), y, x)
			}
		}
		return x
	})
}

// elementwise emits op once for each distinct set of operands.
func (l *lowering) elementwise(op *ir.Op, in layout.Layout) tile {
	args := make([]tile, len(op.Args))
	for i, arg := range op.Args {
		args[i] = l.tile(arg, in)
	}
	done, v := map[[3]*ir.Value]*ir.Value{}, op.Result()
	return l.fill(v, in, func(index int) *ir.Value {
		var key [3]*ir.Value
		operands, reg := make([]*ir.Value, len(args)), in.Reg(index)
		for i, arg := range args {
			operands[i] = arg.regs[reg]
		}
		if copy(key[:], operands); done[key] == nil || len(operands) > len(key) {
			done[key] = l.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: operands}, v.Type.Element())[0]
		}
		return done[key]
	})
}
