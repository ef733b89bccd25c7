package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// derive emits, in any layout, the result of an op that is index arithmetic or only moves elements.
func derive(e *emitter, op *ir.Op, want layout.Layout) tile.Distributed {
	v := op.Result()
	switch {
	case op.Code == ir.OpIota:
		places := e.places(v, want)
		return e.fill(v, want, func(index int) *ir.Value { return places.Coordinate(index, op.Axis()) })
	case op.Code.IsElementwise():
		return elementwise(e, op, want)
	case op.Code == ir.OpConcat:
		return concat(e, op, want)
	}
	source, from := op.Args[0], layout.SourceBits(op)
	x, start := e.in(source, want.Map(from, layout.ShapeOf(source).Bits())), 0
	if cut, ok := op.Attr.(ir.Cut); ok {
		start = cut.Start << x.Shape.Start(cut.Axis)
	}
	return e.fill(v, want, func(index int) *ir.Value { return x.At(start | layout.Deposit(index, from)) })
}

// concat joins equal parts. Where threads tell the parts apart, each takes all of them and selects.
func concat(e *emitter, op *ir.Op, want layout.Layout) tile.Distributed {
	shape, part, from := layout.ShapeOf(op.Result()), layout.ShapeOf(op.Args[0]), layout.SourceBits(op)
	which := shape.Axis(op.Axis())[layout.Log(part[op.Axis()]):]
	parts := make([]tile.Distributed, len(op.Args))
	for i, arg := range op.Args {
		parts[i] = e.in(arg, want.Map(from, part.Bits()))
	}
	threads := want.Threads()
	return e.fill(op.Result(), want, func(index int) (x *ir.Value) {
		for i, part := range parts {
			place, y := layout.Deposit(i, which), part.At(layout.Deposit(index, from))
			switch {
			case (place^index)&layout.Mask(which)&layout.Mask(want.Regs) != 0: // this register has another part
			case x == nil:
				x = y
			default:
				x = e.Pick(e.ThreadIs(layout.Extract(layout.Mask(which), threads), layout.Extract(place, threads)), y, x)
			}
		}
		return x
	})
}

// elementwise emits op once for each distinct set of operands, and once for each run of elements that are known to be equal.
func elementwise(e *emitter, op *ir.Op, in layout.Layout) tile.Distributed {
	args := make([]tile.Distributed, len(op.Args))
	for i, arg := range op.Args {
		args[i] = e.in(arg, in)
	}
	values := inPairs(e, op, args)
	if values == nil {
		values = byReciprocals(e, op, args)
	}
	if values != nil {
		return tile.Distributed{Layout: in, Shape: layout.ShapeOf(op.Result()), Values: values}
	}
	done, v := map[[3]*ir.Value]*ir.Value{}, op.Result()
	constant := e.plan.Constant(v)
	return e.fill(v, in, func(index int) *ir.Value {
		operands, reg := make([]*ir.Value, len(args)), in.Reg(index&^constant)
		for i, arg := range args {
			operands[i] = arg.Values[reg]
		}
		var key [3]*ir.Value
		copy(key[:], operands)
		if done[key] == nil || len(operands) > len(key) {
			done[key] = e.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: operands}, v.Type.Element())[0]
		}
		return done[key]
	})
}

// rescale branches round the arithmetic, in each warp that has no element which needs it. Lanes that could part would have to
// meet again, which takes longer than a vote.
func rescale(e *emitter, op *ir.Op) {
	in := e.plan.Layout(op.Result())
	x, when, factor, offset := e.in(op.Args[0], in), e.in(op.Args[1], in), e.in(op.Args[2], in), e.in(op.Args[3], in)
	needed, conditions := when.Values[0], distinct(when.Values)
	for _, on := range conditions[1:] {
		needed = e.Arith(ir.OpOr, needed, on)
	}
	if len(conditions) > 1 { // one alone is a scalar's
		needed = e.CmpImm(ir.Ne, e.Ballot(needed, e.Target.WarpSize), 0)
	}
	x.Values = e.If(needed, func() (values []*ir.Value) {
		for reg, old := range x.Values {
			scaled := e.Arith(ir.OpSub, e.Arith(ir.OpMul, old, factor.Values[reg]), offset.Values[reg])
			values = append(values, e.Select(when.Values[reg], scaled, old))
		}
		return values
	}, func() []*ir.Value { return x.Values })
	e.set(op.Result(), x)
}

// asm emits a copy of inline assembly for each group of a thread's elements. As in Triton, narrow elements of a group
// share a word, and a group that the thread cannot fill is made up with repeats.
func asm(e *emitter, op *ir.Op) {
	pack, in := op.Attr.(ir.Asm).Pack, e.Machine.Scalar()
	if values := slices.Concat(op.Results, op.Args); len(values) > 0 {
		in = e.plan.Layout(values[0])
	}
	perWord := func(v *ir.Value) int {
		if v.Type.Elem == ir.I1 {
			return 1
		}
		return min(max(4/v.Type.Elem.Bytes(), 1), pack)
	}
	var types []ir.Type
	for _, v := range op.Results {
		word := v.Type.Element()
		if perWord(v) > 1 {
			word = ir.Scalar(ir.IntKind(perWord(v) * v.Type.Elem.Bits()))
		}
		types = append(types, slices.Repeat([]ir.Type{word}, pack/perWord(v))...)
	}
	results := make([][]*ir.Value, len(op.Results))
	for first := 0; first < in.Len(); first += pack {
		var args []*ir.Value
		for _, v := range op.Args {
			regs, group := e.in(v, in).Values, make([]*ir.Value, pack)
			for i := range group {
				group[i] = regs[(first+i)%len(regs)]
			}
			if perWord(v) > 1 {
				group = tile.PackEach(e.Builder, group, perWord(v))
			}
			args = append(args, group...)
		}
		words := e.Emit(&ir.Op{Code: ir.OpAsm, Attr: op.Attr, Args: args}, types...)
		for i, v := range op.Results {
			for _, word := range words[:pack/perWord(v)] {
				if perWord(v) == 1 {
					results[i] = append(results[i], word)
				} else {
					results[i] = append(results[i], e.Unpack(word, v.Type.Elem)...)
				}
			}
			words = words[pack/perWord(v):]
		}
	}
	for i, v := range op.Results {
		e.set(v, tile.Distributed{Layout: in, Shape: layout.ShapeOf(v), Values: results[i][:in.Len()]})
	}
}
