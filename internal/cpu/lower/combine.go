package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// combine applies the combiner of a reduction or a scan to vectors.
func (l *lowering) combine(op *ir.Op, x, y []*ir.Value) []*ir.Value {
	block := op.Blocks[0]
	values := ir.Mapping{}
	values.Set(block.Params, slices.Concat(x, y))
	find := func(sources []*ir.Value) []*ir.Value {
		found := make([]*ir.Value, len(sources))
		for i, v := range sources {
			if found[i] = values[v]; found[i] == nil {
				found[i] = l.scalars[v.ID]
			}
		}
		return found
	}
	for _, inner := range block.Ops {
		if inner.Code == ir.OpConst {
			values[inner.Result()] = l.compute(inner, nil)[0]
		} else {
			values[inner.Result()] = l.apply(inner, find(inner.Args))
		}
	}
	return l.splats(find(block.Yields))
}

func (l *lowering) splats(values []*ir.Value) []*ir.Value {
	return each(values, l.Splat)
}

func each(values []*ir.Value, change func(*ir.Value) *ir.Value) []*ir.Value {
	changed := make([]*ir.Value, len(values))
	for i, v := range values {
		changed[i] = change(v)
	}
	return changed
}

// selectAll picks between two lists of vectors. A nil condition is true.
func (l *lowering) selectAll(cond *ir.Value, x, y []*ir.Value) []*ir.Value {
	if cond == nil {
		return x
	}
	picked := make([]*ir.Value, len(x))
	for i := range picked {
		picked[i] = l.Select(cond, x[i], y[i])
	}
	return picked
}

func (l *lowering) shuffleAll(values []*ir.Value, source func(lane int) int) []*ir.Value {
	return each(values, func(x *ir.Value) *ir.Value { return l.Shuffle(x, nil, source) })
}

// column returns one vector of each operand.
func (l *lowering) column(operands []vectors, u int) []*ir.Value {
	x := make([]*ir.Value, len(operands))
	for i, operand := range operands {
		x[i] = l.Splat(operand.at(u))
	}
	return x
}

// identityOf returns the element that op's combiner ignores, if it is known to have one.
func identityOf(op *ir.Op) (bits uint64, ok bool) {
	code, simple := op.Combiner()
	if !simple {
		return 0, false
	}
	return ir.Identity(code, op.Args[0].Type.Elem)
}

// startCombining returns the running values at the start of a line.
func (l *lowering) startCombining(op *ir.Op) []*ir.Value {
	bits, _ := identityOf(op)
	return each(op.Args, func(x *ir.Value) *ir.Value { return l.Const(l.Vector(heldAs(x.Type.Elem)), bits) })
}

// continued combines running values with what comes at a position, where 0 means that there are none yet.
func (l *lowering) continued(op *ir.Op, running, x []*ir.Value, position coord, startsAsIdentity bool) []*ir.Value {
	if position == (coord{}) {
		return x
	}
	combined := l.combine(op, running, x)
	if startsAsIdentity {
		return combined
	}
	return l.selectAll(l.Cmp(ir.Ne, l.number(position), l.long(0)), combined, x)
}

// reduceAlong adds a stretch to the running values, lane by lane. Its vectors are combined among themselves first,
// so a trip adds one op to the chain that is carried round the loop.
func (l *lowering) reduceAlong(op *ir.Op, at *index, running []*ir.Value) []*ir.Value {
	operands, s := l.evalAll(op.Args, at), at.along
	x := l.column(operands, 0)
	for u := 1; u < s.count; u++ {
		x = l.combine(op, x, l.column(operands, u))
	}
	_, hasIdentity := identityOf(op)
	return l.selectAll(s.live, l.continued(op, running, x, s.absolute, hasIdentity), running)
}

// reduceLanes combines the first n lanes of running values into scalars.
func (l *lowering) reduceLanes(op *ir.Op, running []*ir.Value, n int) []*ir.Value {
	_, hasIdentity := identityOf(op)
	for half := l.ISA.Lanes / 2; half > 0; half /= 2 {
		if n <= half {
			continue
		}
		var paired *ir.Value
		if n < 2*half && !hasIdentity {
			paired = l.FirstLanes(l.long(n - half))
		}
		others := l.shuffleAll(running, func(lane int) int { return lane ^ half })
		running, n = l.selectAll(paired, l.combine(op, running, others), running), half
	}
	return each(running, func(x *ir.Value) *ir.Value { return l.Extract(x, 0) })
}

// scanAlong scans a stretch, given the totals of the line so far in every lane, and returns the new totals.
func (l *lowering) scanAlong(op *ir.Op, at *index, totals []*ir.Value) []*ir.Value {
	operands, s := l.evalAll(op.Args, at), at.along
	_, hasIdentity := identityOf(op)
	results := make([]vectors, len(op.Results))
	for u := range s.count {
		x := l.scanLanes(op, l.column(operands, u))
		position, started := s.absolute.plus(u*s.lanes), hasIdentity || u > 0
		for i, v := range l.continued(op, totals, x, position, started) {
			results[i] = append(results[i], v)
		}
		// Taking the total from x rather than from the result keeps the shuffle out of the carried chain.
		totals = l.continued(op, totals, l.shuffleAll(x, func(int) int { return s.lanes - 1 }), position, started)
	}
	for i, v := range op.Results {
		l.remember(v, at, results[i])
	}
	return totals
}

// scanLanes scans within vectors. At each stage the upper half of every group of lanes takes in the last lane of the
// lower half, so only the last stages move anything far.
func (l *lowering) scanLanes(op *ir.Op, x []*ir.Value) []*ir.Value {
	for half := 1; half < min(l.ISA.Lanes, op.Args[0].Type.Shape.Dim(op.Axis())); half *= 2 {
		before := l.shuffleAll(x, func(lane int) int { return lane&^(2*half-1) + half - 1 })
		x = l.selectAll(l.lanesWhere(func(lane int) bool { return lane&half != 0 }), l.combine(op, before, x), x)
	}
	return x
}

// combineAcross takes a stretch into a reduction or a scan along an outer extent.
func (l *lowering) combineAcross(op *ir.Op, at *index) {
	extent := extentOf(op.Args[0].Type.Shape, op.Axis())
	position := at.coords[extent]
	earlier := at.moved(extent, coord{v: l.with(ir.OpSMax, l.number(position.plus(-1)), 0)})
	if op.Code == ir.OpReduce {
		earlier.coords, earlier.axis = slices.Delete(earlier.coords, extent, extent+1), at.axis-1
	}
	operands := l.evalAll(op.Args, at)
	running, results := make([]vectors, len(op.Results)), make([]vectors, len(op.Results))
	for i, v := range op.Results {
		running[i] = l.read(l.buffers[v.ID], v.Type.Elem, earlier)
	}
	for u := range at.along.count {
		for i, x := range l.continued(op, l.column(running, u), l.column(operands, u), position, false) {
			results[i] = append(results[i], x)
		}
	}
	for i, v := range op.Results {
		if op.Code == ir.OpReduce {
			l.write(l.buffers[v.ID], earlier, results[i])
		} else {
			l.remember(v, at, results[i])
		}
	}
}
