package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// combiner emits a reduction or a scan.
type combiner struct {
	*evaluator
	op *ir.Op
}

// combine applies the op's combiner to vectors.
func (c combiner) combine(x, y []*ir.Value) []*ir.Value {
	block := c.op.Blocks[0]
	values := ir.Mapping{}
	values.Set(block.Params, slices.Concat(x, y))
	find := func(sources []*ir.Value) []*ir.Value {
		found := make([]*ir.Value, len(sources))
		for i, v := range sources {
			found[i] = values[v]
			if found[i] == nil {
				found[i] = c.scalars[v.ID] // from outside the combiner
			}
		}
		return found
	}
	for _, inner := range block.Ops {
		if inner.Code == ir.OpConst {
			values[inner.Result()] = c.compute(inner, nil)[0]
		} else {
			values[inner.Result()] = c.apply(inner, find(inner.Args))
		}
	}
	return c.splats(find(block.Yields))
}

// column returns one vector of each operand.
func (c combiner) column(operands []vectors, u int) []*ir.Value {
	x := make([]*ir.Value, len(operands))
	for i, operand := range operands {
		x[i] = c.Splat(operand.at(u))
	}
	return x
}

// initial returns the running values at the start of a row.
func (c combiner) initial() []*ir.Value {
	bits, _ := plan.IdentityOf(c.op)
	return each(c.op.Args, func(x *ir.Value) *ir.Value { return c.Const(c.Vector(plan.HeldAs(x.Type.Elem)), bits) })
}

// continued combines running values with what comes at a position, where 0 means that there are none yet.
func (c combiner) continued(running, x []*ir.Value, position coord, startsAsIdentity bool) []*ir.Value {
	if position == (coord{}) {
		return x
	}
	combined := c.combine(running, x)
	if startsAsIdentity {
		return combined
	}
	return c.selectAll(c.Cmp(ir.Ne, c.number(position), c.long(0)), combined, x)
}

// reduceAlong adds a chunk to the running values, lane by lane. Its vectors are combined among themselves first,
// so an iteration adds one op to the chain that the loop carries.
func (c combiner) reduceAlong(at *index, running []*ir.Value) []*ir.Value {
	operands, along := c.evalAll(c.op.Args, at), at.chunk
	x := c.column(operands, 0)
	for u := 1; u < along.count; u++ {
		x = c.combine(x, c.column(operands, u))
	}
	_, hasIdentity := plan.IdentityOf(c.op)
	return c.selectAll(along.live, c.continued(running, x, along.absolute, hasIdentity), running)
}

// reduceLanes combines the first n lanes of running values into scalars.
func (c combiner) reduceLanes(running []*ir.Value, n int) []*ir.Value {
	_, hasIdentity := plan.IdentityOf(c.op)
	for half := c.ISA.Lanes / 2; half > 0; half /= 2 {
		if n <= half {
			continue
		}
		var paired *ir.Value
		if n < 2*half && !hasIdentity {
			paired = c.FirstLanes(c.long(n - half))
		}
		others := c.shuffleAll(running, func(lane int) int { return lane ^ half })
		running, n = c.selectAll(paired, c.combine(running, others), running), half
	}
	return each(running, func(x *ir.Value) *ir.Value { return c.Extract(x, 0) })
}

// scanAlong scans a chunk, given the totals of the row so far in every lane, and returns the new totals.
func (c combiner) scanAlong(at *index, totals []*ir.Value) []*ir.Value {
	operands, along := c.evalAll(c.op.Args, at), at.chunk
	_, hasIdentity := plan.IdentityOf(c.op)
	results := make([]vectors, len(c.op.Results))
	for u := range along.count {
		x := c.scanLanes(c.column(operands, u))
		position, started := along.absolute.plus(u*along.lanes), hasIdentity || u > 0
		for i, v := range c.continued(totals, x, position, started) {
			results[i] = append(results[i], v)
		}
		// Taking the total from x rather than from the result keeps the shuffle out of the carried chain.
		totals = c.continued(totals, c.shuffleAll(x, func(int) int { return along.lanes - 1 }), position, started)
	}
	for i, v := range c.op.Results {
		c.remember(v, at, results[i])
	}
	return totals
}

// scanLanes scans within vectors. At each stage the upper half of every group of lanes takes in the last lane of the
// lower half, so only the last stages move anything far.
func (c combiner) scanLanes(x []*ir.Value) []*ir.Value {
	for half := 1; half < min(c.ISA.Lanes, c.op.Args[0].Type.Shape.Dim(c.op.Axis())); half *= 2 {
		before := c.shuffleAll(x, func(lane int) int { return lane&^(2*half-1) + half - 1 })
		x = c.selectAll(c.lanesWhere(func(lane int) bool { return lane&half != 0 }), c.combine(before, x), x)
	}
	return x
}

// across takes a chunk into a reduction or a scan along an outer axis.
func (c combiner) across(at *index) {
	axis := affine.SqueezedAxis(c.op.Args[0].Type.Shape, c.op.Axis())
	position := at.coords[axis]
	earlier := at.moved(axis, coord{v: c.with(ir.OpSMax, c.number(position.plus(-1)), 0)})
	if c.op.Code == ir.OpReduce {
		earlier.coords, earlier.direction.Axis = slices.Delete(earlier.coords, axis, axis+1), at.direction.Axis-1
	}
	operands := c.evalAll(c.op.Args, at)
	running, results := make([]vectors, len(c.op.Results)), make([]vectors, len(c.op.Results))
	for i, v := range c.op.Results {
		running[i] = c.scratch.read(c.plan.Of(v).Buffer, v.Type.Elem, earlier)
	}
	for u := range at.chunk.count {
		for i, x := range c.continued(c.column(running, u), c.column(operands, u), position, false) {
			results[i] = append(results[i], x)
		}
	}
	for i, v := range c.op.Results {
		if c.op.Code == ir.OpReduce {
			c.scratch.write(c.plan.Of(v).Buffer, earlier, results[i])
		} else {
			c.remember(v, at, results[i])
		}
	}
}
