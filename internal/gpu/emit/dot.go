package emit

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

var dotWays = map[plan.Way]func(e *emitter, op *ir.Op, d *plan.Dot, acc tile.Distributed) tile.Distributed{
	plan.GroupMMA: groupDot, plan.WarpMMA: warpDot, plan.Cooperative: cooperativeDot, plan.Scalar: scalarDot,
}

func dot(e *emitter, op *ir.Op) {
	d := e.plan.Dots[op]
	e.set(op.Result(), dotWays[d.Way](e, op, d, e.in(op.Args[2], d.Acc).Clone()))
	if e.plan.Frugal {
		clear(e.staged)
	}
}

// scalarDot adds to each thread's patch of the result the outer products of what it reads from shared memory.
func scalarDot(e *emitter, op *ir.Op, d *plan.Dot, acc tile.Distributed) tile.Distributed {
	c, last, depth := layout.MatrixOf(op.Result()), len(acc.Shape)-1, plan.Depth(op)
	left, wroteLeft := stage(e, op.Args[0], d.Operands[0])
	right, wroteRight := stage(e, op.Args[1], d.Operands[1])
	if wroteLeft || wroteRight {
		e.Sync()
	}
	step := func(start *ir.Value, sums []*ir.Value) []*ir.Value {
		x, y := left.Window(e.Builder, last, start, d.Step), right.Window(e.Builder, last-1, start, d.Step)
		a, b := x.Shape.Matrix(), y.Shape.Matrix()
		readA, readB := x.Reader(e.Builder, c.Operand(acc.Layout, a, 0)), y.Reader(e.Builder, c.Operand(acc.Layout, b, 1))
		for k := range d.Step {
			for reg, sum := range sums {
				if batch, row, col := c.Split(acc.Index(reg)); c.Shape.Holds(acc.Index(reg)) {
					sums[reg] = multiplyAdd(e, d, readA(a.Index(batch, row, k)), readB(b.Index(batch, k, col)), sum)
				}
			}
		}
		return sums
	}
	if d.Step == depth {
		acc.Values = step(e.I32(0), acc.Values)
	} else {
		acc.Values = e.For(e.I32(0), e.I32(depth), e.I32(d.Step), acc.Values, step)
	}
	e.Release(left.Buffer)
	e.Release(right.Buffer)
	return acc
}

func multiplyAdd(e *emitter, d *plan.Dot, x, y, sum *ir.Value) *ir.Value {
	if d.Fused {
		return e.Arith(ir.OpFMA, x, y, sum)
	}
	x, y = e.Convert(ir.OpSExt, x, sum.Type.Elem), e.Convert(ir.OpSExt, y, sum.Type.Elem) // floats are wide already
	return e.Arith(ir.OpAdd, sum, e.Arith(ir.OpMul, x, y))
}

// warpDot issues a warp's matrix instruction for each fragment of the result and each step along the depth.
func warpDot(e *emitter, op *ir.Op, d *plan.Dot, acc tile.Distributed) tile.Distributed {
	a, wroteA := fragmentsIn(e, op, d, 0)
	b, wroteB := fragmentsIn(e, op, d, 1)
	if wroteA || wroteB {
		e.Publish()
	}
	c := layout.MatrixOf(op.Result())
	members := c.Members(d.FragC)

	// A narrow result fills a fragment with copies. They stay apart until the end, or each step would wait to copy them again.
	var firsts []int
	sums := map[int][]*ir.Value{}
	for reg := range acc.Values {
		first := acc.Index(reg)
		if first&members[len(members)-1] != 0 || !c.Shape.Holds(first) {
			continue
		}
		firsts = append(firsts, first)
		for _, member := range members {
			sums[first] = append(sums[first], acc.At(first|member))
		}
	}
	for depth, summed := 0, d.DepthMask(); depth < plan.Depth(op); depth = (depth | summed + 1) &^ summed {
		for _, first := range firsts {
			batch, row, col := c.Split(first)
			sums[first] = e.MMA(d.Product, a.words(a.Index(batch, row, depth)), b.words(b.Index(batch, depth, col)), sums[first])
		}
	}
	for _, first := range firsts {
		for i, member := range members {
			acc.Set(first|member, sums[first][i])
		}
	}
	e.Release(a.buffer)
	e.Release(b.buffer)
	return acc
}

// fragments is an operand that a matrix instruction takes in registers.
type fragments struct {
	layout.Matrix
	b       *tile.Builder
	members []int
	depth   int // the axis that is summed over
	places  *tile.Places
	element func(index int) *ir.Value
	buffer  *ir.Value
	packed  map[int][]*ir.Value
}

// fragmentsIn prepares an operand of a dot. If it has just been written to shared memory, the caller must publish it.
func fragmentsIn(e *emitter, op *ir.Op, d *plan.Dot, side int) (f *fragments, written bool) {
	v, o := op.Args[side], d.Operands[side]
	f = &fragments{Matrix: layout.MatrixOf(v), b: e.Builder, depth: v.Type.Shape.Rank() - 1 - side, places: e.places(v, o.Layout), packed: map[int][]*ir.Value{}}
	f.members = f.Members([2]target.Fragment{d.FragA, d.FragB}[side])
	if o.Source == plan.FromRegisters {
		f.element = e.in(v, o.Layout).At
		return f, false
	}
	s, written := stage(e, v, o)
	f.element, f.buffer = s.Reader(e.Builder, o.Layout), s.Buffer
	return f, written
}

// words returns the packed fragment that starts at an index, with zeros for the padding that would be summed.
func (f *fragments) words(first int) []*ir.Value {
	if f.packed[first] != nil {
		return f.packed[first]
	}
	elements := make([]*ir.Value, len(f.members))
	for i, member := range f.members {
		x := f.element(first | member)
		if f.Shape.Coordinate(first|member, f.depth) >= f.Shape[f.depth] {
			x = f.b.Zero(x.Type)
		} else if inside := f.places.InsideAlong(first|member, f.depth); inside != nil {
			x = f.b.Select(inside, x, f.b.Zero(x.Type))
		}
		elements[i] = x
	}
	if size := layout.ElementBytes(elements[0].Type); size <= 4 {
		elements = tile.PackEach(f.b, elements, 4/size)
	}
	f.packed[first] = elements
	return elements
}
